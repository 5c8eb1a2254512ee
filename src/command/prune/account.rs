//! What `prune` reports.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::choice::Choice;
use crate::{
    Location,
    check::Verdict,
    model::artifact::Entry,
    rewrite::{Action, Plan},
    target::TargetId,
};

/// What [`prune`](super::prune) wrote.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Pruned {
    /// The output.
    pub path: String,
    /// Its size in bytes.
    pub size: u64,
    /// The input.
    pub input: String,
    /// Its size in bytes.
    pub input_size: u64,
    /// What became of each target of the input.
    pub targets: Vec<PrunedTarget>,
    /// The positions of the bundles that lost all of their device code. For a package, see `files`.
    pub emptied_bundles: Vec<usize>,
    /// The targets to keep or drop that the input has no code for.
    pub unmatched: Vec<TargetId>,
    /// The bundles that could not move, so that their dropped code became zeros, which only compression removes.
    pub zeroed_bundles: usize,
    /// Code of other targets that is still there.
    pub not_shrunk: Vec<NotShrunk>,
    /// The files of a package that were rewritten or left out.
    pub files: Vec<PrunedFile>,
    /// For a package, what `explain` says of each GPU that was kept.
    pub gpus: Vec<KeptGpu>,
}

/// The entries of one target. A generic target can stay in some bundles and leave others.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PrunedTarget {
    /// The target ID.
    pub target: TargetId,
    /// The number of entries that stayed.
    pub kept: usize,
    /// Their size in bytes, uncompressed.
    pub kept_size: u64,
    /// The number of entries that left.
    pub dropped: usize,
    /// Their size in bytes, uncompressed.
    pub dropped_size: u64,
}

/// A file that keeps code which the choice would drop.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct NotShrunk {
    /// The file, in the input.
    pub path: Location,
    /// Why.
    pub reason: String,
}

/// A file of a package that changed.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PrunedFile {
    /// The file, in the input.
    pub path: Location,
    /// Its size there.
    pub input_size: u64,
    /// Its size in the output; null if it was left out.
    pub size: Option<u64>,
    /// The positions of its bundles that lost all of their device code.
    pub emptied_bundles: Vec<usize>,
}

/// The verdict on one GPU. Nothing is written if it would be worse than it was.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct KeptGpu {
    /// The GPU.
    pub target: TargetId,
    /// Whether the output runs on it.
    pub verdict: Verdict,
    /// The verdict on the input, where it was worse: for files that had no code for this GPU, and were left out.
    pub was: Option<Verdict>,
}

/// What is gathered while files are pruned.
#[derive(Default)]
pub(super) struct Account {
    targets: BTreeMap<TargetId, PrunedTarget>,
    pub zeroed_bundles: usize,
    pub not_shrunk: Vec<NotShrunk>,
    pub files: Vec<PrunedFile>,
}

impl Account {
    pub fn count(&mut self, target: &TargetId, size: u64, is_kept: bool) {
        let blank = || PrunedTarget { target: target.clone(), kept: 0, kept_size: 0, dropped: 0, dropped_size: 0 };
        let row = self.targets.entry(target.clone()).or_insert_with(blank);
        if is_kept {
            row.kept += 1;
            row.kept_size += size;
        } else {
            row.dropped += 1;
            row.dropped_size += size;
        }
    }

    pub fn count_plans(&mut self, plans: &[Plan<'_>]) {
        for plan in plans {
            self.zeroed_bundles += usize::from(plan.is_zeroed());
            for (Entry { target, size, .. }, action) in plan.entries() {
                if let Some(target) = target {
                    self.count(target, *size, matches!(action, Action::Keep));
                }
            }
        }
    }

    /// Everything but the input, the output and the verdicts.
    pub fn finish(mut self, choice: &Choice) -> Pruned {
        self.not_shrunk.sort_by(|one, other| one.path.cmp(&other.path));
        self.files.sort_by(|one, other| one.path.cmp(&other.path));
        Pruned {
            unmatched: choice.unmatched(&self.targets.keys().collect::<Vec<_>>()),
            targets: self.targets.into_values().collect(),
            zeroed_bundles: self.zeroed_bundles,
            not_shrunk: self.not_shrunk,
            files: self.files,
            ..Pruned::default()
        }
    }
}
