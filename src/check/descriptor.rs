//! Rules that compare a kernel's descriptor with its metadata and with its processor.
//!
//! A descriptor may grant more than the metadata needs: compilers pad registers and user SGPRs on purpose.

use std::ops::Range;

use super::{Fault, Rule};
use crate::{
    Result,
    format::code_object::{Descriptor, Kernel, Occupancy},
    model::artifact::MachineCode,
    target::{OffloadKind, Processor},
};

const ENTRY_ALIGNMENT: u64 = 256;
const MAX_GROUP_SIZE: u64 = 1024;

pub(super) fn check(device: &MachineCode<'_>, faults: &mut Vec<Fault>) -> Result<()> {
    let sections = device.object.sections()?.into_iter().filter(|section| section.executable);
    let mut code: Vec<_> =
        sections.map(|text| text.address..text.address.saturating_add(text.data.len() as u64)).collect();
    code.sort_by_key(|range| range.start);
    for kernel in &device.metadata.kernels {
        let Some(symbol) = kernel.symbol else { continue };
        let Some(descriptor) = device.descriptor(kernel) else {
            faults.push(device.kernel_fault(
                kernel,
                Rule::DescriptorMissing,
                "a kernel's .symbol names no descriptor",
                symbol,
            ));
            continue;
        };
        let mut check = KernelCheck { device, kernel, descriptor, faults };
        check.check_agreement();
        check.check_registers();
        if !device.object.header().relocatable {
            check.check_entry_point(&code);
        }
        if let Some(processor) = device.object.header().processor() {
            check.check_limits(processor);
            check.check_features(processor);
        }
    }
    Ok(())
}

struct KernelCheck<'a> {
    device: &'a MachineCode<'a>,
    kernel: &'a Kernel<'a>,
    descriptor: Descriptor,
    faults: &'a mut Vec<Fault>,
}

impl KernelCheck<'_> {
    #[cold]
    fn report(&mut self, rule: Rule, message: &str, detail: &str) {
        self.faults.push(self.device.kernel_fault(self.kernel, rule, message, detail));
    }

    #[cold]
    fn disagree(&mut self, rule: Rule, message: &str, in_descriptor: u64, in_metadata: u64) {
        self.report(rule, message, &format!("{in_descriptor} in the descriptor, {in_metadata} in the metadata"));
    }

    fn check_agreement(&mut self) {
        let (kernel, descriptor) = (self.kernel, self.descriptor);
        // HIP takes these sizes from the metadata, and OpenMP's runtime from the descriptor. Only too little hurts.
        let goes_by_descriptor = self.device.entry.id.offload_kind() == OffloadKind::OpenMp;
        let resources = self.device.object.header().processor().and_then(|processor| processor.resources);
        let lds_granule = resources.map_or(1, |resources| resources.lds_granule);
        let sizes = [
            ("LDS size", descriptor.group_segment_fixed_size(), kernel.group_segment_fixed_size, lds_granule),
            ("scratch size", descriptor.private_segment_fixed_size(), kernel.private_segment_fixed_size, 1),
        ];
        for (what, in_descriptor, in_metadata, granule) in sizes {
            let Some(in_metadata) = in_metadata else { continue };
            let (used, other) =
                if goes_by_descriptor { (in_descriptor, in_metadata) } else { (in_metadata, in_descriptor) };
            if used < other {
                let message = format!(
                    "the descriptor and the metadata give a different {what}, and the runtime takes the smaller"
                );
                // The hardware rounds up, which may make up for the difference.
                let is_granted = used.div_ceil(granule) == other.div_ceil(granule);
                let rule = if is_granted { Rule::ImpreciseMetadata } else { Rule::DescriptorMismatch };
                self.disagree(rule, &message, in_descriptor, in_metadata);
            }
        }
        if let Some(size) = kernel.wavefront_size.filter(|size| *size != descriptor.wavefront_size()) {
            let message = "the descriptor and the metadata give a different wave size";
            self.disagree(Rule::DescriptorMismatch, message, descriptor.wavefront_size(), size);
        }
        // The runtime reads this flag from the descriptor.
        if kernel.uses_dynamic_stack == Some(true) && !descriptor.uses_dynamic_stack() {
            self.disagree(
                Rule::DescriptorMismatch,
                "the descriptor and the metadata give a different dynamic stack flag",
                0,
                1,
            );
        }
        // The descriptor's size only tells the hardware how much to prefetch.
        if let Some(size) = kernel.kernarg_segment_size.filter(|size| *size < descriptor.kernarg_size()) {
            let message = "the descriptor gives a larger kernarg size than the metadata";
            self.disagree(Rule::ImpreciseMetadata, message, descriptor.kernarg_size(), size);
        }
        let scratch = descriptor.private_segment_fixed_size();
        if scratch > 0 && !descriptor.enables_scratch() {
            let message = "the kernel needs scratch memory, and its descriptor does not enable it";
            self.report(Rule::DescriptorMismatch, message, &format!("{scratch} bytes"));
        }
    }

    fn check_registers(&mut self) {
        let (kernel, descriptor) = (self.kernel, self.descriptor);
        let short =
            |granted: Option<u64>, used: Option<u64>| granted.zip(used).filter(|(granted, used)| granted < used);
        // Compilers state both, and count exactly. Shipping assembly has a correct descriptor beside a generous count, on which
        // the runtime does not act.
        let is_hand_written = self.device.metadata.target.is_none() && descriptor.kernarg_size() == 0;
        if let Some((granted, used)) = short(descriptor.vgprs(), kernel.vgpr_count) {
            let rule = if is_hand_written { Rule::ImpreciseMetadata } else { Rule::DescriptorMismatch };
            self.disagree(rule, "the descriptor grants fewer VGPRs than the kernel uses", granted, used);
        }
        if let Some((granted, used)) = short(descriptor.sgprs(), kernel.sgpr_count) {
            let rule = if is_hand_written { Rule::SgprCount } else { Rule::DescriptorMismatch };
            self.disagree(rule, "the descriptor grants fewer SGPRs than the metadata counts", granted, used);
        }
        let (granted, needed) = (descriptor.user_sgprs(), descriptor.user_sgprs_needed());
        if descriptor.generation().is_some() && granted < needed {
            let message = "the descriptor's user SGPR count is too small for the inputs that it enables";
            self.report(
                Rule::DescriptorMismatch,
                message,
                &format!("the count is {granted}, and the inputs take {needed}"),
            );
        }
    }

    fn check_entry_point(&mut self, code: &[Range<u64>]) {
        let entry = self.descriptor.entry_address();
        let nearest =
            code.partition_point(|range| range.start <= entry).checked_sub(1).and_then(|index| code.get(index));
        let is_at_its_symbol = self.device.symbols.entry_point(self.kernel).is_some_and(|it| it.address == entry);
        let problem = match nearest.is_some_and(|range| range.contains(&entry)) {
            // A body with no instructions may lie at the very end.
            false if self.device.has_no_instructions(self.kernel) && is_at_its_symbol => return,
            false => "a kernel's entry point is outside the code",
            true if !entry.is_multiple_of(ENTRY_ALIGNMENT) => "a kernel's entry point is not a multiple of 256",
            true => return,
        };
        self.report(Rule::BadEntryPoint, problem, &format!("it is at {entry:#x}"));
    }

    fn check_limits(&mut self, processor: &Processor) {
        let (Some(resources), Some(generation)) = (processor.resources, processor.generation) else { return };
        let (kernel, descriptor) = (self.kernel, self.descriptor);
        let lds = kernel.group_segment_fixed_size.or(Some(descriptor.group_segment_fixed_size()));
        let needs = [
            ("bytes of LDS", lds, resources.lds_per_group),
            ("VGPRs", descriptor.vgprs(), resources.vgprs_per_wave),
            // The whole allocation, special registers included: assembly often states that.
            ("SGPRs", kernel.sgpr_count, generation.sgprs_per_wave()),
            ("user SGPRs", Some(descriptor.user_sgprs()), generation.user_sgprs()),
            (
                "work-items in a group",
                kernel.reqd_workgroup_size.map(|size| size.into_iter().fold(1, u64::saturating_mul)),
                MAX_GROUP_SIZE,
            ),
        ];
        for (what, needed, most) in needs {
            if let Some(needed) = needed.filter(|needed| *needed > most) {
                let message = format!("a kernel needs more {what} than the {most} that its processor allows");
                self.report(Rule::ResourceLimit, &message, &format!("it needs {needed}"));
            }
        }
        let Some(most) = Occupancy::largest_group(processor, kernel, &descriptor) else { return };
        if let Some(size) = kernel.reqd_workgroup_size.map(|size| size.into_iter().fold(1, u64::saturating_mul)) {
            if (most + 1..=MAX_GROUP_SIZE).contains(&size) {
                let message = "a kernel has too many VGPRs for the only block size that it takes";
                self.report(Rule::ResourceLimit, message, &format!("it takes {size} threads, and at most {most} fit"));
            }
        } else if let Some(size) =
            kernel.max_flat_workgroup_size.filter(|size| (most + 1..=MAX_GROUP_SIZE).contains(size))
        {
            let message = "a kernel has too many VGPRs for the largest block that it allows";
            self.report(Rule::BlockTooLarge, message, &format!("it allows {size} threads, and at most {most} fit"));
        }
    }

    fn check_features(&mut self, processor: &Processor) {
        let Some(generation) = processor.generation else { return };
        let (kernel, descriptor) = (self.kernel, self.descriptor);
        let lacks_wave = |size| descriptor.wavefront_size() == size && !generation.has_wave_size(size);
        let lacking = [
            ("waves of 32", lacks_wave(32)),
            ("waves of 64", lacks_wave(64)),
            ("AGPRs", kernel.agpr_count.is_some_and(|count| count > 0) && !processor.has_agprs),
            ("kernarg preload", descriptor.preloaded_dwords() > 0 && !generation.has_kernarg_preload()),
            (
                "scratch set-up in user SGPRs",
                descriptor.asks_for_scratch_registers() && generation.has_architected_scratch(),
            ),
        ];
        for (feature, _) in lacking.into_iter().filter(|(_, used_and_absent)| *used_and_absent) {
            let message = format!("a kernel uses {feature}, which {} does not have", processor.name);
            self.faults.push(self.device.fault(Rule::UnsupportedFeature, message).for_kernel(kernel.name));
        }
    }
}
