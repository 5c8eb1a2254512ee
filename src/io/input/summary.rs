//! What a scan met besides its results.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::links::Links;
use crate::{Error, Location, format::host::HostRole, model::runtime::TensileFile, target::TargetId};

/// A binary that holds no AMD device code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct OtherFile {
    /// The file.
    pub path: Location,
    /// What it is instead.
    pub description: String,
    /// What it has to do with ROCm all the same.
    #[serde(skip)]
    pub role: HostRole,
}

/// A file that might hold device code, and was not read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct NotRead {
    /// The file.
    pub path: Location,
    /// Which of the two cases this is.
    pub kind: NotReadKind,
    /// What it is, as a clause: "it is named as a library, but is a git-LFS pointer".
    pub reason: String,
}

/// Why a file that is not damaged was not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NotReadKind {
    /// It is named as a library, a code object or a package, and is something else.
    Misnamed,
    /// It is a container that gfxbin recognises and does not read, or damaged data that nothing is likely to load.
    Unsupported,
}

/// What a scan met besides its results. Every result type carries one.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct InputSummary {
    /// The binaries that hold no AMD device code.
    pub other_files: Vec<OtherFile>,
    /// The files that might hold device code, and were not read.
    pub not_read: Vec<NotRead>,
    /// The inputs that could not be read.
    pub errors: Vec<Error>,
    /// The targets of all inputs, chosen or not, to show when a filter matches nothing.
    #[serde(skip)]
    pub targets: BTreeSet<TargetId>,
    /// Whether any input holds AMD code. Bitcode for any processor has no target.
    #[serde(skip)]
    pub saw_amd_code: bool,
    /// The files that are named as Tensile names its own.
    #[serde(skip)]
    pub tensile_files: Vec<TensileFile>,
    /// The links inside the packages and images.
    #[serde(skip)]
    pub links: Links,
}

impl InputSummary {
    pub(crate) fn append(&mut self, other: Self) {
        self.other_files.extend(other.other_files);
        self.not_read.extend(other.not_read);
        self.errors.extend(other.errors);
        self.targets.extend(other.targets);
        self.saw_amd_code |= other.saw_amd_code;
        self.tensile_files.extend(other.tensile_files);
        self.links.append(other.links);
    }
}
