//! The rules for one kernel's instructions.

use std::ops::Range;

use crate::{
    analysis::isa::{ArgumentUse, Decoder, File, Instruction, KernelCode},
    check::{Checked, Rule},
    format::code_object::{Descriptor, Kernel},
    model::artifact::MachineCode,
    target::{Generation, Processor},
};

pub(super) struct KernelCheck<'a> {
    pub device: &'a MachineCode<'a>,
    pub kernel: &'a Kernel<'a>,
    pub descriptor: Descriptor,
    pub code: &'a KernelCode<'a>,
    pub checked: &'a mut Checked,
}

impl KernelCheck<'_> {
    pub fn run(&mut self) {
        // In another processor's code, whatever did decode is noise.
        if self.check_unknown_words() {
            return;
        }
        self.check_registers();
        self.check_arguments();
        self.check_scratch();
    }

    #[cold]
    fn report(&mut self, rule: Rule, message: &str, detail: &str) {
        self.checked.faults.push(self.device.kernel_fault(self.kernel, rule, message, detail));
    }

    fn quote(&self, address: u64) -> String {
        let text = self.code.instruction_at(address).map(|instruction| instruction.to_string());
        format!("`{}` at {address:#x}", text.unwrap_or_default())
    }

    fn check_registers(&mut self) {
        let descriptor = self.descriptor;
        let sets_own = self.code.functions.iter().any(|function| function.allocates_vgprs);
        let vgprs = descriptor.vgprs().filter(|_| !sets_own).map(|own| own + descriptor.shared_vgprs());
        let agprs = vgprs.map(|all| all.saturating_sub(descriptor.accum_offset().unwrap_or(0)));
        let files = [
            (File::Vector, "VGPR", vgprs),
            (File::Accumulator, "AGPR", agprs),
            (File::Scalar, "SGPR", descriptor.sgprs()),
        ];
        for (file, name, granted) in files {
            let highest = self.code.highest(file);
            if let Some(granted) = granted.filter(|granted| u64::from(highest) > *granted) {
                let register = format!("{}{}", file.letter(), highest - 1);
                let place = self.code.address_of_highest(file).map_or("it".to_owned(), |address| self.quote(address));
                self.report(
                    Rule::RegisterOverrun,
                    &format!("a kernel uses more {name}s than its descriptor grants"),
                    &format!("{place} uses {register}, and {granted} are granted"),
                );
            }
        }
    }

    /// Returns whether one of them is another processor's instruction.
    fn check_unknown_words(&mut self) -> bool {
        let (code, mut is_reported) = (self.code, false);
        for function in &code.functions {
            for &address in &function.unknown {
                let bytes = function.code_at(address);
                let own = self.device.processor().filter(|_| !function.decoder.has_opcode(bytes));
                match own.and_then(|own| owner(own, self.descriptor.wavefront_size(), bytes)) {
                    Some(_) if is_reported => {}
                    Some((other, instruction)) => {
                        is_reported = true;
                        self.report(
                            Rule::UnsupportedInstruction,
                            "a kernel has an instruction that its processor lacks",
                            &format!("the word at {address:#x} is {other}'s `{instruction}`"),
                        );
                    }
                    None => self.checked.summary.leave_unchecked(
                        "word",
                        "no known instruction, so the code that follows was not read",
                        1,
                    ),
                }
            }
        }
        is_reported
    }

    /// Compilers widen loads over padding and past the end, so only what is also used counts.
    fn check_arguments(&mut self) {
        let Some(entry) = self.code.functions.first() else { return };
        let Some(stated) = self.kernel.kernarg_segment_size else { return };
        let size = stated.max(self.descriptor.kernarg_size());
        let mut described: Vec<Range<u64>> = Vec::new();
        for argument in self.kernel.args.iter() {
            described.extend(argument.offset.zip(argument.size).map(|(start, size)| start..start.saturating_add(size)));
        }
        described.sort_unstable_by_key(|bytes| bytes.start);
        let mut first_gap = None;
        for ArgumentUse { bytes, load } in &entry.argument_uses {
            let offset = bytes.start;
            let (before, after) = described.split_at(described.partition_point(|bytes| bytes.start < offset + 4));
            let previous_end = before.last().map_or(0, |bytes| bytes.end);
            // A load of three dwords is widened to four, and loads are merged across the padding before an argument of 8
            // bytes. Either dword may then stand in for an undefined value.
            let is_widened = load.bytes == (offset.wrapping_sub(12)..offset + 4);
            let is_padding = offset % 8 == 4
                && after.first().is_some_and(|next| next.start == offset + 4 && next.end >= offset + 12);
            if offset < previous_end || (offset < previous_end.saturating_add(4) && (is_widened || is_padding)) {
                continue;
            }
            if self.device.object.producers().any(|producer| producer.starts_with(b"GCC:")) {
                let reason = "GCC's runtime passes more than the metadata lists";
                return self.checked.summary.leave_unchecked("argument list", reason, 1);
            }
            if offset >= size {
                let detail = format!("{} loads offset {offset} of {size} bytes", self.quote(load.address));
                return self.report(Rule::KernargOverrun, "a kernel uses bytes past the end of its arguments", &detail);
            }
            first_gap = first_gap.or(Some((load.address, offset)));
        }
        if let Some((address, offset)) = first_gap {
            let detail = format!("{} loads offset {offset}", self.quote(address));
            self.report(Rule::KernargGap, "a kernel uses bytes that none of its arguments covers", &detail);
        }
    }

    fn check_scratch(&mut self) {
        // With a size in the metadata, the descriptor rules have reported it.
        if self.descriptor.enables_scratch() || self.kernel.private_segment_fixed_size.is_some_and(|size| size > 0) {
            return;
        }
        if let Some(&address) = self.code.functions.iter().find_map(|function| function.scratch.first()) {
            let message = "a kernel uses scratch memory, and its descriptor enables none";
            self.report(Rule::ScratchDisabled, message, &self.quote(address));
        }
    }
}

/// The processor nearest to `own` that has the instruction at the start of `bytes`.
#[cold]
fn owner(own: &Processor, wave_size: u64, bytes: &[u8]) -> Option<(&'static str, Instruction)> {
    let generation = own.generation?;
    let mut others: Vec<_> =
        Processor::all().iter().filter_map(|other| Some((other.generation?, other.name))).collect();
    // Compilers still gain instructions for recent processors, and an older one may well have had the same opcode.
    if generation >= Generation::Gfx11 && Decoder::new(own.name, wave_size)?.has_encoding(bytes) {
        others.retain(|(other, _)| *other >= generation);
    }
    others.sort_by_key(|(other, _)| (*other as u8).abs_diff(generation as u8));
    others.into_iter().find_map(|(_, name)| {
        let decoder = Decoder::new(name, wave_size).or_else(|| Decoder::new(name, 64))?;
        Some((name, decoder.decode(bytes)?))
    })
}
