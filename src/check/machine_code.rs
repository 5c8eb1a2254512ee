//! What the rules about a code object share.

use super::{Fault, Rule};
use crate::{
    analysis::isa::{Body, Program},
    base::demangle,
    format::code_object::Kernel,
    model::artifact::MachineCode,
    target::OffloadKind,
};

impl MachineCode<'_> {
    /// Whether this is the image that clang links from no input, for an OpenMP target that no object has code for.
    pub(crate) fn is_placeholder(&self) -> bool {
        let is_empty = || self.object.header().flags == 0 && !self.symbols.iter().any(|symbol| symbol.global);
        self.entry.id.offload_kind() == OffloadKind::OpenMp && is_empty()
    }

    /// Whether a kernel has a symbol with no bytes, as the compiler leaves of a body that cannot be reached.
    pub(crate) fn has_no_instructions(&self, kernel: &Kernel<'_>) -> bool {
        self.symbols.entry_point(kernel).is_some_and(|function| function.size == 0)
    }

    /// Whether a kernel has a real body: not one that only traps, or that was compiled as unreachable. `{}` is real.
    pub(crate) fn does_work(&self, program: Option<&Program<'_>>, kernel: &Kernel<'_>) -> bool {
        match program.and_then(|program| program.kernel(kernel).ok()) {
            Some(code) => match code.body() {
                Some(Body::Empty) => code.ends(),
                Some(Body::Traps) => false,
                Some(Body::Works) | None => true,
            },
            None => !self.has_no_instructions(kernel),
        }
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
