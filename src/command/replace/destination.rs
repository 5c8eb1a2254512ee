//! Where new code belongs: in which bundle, and in place of which entries.

use std::{cmp::Reverse, collections::HashSet};

use rayon::prelude::*;

use crate::{
    Artifact, Error, Result,
    base::words,
    format::{bundle::compressed::HashCheck, code_object::CodeObject},
    model::artifact::{Bundle, Content, Entry, EntryCode, in_order},
    rewrite::part::Part,
    target::{EntryId, TargetId},
};

/// The bundle whose kernels are most like those of `code`.
pub(super) fn bundle_for<'a>(artifact: &'a Artifact, code: &Part, target: &TargetId) -> Result<&'a Bundle> {
    let bundles: Vec<&Bundle> = artifact.bundles.iter().filter(|bundle| bundle.has_amd_code()).collect();
    if let [only] = bundles[..] {
        return Ok(only);
    }
    let wanted: HashSet<String> = kernels_of(code)?.into_iter().collect();
    // The more kernels in common the better, and then the fewer others.
    let likeness = |bundle: &&'a Bundle| {
        let names = kernel_names(bundle, target).map_err(|error| error.in_file(&artifact.path))?;
        let shared = names.iter().filter(|name| wanted.contains(*name)).count();
        Ok(((shared, Reverse(names.len() - shared)), *bundle))
    };
    let mut candidates = in_order(bundles.par_iter().map(likeness))?;
    let best = candidates.iter().map(|(likeness, _)| *likeness).max();
    candidates.retain(|(likeness, _)| Some(*likeness) == best && likeness.0 > 0);
    // A bare code object among a host's data cannot take another target.
    if candidates.iter().any(|(_, bundle)| entry_for(bundle, target).is_some()) {
        candidates.retain(|(_, bundle)| !bundle.container.is_bare_code() || entry_for(bundle, target).is_some());
    }
    let problem = match candidates[..] {
        [(_, only)] => return Ok(only),
        [] => format!("no bundle of {} has any of its kernels", artifact.path),
        _ => {
            let indexes = words::join_some(candidates.iter().map(|(_, bundle)| bundle.index), 10);
            format!("bundles {indexes} of {} all have its kernels", artifact.path)
        }
    };
    Err(Error::refused(format!("{problem}; say which it is for with --bundle")))
}

fn kernels_of(code: &Part) -> Result<Vec<String>> {
    let artifact = Artifact::parse(code.path.display().to_string().into(), None, code.data.clone())?;
    Ok(artifact.bundles.first().map(Bundle::kernel_names).unwrap_or_default())
}

fn entry_for<'a>(bundle: &'a Bundle, target: &TargetId) -> Option<&'a Entry> {
    bundle.entries.iter().find(|entry| entry.target.as_ref().is_some_and(|own| own.name() == target.name()))
}

/// The kernels that `bundle` has for the processor of `target` or, if it lacks that, for another.
fn kernel_names(bundle: &Bundle, target: &TargetId) -> Result<Vec<String>> {
    let Some(entry) = entry_for(bundle, target) else { return Ok(bundle.kernel_names()) };
    let payload = bundle.open(HashCheck::Skip)?.payload(entry)?;
    Ok(EntryCode::parse(bundle, entry, &payload)?.kernel_names())
}

/// The positions of the entries that `code` takes the place of, and its ID there. With no positions, it adds a target.
pub(super) fn entries_for(bundle: &Bundle, code: &Part, target: &TargetId) -> Result<(Vec<usize>, EntryId)> {
    let mut rivals = Vec::new();
    for (position, entry) in bundle.entries.iter().enumerate() {
        let Some(own) = entry.target.as_ref().filter(|own| own.overlaps(target)) else { continue };
        if own == target || is_labelled_so(code, own) {
            return Ok((vec![position], entry.id.clone()));
        }
        if !target.features_hold_in(own) {
            return Err(Error::refused(format!(
                "it is for {target}, which serves fewer GPUs than the {own} that it would replace; build it for {own}"
            )));
        }
        rivals.push(position);
    }
    // The new entry is for the same runtime as its neighbours.
    let neighbour = bundle.entries.iter().find(|entry| entry.target.as_ref().is_some_and(|it| !it.is_spirv()));
    let id = match neighbour {
        Some(entry) if !target.is_spirv() => EntryId::for_gpu(entry.id.offload_kind(), target),
        _ => code.id.clone(),
    };
    Ok((rivals, id))
}

/// Before version 4, a code object states every feature, and its label may leave some out.
fn is_labelled_so(code: &Part, label: &TargetId) -> bool {
    let is_old = Content::of(&code.data).header().is_some_and(|header| !header.can_leave_features_open());
    is_old && CodeObject::parse(&code.data).is_ok_and(|object| object.header().fits_label(&object.target(), label))
}
