//! How many waves of a kernel fit on one SIMD, by the model behind clang 22's `kernel-resource-usage` remarks.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Descriptor, Kernel};
use crate::target::{Generation, Processor, Resources};

const MAX_GROUP_SIZE: u64 = 1024;

/// The resource that keeps a kernel below the processor's maximum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Limiter {
    /// Static LDS.
    Lds,
    /// Whole work-groups do not fill the SIMDs.
    GroupSize,
    /// Vector registers.
    Vgpr,
    /// Scalar registers.
    Sgpr,
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lds => "LDS",
            Self::GroupSize => "group",
            Self::Vgpr => "VGPR",
            Self::Sgpr => "SGPR",
        })
    }
}

/// The best case over the kernel's range of work-group sizes, without dynamic LDS.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Occupancy {
    /// Waves for each SIMD.
    pub waves: u64,
    /// The most that the processor holds.
    pub max_waves: u64,
    /// Absent at the maximum.
    pub limited_by: Option<Limiter>,
}

/// What would fit more waves: the most that the kernel may use of each resource that stands in the way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Advice {
    /// The waves for each SIMD that this would give.
    pub waves: u64,
    /// VGPRs, AGPRs included; null if they are few enough.
    pub vgprs: Option<u64>,
    /// SGPRs; null if they are few enough.
    pub sgprs: Option<u64>,
    /// Bytes of static LDS; null if they are few enough.
    pub lds: Option<u64>,
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limits = [(self.vgprs, "VGPRs"), (self.sgprs, "SGPRs"), (self.lds, "bytes of LDS")];
        let limits: Vec<_> = limits.iter().filter_map(|(most, unit)| Some(format!("{} {unit}", (*most)?))).collect();
        write!(f, "{} would give {} waves", limits.join(" and "), self.waves)
    }
}

impl Advice {
    /// The smallest step up. `None` at the maximum, and where only another work-group size would help.
    pub fn of(processor: &Processor, kernel: &Kernel<'_>, descriptor: &Descriptor) -> Option<Self> {
        let now = Occupancy::of(processor, kernel, descriptor)?.waves;
        let (generation, resources) = (processor.generation?, processor.resources?);
        let groups = Groups::new(generation, resources, kernel, descriptor);
        let mut waves = groups.waves(0);
        // The largest amount, up to the one in use, that allows more waves than now; `None` if the one in use does.
        let mut most = |used: u64, step: u64, allows: &dyn Fn(u64) -> u64| {
            let smaller = (0..=used.min(1 << 20) / step).rev().map(|count| count * step);
            let amount = [used].into_iter().chain(smaller).find(|amount| allows(*amount) > now).unwrap_or(0);
            waves = waves.min(allows(amount));
            (amount < used).then_some(amount)
        };
        let lds = kernel.group_segment_fixed_size.unwrap_or(descriptor.group_segment_fixed_size());
        let lds = most(lds, 256, &|bytes| groups.waves(bytes));
        let sgprs = most(kernel.sgpr_count.unwrap_or(0), 1, &|count| by_sgprs(generation, count));
        // Where something else is the limit, the compiler has padded the descriptor up to it.
        let granted = descriptor.vgprs()?;
        let needed = kernel.vgpr_count.filter(|_| lds.is_some() || sgprs.is_some()).unwrap_or(granted);
        let vgprs = most(needed, 1, &|count| waves_with(resources, descriptor, count));
        (waves > now).then_some(Self { waves, vgprs, sgprs, lds })
    }
}

impl Occupancy {
    /// `None` if the processor's limits are unknown.
    pub fn of(processor: &Processor, kernel: &Kernel<'_>, descriptor: &Descriptor) -> Option<Self> {
        let (generation, resources) = (processor.generation?, processor.resources?);
        let groups = Groups::new(generation, resources, kernel, descriptor);
        let lds = kernel.group_segment_fixed_size.unwrap_or(descriptor.group_segment_fixed_size());
        let (with_lds, without_lds) = (groups.waves(lds), groups.waves(0));
        // The compiler pads the descriptor's registers up to what another limit allows, so VGPRs are blamed last.
        let limits = [
            (without_lds, Limiter::GroupSize),
            (with_lds, Limiter::Lds),
            (by_sgprs(generation, kernel.sgpr_count.unwrap_or(0)), Limiter::Sgpr),
            (by_vgprs(resources, descriptor)?, Limiter::Vgpr),
        ];
        let (waves, limiter) = limits.into_iter().min_by_key(|(waves, _)| *waves)?;
        let waves = waves.min(resources.waves);
        Some(Self { waves, max_waves: resources.waves, limited_by: (waves < resources.waves).then_some(limiter) })
    }

    /// The most work-items in a group for which `processor` has the VGPRs, as all of a group's waves must be resident.
    pub fn largest_group(processor: &Processor, kernel: &Kernel<'_>, descriptor: &Descriptor) -> Option<u64> {
        let (generation, resources) = (processor.generation?, processor.resources?);
        let simds = Groups::new(generation, resources, kernel, descriptor).simds;
        Some(by_vgprs(resources, descriptor)? * simds * descriptor.wavefront_size())
    }

    /// Whether `processor` is known to have the VGPRs for the kernel's largest work-group.
    pub fn holds_a_group(processor: &Processor, kernel: &Kernel<'_>, descriptor: &Descriptor) -> bool {
        let size = kernel.max_flat_workgroup_size.unwrap_or(MAX_GROUP_SIZE).min(MAX_GROUP_SIZE);
        Self::largest_group(processor, kernel, descriptor).is_some_and(|most| size <= most)
    }
}

fn by_vgprs(resources: Resources, descriptor: &Descriptor) -> Option<u64> {
    Some(waves_with(resources, descriptor, descriptor.vgprs()?))
}

fn waves_with(resources: Resources, descriptor: &Descriptor, vgprs: u64) -> u64 {
    let scale = 64 / descriptor.wavefront_size();
    let granule = resources.vgpr_granule * scale;
    (resources.vgpr_file * scale / vgprs.max(1).div_ceil(granule).saturating_mul(granule)).max(1)
}

fn by_sgprs(generation: Generation, sgprs: u64) -> u64 {
    let steps: &[u64] = match generation {
        Generation::Gfx6 | Generation::Gfx7 => &[48, 56, 64, 72, 80],
        _ if generation < Generation::Gfx10 => &[80, 88, 100],
        _ => return u64::MAX,
    };
    10 - steps.iter().filter(|step| sgprs > **step).count() as u64
}

/// The compute unit, or pair of them, that work-groups are placed on.
struct Groups {
    simds: u64,
    lds_pool: u64,
    barriers: u64,
    waves_per_simd: u64,
    /// Waves in the smallest and the largest work-group.
    smallest: u64,
    largest: u64,
}

impl Groups {
    fn new(generation: Generation, resources: Resources, kernel: &Kernel<'_>, descriptor: &Descriptor) -> Self {
        let (simds, lds_pool, barriers) = match (generation.has_wgp_mode(), descriptor.workgroup_processor_mode()) {
            (false, _) => (4, resources.lds_per_group, 16),
            (true, true) => (4, resources.lds_per_group * 2, 32),
            (true, false) => (2, resources.lds_per_group, 16),
        };
        let size = kernel.max_flat_workgroup_size.unwrap_or(MAX_GROUP_SIZE).clamp(1, MAX_GROUP_SIZE);
        let largest = size.div_ceil(descriptor.wavefront_size());
        // The lower end of the range is not stored; it is 1 unless the size is fixed.
        let smallest = if kernel.reqd_workgroup_size.is_some() { largest } else { 1 };
        Self { simds, lds_pool, barriers, waves_per_simd: resources.waves, smallest, largest }
    }

    fn waves(&self, lds: u64) -> u64 {
        if lds > self.lds_pool {
            return 1;
        }
        let slots = self.waves_per_simd * self.simds;
        let resident_groups = |waves: u64| {
            // A group of one wave needs no barrier.
            let by_slots = if waves == 1 { slots } else { (slots / waves).min(self.barriers) };
            by_slots.min(self.lds_pool / lds.max(1)).max(1)
        };
        let (few, many) = (resident_groups(self.largest), resident_groups(self.smallest));
        let resident_waves = if self.largest * few >= self.smallest * many {
            self.largest * few
        } else {
            let spare = slots.saturating_sub(many * self.smallest) / many;
            many * (self.smallest + spare.min(self.largest - self.smallest))
        };
        resident_waves.div_ceil(self.simds).clamp(1, self.waves_per_simd)
    }
}
