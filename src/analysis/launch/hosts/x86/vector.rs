//! Lowers the vector instructions that copy arguments, and those with which compilers fill an array of pointers.

use iced_x86::{EncodingKind, Mnemonic, OpKind, Register as X86};

use super::lower::{Emitter, RESULT, SOURCE, general, vector};
use crate::analysis::launch::machine::{Arithmetic, Op, Operand, Register, Stored, pieces};

/// Holds a result until all of its sources have been read.
const STAGE: u8 = Register::SPARE_VECTOR;

impl Emitter<'_> {
    /// `None` for an instruction whose lanes are not followed.
    pub(super) fn vector_instruction(&mut self) -> Option<()> {
        use Mnemonic as M;
        let instruction = self.instruction;
        if instruction.op_mask() != X86::None {
            return None;
        }
        // The older encodings have no operand for the first source: it is the destination.
        let first = u32::from(instruction.encoding() != EncodingKind::Legacy);
        let second = first + 1;
        let stores = instruction.op0_kind() == OpKind::Memory;
        let lanes = u8::try_from(instruction.op0_register().size() / 8).ok()?;
        let has_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
        match instruction.mnemonic() {
            M::Movaps | M::Movups | M::Movapd | M::Movupd | M::Movdqa | M::Movdqu => self.move_whole(),
            M::Vmovaps | M::Vmovups | M::Vmovapd | M::Vmovupd | M::Vmovdqa | M::Vmovdqu => self.move_whole(),
            M::Vmovdqa32 | M::Vmovdqa64 | M::Vmovdqu8 | M::Vmovdqu16 | M::Vmovdqu32 | M::Vmovdqu64 => self.move_whole(),
            M::Movq | M::Vmovq => self.move_low(8),
            M::Movd | M::Vmovd => self.move_low(4),
            M::Movsd | M::Vmovsd if has_memory => self.move_low(8),
            M::Movss | M::Vmovss if has_memory => self.move_low(4),
            M::Movlps | M::Vmovlps | M::Movlpd | M::Vmovlpd if stores => self.move_low(8),
            M::Xorps | M::Pxor | M::Vxorps | M::Vpxor
                if !has_memory && instruction.op_register(first) == instruction.op_register(second) =>
            {
                self.ops.extend((0..lanes).map(|lane| Op::copy(Register::lane(STAGE, lane), Operand::Constant(0))));
                self.commit(lanes)
            }
            M::Punpcklqdq | M::Vpunpcklqdq | M::Unpcklpd | M::Vunpcklpd | M::Movlhps | M::Vmovlhps => {
                self.gather(lanes, |lane| if lane % 2 == 0 { (first, lane) } else { (second, lane - 1) })
            }
            M::Movhps | M::Vmovhps | M::Movhpd | M::Vmovhpd if !stores => {
                self.gather(lanes, |lane| (if lane == 0 { first } else { second }, 0))
            }
            M::Pinsrq | M::Vpinsrq => self.insert(lanes, 1, first),
            M::Vinserti128 | M::Vinsertf128 | M::Vinserti64x2 | M::Vinserti32x4 | M::Vinsertf32x4 => {
                self.insert(lanes, 2, first)
            }
            M::Vinserti64x4 | M::Vinsertf64x4 | M::Vinserti32x8 => self.insert(lanes, 4, first),
            M::Vpbroadcastq | M::Vbroadcastsd => self.gather(lanes, |_| (1, 0)),
            M::Movddup | M::Vmovddup => self.gather(lanes, |lane| (1, lane & !1)),
            M::Pshufd | M::Vpshufd if instruction.immediate8() == 0x44 => self.gather(lanes, |lane| (1, lane & !1)),
            M::Paddq | M::Vpaddq => {
                for lane in 0..lanes {
                    let (left, right) = (self.lane(first, lane, RESULT)?, self.lane(second, lane, SOURCE)?);
                    let to = Register::lane(STAGE, lane);
                    self.ops.push(Op::Compute { to, how: Arithmetic::Add, left, right, width: 8 });
                }
                self.commit(lanes)
            }
            _ => None,
        }
    }

    /// Eight bytes of an operand. Those in memory are loaded into `scratch`.
    fn lane(&mut self, operand: u32, lane: u8, scratch: Register) -> Option<Operand> {
        if self.instruction.op_kind(operand) == OpKind::Memory {
            let offset = if self.instruction.is_broadcast() { 0 } else { 8 * u64::from(lane) };
            let at = self.address().plus(offset);
            self.ops.push(Op::Load { to: scratch, at, width: 8 });
            return Some(scratch.into());
        }
        let register = self.instruction.op_register(operand);
        vector(register).map(|it| Register::lane(it, lane)).or(general(register)).map(Operand::from)
    }

    /// Fills each lane of the destination from the operand and lane that `source` gives for it.
    fn gather(&mut self, lanes: u8, source: impl Fn(u8) -> (u32, u8)) -> Option<()> {
        for lane in 0..lanes {
            let (operand, from) = source(lane);
            let from = self.lane(operand, from, SOURCE)?;
            self.ops.push(Op::copy(Register::lane(STAGE, lane), from));
        }
        self.commit(lanes)
    }

    /// Replaces the group of `count` lanes that the immediate chooses.
    fn insert(&mut self, lanes: u8, count: u8, first: u32) -> Option<()> {
        let group = self.instruction.immediate8().checked_rem(lanes / count)?;
        self.gather(lanes, |lane| if lane / count == group { (first + 1, lane % count) } else { (first, lane) })
    }

    fn commit(&mut self, lanes: u8) -> Option<()> {
        let to = vector(self.instruction.op0_register())?;
        self.ops.extend((0..lanes).map(|lane| Op::copy(Register::lane(to, lane), Register::lane(STAGE, lane))));
        Some(())
    }

    fn move_whole(&mut self) -> Option<()> {
        let (to, from) = (self.instruction.op0_register(), self.instruction.op1_register());
        let size = u8::try_from(to.size().max(from.size())).ok()?;
        let address = (vector(to).is_none() || vector(from).is_none()).then(|| self.address());
        for (offset, width) in pieces(size) {
            let at = address.map(|address| address.plus(offset.into()));
            let lane = |vector| Register::lane(vector, offset / 8);
            self.ops.push(match (vector(to), vector(from)) {
                (Some(to), Some(from)) => Op::copy(lane(to), lane(from)),
                (Some(to), None) => Op::Load { to: lane(to), at: at?, width },
                (None, from) => Op::Store { from: lane(from?).into(), at: at?, width, how: Stored::piece(offset) },
            });
        }
        Some(())
    }

    /// Moves the low `width` bytes to or from a vector, and clears the rest of an `xmm` that is written.
    fn move_low(&mut self, width: u8) -> Option<()> {
        let from = match vector(self.instruction.op1_register()) {
            Some(from) => Register::lane(from, 0).into(),
            None => self.read(1, SOURCE)?,
        };
        let Some(to) = vector(self.instruction.op0_register()) else { return self.write(from, width) };
        self.ops.push(Op::Move { to: Register::lane(to, 0), from, width });
        self.ops.push(Op::copy(Register::lane(to, 1), Operand::Constant(0)));
        Some(())
    }
}
