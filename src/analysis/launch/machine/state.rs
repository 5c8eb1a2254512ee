//! The registers and memory at one point of one path.

use super::{
    memory::Memory,
    op::{Address, Arithmetic, Operand, Register},
    value::Value,
};

#[derive(Clone)]
pub struct State {
    /// The address of the next instruction.
    pub counter: u64,
    /// How many instructions have run on this path.
    pub time: u32,
    pub memory: Memory,
    /// The operands of the last comparison and their width, if both were known.
    pub(super) compared: Option<(u64, u64, u8)>,
    pub(super) return_addresses: Vec<u64>,
    scalars: [Value; Register::FIRST_LANE as usize],
    /// Up to the last lane that was written, which keeps a copy of the state small.
    lanes: Vec<Value>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            counter: 0,
            time: 0,
            memory: Memory::default(),
            compared: None,
            return_addresses: Vec::new(),
            scalars: [Value::Unknown; _],
            lanes: Vec::new(),
        }
    }
}

impl State {
    /// Starts afresh at `address`, with `value` in every general register.
    pub(super) fn reset(&mut self, address: u64, value: Value) {
        (self.counter, self.time, self.compared) = (address, 0, None);
        self.memory.clear();
        self.return_addresses.clear();
        self.scalars.fill(value);
        self.forget_vectors();
    }

    pub(super) fn forget_vectors(&mut self) {
        self.set(Register::X87, Value::Unknown);
        self.lanes.clear();
    }

    #[inline]
    pub fn get(&self, operand: impl Into<Operand>) -> Value {
        match operand.into() {
            Operand::Register(register) => {
                let slot = match register.lane_index() {
                    Some(index) => self.lanes.get(index),
                    None => self.scalars.get(usize::from(register.0)),
                };
                slot.copied().unwrap_or(Value::Unknown)
            }
            Operand::Constant(value) => Value::Constant(value),
            Operand::Unknown => Value::Unknown,
        }
    }

    #[inline]
    pub fn set(&mut self, register: Register, value: Value) {
        let slot = match register.lane_index() {
            Some(index) => {
                if index >= self.lanes.len() {
                    self.lanes.resize(index + 1, Value::Unknown);
                }
                self.lanes.get_mut(index)
            }
            None => self.scalars.get_mut(usize::from(register.0)),
        };
        if let Some(slot) = slot {
            *slot = value;
        }
    }

    #[inline]
    pub(super) fn address(&self, at: Address) -> Value {
        self.get(at.base).compute(Arithmetic::Add, Value::Constant(at.offset))
    }

    /// Keeps only what also holds on another path to the same instruction.
    pub fn join(&mut self, other: &Self) {
        self.time = self.time.max(other.time);
        if self.compared != other.compared {
            self.compared = None;
        }
        self.lanes.truncate(other.lanes.len());
        let pairs = self.scalars.iter_mut().zip(&other.scalars).chain(self.lanes.iter_mut().zip(&other.lanes));
        for (own, other) in pairs {
            if own != other {
                *own = Value::Unknown;
            }
        }
        self.memory.join(&other.memory);
    }
}
