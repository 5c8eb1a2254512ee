//! Budgets: the most that a file may weigh, and that a kernel may spill or take of scratch.

use std::collections::BTreeMap;

use super::{Fault, Rule, Scope};
use crate::{
    Artifact,
    base::{demangle, words},
    format::code_object::Kernel,
    model::artifact::{Bundle, Entry, Selection},
};

/// Limits on what a [`Scope`] holds. Every budget that matches applies.
#[derive(Debug, Clone, Default)]
pub struct Budget {
    /// What is limited.
    pub scope: Scope,
    /// The bytes of each file or, if the scope names targets, of each one's inflated code in a file.
    pub size: Option<u64>,
    /// The registers that each kernel spills, scalar and vector together.
    pub spills: Option<u64>,
    /// The scratch bytes of each work-item.
    pub scratch: Option<u64>,
}

pub(super) fn check(artifact: &Artifact, budgets: &[Budget], faults: &mut Vec<Fault>) {
    let mut budgets: Vec<&Budget> = budgets.iter().filter(|budget| budget.scope.has_path(&artifact.path)).collect();
    budgets.iter().for_each(|budget| check_size(artifact, budget, faults));
    budgets.retain(|budget| budget.spills.or(budget.scratch).is_some());
    if budgets.is_empty() {
        return;
    }
    let check_entry = |bundle: &Bundle, entry: &Entry, payload: &[u8]| {
        let budgets = || budgets.iter().filter(|budget| budget.scope.has_target(entry.target.as_ref()));
        entry.with_code_object(bundle, payload, |object| {
            let kernels = if object.header().why_not_decoded().is_none() { object.metadata()?.kernels } else { vec![] };
            let over = kernels.iter().flat_map(|kernel| budgets().flat_map(|budget| overruns(budget, entry, kernel)));
            Ok(over.map(|fault| fault.in_entry(bundle, entry)).collect::<Vec<_>>())
        })
    };
    // The other rules read the same entries, and report those that cannot be read.
    let checked = artifact.map_entries(&Selection::default(), |bundle, entry, payload| {
        Ok(check_entry(bundle, entry, payload).ok().flatten())
    });
    faults.extend(checked.into_iter().flatten().flatten().flatten());
}

fn check_size(artifact: &Artifact, budget: &Budget, faults: &mut Vec<Fault>) {
    let Some(most) = budget.size else { return };
    let mut sizes = BTreeMap::new();
    if budget.scope.targets.is_empty() {
        sizes.insert(None, artifact.data.len() as u64);
    } else {
        let entries = artifact.bundles.iter().flat_map(Bundle::device_entries);
        for entry in entries.filter(|entry| budget.scope.has_target(entry.target.as_ref())) {
            *sizes.entry(entry.target.as_ref()).or_default() += entry.size;
        }
    }
    for (target, size) in sizes.into_iter().filter(|(_, size)| *size > most) {
        let what = target.map_or_else(|| "the file".to_owned(), |target| format!("the code for {target}"));
        let [size, over, most] = [size, size - most, most].map(words::size);
        let message = format!("{what} takes {size}, which is {over} over the budget of {most}");
        faults.push(Fault { target: target.cloned(), ..Fault::new(Rule::SizeBudget, message) });
    }
}

fn overruns(budget: &Budget, entry: &Entry, kernel: &Kernel<'_>) -> impl Iterator<Item = Fault> {
    let scratch = kernel.private_segment_fixed_size.unwrap_or(0);
    let limits = [
        (Rule::SpillBudget, "spilled registers", kernel.spills(), budget.spills),
        (Rule::ScratchBudget, "scratch bytes", scratch, budget.scratch),
    ];
    limits.into_iter().filter_map(move |(rule, what, found, most)| {
        let most = most.filter(|most| found > *most && budget.scope.has_kernel(Some(kernel.name)))?;
        let detail = format!("{} on {}: {}", words::number(found), entry.label(), demangle::name(kernel.name));
        let message = format!("kernels have more {what} than the budget of {}", words::number(most));
        Some(Fault::new(rule, message).for_kernel(kernel.name).with_detail(detail))
    })
}
