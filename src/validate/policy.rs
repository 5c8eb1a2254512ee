//! The user's say in how much each rule matters.

use super::{Rule, Severity};

/// Which findings are reported, and how severely.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// Whether to report rules of severity [`Severity::Note`].
    pub show_notes: bool,
}

impl Policy {
    /// `None` if the rule is not reported, so that its check need not run.
    pub fn severity(&self, rule: Rule) -> Option<Severity> {
        Some(rule.description().severity).filter(|severity| self.show_notes || *severity != Severity::Note)
    }
}
