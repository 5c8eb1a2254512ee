//! Is code for one processor safe on another that poses as it?

use rayon::prelude::*;

use crate::{
    analysis::isa::Decoder,
    format::code_object::{Kernel, Occupancy},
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
        // Another generation's code is refused whatever its instructions.
        if pose.real.generation == built_for.generation {
            check_instructions(code, pose, risks);
        }
    }
}

fn check_instructions(code: &MachineCode<'_>, pose: &Pose, risks: &mut Vec<Risk>) {
    let (Some(built_for), Ok(program)) = (code.processor(), code.program()) else { return };
    let lack = |kernel: &Kernel<'_>| {
        let wave_size = code.descriptor(kernel)?.wavefront_size();
        let (own, real) = (Decoder::new(built_for.name, wave_size)?, Decoder::new(pose.real.name, wave_size)?);
        // Processors that decode alike share a decoder.
        if std::ptr::eq(own, real) {
            return None;
        }
        let misread = program.kernel(kernel).ok()?.misread_by(real);
        let is_absent = misread.values().any(Option::is_none);
        (!misread.is_empty()).then_some(if is_absent {
            "the instructions"
        } else {
            "the same meaning of an instruction"
        })
    };
    let lacks: Vec<_> =
        code.metadata.kernels.par_iter().filter_map(|kernel| Some((kernel.name, lack(kernel)?))).collect();
    risks.extend(lacks.into_iter().map(|(name, lack)| Risk { pose: pose.clone(), kernel: name.to_owned(), lack }));
}
