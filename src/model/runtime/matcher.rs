//! The three pieces of ROCm that read entry IDs, and the spellings that each one takes.

use crate::{
    model::artifact::Entry,
    target::{EntryId, OffloadKind, TargetId},
};

/// A reader of entry IDs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Matcher {
    /// HIP's own. It believes the ID of a `hipv4` entry, and the ELF header of a `hip` or `hcc` one.
    BuiltIn {
        /// Whether it can read the header of code object v5.
        knows_v5: bool,
    },
    /// `amd_comgr_lookup_code_object`.
    Lookup,
    /// LLVM's bundler, inside comgr.
    Bundler {
        /// Whether it takes a triple of three fields, as LLVM 19 does.
        takes_short_triple: bool,
    },
}

impl Matcher {
    /// Whether it can match `entry` at all, given how its ID is spelt.
    pub fn reads(self, entry: &Entry) -> bool {
        let (id, kind) = (&entry.id, entry.id.offload_kind());
        let between = id.as_str().get(kind.as_str().len()..).and_then(|rest| rest.strip_suffix(id.target_text()));
        let between = between.unwrap_or_default();
        if is_spirv(entry) {
            return matches!(between, "-spirv64-amd-amdhsa--" | "-spirv64-amd-amdhsa-unknown-");
        }
        let is_standard = between == "-amdgcn-amd-amdhsa--";
        match self {
            Self::BuiltIn { knows_v5 } if matches!(kind, OffloadKind::Hip | OffloadKind::Hcc) => {
                knows_v5 || entry.content.header().and_then(|header| header.version()) < Some(5)
            }
            Self::BuiltIn { .. } => {
                let is_canonical = id.target().is_some_and(|target| target.to_string() == id.target_text());
                kind == OffloadKind::HipV4 && is_standard && is_canonical
            }
            Self::Lookup => kind.is_for_hip() && is_standard && has_modern_target(id),
            Self::Bundler { takes_short_triple } => {
                let is_tolerated = between == "-amdgcn-amd-amdhsa-unknown-"
                    || (takes_short_triple && between == "-amdgcn-amd-amdhsa-");
                matches!(kind, OffloadKind::HipV4 | OffloadKind::Hip | OffloadKind::OpenMp)
                    && (is_standard || is_tolerated)
                    && has_modern_target(id)
            }
        }
    }
}

pub(super) fn is_spirv(entry: &Entry) -> bool {
    entry.target.as_ref().is_some_and(TargetId::is_spirv)
}

/// Whether the ID names its processor by its `gfx` name, and only features that the processor has, each after a colon.
fn has_modern_target(id: &EntryId) -> bool {
    let has_its_features = |target: &TargetId| {
        let known = target.processor().filter(|known| known.generation.is_some());
        known.is_none_or(|known| target.features().all(|(feature, _)| known.has_feature(feature)))
    };
    id.target()
        .is_some_and(|target| id.target_text().split(':').next() == Some(target.name()) && has_its_features(&target))
}
