//! Is this artifact sound and complete?
//!
//! ```
//! use gfxbin::validate::{Options, validate};
//!
//! let validation = validate(&["testdata/sample/libsample.so".into()], &Options::default());
//! assert!(validation.passed());
//! ```

pub use crate::check::{
    Baseline, Budget, Description, Exemption, Finding, Level, Options, PathPattern, Policy, Rule, RuleSelector, Scope,
    Severity, Summary, Unchecked, Validation,
};
use crate::{Inputs, check};

/// Runs every rule on the artifacts among `inputs`.
pub fn validate(inputs: impl Into<Inputs>, options: &Options) -> Validation {
    check::run(&inputs.into(), options)
}
