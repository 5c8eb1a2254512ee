//! Rules that hold a kernel's descriptor and metadata against its reachable instructions.

mod kernel;
mod stubs;

use rayon::prelude::*;
pub(super) use stubs::check as check_stubs;

use super::{Checked, Policy, Rule};
use crate::{
    analysis::isa::{Body, KernelCode, KnownTraces, Unread},
    format::code_object::Kernel,
    model::artifact::MachineCode,
};

const RULES: [Rule; 6] = [
    Rule::RegisterOverrun,
    Rule::UnsupportedInstruction,
    Rule::KernargOverrun,
    Rule::KernargGap,
    Rule::ScratchDisabled,
    Rule::StubKernel,
];

/// What each kernel of a code object does, in the order of the metadata. Empty if nothing was decoded.
pub(super) type Bodies = Vec<Option<Body>>;

/// Checks each kernel. If every rule is off, nothing is decoded.
pub(super) fn check(device: &MachineCode<'_>, known: &KnownTraces, policy: &Policy, checked: &mut Checked) -> Bodies {
    if device.metadata.kernels.is_empty() || RULES.iter().all(|rule| policy.severity(*rule).is_none()) {
        return Vec::new();
    }
    // The descriptor rules report a section table that cannot be read.
    let Ok(program) = device.program() else { return Vec::new() };
    let kernels = device
        .metadata
        .kernels
        .par_iter()
        .map(|kernel| check_kernel(device, kernel, program.kernel_among(kernel, Some(known))));
    let (bodies, results): (Vec<_>, Vec<_>) = kernels.unzip();
    for result in results {
        checked.faults.extend(result.faults);
        checked.summary.add(result.summary);
    }
    bodies
}

fn check_kernel(
    device: &MachineCode<'_>,
    kernel: &Kernel<'_>,
    code: Result<KernelCode<'_>, Unread>,
) -> (Option<Body>, Checked) {
    let mut checked = Checked::default();
    let code = match code {
        Ok(code) => code,
        Err(reason) => {
            checked.summary.leave_unchecked("kernel body", reason, 1);
            return (None, checked);
        }
    };
    checked.summary.instructions = code.instructions();
    if code.unfollowed > 0 {
        checked.summary.leave_unchecked(
            "call",
            "the destination is known only at run time or after linking",
            code.unfollowed,
        );
    }
    if let Some(descriptor) = device.descriptor(kernel) {
        kernel::KernelCheck { device, kernel, descriptor, code: &code, checked: &mut checked }.run();
    }
    (code.body(), checked)
}
