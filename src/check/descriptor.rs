//! Rules that compare a kernel's descriptor with its metadata and with its processor.
//!
//! A descriptor may grant more than the metadata needs: compilers pad registers and user SGPRs on purpose.

use std::ops::Range;

use super::{Fault, Rule};
use crate::{
    Result,
    format::code_object::{Descriptor, Kernel},
    model::artifact::MachineCode,
    target::Processor,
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
        let Some(descriptor) = device.object.descriptor(&device.symbols, kernel) else {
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
        let pairs = [
            ("wave size", descriptor.wavefront_size(), kernel.wavefront_size),
            ("LDS size", descriptor.group_segment_fixed_size(), kernel.group_segment_fixed_size),
            ("scratch size", descriptor.private_segment_fixed_size(), kernel.private_segment_fixed_size),
            // 0 means "not stated", and a smaller size only prefetches less.
            (
                "kernarg size",
                descriptor.kernarg_size(),
                kernel.kernarg_segment_size.filter(|size| *size < descriptor.kernarg_size()),
            ),
            // The runtime reads this flag from the descriptor.
            (
                "dynamic stack flag",
                descriptor.uses_dynamic_stack().into(),
                kernel.uses_dynamic_stack.filter(|uses| *uses).map(u64::from),
            ),
        ];
        for (what, in_descriptor, in_metadata) in pairs {
            if let Some(in_metadata) = in_metadata.filter(|value| *value != in_descriptor) {
                self.disagree(
                    Rule::DescriptorMismatch,
                    &format!("the descriptor and the metadata give a different {what}"),
                    in_descriptor,
                    in_metadata,
                );
            }
        }
        if let Some(scratch) =
            kernel.private_segment_fixed_size.filter(|size| *size > 0 && !descriptor.enables_scratch())
        {
            let message = "the kernel needs scratch memory, and its descriptor does not enable it";
            self.report(Rule::DescriptorMismatch, message, &format!("{scratch} bytes"));
        }
    }

    fn check_registers(&mut self) {
        let (kernel, descriptor) = (self.kernel, self.descriptor);
        let short =
            |granted: Option<u64>, used: Option<u64>| granted.zip(used).filter(|(granted, used)| granted < used);
        if let Some((granted, used)) = short(descriptor.vgprs(), kernel.vgpr_count) {
            self.disagree(
                Rule::DescriptorMismatch,
                "the descriptor grants fewer VGPRs than the kernel uses",
                granted,
                used,
            );
        }
        if let Some((granted, used)) = short(descriptor.sgprs(), kernel.sgpr_count) {
            // Compilers state both, and count exactly. Shipping assembly has a correct descriptor beside a generous count.
            let hand_written = self.device.metadata.target.is_none() && descriptor.kernarg_size() == 0;
            let rule = if hand_written { Rule::SgprCount } else { Rule::DescriptorMismatch };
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
        let problem = match nearest.is_some_and(|range| range.contains(&entry)) {
            false => "a kernel's entry point is outside the code",
            true if !entry.is_multiple_of(ENTRY_ALIGNMENT) => "a kernel's entry point is not a multiple of 256",
            true => return,
        };
        self.report(Rule::BadEntryPoint, problem, &format!("it is at {entry:#x}"));
    }

    fn check_limits(&mut self, processor: &Processor) {
        let (Some(resources), Some(generation)) = (processor.resources, processor.generation) else { return };
        let (kernel, descriptor) = (self.kernel, self.descriptor);
        let lds = kernel.group_segment_fixed_size.max(Some(descriptor.group_segment_fixed_size()));
        let needs = [
            ("bytes of LDS", lds, resources.lds_per_group),
            ("VGPRs", kernel.vgpr_count.max(descriptor.vgprs()), resources.vgprs_per_wave),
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
