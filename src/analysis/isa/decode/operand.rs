//! Operands that name a register or a constant.
//!
//! Every such field is turned into one code: 0 to 255 as in a scalar source field, 256 more for a VGPR, and 768 more
//! for an AGPR.

use super::{
    list::{Choice, Entry, List},
    literal::LiteralType,
    word::Word,
};

const VECTOR: u16 = 256;
const ACCUMULATOR: u16 = 512;
pub(super) const FIRST_TRAP_REGISTER: u8 = 108;

/// A register file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum File {
    /// SGPRs.
    Scalar,
    /// VGPRs.
    Vector,
    /// AGPRs.
    Accumulator,
}

impl File {
    /// The letter before a register's number.
    #[inline]
    pub fn letter(self) -> char {
        match self {
            Self::Scalar => 's',
            Self::Vector => 'v',
            Self::Accumulator => 'a',
        }
    }
}

/// Consecutive registers of one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Registers {
    /// Which file.
    pub file: File,
    /// The number of the first.
    pub first: u16,
    /// How many.
    pub count: u16,
}

impl Registers {
    /// The registers' numbers.
    #[inline]
    pub fn range(self) -> std::ops::Range<u16> {
        self.first..self.first + self.count
    }
}

/// What an operand stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value {
    /// General registers.
    Registers(Registers),
    /// `vcc`, `exec`, `m0`, a trap register, an inline float and so on, by its code in a scalar source field.
    Special(u8),
    /// An inline integer.
    Integer(i8),
    /// A constant that follows the instruction.
    Literal(u64),
    /// An address or data that the instruction does without.
    Off,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Access {
    pub reads: bool,
    pub writes: bool,
}

/// One operand of an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    /// What it stands for.
    pub value: Value,
    /// Whether the instruction reads it.
    pub read: bool,
    /// Whether the instruction writes it.
    pub written: bool,
    /// Whether it is only 16 bits of a VGPR.
    pub half: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ScalarKind {
    Invalid,
    Register,
    Integer,
    Special,
    Literal32,
    Literal64,
}

/// What each of the 256 scalar codes means in one kind of operand.
#[derive(Debug)]
pub(super) struct Scalars {
    kinds: [ScalarKind; 256],
    pub names: List,
}

impl Scalars {
    pub const NONE: Self = Self { kinds: [ScalarKind::Invalid; 256], names: &[] };

    pub fn new(names: List) -> Self {
        let mut kinds = [ScalarKind::Invalid; 256];
        for ((kind, entry), code) in kinds.iter_mut().zip(names).zip(0..=u8::MAX) {
            *kind = match entry {
                Entry::Invalid => ScalarKind::Invalid,
                Entry::Usual if code < FIRST_TRAP_REGISTER => ScalarKind::Register,
                Entry::Usual if code >= 128 => ScalarKind::Integer,
                Entry::Text("literal32") => ScalarKind::Literal32,
                Entry::Text("literal64") => ScalarKind::Literal64,
                Entry::Usual | Entry::Text(_) => ScalarKind::Special,
            };
        }
        Self { kinds, names }
    }

    #[inline]
    fn kind(&self, code: u8) -> ScalarKind {
        self.kinds.get(usize::from(code)).copied().unwrap_or(ScalarKind::Invalid)
    }
}

/// Where an operand lies in an instruction, and what it accepts.
#[derive(Debug, Clone, Copy)]
pub(super) struct RegisterField {
    pub low: u8,
    pub length: u8,
    pub shift: u8,
    /// One more bit, elsewhere, that toggles `extra_code`.
    pub extra_bit: u8,
    pub extra_code: u16,
    pub base_code: u16,
    /// In registers.
    pub width: u8,
    /// Replaces `width` where other fields decide it. A width of 0 is `off`.
    pub widths: Option<&'static Choice>,
    pub access: Access,
    pub scalars: &'static Scalars,
    pub takes_vectors: bool,
    /// Tuples of vector registers start at an even number.
    pub even: bool,
    /// The last VGPR that it may reach, plus one.
    pub limit: u16,
    pub number_mask: u8,
    pub halves: bool,
    pub half: Option<u8>,
    pub neg: Option<u8>,
    pub abs: Option<u8>,
    pub sext: Option<u8>,
    pub literal_at: u8,
    pub literal_type: LiteralType,
    /// Where `s_set_vgpr_msb` keeps this operand's two upper bits; 8 for none.
    pub bank_shift: u8,
}

/// Scalar tuples ignore the low bits of their number.
#[inline]
pub(super) fn aligned(number: u8, width: u8) -> u8 {
    match width {
        0 | 1 => number,
        2 => number & !1,
        _ => number & !3,
    }
}

impl RegisterField {
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "a field has at most 10 bits")]
    fn code(&self, word: &Word) -> u16 {
        let extra = word.field(self.extra_bit, 1) as u16 * self.extra_code;
        self.base_code ^ ((word.field(self.low, self.length) as u16) << self.shift) ^ extra
    }

    /// Its extra bit's place in the first 16 bytes; 0 if it has none.
    pub fn extra_mask(&self) -> u128 {
        u128::from(self.extra_code != 0) << self.extra_bit
    }

    /// What one value of a field of fixed width stands for without the extra bit, and its [`Self::literal_end`].
    #[inline]
    pub fn meaning(&self, value: u16) -> (Value, Option<u8>) {
        let code = self.base_code ^ (value << self.shift);
        (self.value_of(code, &Word::ZERO, 0), self.literal_end_of(code, &Word::ZERO))
    }

    #[inline]
    fn width_in(&self, word: &Word) -> Option<u8> {
        match self.widths {
            None => Some(self.width),
            Some(widths) => widths.text(word)?.parse().ok(),
        }
    }

    /// Where the operand's literal ends, or 0 if it has none. `None` if the operand is invalid.
    #[inline]
    pub fn literal_end(&self, word: &Word) -> Option<u8> {
        self.literal_end_of(self.code(word), word)
    }

    #[inline(always)]
    fn literal_end_of(&self, code: u16, word: &Word) -> Option<u8> {
        let [number, _] = code.to_le_bytes();
        if code & VECTOR == 0 {
            return match self.scalars.kind(number) {
                ScalarKind::Invalid => None,
                ScalarKind::Literal32 => Some(self.literal_at + 4),
                ScalarKind::Literal64 => Some(self.literal_at + 8),
                _ => Some(0),
            };
        }
        let (first, width) = (u16::from(number & self.number_mask), u16::from(self.width_in(word)?));
        let misaligned = self.even & (width > 1) & (first % 2 == 1);
        let fits = first + width <= if code & ACCUMULATOR == 0 { self.limit } else { 256 };
        (self.takes_vectors & fits & !misaligned).then_some(0)
    }

    /// `banks` is the low byte of the last `s_set_vgpr_msb`.
    #[inline(always)]
    pub fn value(&self, word: &Word, banks: u8) -> Value {
        self.value_of(self.code(word), word, banks)
    }

    #[inline(always)]
    fn value_of(&self, code: u16, word: &Word, banks: u8) -> Value {
        let [number, _] = code.to_le_bytes();
        if code & VECTOR != 0 {
            let count = self.width_in(word).unwrap_or(0).into();
            let file = if code & ACCUMULATOR == 0 { File::Vector } else { File::Accumulator };
            let first = u16::from(number & self.number_mask) + 256 * (u16::from(banks) >> self.bank_shift & 3);
            return if count == 0 { Value::Off } else { Value::Registers(Registers { file, first, count }) };
        }
        match self.scalars.kind(number) {
            ScalarKind::Register => {
                let first = aligned(number, self.width).into();
                Value::Registers(Registers { file: File::Scalar, first, count: self.width.into() })
            }
            ScalarKind::Integer if number <= 192 => Value::Integer((number - 128).cast_signed()),
            ScalarKind::Integer => Value::Integer(-(number - 192).cast_signed()),
            ScalarKind::Literal32 => Value::Literal(word.u64_at(self.literal_at) & 0xffff_ffff),
            ScalarKind::Literal64 => Value::Literal(word.u64_at(self.literal_at)),
            ScalarKind::Special | ScalarKind::Invalid => Value::Special(number),
        }
    }

    #[inline(always)]
    pub fn operand(&self, word: &Word, banks: u8) -> Operand {
        Operand {
            value: self.value(word, banks),
            read: self.access.reads,
            written: self.access.writes,
            half: self.halves,
        }
    }

    pub fn has_wide_literal(&self, word: &Word) -> bool {
        self.literal_end(word) == Some(self.literal_at + 8)
    }
}

/// The VGPRs that an entry of an image's address list names.
pub(super) fn addresses<'a>(choice: &Choice, word: &'a Word) -> impl Iterator<Item = Registers> + use<'a> {
    choice.text(word).unwrap_or_default().split(',').filter_map(|address| {
        let (byte, width) = address.split_once(':')?;
        let first = *word.bytes().get(byte.parse::<usize>().ok()?)?;
        Some(Registers { file: File::Vector, first: first.into(), count: width.parse().ok()? })
    })
}
