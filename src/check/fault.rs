//! What a check emits.

use super::Rule;
use crate::{
    model::{
        artifact::{Bundle, Entry},
        runtime::Obstacle,
    },
    target::{Gpu, TargetId},
};

/// What the faults of one finding have in common. Findings are in this order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grouping {
    Text(String),
    Number(usize),
}

/// One occurrence of a problem. Faults of one file with the same rule and message become one finding, so the message says what
/// they have in common, and the other fields say what differs.
#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(crate) rule: Rule,
    pub(crate) message: String,
    /// What to group by in place of the message. The finding then has the message of its first fault.
    pub(crate) cause: Option<Grouping>,
    pub(crate) bundle: Option<usize>,
    pub(crate) member: Option<String>,
    pub(crate) target: Option<TargetId>,
    /// Whether the message ends in the list of the finding's targets, which is known only after exemptions.
    pub(crate) lists_targets: bool,
    /// The GPUs that it touches. Where a check names none, they follow from `bundle` and `target`.
    pub(crate) gpus: Vec<Gpu>,
    /// What keeps those GPUs from getting any code of the bundle, if that is the fault.
    pub(crate) obstacle: Option<Obstacle>,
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
            gpus: Vec::new(),
            obstacle: None,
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

    pub(crate) fn for_gpu(self, gpu: &Gpu) -> Self {
        Self { target: Some(gpu.short_name()), gpus: vec![gpu.clone()], ..self }
    }

    pub(crate) fn ending_in(self, gpu: &Gpu) -> Self {
        Self { lists_targets: true, ..self.for_gpu(gpu) }
    }

    pub(crate) fn for_kernel(self, name: &str) -> Self {
        Self { kernel: Some(name.to_owned()), ..self }
    }

    pub(crate) fn caused_by(self, cause: impl Into<String>) -> Self {
        Self { cause: Some(Grouping::Text(cause.into())), ..self }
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
