//! Rules, findings and policy, and every check that emits findings.
//!
//! Checks only emit faults. [`examine`] gathers them by library and works out which GPUs each one touches. `validate`, `explain`
//! and `supports` are all views of that.

mod alternatives;
mod baseline;
mod bitcode;
mod budget;
mod code;
#[cfg(feature = "config")]
mod config;
mod container;
mod coverage;
mod descriptor;
mod examination;
mod examine;
mod fault;
mod file;
mod finding;
mod host;
mod loading;
mod machine_code;
mod metadata;
mod notes;
mod options;
mod policy;
mod posing;
mod rule;
mod rule_table;
mod summary;
mod support;
mod tensile;
mod validation;

pub use baseline::Baseline;
pub use budget::Budget;
pub use examination::Verdict;
pub(crate) use examination::{Examination, Examined, FileFaults};
pub(crate) use examine::{Focus, Question, examine};
pub(crate) use fault::Fault;
use file::Checked;
pub use finding::Finding;
pub use options::Options;
pub use policy::{Exemption, Level, PathPattern, Policy, RuleSelector, Scope};
pub(crate) use posing::{Pose, Risk};
pub use rule::{Description, Severity};
pub use rule_table::Rule;
pub use summary::{Summary, Unchecked};
pub use validation::{Validation, run};
