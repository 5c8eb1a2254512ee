//! The figures of a kernel that are compared.

use crate::model::artifact::Usage;

pub(super) const FIGURES: [&str; 10] = [
    "VGPR spills",
    "SGPR spills",
    "occupancy",
    "scratch",
    "dynamic stack",
    "VGPRs",
    "AGPRs",
    "SGPRs",
    "LDS",
    "wave size",
];

/// In the order of [`FIGURES`]. The size of the arguments is left out, since hidden ones come and go with the compiler.
pub(super) fn figures(usage: &Usage) -> [Option<u64>; FIGURES.len()] {
    [
        usage.vgpr_spill_count,
        usage.sgpr_spill_count,
        usage.occupancy.map(|occupancy| occupancy.waves),
        usage.private_segment_fixed_size,
        usage.private_segment_fixed_size.map(|_| usage.uses_dynamic_stack.into()),
        usage.vgpr_count,
        usage.agpr_count,
        usage.sgpr_count,
        usage.group_segment_fixed_size,
        usage.wavefront_size,
    ]
}
