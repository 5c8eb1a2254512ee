//! Facts about kernels that are no fault, and that some projects forbid.

use super::{Fault, Policy, Rule};
use crate::model::artifact::MachineCode;

pub(super) fn check(device: &MachineCode<'_>, policy: &Policy, faults: &mut Vec<Fault>) {
    let [spills, dynamic_stack, hostcall] =
        [Rule::Spills, Rule::DynamicStack, Rule::Hostcall].map(|rule| policy.severity(rule).is_some());
    for kernel in &device.metadata.kernels {
        if spills && kernel.spills() > 0 {
            let (vector, scalar) = (kernel.vgpr_spill_count.unwrap_or(0), kernel.sgpr_spill_count.unwrap_or(0));
            let detail = format!("{vector} VGPRs, {scalar} SGPRs");
            faults.push(device.kernel_fault(kernel, Rule::Spills, "kernels spill registers", &detail));
        }
        if dynamic_stack && device.usage(kernel).uses_dynamic_stack {
            faults.push(device.fault(Rule::DynamicStack, "kernels use a dynamic stack").for_kernel(kernel.name));
        }
        if hostcall && kernel.args.iter().any(|arg| arg.value_kind == Some("hidden_hostcall_buffer")) {
            faults.push(device.fault(Rule::Hostcall, "kernels need a hostcall buffer").for_kernel(kernel.name));
        }
    }
}
