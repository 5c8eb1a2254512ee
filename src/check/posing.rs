//! Is code for one processor safe on another that poses as it?

use crate::{
    format::code_object::Occupancy,
    model::artifact::MachineCode,
    target::{Gpu, Processor},
};

/// A real processor, and what an override makes the runtime take it for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Pose {
    pub(crate) real: &'static Processor,
    pub(crate) posed: Gpu,
}

/// A kernel that would fail under a pose.
#[derive(Debug, Clone)]
pub(crate) struct Risk {
    pub(crate) pose: Pose,
    pub(crate) kernel: String,
    /// What the real processor lacks.
    pub(crate) lack: &'static str,
}

pub(super) fn check(code: &MachineCode<'_>, poses: &[Pose], risks: &mut Vec<Risk>) {
    let (Some(target), Some(built_for)) = (&code.entry.target, code.processor()) else { return };
    for pose in poses.iter().filter(|pose| pose.posed.fit(target).is_some()) {
        for kernel in &code.metadata.kernels {
            let Some(descriptor) = code.descriptor(kernel) else { continue };
            let holds = |processor| Occupancy::holds_a_group(processor, kernel, &descriptor);
            if holds(built_for) && !holds(pose.real) {
                let lack = "the registers, at the largest block size,";
                risks.push(Risk { pose: pose.clone(), kernel: kernel.name.to_owned(), lack });
            }
        }
    }
}
