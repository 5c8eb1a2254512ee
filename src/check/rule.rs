//! What a rule is. The rules themselves are in `rule_table`.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::Serialize;

use super::Rule;
use crate::{Error, base::words};

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Fails or corrupts data when used as built.
    Error,
    /// Breaks for some users, or may be deliberate.
    Warning,
    /// Informs. Hidden unless asked for.
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

/// What there is to say about one rule.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Description {
    /// The name that findings, options and `gfxbin.toml` use.
    pub name: &'static str,
    /// The severity unless the user sets another.
    pub severity: Severity,
    /// When the rule applies.
    pub when: &'static str,
    /// What a user would see at run time.
    pub symptom: &'static str,
    /// What to do about it.
    pub fix: &'static str,
}

macro_rules! rules {
    ($($rule:ident $name:literal $severity:ident when: $when:literal symptom: $symptom:literal fix: $fix:literal)*) => {
        /// One check.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
        pub enum Rule {
            $(#[doc = $when] #[serde(rename = $name)] $rule,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            /// The rule's row in the table.
            pub fn description(self) -> Description {
                match self {
                    $(Self::$rule => Description { name: $name, severity: Severity::$severity, when: $when, symptom: $symptom, fix: $fix },)*
                }
            }
        }
    };
}

pub(super) use rules;

impl Rule {
    /// Whether only `diff` reports it. Those rules end the table.
    pub(crate) fn is_of_diff(self) -> bool {
        self >= Self::TargetLost
    }

    /// Whether it is about how the code runs, and not about a project's own settings or history.
    pub(crate) fn bears_on_running(self) -> bool {
        self < Self::SizeBudget
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.description().name)
    }
}

impl FromStr for Rule {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self, Error> {
        let name = typed.trim().to_ascii_lowercase().replace('_', "-");
        Self::ALL.iter().copied().find(|rule| rule.description().name == name).ok_or_else(|| {
            let hint = words::suggestion(&name, Self::ALL.iter().map(|rule| rule.description().name));
            Error::refused(format!("there is no rule \"{typed}\" (`gfxbin rules` lists them){hint}"))
        })
    }
}
