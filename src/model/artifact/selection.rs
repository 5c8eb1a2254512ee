//! `--target` and `--kernel`: which entries and kernels a question is about.

use regex::Regex;

use super::{Bundle, Entry};
use crate::{base::demangle, format::bitcode::Module, target::TargetId};

/// A filter on entries and kernels. The default keeps every device entry and kernel.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The targets to keep; all if empty. A bare processor matches each of its feature variants.
    pub targets: Vec<TargetId>,
    /// A pattern that is searched for in the mangled and in the demangled name.
    pub kernel: Option<Regex>,
}

impl Selection {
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

    /// The mangled names of the chosen kernels of a bitcode module.
    pub fn kernels_in(&self, module: &Module<'_>) -> Vec<String> {
        let names = module.kernels().map(|kernel| String::from_utf8_lossy(kernel.name).into_owned());
        names.filter(|name| self.keeps_kernel(name)).collect()
    }

    /// Whether the kernel with this mangled name is chosen.
    pub fn keeps_kernel(&self, name: &str) -> bool {
        self.kernel
            .as_ref()
            .is_none_or(|pattern| pattern.is_match(name) || pattern.is_match(&demangle::signature(name)))
    }
}
