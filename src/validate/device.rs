//! One code object of a bundle, parsed once for all the rules.

use super::{Fault, Rule};
use crate::{
    Result,
    artifact::{Bundle, Entry},
    code_object::{CodeObject, Kernel, Metadata, Symbols},
    demangle,
};

pub(crate) struct Device<'a> {
    pub(crate) bundle: &'a Bundle,
    pub(crate) entry: &'a Entry,
    pub(crate) object: CodeObject<'a>,
    /// Empty where `object.header().why_not_decoded()` says so.
    pub(crate) metadata: Metadata<'a>,
    pub(crate) symbols: Symbols<'a>,
}

impl<'a> Device<'a> {
    /// `None` if the payload is not a code object.
    pub(crate) fn parse(bundle: &'a Bundle, entry: &'a Entry, payload: &'a [u8]) -> Result<Option<Self>> {
        entry.with_code_object(bundle, payload, |object| {
            let metadata =
                if object.header().why_not_decoded().is_some() { Metadata::default() } else { object.metadata()? };
            Ok(Self { bundle, entry, metadata, symbols: object.symbols()?, object })
        })
    }

    /// Whether this is the image that clang links from no input, for an OpenMP target that no object has code for.
    pub(crate) fn is_placeholder(&self) -> bool {
        let is_empty = || self.object.header().flags == 0 && !self.symbols.iter().any(|symbol| symbol.global);
        self.entry.id.kind() == "openmp" && is_empty()
    }

    pub(crate) fn fault(&self, rule: Rule, message: impl Into<String>) -> Fault {
        Fault::new(rule, message).in_entry(self.bundle, self.entry)
    }

    /// A fault of one kernel. `detail` holds the figures, which differ from kernel to kernel.
    pub(crate) fn kernel_fault(&self, kernel: &Kernel<'_>, rule: Rule, message: &str, detail: &str) -> Fault {
        let detail = format!("{} on {}: {detail}", demangle::name(kernel.name), self.entry.label());
        self.fault(rule, message).for_kernel(kernel.name).with_detail(detail)
    }
}
