//! Lowers AArch64 instructions.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand as Arm, SIMDSizeCode, ShiftStyle, SizeCode};

use crate::analysis::launch::{
    image::Image,
    machine::{Address, Arithmetic, Condition, Lowering, Op, Operand, Register, Stored, pieces},
};

const LINK: Register = Register(30);
const INDEX: Register = Register::SCRATCH[0];
pub(super) const SOURCE: Register = Register::SCRATCH[1];
/// Takes what is written to the zero register.
const DISCARD: Register = Register::SCRATCH[2];

pub struct ArmLowering<'image>(pub &'image Image<'image>);

impl Lowering for ArmLowering<'_> {
    fn lower(&mut self, address: u64, ops: &mut Vec<Op>) -> Option<u64> {
        let code = self.0.code(address)?;
        let word = u32::from_le_bytes(*code.first_chunk()?);
        // These cover no-ops, landing pads, the signing of return addresses, and barriers.
        let is_hint = word & 0xffff_e01f == 0xd503_201f;
        if !is_hint {
            let instruction = InstDecoder::default().decode(&mut U8Reader::new(code)).ok()?;
            let mut emitter = Emitter { instruction, address, ops };
            if emitter.vector_instruction().is_none() && emitter.exactly().is_none() {
                emitter.ops.clear();
                match word >> 25 & 0xf {
                    0b1000 | 0b1001 | 0b0101 | 0b1101 | 0b0111 | 0b1111 => emitter.by_effects(),
                    0b0100 | 0b0110 | 0b1100 | 0b1110 => emitter.other_access(),
                    _ if instruction.opcode == Opcode::MRS => emitter.by_effects(),
                    _ => return None,
                }
            }
        }
        address.checked_add(4)
    }
}

fn number(register: u16) -> u16 {
    register % 32
}

pub(super) fn lane(vector: u16, index: u8) -> Register {
    Register::lane(vector.to_le_bytes()[0] % 32, index)
}

fn general_width(size: SizeCode) -> u8 {
    if size == SizeCode::X { 8 } else { 4 }
}

fn vector_width(size: SIMDSizeCode) -> u8 {
    match size {
        SIMDSizeCode::B => 1,
        SIMDSizeCode::H => 2,
        SIMDSizeCode::S => 4,
        SIMDSizeCode::D => 8,
        SIMDSizeCode::Q => 16,
    }
}

/// A register operand: the first of our registers that it covers (none for the zero register), and its size.
fn register(operand: Arm) -> Option<(Option<Register>, u8)> {
    Some(match operand {
        Arm::Register(size, 31) => (None, general_width(size)),
        Arm::Register(size, it) | Arm::RegisterOrSP(size, it) => (Some(Register(number(it))), general_width(size)),
        Arm::SIMDRegister(size, it) | Arm::SIMDRegisterElements(size, it, _) => (Some(lane(it, 0)), vector_width(size)),
        _ => return None,
    })
}

/// Our registers that an operand touches.
fn parts(operand: Arm) -> impl Iterator<Item = Register> {
    let (first, size) = match operand {
        Arm::SIMDRegisterElementsLane(_, it, ..) => (Some(lane(it, 0)), 16),
        Arm::RegShift(_, _, size, it) => register(Arm::Register(size, it)).unwrap_or_default(),
        _ => register(operand).unwrap_or_default(),
    };
    first
        .into_iter()
        .flat_map(move |first| pieces(size).map(move |(offset, _)| Register(first.0 + u16::from(offset / 8))))
}

pub(super) struct Emitter<'a> {
    pub instruction: Instruction,
    address: u64,
    pub ops: &'a mut Vec<Op>,
}

impl Emitter<'_> {
    /// Lowers the instructions that move addresses and steer constructors. `None` for any other.
    fn exactly(&mut self) -> Option<()> {
        use Opcode as O;
        let [first, second, third, fourth] = self.instruction.operands;
        match self.instruction.opcode {
            O::LDR | O::LDUR => self.transfer(true, &[first], second, None)?,
            O::LDRB | O::LDURB => self.transfer(true, &[first], second, Some(1))?,
            O::LDRH | O::LDURH => self.transfer(true, &[first], second, Some(2))?,
            O::LDRSB | O::LDURSB => self.load_signed(1)?,
            O::LDRSH | O::LDURSH => self.load_signed(2)?,
            O::LDRSW | O::LDURSW => self.load_signed(4)?,
            O::LDP => self.transfer(true, &[first, second], third, None)?,
            O::STR | O::STUR => self.transfer(false, &[first], second, None)?,
            O::STRB | O::STURB => self.transfer(false, &[first], second, Some(1))?,
            O::STRH | O::STURH => self.transfer(false, &[first], second, Some(2))?,
            O::STP => self.transfer(false, &[first, second], third, None)?,
            O::ST1 => self.store_lane()?,
            O::ADD => self.arithmetic(Arithmetic::Add, false)?,
            O::SUB => self.arithmetic(Arithmetic::Subtract, false)?,
            O::SUBS => self.arithmetic(Arithmetic::Subtract, true)?,
            O::AND => self.arithmetic(Arithmetic::And, false)?,
            O::ANDS => self.arithmetic(Arithmetic::And, true)?,
            O::ORR => self.arithmetic(Arithmetic::Or, false)?,
            O::UBFM => self.extract_field()?,
            O::MOVZ | O::MOVN | O::MOVK => self.move_wide()?,
            O::ADR => self.ops.push(Op::copy(general(first)?.0, Operand::Constant(self.target(second)?))),
            O::ADRP => self.ops.push(Op::copy(general(first)?.0, Operand::Constant(self.target(second)? & !0xfff))),
            O::B | O::BR => {
                let target = self.read(first)?;
                self.ops.push(Op::Jump(target));
            }
            O::BL | O::BLR => {
                let target = self.read(first)?;
                self.ops.extend([Op::copy(SOURCE, target), Op::copy(LINK, Operand::Unknown), Op::Call(SOURCE.into())]);
            }
            O::RET | O::RETAA | O::RETAB => self.ops.push(Op::Return),
            O::CBZ | O::CBNZ => {
                let left = self.read(first)?;
                self.branch_on_zero(left, general(first)?.1, self.instruction.opcode == O::CBZ, second)?;
            }
            O::TBZ | O::TBNZ => {
                let (left, Operand::Constant(bit)) = (self.read(first)?, self.read(second)?) else { return None };
                let right = Operand::Constant(1 << (bit % 64));
                self.ops.push(Op::Compute { to: SOURCE, how: Arithmetic::And, left, right, width: 8 });
                self.branch_on_zero(SOURCE.into(), 8, self.instruction.opcode == O::TBZ, third)?;
            }
            O::Bcc(code) => {
                self.ops.push(test(SOURCE, code).unwrap_or(Op::copy(SOURCE, Operand::Unknown)));
                self.branch_on_zero(SOURCE.into(), 1, false, first)?;
            }
            O::BRK | O::UDF => self.ops.push(Op::Trap),
            O::CSEL if general(first)?.1 == 8 => {
                let between = [self.read(second)?, self.read(third)?];
                self.ops.push(Op::Select { to: general(first)?.0, between });
            }
            // This is `cset` of the opposite condition.
            O::CSINC => match (second, third, fourth) {
                (Arm::Register(_, 31), Arm::Register(_, 31), Arm::ConditionCode(code)) => {
                    self.ops.push(test(general(first)?.0, code ^ 1)?)
                }
                _ => return None,
            },
            _ => return None,
        }
        Some(())
    }

    /// Lowers any other computation as "the first operand is a mix of the others".
    fn by_effects(&mut self) {
        let [to, sources @ ..] = self.instruction.operands;
        let opcode = self.instruction.opcode;
        // A comparison writes only the flags.
        if matches!(opcode, Opcode::CCMP | Opcode::CCMN | Opcode::FCMP | Opcode::FCMPE | Opcode::FCCMP) {
            return self.ops.push(Op::FORGET_FLAGS);
        }
        let keeps_some = matches!(to, Arm::SIMDRegisterElementsLane(..)) || opcode == Opcode::BFM;
        self.ops.push(Op::copy(SOURCE, Operand::Unknown));
        let read = sources.into_iter().chain(keeps_some.then_some(to));
        self.ops.extend(read.flat_map(parts).map(|from| Op::mix(SOURCE, SOURCE, from)));
        self.ops.extend(parts(to).map(|to| Op::copy(to, SOURCE)));
        self.ops.push(Op::FORGET_FLAGS);
    }

    /// Lowers any other load or store as one that may change each register that it names, and the memory.
    fn other_access(&mut self) {
        self.ops.push(Op::Unfollowed);
        for operand in self.instruction.operands {
            match operand {
                Arm::RegPreIndex(..) | Arm::RegPostIndex(..) | Arm::RegRegOffset(..) => {
                    let Some((at, update)) = self.memory(operand) else { continue };
                    self.ops.extend([0, 8].map(|offset| Op::Load { to: DISCARD, at: at.plus(offset), width: 8 }));
                    self.ops.extend(update);
                }
                Arm::RegPostIndexReg(base, _) => self.ops.push(Op::copy(Register(number(base)), Operand::Unknown)),
                Arm::SIMDRegisterGroup(_, first, _, count) | Arm::SIMDRegisterGroupLane(first, _, count, _) => {
                    for vector in first..first + u16::from(count) {
                        self.ops.extend([0, 1].map(|index| Op::copy(lane(vector, index), Operand::Unknown)));
                    }
                }
                _ => self.ops.extend(parts(operand).map(|to| Op::copy(to, Operand::Unknown))),
            }
        }
    }

    fn target(&self, operand: Arm) -> Option<u64> {
        if let Arm::PCOffset(offset) = operand { Some(self.address.wrapping_add_signed(offset)) } else { None }
    }

    /// An integer operand. A shifted register goes through `INDEX`.
    pub(super) fn read(&mut self, operand: Arm) -> Option<Operand> {
        Some(match operand {
            Arm::Register(_, 31) => Operand::Constant(0),
            Arm::Register(_, it) | Arm::RegisterOrSP(_, it) => Register(number(it)).into(),
            Arm::Immediate(value) => Operand::Constant(value.into()),
            Arm::Imm16(value) => Operand::Constant(value.into()),
            Arm::Imm64(value) => Operand::Constant(value),
            Arm::ImmShift(value, shift) => Operand::Constant(u64::from(value) << (shift % 64)),
            Arm::PCOffset(_) => Operand::Constant(self.target(operand)?),
            Arm::RegShift(ShiftStyle::LSL | ShiftStyle::UXTX, 0, size, it) => self.read(Arm::Register(size, it))?,
            Arm::RegShift(style @ (ShiftStyle::LSL | ShiftStyle::UXTW), shift, size, it) => {
                let from = self.read(Arm::Register(size, it))?;
                let right = Operand::Constant(shift.into());
                self.ops.extend([
                    Op::Move { to: INDEX, from, width: if style == ShiftStyle::UXTW { 4 } else { 8 } },
                    Op::Compute { to: INDEX, how: Arithmetic::ShiftLeft, left: INDEX.into(), right, width: 8 },
                ]);
                INDEX.into()
            }
            _ => return None,
        })
    }

    /// The address of a memory operand, and the update of its base register to make after the access.
    fn memory(&mut self, operand: Arm) -> Option<(Address, Option<Op>)> {
        let displaced = |base: u16, by: i32| (Register(number(base)), i64::from(by).cast_unsigned());
        Some(match operand {
            Arm::RegPreIndex(base, by, update) => {
                let (base, by) = displaced(base, by);
                (Address::at(base).plus(by), update.then(|| Op::add(base, base, by)))
            }
            Arm::RegPostIndex(base, by) => {
                let (base, by) = displaced(base, by);
                (Address::at(base), Some(Op::add(base, base, by)))
            }
            Arm::RegRegOffset(base, index, size, style, shift) => {
                let (left, right) =
                    (Register(number(base)).into(), self.read(Arm::RegShift(style, shift, size, index))?);
                self.ops.push(Op::Compute { to: INDEX, how: Arithmetic::Add, left, right, width: 8 });
                (Address::at(INDEX), None)
            }
            _ => (Address::at(Operand::Constant(self.target(operand)?)), None),
        })
    }

    /// Loads or stores one register or a pair. `narrow` is the size when it is not the register's.
    fn transfer(&mut self, load: bool, registers: &[Arm], memory: Arm, narrow: Option<u8>) -> Option<()> {
        let (address, update) = self.memory(memory)?;
        let (start, mut at) = (self.ops.len(), address);
        for operand in registers {
            let (first, size) = register(*operand)?;
            for (offset, width) in pieces(narrow.unwrap_or(size)) {
                let part = first.map(|first| Register(first.0 + u16::from(offset / 8)));
                self.ops.push(if load {
                    Op::Load { to: part.unwrap_or(DISCARD), at, width }
                } else {
                    // The two registers of a pair may go to different objects.
                    let from = part.map_or(Operand::Constant(0), Operand::from);
                    Op::Store { from, at, width, how: Stored::piece(offset) }
                });
                at = at.plus(width.into());
            }
        }
        // The first of a pair may overwrite the base register, which the second still needs.
        if let (Some(Op::Load { to, .. }), Operand::Register(base)) = (self.ops.get(start), address.base)
            && *to == base
        {
            self.ops.get_mut(start..)?.reverse();
        }
        self.ops.extend(update);
        Some(())
    }

    fn load_signed(&mut self, size: u8) -> Option<()> {
        let [first, memory, ..] = self.instruction.operands;
        self.transfer(true, &[first], memory, Some(size))?;
        let (to, width) = general(first)?;
        let right = Operand::Constant(size.into());
        self.ops.push(Op::Compute { to, how: Arithmetic::SignExtend, left: to.into(), right, width });
        Some(())
    }

    fn store_lane(&mut self) -> Option<()> {
        let [Arm::SIMDRegisterGroupLane(vector, size, 1, _), memory, ..] = self.instruction.operands else {
            return None;
        };
        let (at, update) = self.memory(memory)?;
        let [low, high] = [0, 1].map(|index| lane(vector, index));
        self.ops.push(Op::mix(SOURCE, low, high));
        self.ops.push(Op::Store { from: SOURCE.into(), at, width: vector_width(size), how: Stored::Alone });
        self.ops.extend(update);
        Some(())
    }

    fn arithmetic(&mut self, how: Arithmetic, sets_flags: bool) -> Option<()> {
        let [first, second, third, _] = self.instruction.operands;
        let (to, width) = general(first)?;
        let (left, right) = (self.read(second)?, self.read(third)?);
        if sets_flags && how == Arithmetic::Subtract {
            self.ops.push(Op::Compare { left, right, width });
        }
        self.ops.push(match (how, left) {
            // This is how a move between registers is encoded.
            (Arithmetic::Or, Operand::Constant(0)) => Op::Move { to, from: right, width },
            _ => Op::Compute { to, how, left, right, width },
        });
        if sets_flags && how == Arithmetic::And {
            self.ops.push(Op::Compare { left: to.into(), right: Operand::Constant(0), width });
        }
        Some(())
    }

    fn extract_field(&mut self) -> Option<()> {
        let [first, second, Arm::Immediate(low), Arm::Immediate(high)] = self.instruction.operands else { return None };
        let (to, width) = general(first)?;
        let mask = u64::MAX >> 63u32.checked_sub(high.checked_sub(low)?)?;
        let left = self.read(second)?;
        self.ops.extend([
            Op::Compute { to, how: Arithmetic::ShiftRight, left, right: Operand::Constant(low.into()), width },
            Op::Compute { to, how: Arithmetic::And, left: to.into(), right: Operand::Constant(mask), width },
        ]);
        Some(())
    }

    fn move_wide(&mut self) -> Option<()> {
        let [first, Arm::ImmShift(bits, shift), ..] = self.instruction.operands else { return None };
        let (to, width) = general(first)?;
        let [value, field] = [bits, u16::MAX].map(|it| u64::from(it) << (shift % 64));
        let combine = |how, right| Op::Compute { to, how, left: to.into(), right: Operand::Constant(right), width };
        match self.instruction.opcode {
            Opcode::MOVK => self.ops.extend([combine(Arithmetic::And, !field), combine(Arithmetic::Or, value)]),
            Opcode::MOVN => self.ops.push(Op::Move { to, from: Operand::Constant(!value), width }),
            _ => self.ops.push(Op::Move { to, from: Operand::Constant(value), width }),
        }
        Some(())
    }

    fn branch_on_zero(&mut self, left: Operand, width: u8, when: bool, target: Arm) -> Option<()> {
        self.ops.push(Op::BranchOnZero { value: left, width, when, to: self.target(target)? });
        Some(())
    }
}

/// Tests a condition code, whose low bit negates it.
fn test(to: Register, code: u8) -> Option<Op> {
    let (condition, when) = match code / 2 {
        0 => (Condition::Equal, true),
        1 => (Condition::Below, false),
        4 => (Condition::BelowOrEqual, false),
        5 => (Condition::Less, false),
        6 => (Condition::LessOrEqual, false),
        _ => return None,
    };
    Some(Op::Test { to, condition, when: when ^ (code % 2 == 1) })
}

/// A general register as a destination, and its width.
pub(super) fn general(operand: Arm) -> Option<(Register, u8)> {
    matches!(operand, Arm::Register(..) | Arm::RegisterOrSP(..)).then_some(())?;
    register(operand).map(|(register, width)| (register.unwrap_or(DISCARD), width))
}
