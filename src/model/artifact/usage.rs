//! The figures of one kernel.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    format::code_object::{Descriptor, Kernel, Occupancy},
    target::Processor,
};

/// What a kernel uses. A figure that the metadata lacks is null.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Usage {
    /// Vector registers, AGPRs included.
    pub vgpr_count: Option<u64>,
    /// Accumulation registers.
    pub agpr_count: Option<u64>,
    /// Scalar registers.
    pub sgpr_count: Option<u64>,
    /// Vector registers spilled.
    pub vgpr_spill_count: Option<u64>,
    /// Scalar registers spilled.
    pub sgpr_spill_count: Option<u64>,
    /// Scratch bytes for each work-item.
    pub private_segment_fixed_size: Option<u64>,
    /// Whether more scratch is needed than the compiler could tell.
    pub uses_dynamic_stack: bool,
    /// Static LDS bytes for each work-group.
    pub group_segment_fixed_size: Option<u64>,
    /// 32 or 64.
    pub wavefront_size: Option<u64>,
    /// Bytes of arguments, hidden ones included.
    pub kernarg_segment_size: Option<u64>,
    /// Null if the processor's limits are unknown.
    pub occupancy: Option<Occupancy>,
}

impl Usage {
    /// Gathers the figures of one kernel.
    pub fn of(processor: Option<&Processor>, kernel: &Kernel<'_>, descriptor: Option<&Descriptor>) -> Self {
        Self {
            vgpr_count: kernel.vgpr_count,
            agpr_count: kernel.agpr_count,
            sgpr_count: kernel.sgpr_count,
            vgpr_spill_count: kernel.vgpr_spill_count,
            sgpr_spill_count: kernel.sgpr_spill_count,
            private_segment_fixed_size: kernel.private_segment_fixed_size,
            uses_dynamic_stack: kernel
                .uses_dynamic_stack
                .unwrap_or(descriptor.is_some_and(Descriptor::uses_dynamic_stack)),
            group_segment_fixed_size: kernel.group_segment_fixed_size,
            wavefront_size: kernel.wavefront_size,
            kernarg_segment_size: kernel.kernarg_segment_size,
            occupancy: processor
                .zip(descriptor)
                .and_then(|(processor, descriptor)| Occupancy::of(processor, kernel, descriptor)),
        }
    }

    /// Scalar and vector registers spilled.
    pub fn spills(&self) -> u64 {
        self.sgpr_spill_count.unwrap_or(0).saturating_add(self.vgpr_spill_count.unwrap_or(0))
    }
}
