//! Numeric fields as text: offsets, constants, and those with a syntax of their own, such as wait counters.

use std::fmt::Write;

use super::{
    TextBuffer,
    list::{Entry, List},
    literal::{self, LiteralType},
    word::{Bits, Word},
};

#[derive(Debug)]
pub(super) enum Style {
    Decimal,
    SignedDecimal,
    Hex,
    SignedHex,
    /// Decimal if an inline constant could hold it.
    Inline,
    F64,
    /// Named counters, each left out at its maximum. If `strict`, any other bit makes the whole a number.
    Counters {
        counters: Vec<(&'static str, Bits)>,
        strict: bool,
    },
    Delay,
    HardwareRegister,
    Lanes,
    Swizzle {
        has_rotate: bool,
    },
    Version,
}

impl Style {
    pub fn new(name: &str, list: List) -> Option<Self> {
        Some(match name {
            "decimal" => Self::Decimal,
            "signed-decimal" => Self::SignedDecimal,
            "hex" => Self::Hex,
            "signed-hex" => Self::SignedHex,
            "inline" => Self::Inline,
            "f64" => Self::F64,
            "counters" | "strict-counters" => {
                let mut counters = Vec::new();
                for entry in list {
                    let Entry::Text(text) = entry else { return None };
                    let (name, bits) = text.split_once(' ')?;
                    counters.push((name, Bits::parse(bits)?));
                }
                Self::Counters { counters, strict: name != "counters" }
            }
            "delay" => Self::Delay,
            "hwreg" => Self::HardwareRegister,
            "lanes" => Self::Lanes,
            "swizzle" | "swizzle-rotate" => Self::Swizzle { has_rotate: name != "swizzle" },
            "version" => Self::Version,
            _ => return None,
        })
    }
}

#[derive(Debug)]
pub(super) struct Number {
    pub bits: Bits,
    pub prefix: &'static str,
    /// Left out when it is zero.
    pub optional: bool,
    pub style: Style,
    /// Names for some values, or for the style's fields.
    pub list: List,
}

impl Number {
    #[inline]
    pub fn value(&self, word: &Word) -> i64 {
        let value = self.bits.read(word).cast_signed();
        match self.style {
            Style::SignedDecimal | Style::SignedHex => {
                let unused = 64 - self.bits.length();
                value << unused >> unused
            }
            _ => value,
        }
    }

    fn name(&self, index: u64) -> Option<&'static str> {
        match self.list.get(usize::try_from(index).ok()?)? {
            Entry::Text(text) => Some(text),
            Entry::Usual | Entry::Invalid => None,
        }
    }

    fn write_name(&self, index: u64, out: &mut TextBuffer) {
        match self.name(index) {
            Some(name) => out.push_str(name),
            None => out.push_decimal(index.cast_signed()),
        }
    }

    pub fn write(&self, word: &Word, out: &mut TextBuffer) {
        let signed = self.value(word);
        let value = signed.cast_unsigned();
        if self.optional && value == 0 {
            return;
        }
        out.push_str(self.prefix);
        match &self.style {
            Style::Decimal | Style::SignedDecimal => self.write_name(value, out),
            Style::Hex => match self.name(value) {
                Some(name) => out.push_str(name),
                None => out.push_hex(value),
            },
            Style::SignedHex => {
                if signed < 0 {
                    out.push(b'-');
                }
                out.push_hex(signed.unsigned_abs());
            }
            Style::Inline => write_inline(value, out),
            Style::F64 if value >> 32 == 0 => LiteralType::F64.write(value, true, out),
            Style::F64 => literal::push_f64(out, value),
            Style::Counters { counters, strict } => write_counters(counters, *strict, word, out),
            Style::Delay => self.write_delay(value, out),
            Style::HardwareRegister => self.write_hardware_register(value, out),
            Style::Lanes => write_lanes(value, out),
            Style::Swizzle { has_rotate } => write_swizzle(value, *has_rotate, out),
            Style::Version => self.write_version(value, out),
        }
    }

    /// The list names the 16 values of the first field, then the 8 of the second, then the 16 of the third.
    fn write_delay(&self, value: u64, out: &mut TextBuffer) {
        let start = out.len();
        for (field, first_name) in [(value & 15, 0), (value >> 4 & 7, 16), (value >> 7 & 15, 24)] {
            if field != 0 {
                if out.len() > start {
                    out.push_str(" | ");
                }
                self.write_name(first_name + field, out);
            }
        }
        if out.len() == start {
            out.push(b'0');
        }
    }

    fn write_hardware_register(&self, value: u64, out: &mut TextBuffer) {
        out.push_str("hwreg(");
        self.write_name(value & 63, out);
        let (offset, width) = (value >> 6 & 31, (value >> 11) + 1);
        if (offset, width) != (0, 32) {
            _ = write!(out, ", {offset}, {width}");
        }
        out.push(b')');
    }

    /// The list names the 256 versions, then the flags in the top three bits.
    fn write_version(&self, value: u64, out: &mut TextBuffer) {
        if value & 0x1f00 != 0 {
            return out.push_hex(value);
        }
        let flags = (0..3).filter(|flag| value >> (13 + flag) & 1 == 1);
        // The operators nest to the left.
        for _ in flags.clone().skip(1) {
            out.push(b'(');
        }
        self.write_name(value & 0xff, out);
        for (index, flag) in flags.enumerate() {
            out.push_str(if index == 0 { "|" } else { ")|" });
            self.write_name(256 + flag, out);
        }
    }
}

fn write_inline(value: u64, out: &mut TextBuffer) {
    if let Some(integer) = literal::inline_integer(value, 32) {
        out.push_decimal(integer);
    } else if let Some(float) = literal::inline_f32(value) {
        out.push_str(float);
    } else {
        out.push_hex(value);
    }
}

fn write_counters(counters: &[(&str, Bits)], strict: bool, word: &Word, out: &mut TextBuffer) {
    let whole = word.field(0, 16);
    if strict && counters.iter().fold(u128::from(whole), |rest, (_, bits)| rest & !bits.mask()) != 0 {
        return out.push_hex(whole.into());
    }
    let start = out.len();
    // If none waits, all are shown.
    for shows_all in [false, true] {
        for (name, bits) in counters {
            let count = bits.read(word);
            if shows_all || count.count_ones() < bits.length() {
                if out.len() > start {
                    out.push(b' ');
                }
                out.push_str(name);
                out.push(b'(');
                out.push_decimal(count.cast_signed());
                out.push(b')');
            }
        }
        if out.len() > start {
            return;
        }
    }
}

fn write_lanes(value: u64, out: &mut TextBuffer) {
    for lane in 0..8 {
        out.push(if lane == 0 { b'[' } else { b',' });
        out.push_decimal((value >> (3 * lane) & 7).cast_signed());
    }
    out.push(b']');
}

fn write_swizzle(value: u64, has_rotate: bool, out: &mut TextBuffer) {
    let (and, or, xor) = (value & 31, value >> 5 & 31, value >> 10 & 31);
    let group = 32 - and;
    _ = match value {
        0xe000.. if has_rotate => write!(out, "swizzle(FFT,{and})"),
        0xc000.. if has_rotate => write!(out, "swizzle(ROTATE,{},{or})", xor & 1),
        0x8100.. => write!(out, "{value}"),
        0x8000.. => {
            write!(out, "swizzle(QUAD_PERM,{},{},{},{})", value & 3, value >> 2 & 3, value >> 4 & 3, value >> 6 & 3)
        }
        _ if and == 31 && or == 0 && xor.is_power_of_two() => write!(out, "swizzle(SWAP,{xor})"),
        _ if and == 31 && or == 0 && xor > 0 && (xor + 1).is_power_of_two() => {
            write!(out, "swizzle(REVERSE,{})", xor + 1)
        }
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
            write!(out, "swizzle(BROADCAST,{group},{or})")
        }
        _ => {
            // What each bit of a lane's number becomes: 0, 1, preserved or inverted.
            let (from_zeros, from_ones) = (or ^ xor, (and | or) ^ xor);
            let effect = |bit: u32| match (from_zeros >> bit & 1, from_ones >> bit & 1) {
                (0, 0) => '0',
                (1, 1) => '1',
                (0, _) => 'p',
                _ => 'i',
            };
            write!(out, "swizzle(BITMASK_PERM,\"{}\")", (0..5).rev().map(effect).collect::<String>())
        }
    };
}
