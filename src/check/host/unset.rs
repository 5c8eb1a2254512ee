//! Does a kernel compute with bytes of an argument that no launch stores?

use std::ops::Range;

use super::{Target, arguments::ArgumentName};
use crate::{
    analysis::isa::KernelCode,
    analysis::launch::{HostArgument, Stores, computed_bytes},
    base::demangle,
    check::{Checked, Fault, Rule},
    format::code_object::{Argument, Kernel},
    model::artifact::{HostKernel, HostModule, MachineCode},
};

/// A kernel loads its arguments in units of this many bytes.
const DWORD: u64 = 4;

pub(super) fn check(modules: &[&HostModule<'_>], targets: &[Target<'_>], checked: &mut Checked) {
    let kernels = modules.iter().flat_map(|module| &module.kernels).filter(|kernel| !kernel.shadowed);
    let may_be_short = |argument: &HostArgument| argument.stores.is_some() && !argument.size.is_exact();
    let kernels: Vec<_> = kernels.filter(|it| it.signature.arguments.iter().flatten().any(may_be_short)).collect();
    for target @ Target { device, .. } in targets {
        // Nearly every argument is stored to its end, and then nothing is decoded.
        let mut program = None;
        for host in &kernels {
            let Some(kernel) = target.kernel(host.name).filter(|it| short_arguments(host, it).next().is_some()) else {
                continue;
            };
            let code = match program.get_or_insert_with(|| device.program()) {
                Ok(program) => program.kernel(kernel).map_err(str::to_owned),
                Err(error) => Err(error.cause().to_string()),
            };
            match code {
                Ok(code) => {
                    let used = Used::by(&code, device, kernel);
                    let faults =
                        short_arguments(host, kernel).filter_map(|short| short.fault(&used, host, device, kernel));
                    checked.faults.extend(faults);
                }
                Err(reason) => checked.summary.leave_unchecked("argument list", &reason, 1),
            }
        }
    }
}

/// What a kernel computes with, by offset in its arguments.
struct Used {
    /// Dwords, of which some bytes may not matter.
    dwords: Vec<Range<u64>>,
    bytes: Vec<u64>,
}

impl Used {
    fn by(code: &KernelCode<'_>, device: &MachineCode<'_>, kernel: &Kernel<'_>) -> Self {
        let descriptor = device.descriptor(kernel);
        let pointer = descriptor.and_then(|it| u16::try_from(it.kernarg_pointer_sgpr()?).ok());
        let entry = code.functions.first().zip(pointer);
        Self {
            dwords: code.functions.iter().flat_map(|it| it.computed_arguments.clone()).collect(),
            bytes: entry.map(|(entry, pointer)| computed_bytes(entry, pointer)).unwrap_or_default(),
        }
    }

    fn first_in(&self, bytes: Range<u64>) -> Option<u64> {
        // The first dword may be stored in part, and the last may be shared with the next argument.
        let whole = bytes.start.next_multiple_of(DWORD)..bytes.end / DWORD * DWORD;
        let mut overlaps = self.dwords.iter().map(|it| it.start.max(whole.start)..it.end.min(whole.end));
        let dword = overlaps.find(|it| !it.is_empty()).map(|it| it.start);
        dword.or_else(|| self.bytes.iter().copied().find(|byte| bytes.contains(byte)))
    }
}

/// An argument whose last bytes on the device are never stored by the host.
struct Short {
    index: usize,
    offset: u64,
    size: u64,
    stores: Stores,
}

/// Leaves out the arguments whose sizes are known to differ, or to agree with nothing left unset but padding.
fn short_arguments(host: &HostKernel<'_>, kernel: &Kernel<'_>) -> impl Iterator<Item = Short> {
    let passed = host.signature.arguments.as_deref().unwrap_or_default();
    // A kernel that copies its arguments to scratch memory, as an unoptimized one does, may shift their padding about.
    let has_scratch = kernel.private_segment_fixed_size.is_some_and(|size| size > 0);
    let passed = if !has_scratch && passed.len() == kernel.explicit_args().count() { passed } else { &[] };
    let short = |(index, (passed, read)): (usize, (&HostArgument, &Argument<'_>))| {
        let (offset, size, stores) = (read.offset?, read.size?, passed.stores?);
        let is_short = stores.end < size && offset.checked_add(size)?.checked_add(DWORD).is_some();
        (is_short && passed.size.contains(size) && !passed.size.is_exact()).then_some(Short {
            index,
            offset,
            size,
            stores,
        })
    };
    passed.iter().zip(kernel.explicit_args()).enumerate().filter_map(short)
}

impl Short {
    fn fault(self, used: &Used, host: &HostKernel<'_>, device: &MachineCode<'_>, kernel: &Kernel<'_>) -> Option<Fault> {
        let Self { index, offset, size, stores } = self;
        let first = used.first_in(offset + stores.end..offset + size)?;

        let most_alignment = 1 << (offset | size | kernel.kernarg_segment_align.unwrap_or(0)).trailing_zeros();
        let may_be_padding = size - stores.end < most_alignment;
        // A program may leave a member unset that the kernel reads only at times. It cannot leave out a capture.
        let types = demangle::parameters(kernel.name).unwrap_or_default();
        let is_lambda = types.get(index).is_some_and(|name| name.ends_with('}'));
        let is_certain = (stores.is_one_object || is_lambda) && !may_be_padding;

        let argument = ArgumentName::of(kernel.name, index, host.signature.debug.as_ref());
        let message = format!("{argument} is {size} bytes on the device, and the host stores only {}", stores.end);
        let detail = format!("{}; the kernel computes with its byte {}", argument.place(), first - offset);
        let fault = device.fault(if is_certain { Rule::ArgSize } else { Rule::ArgUnset }, message);
        Some(fault.for_kernel(kernel.name).caused_by(format!("{} {size}", argument.cause())).with_detail(detail))
    }
}
