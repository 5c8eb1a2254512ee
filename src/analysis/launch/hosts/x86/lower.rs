//! Lowers x86-64 instructions.

use iced_x86::{
    ConditionCode, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register as X86,
};

use super::{RBP, RCX, RDI, RSI, RSP};
use crate::analysis::launch::{
    image::Image,
    machine::{Address, Arithmetic, Condition, Lowering, Op, Operand, Register, Stored, pieces},
};

const INDEX: Register = Register::SCRATCH[0];
pub(super) const SOURCE: Register = Register::SCRATCH[1];
pub(super) const RESULT: Register = Register::SCRATCH[2];
const BASE: Register = Register::SCRATCH[3];
/// `sub rsp, rax`. On Windows, the call before it only touches the pages of a large frame, and keeps every register.
const GROW_FRAME: [&[u8]; 2] = [&[0x48, 0x29, 0xc4], &[0x48, 0x2b, 0xe0]];
/// `mov [rsp + 16], rdx` and `push rbp`. A Windows exception handler starts so, and then makes its parent's `rbp` from `rdx`.
pub(super) const HANDLER_START: &[u8] = &[0x48, 0x89, 0x54, 0x24, 0x10, 0x55];

pub struct X86Lowering<'image> {
    image: &'image Image<'image>,
    /// Goes on decoding for as long as the code runs straight.
    decoder: Option<Decoder<'image>>,
    instruction: Instruction,
    effects: InstructionInfoFactory,
    /// Whether the code is in the prologue of an exception handler.
    starts_handler: bool,
}

impl<'image> X86Lowering<'image> {
    pub fn new(image: &'image Image<'image>) -> Self {
        Self {
            image,
            decoder: None,
            instruction: Instruction::default(),
            effects: InstructionInfoFactory::new(),
            starts_handler: false,
        }
    }

    fn changes_nothing_on_windows(&mut self) -> bool {
        let Self { image, instruction, .. } = self;
        let is_at = |address, bytes| image.code(address).is_some_and(|code| code.starts_with(bytes));
        match (instruction.mnemonic(), instruction.memory_base()) {
            (Mnemonic::Call, _) => GROW_FRAME.iter().any(|bytes| is_at(instruction.next_ip(), bytes)),
            (Mnemonic::Lea, X86::RDX) => std::mem::take(&mut self.starts_handler),
            (Mnemonic::Mov, X86::RSP) if instruction.op1_register() == X86::RDX => {
                self.starts_handler = is_at(instruction.ip(), HANDLER_START);
                false
            }
            _ => false,
        }
    }
}

impl Lowering for X86Lowering<'_> {
    fn lower(&mut self, address: u64, ops: &mut Vec<Op>) -> Option<u64> {
        let decoder = match &mut self.decoder {
            // In an object, the next section may start just where the decoder's own ends.
            Some(decoder) if decoder.ip() == address && decoder.can_decode() => decoder,
            other => {
                self.starts_handler = false;
                other.insert(Decoder::with_ip(64, self.image.code(address)?, address, DecoderOptions::NONE))
            }
        };
        decoder.decode_out(&mut self.instruction);
        let next = self.instruction.next_ip();
        if self.image.is_windows() && self.changes_nothing_on_windows() {
            return Some(next);
        }
        let mut emitter = Emitter { instruction: &self.instruction, ops };
        if emitter.exactly().is_none() {
            emitter.ops.clear();
            emitter.by_effects(&mut self.effects)?;
        }
        Some(next)
    }
}

#[inline]
pub(super) fn general(register: X86) -> Option<Register> {
    register.is_gpr().then(|| u16::try_from(register.full_register().number()).ok().map(Register))?
}

#[inline]
fn is_high_byte(register: X86) -> bool {
    matches!(register, X86::AH | X86::BH | X86::CH | X86::DH)
}

#[inline]
pub(super) fn vector(register: X86) -> Option<u8> {
    register.is_vector_register().then(|| u8::try_from(register.number()).ok())?
}

/// Our registers that make up one of the processor's.
fn parts(register: X86) -> impl Iterator<Item = Register> {
    let size = u8::try_from(register.size()).unwrap_or(0);
    let lanes =
        vector(register).into_iter().flat_map(move |it| pieces(size).map(move |(at, _)| Register::lane(it, at / 8)));
    general(register).into_iter().chain(register.is_st().then_some(Register::X87)).chain(lanes)
}

pub(super) struct Emitter<'a> {
    pub instruction: &'a Instruction,
    pub ops: &'a mut Vec<Op>,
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
                let (to, width) = (general(self.instruction.op0_register())?, self.width(0).filter(|it| *it >= 4)?);
                let right = Operand::Constant(address.offset);
                self.ops.push(Op::Compute { to, how: Arithmetic::Add, left: address.base, right, width });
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
            M::Int3 | M::Ud1 | M::Ud2 | M::Hlt => self.ops.push(Op::Trap),
            M::Movsb | M::Movsw | M::Movsd | M::Movsq if self.instruction.has_rep_prefix() => self.repeat(true),
            M::Stosb | M::Stosw | M::Stosd | M::Stosq if self.instruction.has_rep_prefix() => self.repeat(false),
            M::Inc => self.count(1)?,
            M::Dec => self.count(u64::MAX)?,
            _ if self.instruction.is_jcc_short_or_near() => self.branch(),
            // Of what is left, only `cmov` has a condition and two operands.
            _ if self.instruction.condition_code() != ConditionCode::None && self.instruction.op_count() == 2 => {
                let to = general(self.instruction.op0_register()).filter(|_| self.width(0) == Some(8))?;
                let other = self.read(1, SOURCE)?;
                self.ops.push(Op::Select { to, between: [to.into(), other] });
            }
            _ => self.vector_instruction()?,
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
            [used]
                if instruction.op_kinds().any(|kind| kind == OpKind::Memory)
                    && instruction.op_mask() == X86::None
                    && used.access() != OpAccess::CondWrite
                    && let Ok(size @ 1..) = u8::try_from(used.memory_size().size()) =>
            {
                Some((self.address(), size, used.access()))
            }
            _ => {
                self.ops.push(Op::Unfollowed);
                None
            }
        };
        self.ops.push(Op::copy(RESULT, Operand::Unknown));
        // A register that only says where memory is adds nothing to the value.
        let is_address = |register| memory.is_some() && register == instruction.memory_base();
        for used in effects.used_registers().iter().filter(|it| reads(it.access()) && !is_address(it.register())) {
            self.ops.extend(parts(used.register()).map(|from| Op::mix(RESULT, RESULT, from)));
        }
        if let Some((address, size, access)) = memory {
            for (offset, width) in pieces(size).filter(|_| reads(access)) {
                let load = Op::Load { to: SOURCE, at: address.plus(offset.into()), width };
                self.ops.extend([load, Op::mix(RESULT, RESULT, SOURCE)]);
            }
            for (offset, width) in pieces(size).filter(|_| writes(access)) {
                let at = address.plus(offset.into());
                self.ops.push(Op::Store { from: RESULT.into(), at, width, how: Stored::piece(offset) });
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

    #[inline]
    pub(super) fn address(&mut self) -> Address {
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
                // The displacement goes first, as it says which object of a frame is indexed.
                Op::add(BASE, base, instruction.memory_displacement64()),
                Op::Compute { to: INDEX, how: Arithmetic::Add, left: BASE.into(), right: INDEX.into(), width: 8 },
            ]);
            return Address::at(INDEX);
        }
        Address { base, offset: instruction.memory_displacement64() }
    }

    #[inline]
    fn width(&self, operand: u32) -> Option<u8> {
        let size = match self.instruction.op_kind(operand) {
            OpKind::Register => self.instruction.op_register(operand).size(),
            OpKind::Memory => self.instruction.memory_size().size(),
            _ => 8,
        };
        u8::try_from(size).ok().filter(|size| (1..=8).contains(size))
    }

    /// An integer operand. One in memory is loaded into `scratch`.
    #[inline]
    pub(super) fn read(&mut self, operand: u32, scratch: Register) -> Option<Operand> {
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
    #[inline]
    pub(super) fn write(&mut self, from: Operand, width: u8) -> Option<()> {
        let room = self.width(0)?;
        let op = if self.instruction.op0_kind() == OpKind::Memory {
            Op::Store { from, at: self.address(), width: room, how: Stored::Alone }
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
        self.ops.push(Op::Store { from, at: Address::at(RSP).plus(below), width: 8, how: Stored::Pushed });
        self.ops.push(Op::add(RSP, RSP, below));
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
        // Moving the stack pointer takes no object's address, so the result must not pass through another register.
        if keep_result && self.instruction.op0_register() == X86::RSP {
            self.ops.extend([Op::Compute { to: RSP, how, left, right, width }, Op::FORGET_FLAGS]);
            return Some(());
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

    /// `inc` and `dec`. Loops test them only for zero, which a comparison with it decides.
    fn count(&mut self, by: u64) -> Option<()> {
        let (left, width) = (self.read(0, RESULT)?, self.width(0)?);
        self.ops.extend([
            Op::Compute { to: RESULT, how: Arithmetic::Add, left, right: Operand::Constant(by), width },
            Op::Compare { left: RESULT.into(), right: Operand::Constant(0), width },
        ]);
        self.write(RESULT.into(), width)
    }

    fn branch(&mut self) {
        let test = |condition, when| Op::Test { to: RESULT, condition, when };
        self.ops.push(match self.instruction.condition_code() {
            ConditionCode::e => test(Condition::Equal, true),
            ConditionCode::ne => test(Condition::Equal, false),
            ConditionCode::b => test(Condition::Below, true),
            ConditionCode::ae => test(Condition::Below, false),
            ConditionCode::be => test(Condition::BelowOrEqual, true),
            ConditionCode::a => test(Condition::BelowOrEqual, false),
            ConditionCode::l => test(Condition::Less, true),
            ConditionCode::ge => test(Condition::Less, false),
            ConditionCode::le => test(Condition::LessOrEqual, true),
            ConditionCode::g => test(Condition::LessOrEqual, false),
            _ => Op::copy(RESULT, Operand::Unknown),
        });
        let to = self.instruction.near_branch64();
        self.ops.push(Op::BranchOnZero { value: RESULT.into(), width: 1, when: false, to });
    }

    /// `rep movs`, or else `rep stos`.
    fn repeat(&mut self, copies: bool) {
        let right = Operand::Constant(self.instruction.memory_size().size().max(1).ilog2().into());
        let advance = |to| Op::Compute { to, how: Arithmetic::Add, left: to.into(), right: RCX.into(), width: 8 };
        let (to, length) = (RDI.into(), RCX.into());
        self.ops.push(Op::Compute { to: RCX, how: Arithmetic::ShiftLeft, left: RCX.into(), right, width: 8 });
        if copies {
            self.ops.extend([Op::Copy { to, from: RSI.into(), length }, advance(RSI)]);
        } else {
            self.ops.push(Op::Fill { to, length });
        }
        self.ops.extend([advance(RDI), Op::copy(RCX, Operand::Constant(0))]);
    }
}
