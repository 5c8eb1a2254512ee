//! What to check against.

use std::{fs, path::Path};

use super::{Baseline, Budget, Policy};
use crate::{
    Result,
    io::input::Input,
    target::{TargetId, Version},
};

/// What to check against.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Which findings are reported, and how severely.
    pub policy: Policy,
    /// The GPUs that every bundle must cover.
    pub require: Vec<TargetId>,
    /// The oldest ROCm release that must read the inputs.
    pub rocm: Option<Version>,
    /// Limits on size, spills and scratch.
    pub budgets: Vec<Budget>,
    /// The findings that are known already, and so are only counted.
    pub baseline: Option<Baseline>,
}

impl Options {
    /// The name that the programs look for in the current directory.
    pub const FILE_NAME: &str = "gfxbin.toml";

    /// Reads a `gfxbin.toml`. A baseline in it is relative to that file.
    pub fn load(path: &Path) -> Result<Self> {
        let read = || Self::from_toml(&encoding_rs::UTF_8.decode(&fs::read(path)?).0);
        let mut options = read().map_err(|error| error.in_file(path.display()))?;
        for input in options.baseline.iter_mut().flat_map(|baseline| &mut baseline.0) {
            if let Input::Path(relative) = input {
                *relative = path.with_file_name("").join(&relative);
            }
        }
        Ok(options)
    }

    /// Reads the text of a `gfxbin.toml`.
    pub fn from_toml(text: &str) -> Result<Self> {
        #[cfg(feature = "config")]
        return super::config::parse(text);
        #[cfg(not(feature = "config"))]
        Err(crate::Error::refused(format!("{} bytes of settings need gfxbin's cargo feature \"config\"", text.len())))
    }
}
