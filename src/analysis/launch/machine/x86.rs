//! Lowers x86-64 instructions.

use std::ops::Range;

use iced_x86::{
    ConditionCode, Decoder, DecoderOptions, EncodingKind, FlowControl, Instruction, InstructionInfoFactory, Mnemonic,
    OpAccess, OpKind, Register as X86,
};

use super::abi::Call;
use super::op::{Address, Arithmetic, Condition, Op, Operand, Register, pieces};
use crate::analysis::launch::image::Image;

pub const RSP: Register = Register(4);
const RCX: Register = Register(1);
pub const RBP: Register = Register(5);
const RSI: Register = Register(6);
const RDI: Register = Register(7);
const INDEX: Register = Register::SCRATCH[0];
const SOURCE: Register = Register::SCRATCH[1];
const RESULT: Register = Register::SCRATCH[2];

pub struct Lowering<'image> {
    /// Goes on decoding for as long as the code runs straight.
    decoder: Option<Decoder<'image>>,
    instruction: Instruction,
    effects: InstructionInfoFactory,
}

impl Default for Lowering<'_> {
    fn default() -> Self {
        Self { decoder: None, instruction: Instruction::default(), effects: InstructionInfoFactory::new() }
    }
}

impl<'image> Lowering<'image> {
    /// Lowers the instruction at `address`, and gives the address of the next one.
    pub fn lower(&mut self, image: &'image Image, address: u64, ops: &mut Vec<Op>) -> Option<u64> {
        let decoder = match &mut self.decoder {
            Some(decoder) if decoder.ip() == address => decoder,
            other => other.insert(Decoder::with_ip(64, image.code(address)?, address, DecoderOptions::NONE)),
        };
        decoder.decode_out(&mut self.instruction);
        let mut emitter = Emitter { instruction: &self.instruction, ops };
        if emitter.exactly().is_none() {
            emitter.ops.clear();
            emitter.by_effects(&mut self.effects)?;
        }
        Some(self.instruction.next_ip())
    }
}

/// Every `call rel32` and `call [rip + disp32]` that starts `within` the `code` at `address`.
pub fn calls(image: &Image, address: u64, code: &[u8], within: Range<usize>) -> impl Iterator<Item = Call> {
    let (start, searched) = (within.start, code.get(within).unwrap_or_default());
    let relative = move |operand: usize| {
        let displacement = i32::from_le_bytes(*code.get(start + operand..)?.first_chunk()?);
        let next = address.wrapping_add((start + operand + 4) as u64);
        Some(Call { target: next.wrapping_add_signed(displacement.into()), next })
    };
    let through_slot = memchr::memmem::find_iter(searched, &[0xff, 0x15]).filter_map(move |at| {
        let call = relative(at + 2)?;
        Some(Call { target: image.integer(call.target, 8)?, ..call })
    });
    memchr::memchr_iter(0xe8, searched).filter_map(move |at| relative(at + 1)).chain(through_slot)
}

fn general(register: X86) -> Option<Register> {
    register.is_gpr().then(|| u8::try_from(register.full_register().number()).ok().map(Register))?
}

fn is_high_byte(register: X86) -> bool {
    matches!(register, X86::AH | X86::BH | X86::CH | X86::DH)
}

fn vector(register: X86) -> Option<u8> {
    register.is_vector_register().then(|| u8::try_from(register.number()).ok())?
}

/// The lane that holds byte `offset` of a vector, or for the upper half of a `zmm`, the last one followed.
fn lane(vector: u8, offset: u8) -> Register {
    Register::lane(vector, (offset / 8).min(Register::LANES - 1))
}

/// Our registers that make up one of the processor's.
fn parts(register: X86) -> impl Iterator<Item = Register> {
    let size = u8::try_from(register.size()).unwrap_or(0);
    let lanes = vector(register).into_iter().flat_map(move |it| pieces(size).map(move |(at, _)| lane(it, at)));
    general(register).into_iter().chain(register.is_st().then_some(Register::X87)).chain(lanes)
}

struct Emitter<'a> {
    instruction: &'a Instruction,
    ops: &'a mut Vec<Op>,
}

impl Emitter<'_> {
    /// Lowers the instructions that move addresses and steer constructors. `None` for any other.
    fn exactly(&mut self) -> Option<()> {
        use Mnemonic as M;
        match self.instruction.mnemonic() {
            M::Mov | M::Movzx => {
                let from = self.read(1, SOURCE)?;
                self.write(from, self.width(1)?)?;
            }
            M::Movsx | M::Movsxd => {
                let (left, right) = (self.read(1, SOURCE)?, Operand::Constant(self.width(1)?.into()));
                self.ops.push(Op::Compute { to: RESULT, how: Arithmetic::SignExtend, left, right, width: 8 });
                self.write(RESULT.into(), 8)?;
            }
            M::Lea => {
                let address = self.address();
                self.ops.push(Op::add(RESULT, address.base, address.offset));
                self.write(RESULT.into(), 8)?;
            }
            M::Push if self.instruction.stack_pointer_increment() == -8 => {
                let from = self.read(0, SOURCE)?;
                self.push(from);
            }
            M::Pop if self.instruction.stack_pointer_increment() == 8 => {
                self.pop(SOURCE);
                self.write(SOURCE.into(), 8)?;
            }
            M::Leave => {
                self.ops.push(Op::copy(RSP, RBP));
                self.pop(RBP);
            }
            M::Add => self.arithmetic(Arithmetic::Add, true)?,
            M::Sub => self.arithmetic(Arithmetic::Subtract, true)?,
            M::Cmp => self.arithmetic(Arithmetic::Subtract, false)?,
            M::And => self.arithmetic(Arithmetic::And, true)?,
            M::Test => self.arithmetic(Arithmetic::And, false)?,
            M::Or => self.arithmetic(Arithmetic::Or, true)?,
            M::Xor => self.arithmetic(Arithmetic::Xor, true)?,
            M::Shl => self.arithmetic(Arithmetic::ShiftLeft, true)?,
            M::Shr => self.arithmetic(Arithmetic::ShiftRight, true)?,
            M::Call => {
                let target = self.read(0, SOURCE)?;
                self.ops.extend([Op::add(RSP, RSP, 8u64.wrapping_neg()), Op::Call(target)]);
            }
            M::Jmp => {
                let target = self.read(0, SOURCE)?;
                self.ops.push(Op::Jump(target));
            }
            M::Ret => self.ops.extend([Op::add(RSP, RSP, 8), Op::Return]),
            M::Nop | M::Endbr64 | M::Vzeroupper => {}
            M::Xorps | M::Pxor if self.instruction.op0_register() == self.instruction.op1_register() => {
                self.ops.extend(parts(self.instruction.op0_register()).map(|to| Op::copy(to, Operand::Constant(0))));
            }
            M::Movaps | M::Movups | M::Movapd | M::Movupd | M::Movdqa | M::Movdqu => self.move_vector()?,
            M::Vmovaps | M::Vmovups | M::Vmovapd | M::Vmovupd | M::Vmovdqa | M::Vmovdqu => self.move_vector()?,
            M::Movsb | M::Movsq if self.instruction.has_rep_prefix() => self.copy_block(),
            _ if self.instruction.is_jcc_short_or_near() => self.branch()?,
            _ => return None,
        }
        Some(())
    }

    /// Lowers any other instruction as "everything written is a mix of everything read".
    fn by_effects(&mut self, factory: &mut InstructionInfoFactory) -> Option<()> {
        let instruction = self.instruction;
        if instruction.flow_control() != FlowControl::Next || instruction.is_stack_instruction() {
            return None;
        }
        let effects = factory.info(instruction);
        let reads = |access| !matches!(access, OpAccess::Write | OpAccess::None | OpAccess::NoMemAccess);
        let writes =
            |access| !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::None | OpAccess::NoMemAccess);
        let memory = match effects.used_memory() {
            [] => None,
            [used] if instruction.op_kinds().any(|kind| kind == OpKind::Memory) => {
                let size = u8::try_from(used.memory_size().size()).ok().filter(|size| *size > 0)?;
                Some((self.address(), size, used.access()))
            }
            _ => return None,
        };
        self.ops.push(Op::copy(RESULT, Operand::Unknown));
        for used in effects.used_registers().iter().filter(|used| reads(used.access())) {
            self.ops.extend(parts(used.register()).map(|from| Op::mix(RESULT, RESULT, from)));
        }
        if let Some((address, size, access)) = memory {
            for (offset, width) in pieces(size).filter(|_| reads(access)) {
                let load = Op::Load { to: SOURCE, at: address.plus(offset.into()), width };
                self.ops.extend([load, Op::mix(RESULT, RESULT, SOURCE)]);
            }
            for (offset, width) in pieces(size).filter(|_| writes(access)) {
                self.ops.push(Op::Store { from: RESULT.into(), at: address.plus(offset.into()), width });
            }
        }
        for used in effects.used_registers().iter().filter(|used| writes(used.access())) {
            self.ops.extend(parts(used.register()).map(|to| Op::copy(to, RESULT)));
        }
        if instruction.fpu_stack_increment_info().writes_top() {
            // The values already on the x87 stack stay there, and which one a store takes is not followed.
            self.ops.push(Op::mix(Register::X87, Register::X87, RESULT));
        }
        if instruction.rflags_modified() != 0 {
            self.ops.push(Op::FORGET_FLAGS);
        }
        Some(())
    }

    fn address(&mut self) -> Address {
        let instruction = self.instruction;
        let register = |register: X86| match register {
            X86::None | X86::RIP => Operand::Constant(0),
            _ => general(register).filter(|_| register.is_gpr64()).map_or(Operand::Unknown, Operand::from),
        };
        let mut base = register(instruction.memory_base());
        if matches!(instruction.segment_prefix(), X86::FS | X86::GS) {
            base = Operand::Unknown;
        } else if instruction.memory_index() != X86::None {
            let left = register(instruction.memory_index());
            let right = Operand::Constant(instruction.memory_index_scale().ilog2().into());
            self.ops.extend([
                Op::Compute { to: INDEX, how: Arithmetic::ShiftLeft, left, right, width: 8 },
                Op::Compute { to: INDEX, how: Arithmetic::Add, left: base, right: INDEX.into(), width: 8 },
            ]);
            base = INDEX.into();
        }
        Address { base, offset: instruction.memory_displacement64() }
    }

    fn width(&self, operand: u32) -> Option<u8> {
        let size = match self.instruction.op_kind(operand) {
            OpKind::Register => self.instruction.op_register(operand).size(),
            OpKind::Memory => self.instruction.memory_size().size(),
            _ => 8,
        };
        u8::try_from(size).ok().filter(|size| (1..=8).contains(size))
    }

    /// An integer operand. One in memory is loaded into `scratch`.
    fn read(&mut self, operand: u32, scratch: Register) -> Option<Operand> {
        let register = self.instruction.op_register(operand);
        Some(match self.instruction.op_kind(operand) {
            OpKind::Register if !is_high_byte(register) => general(register)?.into(),
            OpKind::Memory => {
                let load = Op::Load { to: scratch, at: self.address(), width: self.width(operand)? };
                self.ops.push(load);
                scratch.into()
            }
            OpKind::NearBranch64 => Operand::Constant(self.instruction.near_branch64()),
            _ => Operand::Constant(self.instruction.try_immediate(operand).ok()?),
        })
    }

    /// Writes the low `width` bytes of `from` to the first operand.
    fn write(&mut self, from: Operand, width: u8) -> Option<()> {
        let room = self.width(0)?;
        let op = if self.instruction.op0_kind() == OpKind::Memory {
            Op::Store { from, at: self.address(), width: room }
        } else {
            let to = general(self.instruction.op0_register())?;
            // A write of one or two bytes leaves the rest of the register as it was.
            if room < 4 { Op::mix(to, from, from) } else { Op::Move { to, from, width: width.min(room) } }
        };
        self.ops.push(op);
        Some(())
    }

    fn push(&mut self, from: Operand) {
        let below = 8u64.wrapping_neg();
        self.ops.extend([Op::Store { from, at: Address::at(RSP).plus(below), width: 8 }, Op::add(RSP, RSP, below)]);
    }

    fn pop(&mut self, to: Register) {
        self.ops.extend([Op::Load { to, at: Address::at(RSP), width: 8 }, Op::add(RSP, RSP, 8)]);
    }

    fn arithmetic(&mut self, how: Arithmetic, keep_result: bool) -> Option<()> {
        let width = self.width(0)?;
        let (mut left, mut right) = (self.read(0, RESULT)?, self.read(1, SOURCE)?);
        if let (Arithmetic::Xor, Operand::Register(one), Operand::Register(other)) = (how, left, right)
            && one == other
        {
            (left, right) = (Operand::Constant(0), Operand::Constant(0));
        }
        let compute = Op::Compute { to: RESULT, how, left, right, width };
        self.ops.extend(match how {
            Arithmetic::Subtract => [Op::Compare { left, right, width }, compute],
            Arithmetic::And | Arithmetic::Or | Arithmetic::Xor => {
                [compute, Op::Compare { left: RESULT.into(), right: Operand::Constant(0), width }]
            }
            _ => [compute, Op::FORGET_FLAGS],
        });
        if keep_result { self.write(RESULT.into(), width) } else { Some(()) }
    }

    fn branch(&mut self) -> Option<()> {
        let (condition, when) = match self.instruction.condition_code() {
            ConditionCode::e => (Condition::Equal, true),
            ConditionCode::ne => (Condition::Equal, false),
            ConditionCode::b => (Condition::Below, true),
            ConditionCode::ae => (Condition::Below, false),
            ConditionCode::be => (Condition::BelowOrEqual, true),
            ConditionCode::a => (Condition::BelowOrEqual, false),
            ConditionCode::l => (Condition::Less, true),
            ConditionCode::ge => (Condition::Less, false),
            ConditionCode::le => (Condition::LessOrEqual, true),
            ConditionCode::g => (Condition::LessOrEqual, false),
            _ => return None,
        };
        let branch =
            Op::BranchOnZero { value: RESULT.into(), width: 1, when: false, to: self.instruction.near_branch64() };
        self.ops.extend([Op::Test { to: RESULT, condition, when }, branch]);
        Some(())
    }

    /// Moves a whole `xmm` or `ymm` lane by lane, so that pointers survive it.
    fn move_vector(&mut self) -> Option<()> {
        let instruction = self.instruction;
        let (to, from) = (instruction.op0_register(), instruction.op1_register());
        (instruction.op_mask() == X86::None && !to.is_zmm() && !from.is_zmm()).then_some(())?;
        let size = u8::try_from(to.size().max(from.size())).ok()?;
        let address = (vector(to).is_none() || vector(from).is_none()).then(|| self.address());
        for (offset, width) in pieces(size) {
            let at = address.map(|address| address.plus(offset.into()));
            self.ops.push(match (vector(to), vector(from)) {
                (Some(to), Some(from)) => Op::copy(lane(to, offset), lane(from, offset)),
                (Some(to), None) => Op::Load { to: lane(to, offset), at: at?, width },
                (None, from) => Op::Store { from: lane(from?, offset).into(), at: at?, width },
            });
        }
        if instruction.encoding() != EncodingKind::Legacy && to.is_xmm() {
            let to = vector(to)?;
            self.ops.extend([16, 24].map(|offset| Op::copy(lane(to, offset), Operand::Constant(0))));
        }
        Some(())
    }

    fn copy_block(&mut self) {
        let right = Operand::Constant(self.instruction.memory_size().size().max(1).ilog2().into());
        let advance = |to| Op::Compute { to, how: Arithmetic::Add, left: to.into(), right: RCX.into(), width: 8 };
        self.ops.extend([
            Op::Compute { to: RCX, how: Arithmetic::ShiftLeft, left: RCX.into(), right, width: 8 },
            Op::Copy { to: RDI.into(), from: RSI.into(), length: RCX.into() },
            advance(RDI),
            advance(RSI),
            Op::copy(RCX, Operand::Constant(0)),
        ]);
    }
}
