//! `--keep` and `--drop`: which entries of a bundle stay.

use crate::{
    Artifact,
    model::artifact::{Bundle, Entry},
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
        let candidates: Vec<&Entry> =
            bundle.device_entries().filter(|entry| !self.drop.iter().any(|named| names(named, entry))).collect();
        let chosen = if self.keep.is_empty() {
            candidates
        } else {
            self.keep.iter().flat_map(|gpu| used_by(gpu, &candidates)).collect()
        };
        let chosen: foldhash::HashSet<*const Entry> = chosen.into_iter().map(std::ptr::from_ref).collect();
        let is_foreign = !bundle.has_amd_code();
        let stays = |entry: &Entry| is_foreign || entry.target.is_none() || chosen.contains(&std::ptr::from_ref(entry));
        bundle.entries.iter().map(stays).collect()
    }

    /// The targets to keep or drop that select nothing in `artifact`.
    pub(super) fn unmatched(&self, artifact: &Artifact) -> Vec<TargetId> {
        let entries: Vec<&Entry> = artifact.bundles.iter().flat_map(Bundle::device_entries).collect();
        let keep = self.keep.iter().filter(|gpu| used_by(gpu, &entries).is_empty());
        let drop = self.drop.iter().filter(|named| !entries.iter().any(|entry| names(named, entry)));
        keep.chain(drop).cloned().collect()
    }
}

fn names(named: &TargetId, entry: &Entry) -> bool {
    entry.target.as_ref().is_some_and(|target| target.name() == named.name() && named.features_hold_in(target))
}

/// The entries that fit best, under each setting of the features that `gpu` leaves open.
fn used_by<'a>(gpu: &TargetId, entries: &[&'a Entry]) -> Vec<&'a Entry> {
    let used_under = |gpu: Gpu| {
        let fit = |entry: &Entry| gpu.fit(entry.target.as_ref()?);
        let best = entries.iter().filter_map(|entry| fit(entry)).min();
        entries.iter().copied().filter(|entry| best.is_some() && fit(entry) == best).collect::<Vec<_>>()
    };
    Gpu::every_setting(gpu).into_iter().flat_map(used_under).collect()
}
