//! The figures of a kernel that are compared.

use std::fmt;

use crate::model::artifact::Usage;

/// The size of the arguments is not one, since hidden ones come and go with the compiler.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Figure {
    VgprSpills,
    SgprSpills,
    Occupancy,
    Scratch,
    DynamicStack,
    Vgprs,
    Agprs,
    Sgprs,
    Lds,
    WaveSize,
}

use Figure::*;

impl Figure {
    pub const ALL: [Self; 10] =
        [VgprSpills, SgprSpills, Occupancy, Scratch, DynamicStack, Vgprs, Agprs, Sgprs, Lds, WaveSize];

    pub fn of(self, usage: &Usage) -> Option<u64> {
        match self {
            VgprSpills => usage.vgpr_spill_count,
            SgprSpills => usage.sgpr_spill_count,
            Occupancy => usage.occupancy.map(|occupancy| occupancy.waves),
            Scratch => usage.private_segment_fixed_size,
            DynamicStack => usage.private_segment_fixed_size.map(|_| usage.uses_dynamic_stack.into()),
            Vgprs => usage.vgpr_count,
            Agprs => usage.agpr_count,
            Sgprs => usage.sgpr_count,
            Lds => usage.group_segment_fixed_size,
            WaveSize => usage.wavefront_size,
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            VgprSpills => "VGPR spills",
            SgprSpills => "SGPR spills",
            Occupancy => "occupancy",
            Scratch => "scratch",
            DynamicStack => "dynamic stack",
            Vgprs => "VGPRs",
            Agprs => "AGPRs",
            Sgprs => "SGPRs",
            Lds => "LDS",
            WaveSize => "wave size",
        })
    }
}
