//! One interpreter for the host code of every architecture.
//!
//! It follows a single path with values that may be unknown. [`Machine::run`] stops wherever it would have to guess: at a
//! branch on an unknown value, a store to an unknown place, or an instruction that has no lowering. A machine made by
//! [`Machine::exploring`] passes over the last two, and its user takes each [`Step`] and chooses among the paths.

mod abi;
mod execute;
mod memory;
mod op;
mod state;
mod value;

pub use abi::{Abi, CALLER_STACK, Call, LargeArguments, Lowering, Reference, Sought};
pub use memory::{Cell, Memory};
#[cfg_attr(not(feature = "host-code"), allow(unused_imports))]
pub use op::{Address, Arithmetic, Condition, Op, Operand, Register, Stored, pieces};
pub use state::State;
pub use value::{Origin, Value};

use super::image::{Image, Import};

/// Stack addresses that are further apart than this count from different registers, and cannot be compared.
pub const SAME_FRAME: u64 = 1 << 32;
/// Deeper than a constructor, its helper, outlined code and a thunk.
const MAX_CALL_DEPTH: usize = 8;

/// Why [`Machine::run`] handed control back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The code is calling an import. [`Machine::finish_call`] lets it go on.
    Call(Import),
    /// The first function has returned.
    Returned,
    /// Going on would take a guess, or more steps than were allowed.
    Stuck,
}

/// Where an instruction sends control. The counter is left at the instruction after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Next,
    /// `taken` is `None` if that depends on an unknown value.
    Branch {
        taken: Option<bool>,
        to: u64,
    },
    Jump(Value),
    Call(Value),
    Return,
    Trap,
}

/// What an exploring machine saw an instruction do.
#[derive(Clone, Copy, Debug)]
pub enum Effect {
    /// It read these bytes of the stack.
    Read { address: u64, width: u8 },
    /// It wrote these bytes of the stack.
    Wrote { address: u64, width: u8 },
    /// It made a stack address from the one in `base`.
    Pointed { base: Register, from: u64, to: u64 },
    /// It added an unknown amount to this stack address, or lost track of it in some other way.
    Indexed(u64),
    /// It stored this stack address.
    Escaped(u64),
    /// It put this number in a register, or in memory.
    Constant(u64),
    /// It put one of two numbers in a register.
    Chose { register: Register, between: [u64; 2] },
    /// It may have written to the stack, at an unknown place.
    Unfollowed,
}

pub struct Machine<'image> {
    /// How many more instructions may run.
    pub steps: u64,
    pub state: State,
    /// What the last instruction did, if the machine is exploring.
    pub effects: Vec<Effect>,
    pub image: &'image Image<'image>,
    pub abi: &'static Abi,
    is_exploring: bool,
    lowering: Box<dyn Lowering + 'image>,
    ops: Vec<Op>,
}

impl<'image> Machine<'image> {
    pub fn new(image: &'image Image<'image>, abi: &'static Abi) -> Self {
        Self {
            steps: 0,
            state: State::default(),
            effects: Vec::new(),
            image,
            abi,
            is_exploring: false,
            lowering: (abi.lowering)(image),
            ops: Vec::new(),
        }
    }

    /// A machine for code that does more than launch: it follows the stack, and lets the rest of memory be.
    pub fn exploring(image: &'image Image<'image>, abi: &'static Abi) -> Self {
        Self { is_exploring: true, ..Self::new(image, abi) }
    }

    /// Starts afresh at `function`, as if it had been called in a file that was just loaded.
    pub fn enter(&mut self, function: u64, steps: u64) {
        let Self { state, abi, .. } = self;
        self.steps = steps;
        state.reset(function, Value::Preserved);
        for &number in abi.volatile_registers {
            state.set(Register(number), Value::Unknown);
        }
        for &number in abi.argument_registers {
            state.set(Register(number), Value::Passed(Origin::Register(Register(number))));
        }
        if self.is_exploring {
            for vector in abi.saved_vectors.clone() {
                state.set(Register::lane(vector, 0), Value::Preserved);
            }
        } else {
            for vector in 0..abi.argument_vectors {
                let passed = Value::Derived(Origin::Register(Register::lane(vector, 0)));
                for lane in 0..Register::LANES {
                    state.set(Register::lane(vector, lane), passed);
                }
            }
        }
        state.set(abi.stack_pointer, Value::Stack(abi.entry_stack()));
    }

    /// Starts afresh in the middle of a function, where only these two registers are known.
    pub fn resume(&mut self, address: u64, stack_pointer: Value, frame_pointer: Value) {
        self.state.reset(address, Value::Unknown);
        self.state.set(self.abi.stack_pointer, stack_pointer);
        self.state.set(self.abi.frame_pointer, frame_pointer);
    }

    #[inline]
    pub fn stack_pointer(&self) -> Option<u64> {
        self.state.get(self.abi.stack_pointer).on_stack()
    }

    /// Whether the last comparison was of the stack pointer, as in the loop that touches each page of a large frame.
    pub fn is_probing(&self) -> bool {
        self.state.compared.is_some_and(|(left, right, _)| [Some(left), Some(right)].contains(&self.stack_pointer()))
    }

    /// Follows the code, and the functions that it calls, up to an import.
    pub fn run(&mut self) -> Event {
        loop {
            if let Some(import) = self.image.import_at(self.state.counter) {
                return Event::Call(import);
            }
            self.state.counter = match self.step() {
                Some(Step::Next | Step::Branch { taken: Some(false), .. }) => continue,
                Some(Step::Branch { taken: Some(true), to } | Step::Jump(Value::Constant(to))) => to,
                Some(Step::Call(Value::Constant(to))) if self.state.return_addresses.len() < MAX_CALL_DEPTH => {
                    self.state.return_addresses.push(self.state.counter);
                    to
                }
                Some(Step::Return) => match self.state.return_addresses.pop() {
                    Some(to) => to,
                    None => return Event::Returned,
                },
                _ => return Event::Stuck,
            };
        }
    }

    /// Runs one instruction. Gives `None` if it cannot be followed, or if no steps are left.
    pub fn step(&mut self) -> Option<Step> {
        self.steps = self.steps.checked_sub(1)?;
        self.state.time = self.state.time.saturating_add(1);
        self.effects.clear();
        self.ops.clear();
        self.state.counter = self.lowering.lower(self.state.counter, &mut self.ops)?;
        let (mut step, mut index) = (Step::Next, 0);
        while let Some(&op) = self.ops.get(index) {
            step = self.execute(op)?;
            index += 1;
        }
        Some(step)
    }

    /// Argument `index`, an integer or a pointer, of the function that is being called.
    pub fn argument(&mut self, index: usize) -> Value {
        let registers = self.abi.argument_registers;
        match registers.get(index) {
            Some(&number) => self.state.get(Register(number)),
            None => {
                let first = self.abi.return_address_size + self.abi.shadow_space;
                self.load(Address::at(self.abi.stack_pointer).plus(first + 8 * (index - registers.len()) as u64), 8)
            }
        }
    }

    /// Does to the registers what the function that is being called does, if it returns `result`.
    pub fn skip_call(&mut self, result: Value) {
        let Self { state, abi, .. } = self;
        for &number in abi.volatile_registers {
            state.set(Register(number), Value::Unknown);
        }
        state.forget_vectors();
        state.set(abi.result_registers[0], result);
        state.compared = None;
        state.set(abi.stack_pointer, state.address(Address::at(abi.stack_pointer).plus(abi.return_address_size)));
    }

    /// Returns `result` from the import that [`Machine::run`] stopped at. Gives `false` if that was a tail call
    /// of the first function, which has then returned too.
    pub fn finish_call(&mut self, result: Value) -> bool {
        self.skip_call(result);
        let Some(address) = self.state.return_addresses.pop() else { return false };
        self.state.counter = address;
        true
    }

    /// Where the call that is being made returns to.
    pub fn return_address(&self) -> Option<u64> {
        self.state.return_addresses.last().copied()
    }
}
