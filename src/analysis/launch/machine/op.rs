//! The few operations that every host instruction is lowered to.

/// A register of at most 8 bytes. Each 8-byte lane of a vector register is a register of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

impl Register {
    /// Free for a lowering to use within one instruction.
    pub const SCRATCH: [Self; 3] = [Self(32), Self(33), Self(34)];
    /// Stands for the whole x87 register stack.
    pub const X87: Self = Self(35);
    pub const FIRST_LANE: u8 = 36;
    /// How many lanes of a vector register are followed.
    pub const LANES: u8 = 4;
    pub const COUNT: usize = Self::FIRST_LANE as usize + 32 * Self::LANES as usize;

    pub const fn lane(vector: u8, lane: u8) -> Self {
        Self(Self::FIRST_LANE + vector * Self::LANES + lane)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Register(Register),
    Constant(u64),
    Unknown,
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Operand,
    pub offset: u64,
}

impl Address {
    pub fn at(base: impl Into<Operand>) -> Self {
        Self { base: base.into(), offset: 0 }
    }

    pub fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    /// Extends the sign of the low `right` bytes of `left`.
    SignExtend,
    /// Any other function of the two operands: only where they came from carries over.
    Mix,
}

/// A test of the last comparison, as `left ? right`.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    Equal,
    Below,
    BelowOrEqual,
    Less,
    LessOrEqual,
}

/// Widths are in bytes, from 1 to 8. A narrow result is extended with zeros.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    Move {
        to: Register,
        from: Operand,
        width: u8,
    },
    Compute {
        to: Register,
        how: Arithmetic,
        left: Operand,
        right: Operand,
        width: u8,
    },
    Load {
        to: Register,
        at: Address,
        width: u8,
    },
    Store {
        from: Operand,
        at: Address,
        width: u8,
    },
    Copy {
        to: Operand,
        from: Operand,
        length: Operand,
    },
    Compare {
        left: Operand,
        right: Operand,
        width: u8,
    },
    /// Sets `to` to 1 if the last comparison meets `condition` (or, unless `when`, fails it), and else to 0.
    Test {
        to: Register,
        condition: Condition,
        when: bool,
    },
    /// Goes to `to` if `value` is zero (or, unless `when`, if it is not).
    BranchOnZero {
        value: Operand,
        width: u8,
        when: bool,
        to: u64,
    },
    Jump(Operand),
    Call(Operand),
    Return,
}

impl Op {
    pub const FORGET_FLAGS: Self = Self::Compare { left: Operand::Unknown, right: Operand::Unknown, width: 8 };

    pub fn copy(to: Register, from: impl Into<Operand>) -> Self {
        Self::Move { to, from: from.into(), width: 8 }
    }

    pub fn add(to: Register, left: impl Into<Operand>, right: u64) -> Self {
        Self::Compute { to, how: Arithmetic::Add, left: left.into(), right: Operand::Constant(right), width: 8 }
    }

    pub fn mix(to: Register, left: impl Into<Operand>, right: impl Into<Operand>) -> Self {
        Self::Compute { to, how: Arithmetic::Mix, left: left.into(), right: right.into(), width: 8 }
    }
}

/// The offset and width of each piece, of at most 8 bytes, of an access of `size` bytes.
pub fn pieces(size: u8) -> impl Iterator<Item = (u8, u8)> {
    (0..size).step_by(8).map(move |offset| (offset, (size - offset).min(8)))
}
