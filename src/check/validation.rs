//! From an examination to findings: the user's policy, exemptions and baseline.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Fault, FileFaults, Finding, Focus, Options, Policy, Question, Rule, Severity, Summary, baseline::Matcher, examine,
};
use crate::{
    Inputs, Location,
    io::input::{Input, InputSummary},
};

/// What the rules found.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Validation {
    /// The problems found, worst first. Under a baseline, only the new ones.
    pub findings: Vec<Finding>,
    /// How much was checked.
    pub summary: Summary,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

impl Validation {
    /// Whether every input was read, and no finding is an error.
    pub fn passed(&self) -> bool {
        self.inputs.errors.is_empty() && self.count(Severity::Error) == 0
    }

    /// The number of findings of this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

/// Runs every rule on the artifacts among `inputs`.
pub fn run(inputs: &Inputs, options: &Options) -> Validation {
    let examination = examine(inputs, &Question::new(inputs, options, Focus::Everything));
    let mut validation = Validation { findings: Vec::new(), summary: examination.summary, inputs: examination.inputs };
    let mut matcher = match options.baseline.as_ref().map(|baseline| baseline.load(inputs, options)) {
        Some(Ok(known)) => Some(Matcher::new(known, validation.summary.files)),
        Some(Err(errors)) => {
            validation.inputs.errors.extend(errors);
            None
        }
        None => None,
    };
    let policy = &options.policy;
    let without_exemptions = &Policy { exemptions: Vec::new(), ..policy.clone() };
    let count = |path: &Location, faults: Vec<Fault>| Finding::group(path, faults, without_exemptions).len();
    let (mut exemptions_used, mut known_findings) = (BTreeSet::new(), 0);
    let files = examination.libraries.into_iter().flat_map(|examined| examined.files).chain(examination.general);
    for FileFaults { path, faults } in files {
        let (mut exempted, mut known, mut new) = (Vec::new(), Vec::new(), Vec::new());
        for fault in faults.into_iter().filter(|fault| policy.severity(fault.rule).is_some()) {
            let exemptions = policy.exemptions_of(&path, &fault);
            let is_known = matcher.as_mut().is_some_and(|matcher| matcher.recognize(&path, &fault));
            if !exemptions.is_empty() {
                exemptions_used.extend(exemptions);
                exempted.push(fault);
            } else if is_known {
                known.push(fault);
            } else {
                new.push(fault);
            }
        }
        validation.summary.exempted += count(&path, exempted);
        known_findings += count(&path, known);
        validation.findings.extend(Finding::group(&path, new, without_exemptions));
    }
    if let Some(matcher) = matcher {
        (validation.summary.known, validation.summary.fixed) = (Some(known_findings), Some(matcher.fixed()));
    }
    // What a setting names may be in the input that could not be read.
    if validation.inputs.errors.is_empty() {
        let path = inputs.items.first().map(Input::name).unwrap_or_default().into();
        let unused = unused_settings(options, &examination.budgets_used, &exemptions_used);
        validation.findings.extend(Finding::group(&path, unused, without_exemptions));
    }
    validation.findings.sort_by_key(|finding| (finding.severity, finding.rule));
    validation
}

fn unused_settings(options: &Options, budgets_used: &BTreeSet<usize>, exemptions_used: &BTreeSet<usize>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (position, budget) in options.budgets.iter().enumerate() {
        if !budgets_used.contains(&position) {
            faults.push(Fault::new(Rule::UnusedSetting, format!("the budget for {} matches nothing", budget.scope)));
        }
    }
    // One file serves `diff` too, and runs with other options.
    let could_fire = |rule: Rule| match rule {
        Rule::TargetMissing | Rule::TensileDirectoryMissing => !options.require.is_empty(),
        Rule::RuntimeTooOld => options.rocm.is_some(),
        _ => !rule.is_of_diff() && options.policy.severity(rule).is_some(),
    };
    for (position, exemption) in options.policy.exemptions.iter().enumerate() {
        if !exemptions_used.contains(&position) && exemption.rule.is_none_or(could_fire) {
            let rule = exemption.rule.map(|rule| format!(" from {rule}")).unwrap_or_default();
            let message = format!("the exemption{rule} for {} matches no finding", exemption.scope);
            faults.push(Fault::new(Rule::UnusedSetting, message));
        }
    }
    faults
}
