//! From the faults that checks emit to the [`Finding`]s that users read: one finding for each cause.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Fault, Policy, Rule, Severity, fault::Grouping};
use crate::{
    Location,
    base::{demangle, words},
    target::{Gpu, TargetId},
};

pub(super) const MOST_DETAILS: usize = 100;

/// One problem, with every place that it affects.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Finding {
    /// The rule that found it.
    pub rule: Rule,
    /// Its severity, after the user's settings.
    pub severity: Severity,
    /// The file.
    pub path: Location,
    /// What was expected and what was found.
    pub message: String,
    /// The positions of the bundles affected.
    pub bundles: BTreeSet<usize>,
    /// The members of the static archive affected.
    pub members: BTreeSet<String>,
    /// The targets affected.
    pub targets: BTreeSet<TargetId>,
    /// The GPUs that it touches, among those that are required and those that the file has code for.
    pub gpus: BTreeSet<TargetId>,
    /// The mangled names of the kernels affected.
    pub kernels: BTreeSet<String>,
    /// The particulars, a line each: at most the first 100.
    pub details: Vec<String>,
    /// What a user would see at run time.
    pub symptom: String,
    /// What to do about it.
    pub fix: String,
}

impl Finding {
    /// Applies `policy` to the faults of the file at `path`, and groups those that remain.
    pub(crate) fn group(path: &Location, faults: impl IntoIterator<Item = Fault>, policy: &Policy) -> Vec<Self> {
        let mut groups: BTreeMap<_, Vec<Fault>> = BTreeMap::new();
        for fault in faults {
            let Some(severity) = policy.severity(fault.rule).filter(|_| !policy.exempts(path, &fault)) else {
                continue;
            };
            let cause = fault.cause.clone().unwrap_or_else(|| Grouping::Text(fault.message.clone()));
            groups.entry((severity, fault.rule, cause, fault.lists_targets)).or_default().push(fault);
        }
        groups.into_iter().filter_map(|((severity, ..), faults)| Self::of(path, severity, &faults)).collect()
    }

    fn of(path: &Location, severity: Severity, faults: &[Fault]) -> Option<Self> {
        let first = faults.first()?;
        let description = first.rule.description();
        let targets: BTreeSet<TargetId> = faults.iter().filter_map(|fault| fault.target.clone()).collect();
        let gpus: BTreeSet<&Gpu> = faults.iter().flat_map(|fault| &fault.gpus).collect();
        let ending = if first.lists_targets { format!(" {}", words::join(&targets)) } else { String::new() };
        Some(Self {
            rule: first.rule,
            severity,
            path: path.clone(),
            message: format!("{}{ending}", first.message),
            bundles: faults.iter().filter_map(|fault| fault.bundle).collect(),
            members: faults.iter().filter_map(|fault| fault.member.clone()).collect(),
            targets,
            gpus: gpus.into_iter().map(Gpu::short_name).collect(),
            kernels: faults.iter().filter_map(|fault| fault.kernel.clone()).collect(),
            details: details(faults),
            symptom: first.symptom.unwrap_or(description.symptom).to_owned(),
            fix: first.fix.clone().unwrap_or_else(|| description.fix.to_owned()),
        })
    }
}

/// The first different details, with long kernel names shortened so that they still differ.
fn details(faults: &[Fault]) -> Vec<String> {
    let (mut details, mut kernels) = (Vec::new(), BTreeSet::new());
    for fault in faults {
        if details.len() == MOST_DETAILS {
            break;
        }
        if let Some(detail) = fault.detail.as_ref().filter(|detail| !details.contains(*detail)) {
            details.push(detail.clone());
            kernels.extend(fault.kernel.as_deref());
        }
    }
    let kernels: Vec<&str> = kernels.into_iter().collect();
    for (kernel, short) in kernels.iter().zip(demangle::distinct(&kernels)) {
        let whole = demangle::name(kernel);
        if short.len() < whole.len() {
            for detail in &mut details {
                *detail = detail.replace(&*whole, &short);
            }
        }
    }
    details
}
