//! Comparing one file with its successor.

use std::{cmp::Reverse, collections::BTreeSet};

use rayon::prelude::*;

use super::{
    FileDiff,
    build::{Code, File, Kernel},
    findings::Change,
    kernels, pairing, targets,
};
use crate::{
    base::words,
    check::{Fault, Rule},
    model::artifact::Selection,
    target::TargetId,
};

/// The old and the new code that serve the same GPUs, under the new target.
fn counterparts<'a>(old: &'a File, new: &'a File) -> Vec<(&'a TargetId, &'a Code, &'a Code)> {
    let mut pairs = Vec::new();
    for (target, before) in &old.code {
        if let Some(after) = new.code.get(target) {
            pairs.push((target, before, after));
            continue;
        }
        // A target that the old file also has is compared with that.
        let fresh = new.code.iter().filter(|(other, _)| target.processor().is_some() && !old.code.contains_key(other));
        let related: Vec<_> =
            fresh.filter_map(|(other, after)| Some((targets::kinship(target, other)?, other, after))).collect();
        let closest = related.iter().map(|(kinship, ..)| *kinship).min();
        pairs.extend(
            related.into_iter().filter(|it| Some(it.0) == closest).map(|(_, other, after)| (other, before, after)),
        );
    }
    pairs
}

pub(super) fn compare(old: &File, new: &File, selection: &Selection) -> (FileDiff, Vec<Change>) {
    let (lost, gained) = (old.coverage.missing_from(&new.coverage), new.coverage.missing_from(&old.coverage));
    let mut changes = targets::changes(&lost, &gained);
    let mut summary = FileDiff {
        path: new.path.to_string(),
        old_path: old.path.to_string(),
        size: new.size,
        old_size: old.size,
        targets_lost: lost.into_iter().map(|gap| gap.target).collect(),
        targets_gained: gained.into_iter().map(|gap| gap.target).collect(),
        ..FileDiff::default()
    };
    let counterparts = counterparts(old, new);
    let paired: Vec<_> =
        counterparts.par_iter().map(|(_, old, new)| pairing::kernels(&old.kernels, &new.kernels)).collect();
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    for ((target, before, after), paired) in counterparts.iter().copied().zip(paired) {
        changes.extend(version_change(target, &before.versions, &after.versions));
        summary.kernels_compared += paired.pairs.len();
        summary.kernels_changed.extend(paired.pairs.iter().filter_map(|(old, new)| kernels::compare(target, old, new)));
        let is_whole = |kernel: &Kernel| kernel.code.as_ref().is_some_and(|code| code.is_whole());
        summary.code_not_compared += paired.pairs.iter().filter(|(old, new)| !is_whole(old) || !is_whole(new)).count();
        if before.is_opaque || after.is_opaque {
            summary.not_compared.insert(target.clone());
        } else {
            removed.extend(paired.removed.into_iter().map(|kernel| (target, kernel)));
            added.extend(paired.added.into_iter().map(|kernel| (target, kernel)));
        }
    }
    (summary.kernels_removed, summary.kernels_added) = (removed.len(), added.len());
    changes.extend(kernels::changes(&summary.kernels_changed, &removed, &added));
    if !selection.is_filtering() {
        changes.extend(compression_change(old, new));
        changes.extend(size_changes(old, new, &counterparts));
    }
    (summary, changes)
}

fn version_change(target: &TargetId, old: &BTreeSet<u32>, new: &BTreeSet<u32>) -> Option<Change> {
    let show = |versions: &BTreeSet<u32>| words::join(versions.iter().map(|version| format!("v{version}")));
    (old != new && !old.is_empty() && !new.is_empty()).then(|| {
        let message = format!("code objects went from {} to {}", show(old), show(new));
        Change::new(Fault { target: Some(target.clone()), ..Fault::new(Rule::VersionChanged, message) }, 0)
    })
}

fn compression_change(old: &File, new: &File) -> Option<Change> {
    let show = |file: &File| {
        file.compression.last().map_or("plain".into(), |version| format!("compressed (header v{version})"))
    };
    (old.has_code() && new.has_code() && old.compression.last() != new.compression.last()).then(|| {
        Change::new(
            Fault::new(Rule::CompressionChanged, format!("bundles went from {} to {}", show(old), show(new))),
            0,
        )
    })
}

fn reads_differently(old: u64, new: u64) -> bool {
    words::size(old) != words::size(new)
}

/// The file's size, with the targets whose code changed most as details.
fn size_changes(old: &File, new: &File, counterparts: &[(&TargetId, &Code, &Code)]) -> Vec<Change> {
    let Some((before, after)) = old.size.zip(new.size).filter(|(before, after)| reads_differently(*before, *after))
    else {
        return Vec::new();
    };
    let fault = Fault::new(Rule::SizeChanged, format!("the file went from {}", words::size_change(before, after)));
    let mut resized: Vec<_> =
        counterparts.iter().filter(|(_, old, new)| reads_differently(old.size, new.size)).collect();
    resized.sort_by_key(|(_, old, new)| Reverse(old.size.abs_diff(new.size)));
    let details = resized.into_iter().map(|(target, old, new)| {
        fault.clone().with_detail(format!("{target}, uncompressed: {}", words::size_change(old.size, new.size)))
    });
    details.chain([fault.clone()]).map(|fault| Change::new(fault, before.abs_diff(after))).collect()
}
