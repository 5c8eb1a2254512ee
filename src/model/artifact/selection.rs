//! `--target` and `--kernel`: which entries and kernels a question is about.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Bundle, Entry};
use crate::{
    Error, Result,
    base::{demangle, memo::ByName},
    format::code_object::CodeObject,
    target::TargetId,
};

/// A filter on entries and kernels. The default keeps every device entry and kernel.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The targets to keep; all if empty. A bare processor matches each of its feature variants.
    pub targets: Vec<TargetId>,
    /// A pattern that is searched for in the mangled and in the demangled name.
    pub kernel: Option<Regex>,
}

/// A chosen entry that could not be decoded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct NotDecoded {
    /// The file.
    pub path: Arc<str>,
    /// The entry's target.
    pub target: Arc<str>,
    /// Why not.
    pub reason: &'static str,
}

impl Selection {
    /// A kernel pattern from what a user typed: a regular expression, or a signature as a profiler or a log prints it.
    ///
    /// ```
    /// let pattern = gfxbin::artifact::Selection::pattern("void fwd<float, 64u>(const float *, int) [clone .kd]")?;
    /// assert!(pattern.is_match("fwd<float, 64>(float const*, int)"));
    /// # Ok::<(), gfxbin::Error>(())
    /// ```
    pub fn pattern(typed: &str) -> Result<Regex> {
        let refuse =
            |error: regex::Error| Error::refused(format!("\"{typed}\" is no regular expression or signature: {error}"));
        let name = typed.trim().trim_end_matches("[clone .kd]").trim_end().trim_end_matches(".kd");
        let is_signature = name.contains([' ', '<']) || name.ends_with(')') || typed.ends_with(".kd");
        match (Regex::new(typed), is_signature) {
            (as_typed, false) => as_typed.map_err(refuse),
            (Ok(_), true) => Regex::new(&format!("(?:{typed})|{}", signature_pattern(name))).map_err(refuse),
            (Err(_), true) => Regex::new(&signature_pattern(name)).map_err(refuse),
        }
    }

    /// Whether this keeps less than everything.
    pub fn is_filtering(&self) -> bool {
        !self.targets.is_empty() || self.kernel.is_some()
    }

    /// The device entries for the chosen targets. A generic entry stands in where the processor has none of its own.
    pub fn entries<'a>(&self, bundle: &'a Bundle) -> Vec<&'a Entry> {
        let targets = || bundle.device_entries().filter_map(|entry| entry.target.as_ref());
        let has_own: Vec<bool> =
            self.targets.iter().map(|wanted| targets().any(|target| target.overlaps(wanted))).collect();
        let is_wanted = |target: &TargetId| {
            self.targets.iter().zip(&has_own).any(|(wanted, has_own)| {
                target.overlaps(wanted) || (!has_own && target.is_generic_for(wanted) && target.features_agree(wanted))
            })
        };
        bundle
            .device_entries()
            .filter(|entry| self.targets.is_empty() || entry.target.as_ref().is_some_and(is_wanted))
            .collect()
    }

    /// Whether the kernel with this mangled name is chosen.
    pub fn keeps_kernel(&self, name: &str) -> bool {
        self.kernel.as_ref().is_none_or(|pattern| matches(pattern, name))
    }

    /// As [`Self::keeps_kernel`], for names that recur on every target.
    pub fn kernel_filter(&self) -> KernelFilter {
        KernelFilter { pattern: self.kernel.clone(), known: ByName::default() }
    }
}

fn matches(pattern: &Regex, name: &str) -> bool {
    pattern.is_match(name) || (!is_for_mangled_names(pattern) && pattern.is_match(&demangle::signature(name)))
}

fn is_for_mangled_names(pattern: &Regex) -> bool {
    pattern.as_str().trim_start_matches('^').starts_with("_Z") && !pattern.as_str().contains('|')
}

/// A kernel pattern that remembers its answers, since demangling takes longer than reading the metadata.
#[derive(Debug)]
pub struct KernelFilter {
    pattern: Option<Regex>,
    known: ByName<bool>,
}

impl KernelFilter {
    /// Whether `payload` is a code object whose metadata can be read, and lists no chosen kernel.
    pub fn keeps_none_in(&self, payload: &[u8]) -> bool {
        let object = CodeObject::parse(payload).ok().filter(|object| object.header().why_not_decoded().is_none());
        let metadata = object.and_then(|object| object.metadata().ok());
        metadata.is_some_and(|metadata| !metadata.kernels.iter().any(|kernel| self.keeps(kernel.name)))
    }

    /// Whether the kernel with this mangled name is chosen.
    pub fn keeps(&self, name: &str) -> bool {
        let Some(pattern) = &self.pattern else { return true };
        // A pattern for mangled names is quicker to match than to look up.
        if is_for_mangled_names(pattern) {
            pattern.is_match(name)
        } else {
            self.known.get(name, || matches(pattern, name))
        }
    }
}

/// Matches a signature whatever its spacing, and without what demanglers disagree on: the return type, the place of
/// `const`, and the casts and suffixes of numbers.
fn signature_pattern(signature: &str) -> String {
    static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"\([0-9A-Za-z_: ]+\) *(-?[0-9]+)|(-?[0-9]+)[uUlL]*(?-u:\b)|[0-9A-Za-z_]+|[^ ]").ok()
    });
    let signature = signature.trim_start_matches("__global__ ").trim_start_matches("void ");
    let mut pattern = String::new();
    for token in TOKEN.iter().flat_map(|token| token.captures_iter(signature)) {
        let text = token.get_match().as_str();
        match token.get(1).or(token.get(2)) {
            Some(number) => pattern += &format!(r"(?:\([^()]*\))?{}[ul]* *", number.as_str()),
            None if text == "const" => {}
            None if ["*", "&", ",", ">", ")"].contains(&text) => {
                pattern += &format!("(?:const *)?{} *", regex::escape(text))
            }
            None => pattern += &format!("{} *", regex::escape(text)),
        }
    }
    pattern
}
