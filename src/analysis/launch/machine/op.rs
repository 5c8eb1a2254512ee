//! The few operations that every host instruction is lowered to.

/// A register of at most 8 bytes. Each 8-byte lane of a vector register is a register of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub u16);

impl Register {
    /// How many numbers are kept for the processor's general registers.
    pub const GENERAL: u16 = 32;
    /// Free for a lowering to use within one instruction.
    pub const SCRATCH: [Self; 4] = [Self(32), Self(33), Self(34), Self(35)];
    /// Stands for the whole x87 register stack.
    pub const X87: Self = Self(36);
    pub const FIRST_LANE: u16 = 37;
    pub const LANES: u8 = 8;
    /// A vector that no processor has, free for a lowering to use within one instruction.
    pub const SPARE_VECTOR: u8 = 32;

    #[inline]
    pub const fn lane(vector: u8, lane: u8) -> Self {
        Self(Self::FIRST_LANE + vector as u16 * Self::LANES as u16 + lane as u16)
    }

    /// Its place among the lanes of all vectors, if it is one.
    #[inline]
    pub fn lane_index(self) -> Option<usize> {
        self.0.checked_sub(Self::FIRST_LANE).map(usize::from)
    }
}

/// What a store shows of the object that it writes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Alone,
    /// It is a later piece of one wide store, and so in the same object as the bytes before it.
    Continued,
    /// It takes 8 bytes whatever the size of the value, and may be only padding.
    Pushed,
}

impl Stored {
    /// For the piece at `offset` of a wide store.
    #[inline]
    pub fn piece(offset: u8) -> Self {
        if offset == 0 { Self::Alone } else { Self::Continued }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Register(Register),
    Constant(u64),
    Unknown,
}

impl From<Register> for Operand {
    #[inline]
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
    #[inline]
    pub fn at(base: impl Into<Operand>) -> Self {
        Self { base: base.into(), offset: 0 }
    }

    #[inline]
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
        how: Stored,
    },
    /// Sets `to` to one of two values, by a condition that is not followed.
    Select {
        to: Register,
        between: [Operand; 2],
    },
    Fill {
        to: Operand,
        length: Operand,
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
    /// Control goes no further.
    Trap,
    /// The instruction may write to memory in a way that no operation describes.
    Unfollowed,
}

impl Op {
    pub const FORGET_FLAGS: Self = Self::Compare { left: Operand::Unknown, right: Operand::Unknown, width: 8 };

    #[inline]
    pub fn copy(to: Register, from: impl Into<Operand>) -> Self {
        Self::Move { to, from: from.into(), width: 8 }
    }

    #[inline]
    pub fn add(to: Register, left: impl Into<Operand>, right: u64) -> Self {
        Self::Compute { to, how: Arithmetic::Add, left: left.into(), right: Operand::Constant(right), width: 8 }
    }

    #[inline]
    pub fn mix(to: Register, left: impl Into<Operand>, right: impl Into<Operand>) -> Self {
        Self::Compute { to, how: Arithmetic::Mix, left: left.into(), right: right.into(), width: 8 }
    }
}

/// The offset and width of each piece, of at most 8 bytes, of an access of `size` bytes.
pub fn pieces(size: u8) -> impl Iterator<Item = (u8, u8)> {
    (0..size).step_by(8).map(move |offset| (offset, (size - offset).min(8)))
}
