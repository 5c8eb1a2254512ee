//! Targets gained and lost, judged by the GPUs that they serve: generic code may take over from a processor's own.

use std::collections::{BTreeMap, BTreeSet};

use super::findings::Change;
use crate::{
    base::words,
    check::{Fault, Rule},
    model::artifact::Bundle,
    target::{Fit, Gpu, TargetId},
};

/// How many bundles hold each set of targets.
#[derive(Default)]
pub(super) struct Coverage(BTreeMap<BTreeSet<TargetId>, usize>);

/// A target of one build that the other does not fully replace.
pub(super) struct Gap {
    pub target: TargetId,
    /// How it falls short, unless nothing replaces it at all.
    partly: Option<String>,
}

/// Each GPU, under each setting, that code for `target` runs on.
fn served_by(target: &TargetId) -> Vec<Gpu> {
    Gpu::targets_under(target).iter().flat_map(Gpu::every_setting).collect()
}

impl Coverage {
    /// A bundle that was emptied counts; another vendor's does not.
    pub fn of(bundles: &[Bundle]) -> Self {
        let mut coverage = Self::default();
        for bundle in bundles.iter().filter(|bundle| bundle.has_amd_code() || bundle.device_entries().next().is_none())
        {
            let targets = bundle.device_entries().filter_map(|entry| entry.target.clone());
            *coverage.0.entry(targets.collect()).or_default() += 1;
        }
        coverage
    }

    pub fn of_one<'a>(targets: impl Iterator<Item = &'a TargetId>) -> Self {
        Self([(targets.cloned().collect(), 1)].into())
    }

    fn bundles(&self) -> usize {
        self.0.values().sum()
    }

    /// For each target, the positions of the sets that hold it.
    fn holders(&self) -> BTreeMap<&TargetId, Vec<usize>> {
        let mut holders: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (position, targets) in self.0.keys().enumerate() {
            for target in targets {
                holders.entry(target).or_default().push(position);
            }
        }
        holders
    }

    /// Counts the bundles that have code for a GPU. SPIR-V does not stand in for a target, as few runtimes take it.
    fn counter(&self) -> impl Fn(&Gpu) -> usize {
        let counts: Vec<usize> = self.0.values().copied().collect();
        let mut by_name: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for holder in self.holders() {
            by_name.entry(holder.0.name()).or_default().push(holder);
        }
        move |gpu| {
            let names = [Some(gpu.target().name()), gpu.target().processor().and_then(|processor| processor.generic)];
            let candidates = names.into_iter().flatten().filter_map(|name| by_name.get(name)).flatten();
            let fitting = candidates.filter(|(target, _)| gpu.fit(target).is_some_and(|fit| fit != Fit::SpirV));
            let sets: BTreeSet<usize> = fitting.flat_map(|(_, sets)| sets.iter().copied()).collect();
            sets.into_iter().filter_map(|set| counts.get(set)).sum()
        }
    }

    /// The targets here whose GPUs `other` has no code for, or only in some bundles where here it is in all.
    pub fn missing_from(&self, other: &Self) -> Vec<Gap> {
        let (here, there) = (self.counter(), other.counter());
        let (bundles_here, bundles_there) = (self.bundles(), other.bundles());
        let gap = |target: &TargetId| {
            let gpus = served_by(target);
            let missing: Vec<&Gpu> = gpus.iter().filter(|gpu| there(gpu) == 0).collect();
            let fewest = gpus.iter().filter(|gpu| here(gpu) == bundles_here).map(&there).min().unwrap_or(bundles_there);
            let partly = match missing.len() {
                0 if fewest == bundles_there => return None,
                0 => Some(format!("in {} of {}", bundles_there - fewest, words::count(bundles_there, "bundle"))),
                all if all == gpus.len() => None,
                _ => Some(format!("for {}", words::join_some(missing, 6))),
            };
            Some(Gap { target: target.clone(), partly })
        };
        self.holders().into_keys().filter_map(gap).collect()
    }
}

pub(super) fn changes(lost: &[Gap], gained: &[Gap]) -> Vec<Change> {
    let change = |rule, verb: &str, gap: &Gap| {
        let detail = gap.partly.as_ref().map(|partly| format!("{} is {verb} {partly}", gap.target));
        let message = if detail.is_some() { format!("partly {verb}") } else { verb.to_owned() };
        Change::new(
            Fault { target: Some(gap.target.clone()), detail, ..Fault::new(rule, message) },
            gap.partly.is_none().into(),
        )
    };
    let lost = lost.iter().map(|gap| change(Rule::TargetLost, "lost", gap));
    lost.chain(gained.iter().map(|gap| change(Rule::TargetGained, "gained", gap))).collect()
}

/// How closely code for one target stands for code for the other, if they share a GPU: 0 is closest.
pub(super) fn kinship(one: &TargetId, other: &TargetId) -> Option<u8> {
    let is_family =
        || (one.is_generic() && one.is_generic_for(other)) || (other.is_generic() && other.is_generic_for(one));
    match () {
        _ if one == other => Some(0),
        _ if one.overlaps(other) => Some(1),
        _ => (is_family() && one.features_agree(other)).then_some(2),
    }
}
