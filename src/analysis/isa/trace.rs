//! Follows one function's control flow, and notes what its reachable instructions do.
//!
//! Each instruction is decoded once, with the scalar registers as the first path to reach it left them. So whatever is
//! noted is true of at least one path.

use std::hint::black_box;

use super::{
    decode::{Action, Class, Decoder, File, Flow, Highest, Instruction, Kind, Mark, Registers, Value, sgpr_set},
    function::{ArgumentLoad, ArgumentUse, Function, Reference},
    layout::Layout,
    scalars::{Known, Saved, Scalars, sgprs, union},
};

/// The trap that compilers emit to abort. The handler returns from the others.
const ABORT: i64 = 2;

/// Where a trace begins.
pub(super) struct Start<'a> {
    pub address: u64,
    pub code: &'a [u8],
    pub scalars: Scalars,
    pub is_kernel: bool,
}

pub(super) fn trace<'a>(layout: &Layout<'a>, decoder: &'static Decoder, start: Start<'a>) -> Function<'a> {
    let Start { address, code, scalars, is_kernel } = start;
    let mut walk = Walk {
        layout,
        function: Function::new(address, code, decoder),
        is_kernel,
        scalars,
        highest: Highest::default(),
        pending: vec![],
        restored_calls: Vec::new(),
        subroutines: Vec::new(),
        has_subroutines: false,
    };
    walk.follow(0);
    loop {
        if let Some((offset, saved)) = walk.pending.pop() {
            if !walk.function.is_reached(offset) {
                walk.scalars.restore(saved);
                walk.follow(offset);
            }
        } else if walk.has_subroutines
            && let Some(offset) = walk.subroutines.pop()
        {
            walk.scalars = Scalars::UNKNOWN;
            walk.follow(offset);
        } else {
            return walk.finish();
        }
    }
}

struct Walk<'w, 'a> {
    layout: &'w Layout<'a>,
    function: Function<'a>,
    is_kernel: bool,
    scalars: Scalars,
    /// Of the instructions that were skimmed.
    highest: Highest,
    /// The offsets of branch targets yet to follow, and the registers there.
    pending: Vec<(usize, Saved)>,
    /// The calls through an address that was spilled and read back.
    restored_calls: Vec<u64>,
    /// The offsets of the addresses that it computes inside itself. Hand-written code picks one, and calls it later.
    subroutines: Vec<usize>,
    has_subroutines: bool,
}

/// A loop starts its mask of finished lanes undefined, and so from any register, such as one that a widened load filled.
fn merges_lane_masks(instruction: &Instruction) -> bool {
    const EXEC: Value = Value::Special(126);
    let is_logic = ["s_and", "s_or"].iter().any(|prefix| instruction.mnemonic().starts_with(prefix));
    is_logic && instruction.operands().any(|operand| operand.read && operand.value == EXEC)
}

impl<'a> Walk<'_, 'a> {
    fn follow(&mut self, mut offset: usize) {
        loop {
            let skimmed = if self.scalars.banks == 0 { self.skim(&mut offset) } else { None };
            let Some(reached @ &mut Mark::NONE) = self.function.reached.get_mut(offset / 4) else { return };
            *reached = Mark::UNKNOWN;
            let address = self.function.address + offset as u64;
            let code = self.function.code.get(offset..).unwrap_or_default();
            let decoder = self.function.decoder;
            let instruction =
                match skimmed.zip(code.first_chunk()).and_then(|(mark, bytes)| decoder.decode_again(bytes, mark)) {
                    None => decoder.decode(code),
                    known => known,
                };
            let Some(instruction) = instruction else { return self.function.unknown.push(address) };
            *reached = Mark::new(instruction.form(), instruction.size());
            let instruction = instruction.with_vgpr_banks(self.scalars.banks);
            let goes_on = self.transfer(&instruction, address);
            self.execute(&instruction, address);
            if !goes_on {
                return;
            }
            offset += instruction.size();
        }
    }

    /// Does what [`Self::execute`] would for the instructions that only name registers, and stops at any other.
    /// Returns that one's mark, if it was found.
    #[inline(always)]
    fn skim(&mut self, at: &mut usize) -> Option<Mark> {
        let Function { code, decoder, reached, counts, .. } = &mut self.function;
        let (code, decoder, reached) = (*code, *decoder, reached.as_mut_slice());
        let (mut offset, mut highest, mut stores, mut stopped_at) = (*at, self.highest, false, None);
        let mut columns = u64::MAX;
        while let Some(reached @ &mut Mark::NONE) = reached.get_mut(offset / 4)
            && let Some(bytes) = code.get(offset..).and_then(<[u8]>::first_chunk)
            && let Some((plain, usual_size)) = decoder.plain(bytes)
            && let Some(footprint) = plain.footprint(bytes)
        {
            let form = plain.form;
            let mark = Mark::new(form, footprint.size);
            if form.is_notable
                || self.scalars.has_unused_argument(footprint.reads)
                || (form.computes && (self.scalars.knows_any(footprint.reads) | (footprint.reads == [0; 2])))
            {
                stopped_at = Some(mark);
                break;
            }
            *reached = mark;
            counts.count(form.kind);
            stores |= form.stores;
            columns &= form.columns;
            highest.add(&footprint);
            self.scalars.forget(footprint.writes);
            // With a branch here, the processor starts on the next instruction before this one's look-ups are done.
            if footprint.size != black_box(usual_size) {
                offset += black_box(footprint.size);
                continue;
            }
            offset += usual_size;
        }
        (*at, self.highest) = (offset, highest);
        self.function.stores |= stores;
        self.function.columns &= columns;
        stopped_at
    }

    fn execute(&mut self, instruction: &Instruction, address: u64) {
        let form = instruction.form();
        self.function.columns &= form.columns;
        if form.class == Class::Scratch || (form.class == Class::Memory && self.uses_scratch_buffer(instruction)) {
            self.function.scratch.push(address);
            self.function.counts.count(Kind::of(Class::Scratch, form.action));
        } else {
            self.function.stores |= form.stores;
            self.function.counts.count(form.kind);
        }
        match form.action {
            Action::Load(size) if form.class == Class::ScalarMemory => {
                return self.load_scalars(instruction, address, size);
            }
            Action::SetBanks => self.scalars.banks = instruction.sets_vgpr_banks().unwrap_or(0),
            Action::AllocateVgprs => self.function.allocates_vgprs = true,
            Action::Sleep => self.function.lingers = true,
            _ if form.computes => return self.compute(instruction, address),
            _ => {}
        }
        self.note_operands(instruction);
    }

    /// Notes the registers named and the arguments read, and forgets the SGPRs written.
    fn note_operands(&mut self, instruction: &Instruction) {
        let mut written = [0; 2];
        instruction.for_each_operand(|operand| {
            let Value::Registers(registers) = operand.value else { return };
            if let Some(highest) = self.function.highest.get_mut(registers.file as usize) {
                *highest = registers.range().end.max(*highest);
            }
            if registers.file == File::Scalar {
                let set = sgpr_set(registers.first, registers.count);
                if operand.read && self.scalars.has_unused_argument(set) {
                    self.note_use(instruction, registers);
                }
                if operand.written {
                    written = union(written, set);
                }
            }
        });
        self.scalars.forget(written);
    }

    fn note_use(&mut self, instruction: &Instruction, registers: Registers) {
        let Known::Argument { load, dword } = self.scalars.get(registers.first) else { return };
        let most = match instruction.action() {
            // Copies and spills move whole tuples, used or not.
            Action::Move | Action::WriteLane => return,
            _ if merges_lane_masks(instruction) => return,
            Action::Packed => 1,
            _ => registers.count,
        };
        let mut count = 1_u8;
        while u16::from(count) < most
            && self.scalars.get(registers.first + u16::from(count)) == (Known::Argument { load, dword: dword + count })
        {
            count += 1;
        }
        self.scalars.mark_used(sgpr_set(registers.first, count.into()));
        let Some(load) = self.function.argument_loads.get(load as usize).cloned() else { return };
        let start = load.bytes.start + 4 * u64::from(dword);
        let bytes = start..load.bytes.end.min(start + 4 * u64::from(count));
        if !["_mov_", "accvgpr_write"].iter().any(|copy| instruction.mnemonic().contains(copy)) {
            self.function.computed_arguments.push(bytes.clone());
        }
        self.function.argument_uses.push(ArgumentUse { bytes, load });
    }

    /// Buffer instructions have no footprint, since their modifiers size their operands, so each comes here.
    fn uses_scratch_buffer(&self, instruction: &Instruction) -> bool {
        let descriptor = sgprs(instruction.operand(2)).filter(|registers| registers.count == 4);
        descriptor.is_some_and(|registers| self.scalars.get(registers.first + 2) == Known::ScratchBuffer)
    }

    fn load_scalars(&mut self, instruction: &Instruction, address: u64, size: u8) {
        let offset = self.segment_offset(instruction);
        self.note_operands(instruction);
        let (Some(offset), Some(destination)) = (offset, sgprs(instruction.operand(0))) else { return };
        let bytes = u64::from(offset)..u64::from(offset) + u64::from(size);
        let load = self.function.argument_loads.len().try_into().unwrap_or(u32::MAX);
        self.function.argument_loads.push(ArgumentLoad { address, bytes });
        for (register, dword) in destination.range().zip(0..) {
            self.scalars.set(register, Known::Argument { load, dword });
        }
    }

    /// Where in the argument segment a scalar load reads, if that is where it does.
    fn segment_offset(&self, instruction: &Instruction) -> Option<u32> {
        const NULL: [Value; 2] = [Value::Special(124), Value::Special(125)];
        let Known::Segment(base) = self.scalars.pointer(sgprs(instruction.operand(1))?) else { return None };
        let variable = match (instruction.operand(2), self.scalars.source(instruction, 2)[0]) {
            (None, _) => 0,
            // `null` and `m0` have swapped codes between generations.
            (Some(value), _) if NULL.contains(&value) && instruction.to_string().contains("null") => 0,
            (_, Known::Constant(offset)) if !instruction.to_string().contains("scale_offset") => offset,
            _ => return None,
        };
        let offset = i64::from(base.cast_signed()) + i64::from(variable) + instruction.immediate().unwrap_or(0);
        offset.try_into().ok()
    }

    fn compute(&mut self, instruction: &Instruction, address: u64) {
        let mut result = self.scalars.result(instruction, address.try_into().unwrap_or(0));
        self.note_operands(instruction);
        let Some(destination) = sgprs(instruction.operand(0)) else { return };
        let action = instruction.action();
        let whole = match result {
            [Known::Address(_), _] if action == Action::Add || action == Action::Subtract => result[0],
            [Known::High, _] if action == Action::AddCarry => self.scalars.get(destination.first.wrapping_sub(1)),
            _ => Known::Unknown,
        };
        if let Known::Address(to) = whole {
            // The linker has yet to fill this distance in.
            if self.layout.relocatable && instruction.operand(2) == Some(Value::Literal(0)) {
                result = [Known::Unknown; 2];
            } else {
                self.function.relative.push(Reference { from: address, to: to.into() });
                if action == Action::AddCarry {
                    self.subroutines
                        .extend(self.function.offset_of(to.into()).filter(|offset| offset.is_multiple_of(4)));
                }
            }
        }
        for (register, known) in destination.range().zip(result) {
            self.scalars.set(register, known);
        }
    }

    /// Follows a change of control, and says whether the next instruction may run too.
    fn transfer(&mut self, instruction: &Instruction, address: u64) -> bool {
        match instruction.flow() {
            Flow::Next => true,
            flow @ (Flow::Jump | Flow::Branch | Flow::Call) => {
                match instruction.branch_target(address) {
                    Some(to) => self.go_to(Reference { from: address, to }, flow == Flow::Call),
                    None => self.function.unfollowed += 1,
                }
                flow != Flow::Jump
            }
            Flow::IndirectJump => {
                self.go_through_register(instruction, address, false);
                false
            }
            Flow::IndirectCall => {
                self.go_through_register(instruction, address, true);
                true
            }
            Flow::Trap => {
                let aborts = instruction.immediate() == Some(ABORT);
                self.function.traps |= aborts;
                !aborts
            }
            Flow::End => {
                self.function.exits = true;
                false
            }
            Flow::Illegal => false,
        }
    }

    fn go_to(&mut self, reference: Reference, is_call: bool) {
        match self.function.offset_of(reference.to).filter(|offset| offset.is_multiple_of(4)) {
            Some(offset) if offset > 0 || !is_call => {
                self.has_subroutines |= is_call;
                self.function.lingers |= reference.to <= reference.from;
                if !self.function.is_reached(offset) {
                    self.pending.push((offset, self.scalars.save()));
                }
            }
            // A compiler leaves a block that cannot be reached empty, at the very end.
            None if !is_call && reference.to == self.function.address + self.function.code.len() as u64 => {}
            _ => {
                self.function.calls.push(reference);
                self.function.exits |= !is_call;
                if is_call {
                    self.scalars.forget_after_call();
                }
            }
        }
    }

    fn go_through_register(&mut self, instruction: &Instruction, from: u64, is_call: bool) {
        let pair = sgprs(instruction.operand(usize::from(is_call)));
        match pair.map_or(Known::Unknown, |pair| self.scalars.pointer(pair)) {
            Known::Address(to) => {
                let reference = Reference { from, to: to.into() };
                if self.function.offset_of(reference.to).is_some() {
                    self.function.long_jumps.push(reference);
                }
                // A tail call to the next function is no branch to the end of this one.
                let is_function =
                    reference.to != self.function.address && self.layout.function_at(reference.to).is_some();
                self.function.exits |= is_function && !is_call;
                return self.go_to(reference, is_call || is_function);
            }
            Known::Impossible if !is_call => {}
            Known::Restored if is_call => self.restored_calls.push(from),
            // A return: from a function, or from a subroutine of a hand-written kernel.
            _ if !is_call && !self.is_kernel => self.function.exits = true,
            _ if !is_call && self.has_subroutines => {}
            _ if is_call && self.is_kernel && !self.subroutines.is_empty() && self.has_subroutines => return,
            _ => self.function.unfollowed += 1,
        }
        self.scalars.forget_after_call();
    }

    fn finish(self) -> Function<'a> {
        let Self { layout, mut function, restored_calls, highest, .. } = self;
        for (end, file) in function.highest.iter_mut().zip([File::Scalar, File::Vector, File::Accumulator]) {
            *end = highest.of(file).max(*end);
        }
        if let Some(&from) = restored_calls.first() {
            // The address that was spilled is one of those that the function computes.
            let is_function = |reference: &&Reference| layout.function_at(reference.to).is_some();
            let taken: Vec<_> =
                function.relative.iter().filter(is_function).map(|it| Reference { from, to: it.to }).collect();
            function.unfollowed += if taken.is_empty() { restored_calls.len() } else { 0 };
            function.calls.extend(taken);
        }
        function.calls.sort_unstable();
        function.relative.sort_unstable();
        function.long_jumps.sort_unstable();
        function.scratch.sort_unstable();
        function.argument_loads.sort_unstable_by_key(|load| load.address);
        function.trim_padding();
        function
    }
}
