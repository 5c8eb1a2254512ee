//! Facts about kernels that are no fault, and that some projects forbid.

use super::{Fault, Policy, Rule};
use crate::{
    format::code_object::{Descriptor, Kernel},
    model::artifact::MachineCode,
};

pub(super) fn check(device: &MachineCode<'_>, policy: &Policy, faults: &mut Vec<Fault>) {
    let kernels_for =
        |rule| device.metadata.kernels.iter().take(if policy.severity(rule).is_some() { usize::MAX } else { 0 });
    for kernel in kernels_for(Rule::Spills).filter(|kernel| kernel.spills() > 0) {
        let (vector, scalar) = (kernel.vgpr_spill_count.unwrap_or(0), kernel.sgpr_spill_count.unwrap_or(0));
        faults.push(device.kernel_fault(
            kernel,
            Rule::Spills,
            "kernels spill registers",
            &format!("{vector} VGPRs, {scalar} SGPRs"),
        ));
    }
    let has_dynamic_stack = |kernel: &&Kernel<'_>| {
        let descriptor = || device.object.descriptor(&device.symbols, kernel);
        kernel.uses_dynamic_stack.unwrap_or_else(|| descriptor().as_ref().is_some_and(Descriptor::uses_dynamic_stack))
    };
    for kernel in kernels_for(Rule::DynamicStack).filter(has_dynamic_stack) {
        faults.push(device.fault(Rule::DynamicStack, "kernels use a dynamic stack").for_kernel(kernel.name));
    }
    let has_hostcall =
        |kernel: &&Kernel<'_>| kernel.args.iter().any(|arg| arg.value_kind == Some("hidden_hostcall_buffer"));
    for kernel in kernels_for(Rule::Hostcall).filter(has_hostcall) {
        faults.push(device.fault(Rule::Hostcall, "kernels need a hostcall buffer").for_kernel(kernel.name));
    }
}
