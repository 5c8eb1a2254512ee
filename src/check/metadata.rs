//! Rules about a code object's metadata on its own.

use foldhash::{HashSet, HashSetExt};

use super::{Fault, Rule};
use crate::{format::code_object::Kernel, model::artifact::MachineCode};

pub(super) fn check(device: &MachineCode<'_>, faults: &mut Vec<Fault>) {
    let metadata = &device.metadata;
    if metadata.notes.is_empty() {
        let has_kernels = || device.symbols.iter().any(|symbol| symbol.name.ends_with(b".kd"));
        if device.object.header().why_not_decoded().is_none() && has_kernels() {
            faults.push(device.fault(Rule::BadMetadata, "the code object has kernels but no metadata note"));
        }
    } else if metadata.version.is_none() {
        faults.push(device.fault(Rule::BadMetadata, "amdhsa.version is absent, or is not two integers"));
    }
    let mut names = HashSet::with_capacity(metadata.kernels.len());
    for kernel in &metadata.kernels {
        if !kernel.name.is_empty() && !names.insert(kernel.name) {
            faults
                .push(device.fault(Rule::DuplicateKernel, "the metadata lists a kernel twice").for_kernel(kernel.name));
        }
        check_keys(kernel, |rule, message| faults.push(device.fault(rule, message).for_kernel(kernel.name)));
        check_layout(kernel, |message, detail| {
            faults.push(device.kernel_fault(kernel, Rule::KernargLayout, message, &detail))
        });
    }
}

fn check_keys(kernel: &Kernel<'_>, mut report: impl FnMut(Rule, String)) {
    // HIP only passes these on, to callers that ask for a kernel's attributes.
    let is_informative = |key: &[u8]| {
        matches!(key, b".sgpr_count" | b".vgpr_count" | b".agpr_count" | b".wavefront_size")
            || key.ends_with(b"_spill_count")
    };
    let rule_for = |key: &[u8]| if is_informative(key) { Rule::ImpreciseMetadata } else { Rule::BadMetadata };
    for key in &kernel.mistyped {
        report(rule_for(key), format!("{} has a value of the wrong type", key.escape_ascii()));
    }
    let required = [
        (".name", !kernel.name.is_empty()),
        (".symbol", kernel.symbol.is_some()),
        (".kernarg_segment_size", kernel.kernarg_segment_size.is_some()),
        (".kernarg_segment_align", kernel.kernarg_segment_align.is_some()),
        (".group_segment_fixed_size", kernel.group_segment_fixed_size.is_some()),
        (".private_segment_fixed_size", kernel.private_segment_fixed_size.is_some()),
        (".wavefront_size", kernel.wavefront_size.is_some()),
        (".sgpr_count", kernel.sgpr_count.is_some()),
        (".vgpr_count", kernel.vgpr_count.is_some()),
        (".max_flat_workgroup_size", kernel.max_flat_workgroup_size.is_some()),
    ];
    for (key, _) in required.iter().filter(|(key, present)| !present && !kernel.mistyped.contains(&key.as_bytes())) {
        report(rule_for(key.as_bytes()), format!("the required key {key} is absent"));
    }
    if kernel.args.iter().any(|arg| arg.offset.is_none() || arg.size.is_none() || arg.value_kind.is_none()) {
        report(
            Rule::BadMetadata,
            "an argument lacks an integer .offset, an integer .size or a string .value_kind".into(),
        );
    }
    if kernel.max_flat_workgroup_size == Some(0) {
        report(Rule::BadMetadata, ".max_flat_workgroup_size is 0, and must be at least 1".into());
    }
    // With no arguments there is nothing to align, and GCC writes 0.
    let is_alignment =
        |alignment: u64| alignment.is_power_of_two() || (alignment == 0 && kernel.kernarg_segment_size == Some(0));
    if let Some(alignment) = kernel.kernarg_segment_align.filter(|alignment| !is_alignment(*alignment)) {
        report(Rule::BadMetadata, format!(".kernarg_segment_align is {alignment}, and must be a power of two"));
    }
    if let Some(size) = kernel.wavefront_size.filter(|size| ![32, 64].contains(size)) {
        report(Rule::BadMetadata, format!(".wavefront_size is {size}, and must be 32 or 64"));
    }
}

fn check_layout(kernel: &Kernel<'_>, mut report: impl FnMut(&str, String)) {
    // (start, end, position in `.args`)
    let spans = || {
        let spans = kernel
            .args
            .iter()
            .enumerate()
            .filter_map(|(index, arg)| Some((arg.offset?, arg.offset?.saturating_add(arg.size?), index)));
        spans.filter(|(start, end, _)| start < end)
    };
    if let Some(segment) = kernel.kernarg_segment_size
        && let Some((_, end, index)) = spans().find(|(_, end, _)| *end > segment)
    {
        let detail = format!("argument {index} ends at byte {end}, and the segment has {segment}");
        report("an argument passes the end of the kernarg segment", detail);
    }
    if spans().zip(spans().skip(1)).all(|((_, end, _), (next, ..))| end <= next) {
        return;
    }
    let mut sorted: Vec<_> = spans().collect();
    sorted.sort_unstable();
    if let Some([(_, end, first), (start, _, second)]) =
        sorted.array_windows().find(|[(_, end, _), (start, ..)]| start < end)
    {
        report(
            "two arguments overlap",
            format!("argument {first} ends at byte {end}, and argument {second} starts at {start}"),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alignment_of_zero_is_a_fault_only_with_arguments() {
        for (size, is_fault) in [(0, false), (8, true)] {
            let kernel =
                Kernel { kernarg_segment_size: Some(size), kernarg_segment_align: Some(0), ..Kernel::default() };
            let mut messages = Vec::new();
            check_keys(&kernel, |_, message| messages.push(message));
            assert_eq!(messages.iter().any(|message| message.contains("power of two")), is_fault);
        }
    }
}
