//! What the scalar registers hold along one path: enough to follow calls and loads of arguments.

use super::decode::{Action, File, Instruction, Registers, SgprSet, Value, sgpr_set};
use crate::format::code_object::Descriptor;

const SGPRS: usize = 108;

/// What one SGPR holds. Addresses have 32 bits here, as no code object is larger.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Known {
    Unknown,
    Constant(u32),
    /// The low half of an address in the code object.
    Address(u32),
    /// The low half of a pointer this far into the argument segment.
    Segment(u32),
    /// The high half of either.
    High,
    /// This dword of one of the function's loads of arguments.
    Argument {
        load: u32,
        dword: u8,
    },
    /// The third word of the buffer descriptor for scratch, which no prologue changes.
    ScratchBuffer,
    /// Read back from a VGPR's lane, where compilers spill SGPRs.
    Restored,
    /// Computed on a path that cannot be taken. Hand-written long jumps have one path for each sign of a constant.
    Impossible,
}

#[derive(Debug, Clone)]
pub(super) struct Scalars {
    values: [Known; SGPRS],
    /// Each register that was set, and what it held before. Going back to a branch undoes them.
    changes: Vec<(u16, Known)>,
    /// The registers whose `values` hold.
    known: SgprSet,
    /// Those among them that hold an argument which has not been used yet.
    unused: SgprSet,
    /// What the last addition to an address added, so that its carry can be judged.
    last_addend: i64,
    /// The low byte of the last `s_set_vgpr_msb`.
    pub banks: u8,
}

/// What a trace follows of the user SGPRs, which the hardware fills in the order of the descriptor's bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Launch {
    has_scratch_buffer: bool,
    segment_pointer: Option<u16>,
}

impl Launch {
    pub fn of(descriptor: &Descriptor) -> Self {
        let segment_pointer = descriptor.kernarg_pointer_sgpr().and_then(|register| register.try_into().ok());
        Self { has_scratch_buffer: descriptor.has_scratch_buffer(), segment_pointer }
    }

    pub fn scalars(self) -> Scalars {
        let mut scalars = Scalars::UNKNOWN;
        if self.has_scratch_buffer {
            scalars.set(2, Known::ScratchBuffer);
        }
        if let Some(register) = self.segment_pointer {
            scalars.set(register, Known::Segment(0));
            scalars.set(register + 1, Known::High);
        }
        scalars
    }
}

/// The registers as they were at a branch.
#[derive(Debug, Clone, Copy)]
pub(super) struct Saved {
    changes: usize,
    known: SgprSet,
    unused: SgprSet,
    last_addend: i64,
    banks: u8,
}

/// The SGPRs that an operand names.
#[inline]
pub(super) fn sgprs(value: Option<Value>) -> Option<Registers> {
    match value? {
        Value::Registers(registers) if registers.file == File::Scalar => Some(registers),
        _ => None,
    }
}

#[inline]
pub(super) fn union(one: SgprSet, other: SgprSet) -> SgprSet {
    [one[0] | other[0], one[1] | other[1]]
}

#[inline]
fn without(one: SgprSet, other: SgprSet) -> SgprSet {
    [one[0] & !other[0], one[1] & !other[1]]
}

#[inline]
fn overlap(one: SgprSet, other: SgprSet) -> bool {
    (one[0] & other[0]) | (one[1] & other[1]) != 0
}

impl Scalars {
    pub const UNKNOWN: Self = Self {
        values: [Known::Unknown; SGPRS],
        changes: Vec::new(),
        known: [0; 2],
        unused: [0; 2],
        last_addend: 0,
        banks: 0,
    };

    #[inline]
    pub fn save(&self) -> Saved {
        let Self { known, unused, last_addend, banks, .. } = *self;
        Saved { changes: self.changes.len(), known, unused, last_addend, banks }
    }

    /// States are restored in the reverse order of their saving.
    #[inline]
    pub fn restore(&mut self, saved: Saved) {
        for (register, before) in self.changes.drain(saved.changes..).rev() {
            if let Some(value) = self.values.get_mut(usize::from(register)) {
                *value = before;
            }
        }
        Saved { known: self.known, unused: self.unused, last_addend: self.last_addend, banks: self.banks, .. } = saved;
    }

    #[inline]
    pub fn get(&self, register: u16) -> Known {
        let value = self.values.get(usize::from(register)).filter(|_| self.knows_any(sgpr_set(register, 1)));
        value.copied().unwrap_or(Known::Unknown)
    }

    #[inline]
    pub fn set(&mut self, register: u16, known: Known) {
        let set = sgpr_set(register, 1);
        self.forget(set);
        if let Some(value) = self.values.get_mut(usize::from(register)).filter(|_| known != Known::Unknown) {
            self.changes.push((register, std::mem::replace(value, known)));
            self.known = union(self.known, set);
            if matches!(known, Known::Argument { .. }) {
                self.unused = union(self.unused, set);
            }
        }
    }

    #[inline]
    pub fn knows_any(&self, set: SgprSet) -> bool {
        overlap(self.known, set)
    }

    #[inline]
    pub fn has_unused_argument(&self, set: SgprSet) -> bool {
        overlap(self.unused, set)
    }

    #[inline]
    pub fn mark_used(&mut self, set: SgprSet) {
        self.unused = without(self.unused, set);
    }

    #[inline]
    pub fn forget(&mut self, set: SgprSet) {
        self.known = without(self.known, set);
        self.mark_used(set);
    }

    /// A callee may change the first 30 SGPRs, but for the scratch descriptor.
    pub fn forget_after_call(&mut self) {
        let kept = if self.get(2) == Known::ScratchBuffer { 4 } else { 0 };
        self.forget(sgpr_set(kept, 30 - kept));
    }

    /// The low half of a pointer in a pair of registers, if the high half belongs to it.
    pub fn pointer(&self, pair: Registers) -> Known {
        match (self.get(pair.first), self.get(pair.first + 1)) {
            (Known::Impossible, _) | (_, Known::Impossible) => Known::Impossible,
            (low @ (Known::Address(_) | Known::Segment(_)), Known::High) => low,
            (Known::Restored, _) => Known::Restored,
            _ => Known::Unknown,
        }
    }

    /// The two words of an operand.
    #[expect(clippy::cast_possible_truncation, reason = "splits a constant into words")]
    pub fn source(&self, instruction: &Instruction, index: usize) -> [Known; 2] {
        if let Some(registers) = sgprs(instruction.operand(index)) {
            return [self.get(registers.first), self.get(registers.first + 1)];
        }
        match instruction.constant(index) {
            Some(constant) => [Known::Constant(constant as u32), Known::Unknown],
            None => [Known::Unknown; 2],
        }
    }

    /// What a scalar instruction at `address` leaves in the two words of its destination.
    pub fn result(&mut self, instruction: &Instruction, address: u32) -> [Known; 2] {
        let one = |known| [known, Known::Unknown];
        match instruction.action() {
            Action::Move => self.source(instruction, 1),
            Action::MoveImmediate => {
                let low = instruction.immediate().and_then(|value| u16::try_from(value).ok());
                one(low.map_or(Known::Unknown, |low| Known::Constant(i32::from(low.cast_signed()).cast_unsigned())))
            }
            Action::GetPc => [Known::Address(address.wrapping_add(4)), Known::High],
            Action::ReadLane => one(Known::Restored),
            Action::SignExtend if self.source(instruction, 1)[0] == Known::High => one(Known::High),
            Action::Absolute => one(match self.source(instruction, 1)[0] {
                Known::Constant(value) if value.cast_signed() < 0 => Known::Constant(value.wrapping_neg()),
                Known::Constant(_) => Known::Impossible,
                _ => Known::Unknown,
            }),
            Action::Add | Action::Subtract => self.sum(instruction),
            Action::AddCarry | Action::SubtractBorrow => one(self.carry(instruction)),
            _ => [Known::Unknown; 2],
        }
    }

    fn sum(&mut self, instruction: &Instruction) -> [Known; 2] {
        let subtracts = instruction.action() == Action::Subtract;
        let (mut left, mut right) = (self.source(instruction, 1), self.source(instruction, 2));
        if !subtracts && matches!(left[0], Known::Constant(_)) {
            (left, right) = (right, left);
        }
        let Known::Constant(constant) = right[0] else {
            return [if right[0] == Known::Impossible { Known::Impossible } else { Known::Unknown }, Known::Unknown];
        };
        self.last_addend = constant.cast_signed().into();
        let addend = if subtracts { constant.wrapping_neg() } else { constant };
        match left[0] {
            Known::Constant(value) => [Known::Constant(value.wrapping_add(addend)), Known::Unknown],
            Known::Address(value) => [Known::Address(value.wrapping_add(addend)), left[1]],
            Known::Segment(value) => [Known::Segment(value.wrapping_add(addend)), left[1]],
            _ => [Known::Unknown; 2],
        }
    }

    fn carry(&self, instruction: &Instruction) -> Known {
        match (self.source(instruction, 1)[0], self.source(instruction, 2)[0]) {
            (Known::High, Known::Constant(high)) | (Known::Constant(high), Known::High) => {
                if i64::from(high.cast_signed()) == self.last_addend >> 32 { Known::High } else { Known::Impossible }
            }
            _ => Known::Unknown,
        }
    }
}
