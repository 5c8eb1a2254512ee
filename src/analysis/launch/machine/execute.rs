//! What each operation does.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;

use super::{
    CALLER_STACK, Effect, Machine, SAME_FRAME, Step,
    memory::Cell,
    op::{Address, Arithmetic, Condition, Op, Operand, Register, Stored},
    value::{Origin, Value, sign_extend, truncate},
};

/// The longest block copy that is followed: far above the 4 KiB that a kernel's arguments may take.
const MAX_COPY: u64 = 1 << 15;

/// A made-up address, far from the stack and from that of any other `name`.
fn made_up(name: impl Hash) -> u64 {
    (FixedState::default().hash_one(name) | 1 << 63) & !(SAME_FRAME - 1) | (SAME_FRAME / 2)
}

impl Machine<'_> {
    #[inline]
    pub(super) fn execute(&mut self, op: Op) -> Option<Step> {
        match op {
            Op::Move { to, from, width } => self.assign(to, self.state.get(from).part(0, width), from),
            Op::Compute { to, how, left, right, width } => {
                let operands = [self.state.get(left), self.state.get(right)];
                let result = operands[0].part(0, width).compute(how, operands[1]).part(0, width);
                let may_index = matches!(how, Arithmetic::Add | Arithmetic::Or | Arithmetic::Mix);
                if self.is_exploring && may_index && result.on_stack().is_none() {
                    self.note_indexed(operands);
                }
                self.assign(to, result, left);
            }
            Op::Select { to, between } => {
                let [one, other] = between.map(|operand| self.state.get(operand));
                self.state.set(to, if one == other { one } else { one.mix(other) });
                if self.is_exploring {
                    self.note_indexed([one, other]);
                    if let (Value::Constant(one), Value::Constant(other)) = (one, other) {
                        self.effects.push(Effect::Chose { register: to, between: [one, other] });
                    }
                }
            }
            Op::Load { to, at, width } => {
                let mut value = self.load(at, width);
                // What goes through a vector is being copied, and where it came from says more than its number.
                if let (true, Value::Constant(_), Some(_)) = (self.is_exploring, value, to.lane_index())
                    && let Value::Stack(from) = self.state.address(at)
                {
                    value = Value::Copied { from, width };
                }
                self.assign(to, value, Operand::Unknown);
            }
            Op::Store { from, at, width, how } => {
                let value = self.identify(from);
                match (value, from) {
                    _ if !self.is_exploring => {}
                    (_, Operand::Constant(number)) => self.effects.push(Effect::Constant(number)),
                    (Value::Stack(address), _) => self.effects.push(Effect::Escaped(address)),
                    _ => {}
                }
                self.write(self.state.address(at), width, value, how)?;
                // Only the first store of a register saves it. A later one stands for an undefined value.
                if let (true, Value::Preserved, Operand::Register(register)) = (self.is_exploring, value, from) {
                    self.state.set(register, Value::Unknown);
                }
            }
            Op::Copy { to, from, length } => {
                self.copy(self.state.get(to), self.state.get(from), self.state.get(length))?
            }
            Op::Fill { to, length } => self.fill(self.state.get(to), self.state.get(length))?,
            Op::Compare { left, right, width } => {
                self.state.compared = match (self.state.get(left), self.state.get(right)) {
                    (Value::Constant(left), Value::Constant(right)) | (Value::Stack(left), Value::Stack(right)) => {
                        Some((truncate(left, width), truncate(right, width), width))
                    }
                    _ => None,
                };
            }
            Op::Test { to, condition, when } => {
                let holds = self.state.compared.map(|(left, right, width)| match condition {
                    Condition::Equal => left == right,
                    Condition::Below => left < right,
                    Condition::BelowOrEqual => left <= right,
                    Condition::Less => sign_extend(left, width) < sign_extend(right, width),
                    Condition::LessOrEqual => sign_extend(left, width) <= sign_extend(right, width),
                });
                self.state.set(to, holds.map_or(Value::Unknown, |holds| Value::Constant((holds == when).into())));
            }
            Op::BranchOnZero { value, width, when, to } => {
                let taken = self.state.get(value).constant().map(|value| (truncate(value, width) == 0) == when);
                return Some(Step::Branch { taken, to });
            }
            Op::Jump(target) => return Some(Step::Jump(self.state.get(target))),
            Op::Call(target) => return Some(Step::Call(self.state.get(target))),
            Op::Return => return Some(Step::Return),
            Op::Trap => return Some(Step::Trap),
            Op::Unfollowed => self.pass_over()?,
        }
        Some(Step::Next)
    }

    /// Only an exploring machine goes on after a write that it cannot place.
    fn pass_over(&mut self) -> Option<()> {
        self.is_exploring.then(|| self.effects.push(Effect::Unfollowed))
    }

    fn note_indexed(&mut self, values: [Value; 2]) {
        self.effects.extend(values.into_iter().filter_map(Value::on_stack).map(Effect::Indexed));
    }

    /// Sets a register to a value that was made from `source`.
    #[inline]
    fn assign(&mut self, register: Register, value: Value, source: Operand) {
        if self.is_exploring {
            match (value, source) {
                (Value::Constant(value), _) => self.effects.push(Effect::Constant(value)),
                (Value::Stack(to), Operand::Register(base)) if register != self.abi.stack_pointer => {
                    let from = self.state.get(base).on_stack().unwrap_or(to);
                    self.effects.push(Effect::Pointed { base, from, to });
                }
                _ => {}
            }
        }
        self.state.set(register, value);
    }

    /// Does what `memcpy` does.
    pub fn copy(&mut self, to: Value, from: Value, length: Value) -> Option<()> {
        let source = made_up((from, self.state.time));
        if self.is_exploring && (to.on_stack().is_none() || length.constant().is_none()) {
            self.note_indexed([from, Value::Unknown]);
        }
        self.write_block(to, length, |machine, offset, width| {
            machine.read(from.compute(Arithmetic::Add, Value::Constant(offset)), width, source + offset)
        })
    }

    /// Does what `memset` does, with an unknown byte.
    pub fn fill(&mut self, to: Value, length: Value) -> Option<()> {
        self.write_block(to, length, |_, _, _| Value::Unknown)
    }

    fn write_block(&mut self, to: Value, length: Value, piece: impl Fn(&mut Self, u64, u8) -> Value) -> Option<()> {
        if self.is_exploring && to.on_stack().is_none() {
            return Some(());
        }
        let Some(length) = length.constant().filter(|length| *length <= MAX_COPY) else { return self.pass_over() };
        for offset in (0..length).step_by(8) {
            self.steps = self.steps.checked_sub(1)?;
            let width = u8::try_from((length - offset).min(8)).ok()?;
            let value = piece(self, offset, width);
            let how = if offset == 0 { Stored::Alone } else { Stored::Continued };
            self.write(to.compute(Arithmetic::Add, Value::Constant(offset)), width, value, how)?;
        }
        Some(())
    }

    pub(super) fn load(&mut self, at: Address, width: u8) -> Value {
        let source = made_up(self.identify(at.base)).wrapping_add(at.offset);
        self.read(self.state.address(at), width, source)
    }

    /// The value of an operand. An exploring machine gives an unknown one a name, to know it when it comes again.
    fn identify(&mut self, operand: Operand) -> Value {
        match (self.state.get(operand), operand) {
            (Value::Unknown | Value::Derived(_), Operand::Register(register)) if self.is_exploring => {
                let value =
                    Value::Copied { from: made_up((self.state.time, self.state.counter, register.0)), width: 8 };
                self.state.set(register, value);
                value
            }
            (value, _) => value,
        }
    }

    /// `source` stands for the address if that is unknown.
    fn read(&mut self, address: Value, width: u8, source: u64) -> Value {
        match address {
            Value::Stack(address) if self.is_exploring => {
                self.effects.push(Effect::Read { address, width });
                match self.state.memory.load(address, width) {
                    Some(value @ (Value::Stack(_) | Value::Constant(_) | Value::Preserved)) => value,
                    _ => Value::Copied { from: address, width },
                }
            }
            Value::Stack(address) => self.state.memory.load(address, width).unwrap_or_else(|| {
                let offset = address.checked_sub(CALLER_STACK).and_then(|offset| u32::try_from(offset).ok());
                offset.map_or(Value::Unknown, |offset| Value::Passed(Origin::Stack(offset)).part(0, width))
            }),
            // By the time of a launch, a variable that starts as zero may hold anything.
            Value::Constant(address) if self.is_exploring => match self.image.integer(address, width) {
                Some(0) | None => Value::Copied { from: address, width },
                Some(value) => Value::Constant(value),
            },
            Value::Constant(address) => (self.state.memory.load(address, width))
                .unwrap_or_else(|| self.image.integer(address, width).map_or(Value::Unknown, Value::Constant)),
            _ if self.is_exploring => Value::Copied { from: source, width },
            // What a passed pointer points at was passed too.
            _ => address.mix(address),
        }
    }

    fn write(&mut self, address: Value, width: u8, value: Value, how: Stored) -> Option<()> {
        let address = match address {
            Value::Stack(address) => address,
            _ if self.is_exploring => return Some(()),
            Value::Constant(address) => address,
            _ => return None,
        };
        if self.is_exploring {
            self.effects.push(Effect::Wrote { address, width });
        }
        let time = self.state.time;
        self.state.memory.store(Cell { address, width, value: value.part(0, width), read: false, time, how })
    }
}
