//! The same binary or package with fewer targets: what `gfxbin prune` does.

mod account;
mod choice;
mod file;
#[cfg(feature = "packages")]
mod members;
#[cfg(feature = "packages")]
mod package;
#[cfg(feature = "packages")]
mod verdicts;

use std::path::Path;

pub use account::{KeptGpu, NotShrunk, Pruned, PrunedFile, PrunedTarget};
pub use choice::Choice;

pub use crate::rewrite::Packing;
#[cfg(feature = "packages")]
pub use crate::rewrite::package::LocalVersion;
use crate::{
    Artifact, Blob, Error, Result,
    format::bundle::compressed::HashCheck,
    io::{
        input::{self, Uri, look::Package},
        output::ProtectedFiles,
    },
};

/// What [`prune`] should do.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Which entries stay.
    pub choice: Choice,
    /// How the bundles are stored.
    pub packing: Packing,
    /// Whether a bundle may lose all of its device code.
    pub allow_empty: bool,
    /// Whether compressed bundles must match their stored hashes.
    pub hash_check: HashCheck,
    /// For a wheel, a label to add to its version, and so to its name.
    #[cfg(feature = "packages")]
    pub local_version: Option<LocalVersion>,
}

/// Writes to `output` a copy of `input` that holds only the chosen entries. The input is never changed.
///
/// For a wheel, or a zip or tar file, `output` may be the directory to put the copy in.
///
/// ```
/// use gfxbin::prune::{Choice, Options, prune};
///
/// let directory = tempfile::tempdir()?;
/// let options = Options { choice: Choice { keep: vec!["gfx942".parse()?], drop: vec![] }, ..Options::default() };
/// let pruned = prune("testdata/sample/libsample.so".as_ref(), &options, &directory.path().join("libsample.so"))?;
/// assert!(pruned.size < pruned.input_size);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn prune(input: &Path, options: &Options, output: &Path) -> Result<Pruned> {
    prune_any(input, options, output).map_err(|error| error.in_file(input.display()))
}

fn prune_any(input: &Path, options: &Options, output: &Path) -> Result<Pruned> {
    let is_uri = input.to_str().and_then(Uri::parse).is_some();
    let data = if is_uri || input.is_dir() { None } else { Some(Blob::open(input)?) };
    #[cfg(feature = "packages")]
    if let Some(pruned) = package::prune(input, data.as_ref(), options, output)? {
        return Ok(pruned);
    }
    if input.is_dir() || data.as_deref().and_then(Package::of).is_some() {
        return Err(Error::refused(if cfg!(feature = "packages") {
            "of packages, only wheels, and zip and tar files, are rewritten; unpack this one, and prune the directory"
        } else {
            "pruning a package or a directory needs gfxbin's cargo feature \"packages\""
        }));
    }
    let artifact = match data {
        Some(data) => {
            let file = input.is_file().then(|| input.to_owned());
            Artifact::parse(input.display().to_string().into(), file, data)?
        }
        None => input::open(input)?,
    };
    let output = match input.file_name() {
        Some(name) if output.is_dir() => &output.join(name),
        _ => output,
    };
    ProtectedFiles::new([input]).refuse_to_replace(output)?;
    file::prune(&artifact, options, output)
}
