//! Why something does not run, or may not, and where.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{check::Rule, target::TargetId};

/// One reason why something does not run, or may not.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Reason {
    /// What sort of reason it is.
    pub kind: ReasonKind,
    /// The rule of `validate` that finds it; null for what depends on the machine.
    pub rule: Option<Rule>,
    /// The reason, in words.
    pub message: String,
    /// Where it applies.
    pub libraries: Vec<Affected>,
}

/// What sort of reason a [`Reason`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReasonKind {
    /// No kpack archive has the code.
    ArchiveMissing,
    /// There is no code for the processor.
    TargetMissing,
    /// The code needs XNACK or SRAM ECC set the other way.
    Features,
    /// The ROCm release cannot read the code.
    RuntimeTooOld,
    /// The entry is there, but the runtime does not find it or cannot load it.
    BadEntry,
    /// Another GPU of the machine gets in the way.
    OtherGpu,
    /// An override gets the GPU code that it cannot run.
    Override,
    /// The code lacks kernels that the host registers.
    KernelMissing,
    /// Something else is wrong with the code or its host; `rule` says what.
    Faulty,
    /// A needed library was not found, or a list of them could not be read.
    LibraryMissing,
    /// The log shows an error that the inputs do not account for.
    Unexplained,
}

/// A file or directory that a [`Reason`] applies to.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Affected {
    /// Where it is.
    pub path: String,
    /// The Python distribution that installed it, with its version.
    pub distribution: Option<String>,
    /// The positions of the bundles affected; empty if all are, or if only kernels are.
    pub bundles: Vec<usize>,
    /// What those bundles are built for, where that is the trouble.
    pub targets: BTreeSet<TargetId>,
    /// The mangled names of the kernels affected; empty if all are.
    pub kernels: BTreeSet<String>,
    /// The particulars, a line each.
    pub details: Vec<String>,
}
