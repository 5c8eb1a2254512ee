//! From single changes to findings: one for each template, worst first.

use std::{cmp::Reverse, collections::BTreeSet};

use foldhash::HashMap;

use crate::{
    Location,
    base::words,
    check::{Fault, Finding, Policy, Rule},
    target::TargetId,
};

/// A fault, and how bad it is among those of its rule. For a kernel, the message is its template.
pub(super) struct Change {
    fault: Fault,
    weight: u64,
    /// What changed in a kernel, whose readable name is the fault's detail.
    figures: Option<String>,
}

impl Change {
    pub fn new(fault: Fault, weight: u64) -> Self {
        Self { fault, weight, figures: None }
    }

    pub fn with_figures(self, figures: Option<String>) -> Self {
        Self { figures, ..self }
    }
}

fn name_targets(targets: &BTreeSet<TargetId>) -> String {
    match targets.len() {
        0..=3 => words::join(targets),
        many => words::count(many, "target"),
    }
}

/// Gives a kernel one line for all the targets on which it changed alike.
fn write_details(changes: &mut [Change]) {
    let key = |change: &Change| Some((change.fault.rule, change.fault.kernel.clone(), change.figures.clone()?));
    let mut alike: HashMap<_, BTreeSet<TargetId>> = HashMap::default();
    for (key, change) in changes.iter().filter_map(|change| Some((key(change)?, change))) {
        alike.entry(key).or_default().extend(change.fault.target.clone());
    }
    for change in changes {
        let Some(key) = key(change) else { continue };
        let name = change.fault.detail.take().map(|name| format!(": {name}")).unwrap_or_default();
        change.fault.detail =
            alike.remove(&key).map(|targets| format!("{} on {}{name}", key.2, name_targets(&targets)));
    }
}

/// The findings of one file, each with the weight of its worst change.
pub(super) fn group(path: &Location, mut changes: Vec<Change>, policy: &Policy) -> Vec<(u64, Finding)> {
    changes.retain(|change| !policy.exempts(path, &change.fault));
    changes.sort_by_key(|change| Reverse(change.weight));
    write_details(&mut changes);
    let mut weights: HashMap<(Rule, String), u64> = HashMap::default();
    for Change { fault, weight, .. } in &changes {
        weights.entry((fault.rule, fault.message.clone())).or_insert(*weight);
    }
    let weigh = |finding: Finding| {
        let weight = weights.get(&(finding.rule, finding.message.clone())).copied().unwrap_or_default();
        (weight, Finding { message: full_message(&finding), ..finding })
    };
    Finding::group(path, changes.into_iter().map(|change| change.fault), policy).into_iter().map(weigh).collect()
}

/// The counts are known only once the policy has had its say.
fn full_message(finding: &Finding) -> String {
    let what = match finding.rule {
        Rule::TargetLost | Rule::TargetGained => {
            return format!("{} {}", finding.message, words::join(&finding.targets));
        }
        Rule::ArgLayoutChanged => "other arguments in",
        Rule::SpillNew => "new spills in",
        Rule::SpillGrew => "more spills in",
        Rule::OccupancyFell => "lower occupancy in",
        Rule::ScratchGrew => "more scratch in",
        Rule::ResourcesChanged => "other resources in",
        Rule::CodeChanged => "other instructions in",
        Rule::KernelRenamed => "other parameter types in",
        Rule::KernelRemoved => "removed",
        Rule::KernelAdded => "added",
        _ => return finding.message.clone(),
    };
    let targets = name_targets(&finding.targets);
    format!("{}: {what} {} on {targets}", finding.message, words::count(finding.kernels.len(), "kernel"))
}

pub(super) fn worst_first(mut weighed: Vec<(u64, Finding)>) -> Vec<Finding> {
    weighed
        .sort_by_key(|(weight, finding)| (finding.severity, finding.rule, Reverse((*weight, finding.kernels.len()))));
    weighed.into_iter().map(|(_, finding)| finding).collect()
}
