//! From what checks emit ([`Fault`]) to what users read ([`Finding`]): one finding for each cause.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Policy, Rule, Severity};
use crate::{
    Location,
    base::words,
    model::artifact::{Bundle, Entry},
    target::TargetId,
};

/// One occurrence of a problem. Faults of one file with the same rule and message become one finding, so the message says what
/// they have in common, and the other fields say what differs.
#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(crate) rule: Rule,
    pub(crate) message: String,
    /// What to group by in place of the message. The finding then has the message of its first fault.
    pub(crate) cause: Option<String>,
    pub(crate) bundle: Option<usize>,
    pub(crate) member: Option<String>,
    pub(crate) target: Option<TargetId>,
    /// Whether the message ends in the list of the finding's targets, which is known only after exemptions.
    pub(crate) lists_targets: bool,
    /// Mangled.
    pub(crate) kernel: Option<String>,
    pub(crate) detail: Option<String>,
    /// Replaces the rule's, which is what the HIP runtime does.
    pub(crate) symptom: Option<&'static str>,
    /// Replaces the rule's general advice.
    pub(crate) fix: Option<String>,
}

impl Fault {
    pub(crate) fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule,
            message: message.into(),
            cause: None,
            bundle: None,
            member: None,
            target: None,
            lists_targets: false,
            kernel: None,
            detail: None,
            symptom: None,
            fix: None,
        }
    }

    pub(crate) fn in_bundle(self, bundle: &Bundle) -> Self {
        Self { bundle: bundle.number(), member: bundle.member.clone(), ..self }
    }

    pub(crate) fn in_entry(self, bundle: &Bundle, entry: &Entry) -> Self {
        Self { target: entry.target.clone(), ..self.in_bundle(bundle) }
    }

    pub(crate) fn ending_in(self, target: &TargetId) -> Self {
        Self { target: Some(target.clone()), lists_targets: true, ..self }
    }

    pub(crate) fn for_kernel(self, name: &str) -> Self {
        Self { kernel: Some(name.to_owned()), ..self }
    }

    pub(crate) fn caused_by(self, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    pub(crate) fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    pub(crate) fn with_symptom(self, symptom: &'static str) -> Self {
        Self { symptom: Some(symptom), ..self }
    }

    pub(crate) fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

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
    const MOST_DETAILS: usize = 100;

    /// Applies `policy` to the faults of the file at `path`, and groups those that remain.
    pub(crate) fn group(path: &Location, faults: impl IntoIterator<Item = Fault>, policy: &Policy) -> Vec<Self> {
        let mut findings = BTreeMap::new();
        for fault in faults {
            let Some(severity) = policy.severity(fault.rule).filter(|_| !policy.exempts(path, &fault)) else {
                continue;
            };
            let cause = fault.cause.unwrap_or_else(|| fault.message.clone());
            let key = (severity, fault.rule, cause, fault.lists_targets);
            let finding = findings.entry(key).or_insert_with_key(|(_, rule, ..)| Self {
                rule: *rule,
                severity,
                path: path.clone(),
                message: fault.message,
                bundles: BTreeSet::new(),
                members: BTreeSet::new(),
                targets: BTreeSet::new(),
                kernels: BTreeSet::new(),
                details: Vec::new(),
                symptom: fault.symptom.unwrap_or(rule.description().symptom).to_owned(),
                fix: fault.fix.unwrap_or_else(|| rule.description().fix.to_owned()),
            });
            finding.bundles.extend(fault.bundle);
            finding.members.extend(fault.member);
            finding.targets.extend(fault.target);
            finding.kernels.extend(fault.kernel);
            if finding.details.len() < Self::MOST_DETAILS {
                finding.details.extend(fault.detail.filter(|detail| !finding.details.contains(detail)));
            }
        }
        for (_, finding) in findings.iter_mut().filter(|((.., lists_targets), _)| *lists_targets) {
            finding.message += &format!(" {}", words::join(&finding.targets));
        }
        findings.into_values().collect()
    }
}
