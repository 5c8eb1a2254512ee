//! Pruning one binary.

use std::path::Path;

use super::{
    Options,
    account::{Account, NotShrunk, Pruned},
    choice::Choice,
};
use crate::{
    Artifact, Error, Result,
    base::words,
    model::artifact::{Container, Entry, Kind},
    rewrite::{Action, Plan, Rewrite},
};

pub(super) fn prune(artifact: &Artifact, options: &Options, output: &Path) -> Result<Pruned> {
    if artifact.kind == Kind::Unknown {
        let reason = "this is not a bundle, object, static archive, library, program, wheel, or zip or tar file";
        return Err(Error::refused(reason));
    }
    if !artifact.has_amd_code() {
        return Err(Error::refused(format!("nothing to prune: {}", artifact.description_without_amd_code())));
    }
    let mut plans = plans(artifact, &options.choice);
    let mut account = Account::default();
    if let Some(reason) = spare_embedded_code(&mut plans) {
        if !plans.iter().any(Plan::changes_entries) {
            return Err(Error::refused(format!("nothing can be pruned: {reason}")));
        }
        account.not_shrunk.push(NotShrunk { path: artifact.path.clone(), reason });
    }
    if !options.allow_empty {
        refuse_emptied(&plans)?;
    }
    let rewrite = Rewrite::new(artifact, plans, options.packing, options.hash_check)?;
    account.count_plans(rewrite.plans());
    Ok(Pruned {
        size: rewrite.write(output, |_| Ok(()))?,
        path: output.display().to_string(),
        input: artifact.path.to_string(),
        input_size: artifact.data.len() as u64,
        emptied_bundles: emptied_bundles(rewrite.plans()),
        ..account.finish(&options.choice)
    })
}

/// A plan for each bundle that drops what `choice` does not keep.
pub(super) fn plans<'a>(artifact: &'a Artifact, choice: &Choice) -> Vec<Plan<'a>> {
    let mut plans = Vec::new();
    for bundle in &artifact.bundles {
        let mut plan = Plan::keep(bundle);
        let action = |stays| if stays { Action::Keep } else { Action::Drop };
        plan.actions = choice.stays(bundle).into_iter().map(action).collect();
        plans.push(plan);
    }
    plans
}

/// Takes back the plans that `is_spared`, and returns how many of them would have dropped something.
pub(super) fn spare<'a>(plans: &mut [Plan<'a>], is_spared: impl Fn(&Plan<'a>) -> bool) -> usize {
    let mut count = 0;
    for plan in plans.iter_mut().filter(|plan| plan.changes_entries() && is_spared(plan)) {
        *plan = Plan::keep(plan.bundle);
        count += 1;
    }
    count
}

/// Code among a host's data stays unless it is in a bundle, and the reason is returned if there is any.
///
/// The runtime picks from a bundle by its table. How the host picks among anything else is not known, and it may read each.
pub(super) fn spare_embedded_code(plans: &mut [Plan<'_>]) -> Option<String> {
    let count = spare(plans, |plan| plan.bundle.embedded.is_some() && plan.bundle.container != Container::Bundle);
    (count > 0).then(|| format!("its data holds {} outside any bundle", words::count(count, "code object")))
}

pub(super) fn emptied_bundles(plans: &[Plan<'_>]) -> Vec<usize> {
    plans.iter().filter(|plan| plan.is_emptied()).map(|plan| plan.bundle.index).collect()
}

fn refuse_emptied(plans: &[Plan<'_>]) -> Result<()> {
    let mut emptied = plans.iter().filter(|plan| plan.is_emptied());
    let Some(first) = emptied.next() else { return Ok(()) };
    let others = match emptied.count() {
        0 => String::new(),
        more => format!(", nor in {}", words::count(more, "other bundle")),
    };
    let held = words::join(first.bundle.device_entries().map(Entry::label));
    Err(first.bundle.locate(Error::refused(format!(
        "no device code would be left here{others}; it holds {held}. Keep one of those, or pass --allow-empty"
    ))))
}
