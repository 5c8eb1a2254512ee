//! `--keep` and `--drop`: which entries of a bundle stay.

use crate::{
    model::artifact::Bundle,
    target::{Gpu, TargetId},
};

/// Which entries stay. Host entries, and entries that name no target, always do.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    /// The GPUs whose code stays, under every setting that they leave open; all if empty.
    pub keep: Vec<TargetId>,
    /// The targets whose entries leave. A bare processor names each of its feature variants.
    pub drop: Vec<TargetId>,
}

impl Choice {
    /// For each entry of `bundle`, whether it stays. Another vendor's bundle is left alone.
    pub fn stays(&self, bundle: &Bundle) -> Vec<bool> {
        if !bundle.has_amd_code() {
            return vec![true; bundle.entries.len()];
        }
        let targets: Vec<&TargetId> = bundle.entries.iter().filter_map(|entry| entry.target.as_ref()).collect();
        let chosen = self.among(&targets);
        bundle.entries.iter().map(|entry| entry.target.as_ref().is_none_or(|it| chosen.contains(it))).collect()
    }

    /// Whether code for `target` stays where it has no rival, as in a file of its own.
    #[cfg(feature = "packages")]
    pub(super) fn keeps_alone(&self, target: &TargetId) -> bool {
        !self.among(&[target]).is_empty()
    }

    /// Those of `targets` that stay, if a GPU chooses among them.
    fn among<'a>(&self, targets: &[&'a TargetId]) -> foldhash::HashSet<&'a TargetId> {
        let mut candidates = targets.to_vec();
        candidates.retain(|target| !self.drop.iter().any(|named| names(named, target)));
        if self.keep.is_empty() {
            return candidates.into_iter().collect();
        }
        self.keep.iter().flat_map(|gpu| used_by(gpu, &candidates)).collect()
    }

    /// The targets to keep or drop that select none of `targets`.
    pub(super) fn unmatched(&self, targets: &[&TargetId]) -> Vec<TargetId> {
        let keep = self.keep.iter().filter(|gpu| used_by(gpu, targets).is_empty());
        let drop = self.drop.iter().filter(|named| !targets.iter().any(|target| names(named, target)));
        keep.chain(drop).cloned().collect()
    }
}

fn names(named: &TargetId, target: &TargetId) -> bool {
    target.name() == named.name() && named.features_hold_in(target)
}

/// The targets that fit best, under each setting of the features that `gpu` leaves open.
fn used_by<'a>(gpu: &TargetId, targets: &[&'a TargetId]) -> Vec<&'a TargetId> {
    Gpu::every_setting(gpu).iter().flat_map(|gpu| gpu.best_fits(targets, Some)).collect()
}
