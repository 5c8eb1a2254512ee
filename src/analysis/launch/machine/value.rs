//! What the interpreter knows of a register or of a few bytes of memory.

use super::op::{Arithmetic, Register};

/// Where the caller put a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Register(Register),
    /// At this offset in the caller's stack arguments.
    Stack(u32),
    /// In several places, or in one that was lost track of.
    Unsure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Unknown,
    /// A number, or an address in the image.
    Constant(u64),
    /// An address on the stack. It has the alignment that the real one has.
    Stack(u64),
    /// Eight bytes exactly as the caller passed them.
    Passed(Origin),
    /// A part or a function of what the caller passed.
    Derived(Origin),
    /// Unknown bytes, as they were loaded. The address may be made up, and only tells which bytes were neighbours.
    Copied {
        from: u64,
        width: u8,
    },
    /// The caller's own state, which a function only saves and restores.
    Preserved,
}

#[inline]
pub fn truncate(value: u64, width: u8) -> u64 {
    if width >= 8 { value } else { value & ((1 << (8 * width)) - 1) }
}

#[inline]
pub fn sign_extend(value: u64, width: u8) -> i64 {
    let unused = 64 - 8 * u32::from(width.clamp(1, 8));
    (value << unused).cast_signed() >> unused
}

impl Value {
    #[inline]
    pub fn constant(self) -> Option<u64> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }

    #[inline]
    pub fn on_stack(self) -> Option<u64> {
        if let Self::Stack(address) = self { Some(address) } else { None }
    }

    #[inline]
    pub fn origin(self) -> Option<Origin> {
        if let Self::Passed(origin) | Self::Derived(origin) = self { Some(origin) } else { None }
    }

    /// The `width` bytes that start `offset` bytes in.
    #[inline]
    pub fn part(self, offset: u64, width: u8) -> Self {
        match self {
            _ if offset == 0 && width >= 8 => self,
            Self::Constant(value) => Self::Constant(truncate(value >> (8 * offset.min(7)), width)),
            Self::Copied { from, width: loaded } => match u64::from(loaded).checked_sub(offset).map(u8::try_from) {
                Some(Ok(left @ 1..)) => Self::Copied { from: from.wrapping_add(offset), width: left.min(width) },
                _ => Self::Unknown,
            },
            _ => self.mix(self),
        }
    }

    #[inline]
    pub fn mix(self, other: Self) -> Self {
        match (self.origin(), other.origin()) {
            (Some(one), Some(other)) if one != other => Self::Derived(Origin::Unsure),
            (one, other) => one.or(other).map_or(Self::Unknown, Self::Derived),
        }
    }

    #[inline]
    pub fn compute(self, how: Arithmetic, right: Self) -> Self {
        use Arithmetic::{Add, And, Mix, Or, ShiftLeft, ShiftRight, SignExtend, Subtract, Xor};
        match (self, how, right) {
            (_, Add, Self::Constant(0)) => self,
            (Self::Constant(left), _, Self::Constant(right)) => Self::Constant(match how {
                Add => left.wrapping_add(right),
                Subtract => left.wrapping_sub(right),
                And => left & right,
                Or => left | right,
                Xor => left ^ right,
                ShiftLeft => left << (right % 64),
                ShiftRight => left >> (right % 64),
                SignExtend => sign_extend(left, u8::try_from(right).unwrap_or(8)).cast_unsigned(),
                Mix => return Self::Unknown,
            }),
            (Self::Stack(at), Add, Self::Constant(by)) | (Self::Constant(by), Add, Self::Stack(at)) => {
                Self::Stack(at.wrapping_add(by))
            }
            (Self::Stack(at), Subtract, Self::Constant(by)) => Self::Stack(at.wrapping_sub(by)),
            (Self::Stack(at), Or, Self::Constant(bits @ ..4096)) => Self::Stack(at | bits),
            // Realigning leaves a gap whose size is known only at run time. Taking the widest keeps
            // every distance across it an upper bound.
            (Self::Stack(at), And, Self::Constant(mask)) if mask.wrapping_neg().is_power_of_two() => {
                Self::Stack((at & mask).wrapping_add(mask))
            }
            _ => self.mix(right),
        }
    }
}
