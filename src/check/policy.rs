//! The user's say in how much each rule matters, and where it does not apply.

use std::{collections::BTreeMap, str::FromStr};

use globset::{GlobBuilder, GlobSet};
use regex::Regex;

use super::{Fault, Rule, Severity};
use crate::{
    Error, Location, Result,
    base::{demangle, words},
    target::TargetId,
};

/// Which findings are reported, and how severely.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// Whether to report the rules that are notes by default.
    pub show_notes: bool,
    /// The levels that replace the defaults.
    pub levels: BTreeMap<RuleSelector, Level>,
    /// Where rules do not apply.
    pub exemptions: Vec<Exemption>,
}

impl Policy {
    /// `None` if the rule is not reported, so that its check need not run.
    pub fn severity(&self, rule: Rule) -> Option<Severity> {
        let severity = match self.levels.get(&RuleSelector::Rule(rule)) {
            Some(level) => level.severity(),
            None => Some(rule.description().severity).filter(|severity| self.show_notes || *severity != Severity::Note),
        };
        match (severity, self.levels.get(&RuleSelector::Warnings)) {
            (Some(Severity::Warning), Some(level)) => level.severity(),
            _ => severity,
        }
    }

    /// Whether an exemption covers this fault of the file at `path`.
    pub(crate) fn exempts(&self, path: &Location, fault: &Fault) -> bool {
        self.exemptions.iter().any(|Exemption { rule, scope }| {
            rule.is_none_or(|rule| rule == fault.rule)
                && scope.has_target(fault.target.as_ref())
                && scope.has_path(path)
                && scope.has_kernel(fault.kernel.as_deref())
        })
    }
}

/// What a [`Level`] is set for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleSelector {
    /// One rule.
    Rule(Rule),
    /// Whatever would be a warning after the levels of single rules.
    Warnings,
}

impl FromStr for RuleSelector {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        match typed.parse() {
            Ok(rule) => Ok(Self::Rule(rule)),
            Err(_) if typed.trim().eq_ignore_ascii_case("warnings") => Ok(Self::Warnings),
            Err(error) => match words::suggestion(typed, ["warnings"]) {
                hint if hint.is_empty() => Err(error),
                hint => Err(Error::refused(format!("there is no rule \"{typed}\"{hint}"))),
            },
        }
    }
}

/// What the user wants of a rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// Do not report it.
    Allow,
    /// Report it as a note.
    Note,
    /// Report it as a warning.
    Warn,
    /// Report it as an error.
    Deny,
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        match typed.trim().to_ascii_lowercase().as_str() {
            "allow" => Ok(Self::Allow),
            "note" => Ok(Self::Note),
            "warn" | "warning" => Ok(Self::Warn),
            "deny" | "error" => Ok(Self::Deny),
            _ => {
                let hint = words::suggestion(typed, ["allow", "note", "warn", "deny"]);
                Err(Error::refused(format!("\"{typed}\" is not allow, note, warn or deny{hint}")))
            }
        }
    }
}

impl Level {
    fn severity(self) -> Option<Severity> {
        match self {
            Self::Allow => None,
            Self::Note => Some(Severity::Note),
            Self::Warn => Some(Severity::Warning),
            Self::Deny => Some(Severity::Error),
        }
    }
}

/// A place where one rule, or every rule, does not apply.
#[derive(Debug, Clone)]
pub struct Exemption {
    /// The rule; `None` for all of them.
    pub rule: Option<Rule>,
    /// The place.
    pub scope: Scope,
}

/// Some files, kernels and targets. A part that is not given matches everything.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// The files.
    pub path: Option<PathPattern>,
    /// Searched for in the mangled and in the demangled name.
    pub kernel: Option<Regex>,
    /// A bare processor stands for each of its feature variants.
    pub targets: Vec<TargetId>,
}

impl Scope {
    pub(crate) fn has_path(&self, path: &Location) -> bool {
        self.path.as_ref().is_none_or(|pattern| pattern.0.is_match(path.parts_below_input().join("/")))
    }

    pub(crate) fn has_target(&self, target: Option<&TargetId>) -> bool {
        self.targets.is_empty() || target.is_some_and(|target| self.targets.iter().any(|own| own.overlaps(target)))
    }

    pub(crate) fn has_kernel(&self, name: Option<&str>) -> bool {
        self.kernel.as_ref().is_none_or(|pattern| {
            name.is_some_and(|name| pattern.is_match(name) || pattern.is_match(&demangle::signature(name)))
        })
    }
}

/// A glob for whole components anywhere in the path below an input, so that it holds for a tree and for the package made from it.
#[derive(Debug, Clone)]
pub struct PathPattern(GlobSet);

impl FromStr for PathPattern {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let refuse = |error: globset::Error| Error::refused(format!("\"{typed}\" is not a glob: {}", error.kind()));
        let pattern = typed.replace("!/", "/");
        let pattern = pattern.trim_start_matches("./").trim_matches('/');
        let mut set = GlobSet::builder();
        for glob in [format!("**/{pattern}"), format!("**/{pattern}/**")] {
            set.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(refuse)?);
        }
        set.build().map(Self).map_err(refuse)
    }
}
