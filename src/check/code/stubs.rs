//! Kernels that work on some targets of a bundle, and are empty or only trap on others.

use foldhash::HashSet;

use crate::{
    analysis::isa::Body,
    check::{Fault, Policy, Rule},
    model::artifact::MachineCode,
};

/// `bodies` has those of each of `devices`, in the order of its metadata, or none for one that was not checked.
pub(in crate::check) fn check(
    devices: &[MachineCode<'_>],
    bodies: &[Vec<Option<Body>>],
    policy: &Policy,
    faults: &mut Vec<Fault>,
) {
    if policy.severity(Rule::StubKernel).is_none() {
        return;
    }
    let mut working = HashSet::default();
    let mut stubs = Vec::new();
    for (device, bodies) in devices.iter().zip(bodies) {
        for (kernel, body) in device.metadata.kernels.iter().zip(bodies) {
            match body {
                Some(Body::Works) => drop(working.insert(kernel.name)),
                Some(Body::Empty) => stubs.push((device, kernel, Body::Empty)),
                Some(Body::Traps) => stubs.push((device, kernel, Body::Traps)),
                None => {}
            }
        }
    }
    let mut unsure: HashSet<&str> =
        stubs.iter().map(|(_, kernel, _)| kernel.name).filter(|name| !working.contains(name)).collect();
    for (device, _) in devices.iter().zip(bodies).filter(|(_, bodies)| bodies.is_empty()) {
        if unsure.is_empty() {
            break;
        }
        let Ok(program) = device.program() else { continue };
        for kernel in &device.metadata.kernels {
            if unsure.contains(kernel.name) && program.kernel(kernel).is_ok_and(|code| code.body() == Some(Body::Works))
            {
                unsure.remove(kernel.name);
                working.insert(kernel.name);
            }
        }
    }
    for (device, kernel, body) in stubs.into_iter().filter(|(_, kernel, _)| working.contains(kernel.name)) {
        let (message, symptom) = match body {
            Body::Traps => (
                "a kernel that works on other targets only traps on",
                "Launching it there aborts the process with a GPU exception.",
            ),
            _ => {
                ("a kernel that works on other targets is empty on", "Launching it there does nothing, with no error.")
            }
        };
        let fault = device.fault(Rule::StubKernel, message).for_kernel(kernel.name).with_symptom(symptom);
        // A finding for each target, so that it names just the kernels that are stubs there.
        let label = device.entry.label();
        faults.push(Fault { message: format!("{message} {label}"), ..fault });
    }
}
