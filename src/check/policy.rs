//! The user's say in how much each rule matters, and where it does not apply.

use std::{collections::BTreeMap, fmt, str::FromStr};

use globset::{GlobBuilder, GlobMatcher};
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
        !self.exemptions_of(path, fault).is_empty()
    }

    /// The positions of the exemptions that cover it.
    pub(super) fn exemptions_of(&self, path: &Location, fault: &Fault) -> Vec<usize> {
        let covers = |Exemption { rule, scope }: &Exemption| {
            rule.is_none_or(|rule| rule == fault.rule)
                && scope.has_target(fault.target.as_ref())
                && scope.has_path(path)
                && scope.has_kernel(fault.kernel.as_deref())
        };
        self.exemptions.iter().enumerate().filter(|(_, it)| covers(it)).map(|(position, _)| position).collect()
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
        self.path.as_ref().is_none_or(|pattern| pattern.holds(path))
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

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        parts.extend(self.path.as_ref().map(|path| format!("path \"{}\"", path.text)));
        parts.extend(self.kernel.as_ref().map(|kernel| format!("kernel \"{kernel}\"")));
        if !self.targets.is_empty() {
            parts.push(format!("target {}", words::join(&self.targets)));
        }
        f.write_str(&if parts.is_empty() { "everything".to_owned() } else { parts.join(" and ") })
    }
}

/// A glob for whole components anywhere in the path below an input, so that it holds for a tree and for the package made from it.
#[derive(Debug, Clone)]
pub struct PathPattern {
    text: String,
    /// What the pattern names.
    itself: GlobMatcher,
    /// What lies in that.
    inside: GlobMatcher,
}

impl PathPattern {
    /// Whether it names this very file, and not merely something around it.
    pub(super) fn names(&self, path: &Location) -> bool {
        self.itself.is_match(path.parts_below_input().join("/"))
    }

    fn holds(&self, path: &Location) -> bool {
        self.names(path) || self.inside.is_match(path.parts_below_input().join("/"))
    }
}

impl FromStr for PathPattern {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        // Paths are copied from reports, where a package's name ends in a mark.
        let components: Vec<&str> = typed.split('/').map(|name| name.trim_end_matches('!')).collect();
        let pattern = components.join("/");
        let pattern = pattern.trim_start_matches("./").trim_matches('/');
        let compile = |glob: String| match GlobBuilder::new(&glob).literal_separator(true).build() {
            Ok(glob) => Ok(glob.compile_matcher()),
            Err(error) => Err(Error::refused(format!("\"{typed}\" is not a glob: {}", error.kind()))),
        };
        Ok(Self {
            text: typed.to_owned(),
            itself: compile(format!("**/{pattern}"))?,
            inside: compile(format!("**/{pattern}/**"))?,
        })
    }
}
