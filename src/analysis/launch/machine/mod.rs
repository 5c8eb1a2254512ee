//! One interpreter for the host code of every architecture.
//!
//! It follows a single path with values that may be unknown, and stops wherever it would have to
//! guess: at a branch on an unknown value, a store to an unknown place, or an instruction that has no lowering.

mod aarch64;
mod abi;
mod memory;
mod op;
mod value;
mod x86;

pub use abi::Abi;
pub use memory::{Cell, Memory};
use op::{Address, Arithmetic, Condition, Op, Operand, Register};
pub use value::{Origin, Value};
use value::{sign_extend, truncate};

use super::image::{Image, Import};

/// The address of the first function's stack arguments. It is as aligned as any argument can be.
pub const CALLER_STACK: u64 = 1 << 62;
/// Stack addresses that are further apart than this count from different registers, and cannot be compared.
pub const SAME_FRAME: u64 = 1 << 32;
/// Where the frame pointer points after [`Machine::resume`].
pub const RESUMED_FRAME: u64 = CALLER_STACK - 4 * SAME_FRAME;
/// Deeper than a constructor, its helper, outlined code and a thunk.
const MAX_CALL_DEPTH: usize = 8;
/// The longest block copy that is followed: far above the 4 KiB that a kernel's arguments may take.
const MAX_COPY: u64 = 1 << 15;

/// Why the interpreter handed control back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The code is calling an import. [`Machine::finish_call`] lets it go on.
    Call(Import),
    /// The first function has returned.
    Returned,
    /// The next branch depends on an unknown value.
    Undecided,
    /// Going on would take some other guess, or more steps than were allowed.
    Stuck,
}

enum Decoder<'image> {
    X86(Box<x86::Lowering<'image>>),
    AArch64,
}

enum Flow {
    Next,
    To(u64),
    Returned,
}

pub struct Machine<'image, 'data> {
    /// How many more instructions may run.
    pub steps: u64,
    pub memory: Memory,
    image: &'image Image<'data>,
    abi: Abi,
    decoder: Decoder<'image>,
    ops: Vec<Op>,
    counter: u64,
    registers: [Value; Register::COUNT],
    /// The operands of the last comparison and their width, if both were known.
    compared: Option<(u64, u64, u8)>,
    return_addresses: Vec<u64>,
}

impl<'image, 'data> Machine<'image, 'data> {
    pub fn new(image: &'image Image<'data>, abi: Abi) -> Self {
        Self {
            steps: 0,
            memory: Memory::default(),
            image,
            abi,
            decoder: if abi == Abi::Aapcs { Decoder::AArch64 } else { Decoder::X86(Box::default()) },
            ops: Vec::new(),
            counter: 0,
            registers: [Value::Unknown; Register::COUNT],
            compared: None,
            return_addresses: Vec::new(),
        }
    }

    /// Starts afresh at `function`, as if it had been called in a file that was just loaded.
    pub fn enter(&mut self, function: u64, steps: u64) {
        self.reset(function, steps, Value::Preserved);
        for &number in self.abi.volatile_registers() {
            self.set(Register(number), Value::Unknown);
        }
        for &number in self.abi.argument_registers() {
            self.set(Register(number), Value::Passed(Origin::Register(Register(number))));
        }
        for vector in 0..self.abi.argument_vectors() {
            let origin = Origin::Register(Register::lane(vector, 0));
            (0..Register::LANES).for_each(|lane| self.set(Register::lane(vector, lane), Value::Derived(origin)));
        }
        self.set(self.abi.stack_pointer(), Value::Stack(self.entry_stack()));
    }

    /// Starts afresh in the middle of a function, just after a call that returned `result`.
    /// `frame_size` is how far the stack pointer is below the frame pointer.
    pub fn resume(&mut self, address: u64, result: Value, frame_size: Option<u64>, steps: u64) {
        self.reset(address, steps, Value::Unknown);
        self.set(Register(0), result);
        self.set(self.abi.frame_pointer(), Value::Stack(RESUMED_FRAME));
        self.set(self.abi.stack_pointer(), Value::Stack(RESUMED_FRAME - frame_size.unwrap_or(4 * SAME_FRAME)));
    }

    /// How far the stack pointer is below the first function's frame pointer.
    pub fn frame_size(&self) -> Option<u64> {
        let is_in_a_callee = self.return_addresses.len() > usize::from(self.image.import_at(self.counter).is_some());
        let [frame, stack] =
            [self.abi.frame_pointer(), self.abi.stack_pointer()].map(|it| self.get(it.into()).on_stack());
        frame?.checked_sub(stack?).filter(|size| *size < SAME_FRAME && !is_in_a_callee)
    }

    fn reset(&mut self, address: u64, steps: u64, registers: Value) {
        self.counter = address;
        self.steps = steps;
        self.compared = None;
        self.memory.clear();
        self.return_addresses.clear();
        self.registers.fill(registers);
    }

    /// Where the stack pointer was when the first function was entered.
    pub fn entry_stack(&self) -> u64 {
        CALLER_STACK - self.abi.shadow_space() - self.abi.return_address_size()
    }

    pub fn run(&mut self) -> Event {
        let mut ops = std::mem::take(&mut self.ops);
        let event = loop {
            if let Some(import) = self.image.import_at(self.counter) {
                break Event::Call(import);
            }
            match self.step(&mut ops) {
                Some(Flow::Returned) => break Event::Returned,
                Some(Flow::Next | Flow::To(_)) => {}
                None if matches!(ops.last(), Some(Op::BranchOnZero { .. })) => {
                    break Event::Undecided;
                }
                None => break Event::Stuck,
            }
        };
        self.ops = ops;
        event
    }

    /// Argument `index`, an integer or a pointer, of the import that is being called.
    pub fn argument(&mut self, index: usize) -> Value {
        let registers = self.abi.argument_registers();
        match registers.get(index) {
            Some(&number) => self.get(Register(number).into()),
            None => {
                let first = self.abi.return_address_size() + self.abi.shadow_space();
                self.load(Address::at(self.abi.stack_pointer()).plus(first + 8 * (index - registers.len()) as u64), 8)
            }
        }
    }

    /// Returns `result` from the import that is being called. Gives `false` if that was a tail call
    /// of the first function, which has then returned too.
    pub fn finish_call(&mut self, result: Value) -> bool {
        for &number in self.abi.volatile_registers() {
            self.set(Register(number), Value::Unknown);
        }
        self.registers.iter_mut().skip(Register::X87.0.into()).for_each(|lane| *lane = Value::Unknown);
        self.set(Register(0), result);
        self.compared = None;
        let stack = self.abi.stack_pointer();
        self.set(stack, self.address(Address::at(stack).plus(self.abi.return_address_size())));
        self.return_addresses.pop().map(|address| self.counter = address).is_some()
    }

    /// Where the call that is being made returns to.
    pub fn return_address(&self) -> Option<u64> {
        self.return_addresses.last().copied()
    }

    /// Does what `memcpy` does.
    pub fn copy(&mut self, to: Value, from: Value, length: Value) -> Option<()> {
        let length = length.constant().filter(|length| *length <= MAX_COPY)?;
        for offset in (0..length).step_by(8) {
            self.steps = self.steps.checked_sub(1)?;
            let width = u8::try_from((length - offset).min(8)).ok()?;
            let value = self.read(from.compute(Arithmetic::Add, Value::Constant(offset)), width);
            self.write(to.compute(Arithmetic::Add, Value::Constant(offset)), width, value)?;
        }
        Some(())
    }

    fn step(&mut self, ops: &mut Vec<Op>) -> Option<Flow> {
        ops.clear();
        self.steps = self.steps.checked_sub(1)?;
        let next = match &mut self.decoder {
            Decoder::X86(lowering) => lowering.lower(self.image, self.counter, ops)?,
            Decoder::AArch64 => aarch64::lower(self.image.code(self.counter)?, self.counter, ops)?,
        };
        let mut flow = Flow::Next;
        for op in ops.iter() {
            flow = self.execute(op, next)?;
        }
        self.counter = if let Flow::To(target) = flow { target } else { next };
        Some(flow)
    }

    fn execute(&mut self, op: &Op, next: u64) -> Option<Flow> {
        match *op {
            Op::Move { to, from, width } => self.set(to, self.get(from).part(0, width)),
            Op::Compute { to, how, left, right, width } => {
                let left = self.get(left).part(0, width);
                self.set(to, left.compute(how, self.get(right)).part(0, width));
            }
            Op::Load { to, at, width } => {
                let value = self.load(at, width);
                self.set(to, value);
            }
            Op::Store { from, at, width } => self.write(self.address(at), width, self.get(from))?,
            Op::Copy { to, from, length } => self.copy(self.get(to), self.get(from), self.get(length))?,
            Op::Compare { left, right, width } => {
                self.compared = match (self.get(left), self.get(right)) {
                    (Value::Constant(left), Value::Constant(right)) | (Value::Stack(left), Value::Stack(right)) => {
                        Some((truncate(left, width), truncate(right, width), width))
                    }
                    _ => None,
                };
            }
            Op::Test { to, condition, when } => {
                let holds = self.compared.map(|(left, right, width)| match condition {
                    Condition::Equal => left == right,
                    Condition::Below => left < right,
                    Condition::BelowOrEqual => left <= right,
                    Condition::Less => sign_extend(left, width) < sign_extend(right, width),
                    Condition::LessOrEqual => sign_extend(left, width) <= sign_extend(right, width),
                });
                self.set(to, holds.map_or(Value::Unknown, |holds| Value::Constant((holds == when).into())));
            }
            Op::BranchOnZero { value, width, when, to } => {
                let is_zero = truncate(self.get(value).constant()?, width) == 0;
                return Some(if is_zero == when { Flow::To(to) } else { Flow::Next });
            }
            Op::Jump(target) => return Some(Flow::To(self.get(target).constant()?)),
            Op::Call(target) => {
                (self.return_addresses.len() < MAX_CALL_DEPTH).then(|| self.return_addresses.push(next))?;
                return Some(Flow::To(self.get(target).constant()?));
            }
            Op::Return => return Some(self.return_addresses.pop().map_or(Flow::Returned, Flow::To)),
        }
        Some(Flow::Next)
    }

    fn get(&self, operand: Operand) -> Value {
        match operand {
            Operand::Register(register) => {
                self.registers.get(usize::from(register.0)).copied().unwrap_or(Value::Unknown)
            }
            Operand::Constant(value) => Value::Constant(value),
            Operand::Unknown => Value::Unknown,
        }
    }

    fn set(&mut self, register: Register, value: Value) {
        if let Some(slot) = self.registers.get_mut(usize::from(register.0)) {
            *slot = value;
        }
    }

    fn address(&self, at: Address) -> Value {
        self.get(at.base).compute(Arithmetic::Add, Value::Constant(at.offset))
    }

    fn load(&mut self, at: Address, width: u8) -> Value {
        self.read(self.address(at), width)
    }

    fn read(&mut self, address: Value, width: u8) -> Value {
        match address {
            Value::Stack(address) => self.memory.load(address, width).unwrap_or_else(|| {
                let offset = address.checked_sub(CALLER_STACK).and_then(|offset| u32::try_from(offset).ok());
                offset.map_or(Value::Unknown, |offset| Value::Passed(Origin::Stack(offset)).part(0, width))
            }),
            Value::Constant(address) => (self.memory.load(address, width))
                .unwrap_or_else(|| self.image.integer(address, width).map_or(Value::Unknown, Value::Constant)),
            // What a passed pointer points at was passed too.
            _ => address.mix(address),
        }
    }

    fn write(&mut self, address: Value, width: u8, value: Value) -> Option<()> {
        let (Value::Stack(address) | Value::Constant(address)) = address else { return None };
        self.memory.store(address, width, value)
    }
}
