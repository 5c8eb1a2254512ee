//! Comparing one kernel with its successor.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{build::Kernel, code::CodeChange, figures::Figure, findings::Change, pairing};
use crate::{
    base::{demangle, words},
    check::{Fault, Rule},
    model::artifact::Usage,
    target::TargetId,
};

/// One kernel that differs on one target.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct KernelChange {
    /// Its mangled name in the new build.
    pub name: String,
    /// Its old name, if its parameter types changed.
    pub old_name: Option<String>,
    /// The target in the new build.
    pub target: TargetId,
    /// How its argument layout changed, if it did.
    pub arguments: Option<String>,
    /// What it used.
    pub old: Usage,
    /// What it uses.
    pub new: Usage,
    /// How its instructions changed, if they did.
    pub code: Option<Box<CodeChange>>,
}

/// The figures that both sides state, and that differ.
fn differences(old: &Usage, new: &Usage) -> impl Iterator<Item = (Figure, u64, u64)> {
    let stated = Figure::ALL.into_iter().filter_map(|figure| Some((figure, figure.of(old)?, figure.of(new)?)));
    stated.filter(|(_, old, new)| old != new)
}

/// A new compiler moves nearly every figure a little, so a finding shows only those that explain it.
fn bears_on(rule: Rule, figure: Figure, rose: bool) -> bool {
    match (rule, figure) {
        (Rule::SpillNew | Rule::SpillGrew, Figure::VgprSpills | Figure::SgprSpills | Figure::Scratch)
        | (Rule::ScratchGrew, Figure::Scratch | Figure::DynamicStack)
        | (Rule::OccupancyFell, Figure::Occupancy | Figure::WaveSize)
        | (Rule::ResourcesChanged, _) => true,
        (Rule::OccupancyFell, Figure::Vgprs | Figure::Agprs | Figure::Sgprs | Figure::Lds) => rose,
        _ => false,
    }
}

fn layout_change(old: &[(u64, u64)], new: &[(u64, u64)]) -> Option<String> {
    if old.len() != new.len() {
        return Some(format!("{} → {}", words::count(old.len(), "argument"), new.len()));
    }
    let ((old, new), position) = old.iter().zip(new).zip(0..).find(|((old, new), _)| old != new)?;
    Some(match old.1 == new.1 {
        true => format!("args[{position}] at offset {} → {}", old.0, new.0),
        false => format!("args[{position}] has {} → {} bytes", old.1, new.1),
    })
}

pub(super) fn compare(target: &TargetId, old: &Kernel, new: &Kernel) -> Option<KernelChange> {
    let arguments = old.arguments.as_ref().zip(new.arguments.as_ref()).and_then(|(old, new)| layout_change(old, new));
    let old_name = pairing::is_renamed(&old.name, &new.name).then(|| old.name.clone());
    let code =
        old.code.as_ref().zip(new.code.as_ref()).and_then(|(old, new)| CodeChange::between(old, new)).map(Box::new);
    (code.is_some()
        || arguments.is_some()
        || old_name.is_some()
        || differences(&old.usage, &new.usage).next().is_some())
    .then(|| KernelChange {
        name: new.name.clone(),
        old_name,
        target: target.clone(),
        arguments,
        old: old.usage,
        new: new.usage,
        code,
    })
}

impl KernelChange {
    /// The rules that its resources break, each with a weight that is greater where it is worse.
    fn regressions(&self) -> Vec<(Rule, u64)> {
        let (old, new) = (&self.old, &self.new);
        let rise = |old: Option<u64>, new: Option<u64>| new?.checked_sub(old?).filter(|rise| *rise > 0);
        let waves = |usage: &Usage| usage.occupancy.map(|occupancy| occupancy.waves);
        // Vector registers spill to memory, and scalar ones only to vector lanes, so the first count for far more.
        let vector = rise(old.vgpr_spill_count, new.vgpr_spill_count);
        let scalar = rise(old.sgpr_spill_count, new.sgpr_spill_count).filter(|_| new.spills() > old.spills());
        let spills = vector.map(|rise| rise.saturating_mul(1 << 16)).or(scalar);
        let is_new = old.spills() == 0 || (vector.is_some() && old.vgpr_spill_count == Some(0));
        let became_dynamic =
            old.private_segment_fixed_size.is_some() && new.uses_dynamic_stack && !old.uses_dynamic_stack;
        let scratch =
            rise(old.private_segment_fixed_size, new.private_segment_fixed_size).or(became_dynamic.then_some(0));
        // Spills are kept in scratch, and one cause gives one finding.
        let scratch = scratch.filter(|_| vector.is_none());
        let occupancy = rise(waves(new), waves(old)).zip(waves(old)).map(|(fall, from)| fall * 100 / from);
        let spill_rule = if is_new { Rule::SpillNew } else { Rule::SpillGrew };
        [(spill_rule, spills), (Rule::OccupancyFell, occupancy), (Rule::ScratchGrew, scratch)]
            .into_iter()
            .filter_map(|(rule, weight)| Some((rule, weight?)))
            .collect()
    }

    /// Each rule that applies, with its weight and the particulars.
    fn verdicts(&self) -> Vec<(Rule, u64, String)> {
        let differences: Vec<_> = differences(&self.old, &self.new).collect();
        let text = |rule| {
            let shown = differences.iter().filter(|(figure, old, new)| bears_on(rule, *figure, new > old));
            words::join(shown.map(|(figure, old, new)| format!("{figure} {old} → {new}")))
        };
        let mut verdicts: Vec<_> =
            self.regressions().into_iter().map(|(rule, weight)| (rule, weight, text(rule))).collect();
        if verdicts.is_empty() && !differences.is_empty() {
            let relative =
                |(_, old, new): &(_, u64, u64)| old.abs_diff(*new).saturating_mul(100) / old.max(new).max(&16);
            let weight = differences.iter().map(relative).max().unwrap_or(0);
            verdicts.push((Rule::ResourcesChanged, weight, text(Rule::ResourcesChanged)));
        }
        if let Some(code) = &self.code {
            verdicts.push((Rule::CodeChanged, code.weight(), code.describe()));
        }
        match (&self.arguments, &self.old_name) {
            (Some(layout), _) => verdicts.push((Rule::ArgLayoutChanged, 0, layout.clone())),
            (None, Some(name)) => verdicts.push((Rule::KernelRenamed, 0, format!("was {}", demangle::signature(name)))),
            (None, None) => {}
        }
        verdicts
    }
}

pub(super) fn changes(
    changed: &[KernelChange],
    removed: &[(&TargetId, &Kernel)],
    added: &[(&TargetId, &Kernel)],
) -> Vec<Change> {
    // Demangling is the slow part, and each name comes once for every target.
    let names =
        changed.iter().map(|change| &change.name).chain(removed.iter().chain(added).map(|(_, kernel)| &kernel.name));
    let names: Vec<&String> = names.collect::<HashSet<_>>().into_iter().collect();
    let readable: Vec<_> =
        names.par_iter().map(|name| (*name, (pairing::template(name), pairing::display_name(name)))).collect();
    let readable: HashMap<_, _> = readable.into_iter().collect();
    let change = |rule, weight, target: &TargetId, name: &String, text: Option<String>| {
        let (template, shown) = readable.get(name)?;
        let (target, detail) = (Some(target.clone()), (shown != template).then(|| shown.clone()));
        let fault = Fault { target, detail, ..Fault::new(rule, template).for_kernel(name) };
        Some(Change::new(fault, weight).with_figures(text))
    };
    let mut changes = Vec::new();
    for kernel in changed {
        let verdicts = kernel.verdicts().into_iter();
        changes.extend(
            verdicts.filter_map(|(rule, weight, text)| change(rule, weight, &kernel.target, &kernel.name, Some(text))),
        );
    }
    for (rule, kernels) in [(Rule::KernelRemoved, removed), (Rule::KernelAdded, added)] {
        changes.extend(kernels.iter().filter_map(|(target, kernel)| change(rule, 0, target, &kernel.name, None)));
    }
    changes
}
