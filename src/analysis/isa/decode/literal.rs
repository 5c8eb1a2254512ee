//! Literals as text. One that an inline constant could have expressed is marked, so that it assembles to the same bytes.

use super::TextBuffer;

/// The inline floats: text, and bits as f64, f32, f16 and bf16.
const FLOATS: [(&str, u64, u64, u64, u64); 9] = [
    ("0.5", 0x3fe0 << 48, 0x3f00_0000, 0x3800, 0x3f00),
    ("-0.5", 0xbfe0 << 48, 0xbf00_0000, 0xb800, 0xbf00),
    ("1.0", 0x3ff0 << 48, 0x3f80_0000, 0x3c00, 0x3f80),
    ("-1.0", 0xbff0 << 48, 0xbf80_0000, 0xbc00, 0xbf80),
    ("2.0", 0x4000 << 48, 0x4000_0000, 0x4000, 0x4000),
    ("-2.0", 0xc000 << 48, 0xc000_0000, 0xc000, 0xc000),
    ("4.0", 0x4010 << 48, 0x4080_0000, 0x4400, 0x4080),
    ("-4.0", 0xc010 << 48, 0xc080_0000, 0xc400, 0xc080),
    ("0.15915494309189532", 0x3fc4_5f30_6dc9_c882, 0x3e22_f983, 0x3118, 0x3e22),
];
/// The digits of the last of them that an f32 holds.
const F32_DIGITS: usize = 10;

/// How an operand reads its literal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LiteralType {
    B32,
    I16,
    F16,
    Bf16,
    /// As the two above, but written with all 32 bits.
    WholeF16,
    WholeBf16,
    PackedF16,
    PackedBf16,
    I64,
    F64,
    NoFloats,
    /// Never compared with the inline constants.
    Plain,
}

/// The low `bits` of `value`, if they are an inline integer.
pub(super) fn inline_integer(value: u64, bits: u32) -> Option<i64> {
    let signed = value.cast_signed() << (64 - bits) >> (64 - bits);
    (-16..=64).contains(&signed).then_some(signed)
}

pub(super) fn inline_f32(value: u64) -> Option<&'static str> {
    let (text, ..) = FLOATS.iter().find(|(_, _, single, ..)| *single == value)?;
    Some(text.get(..F32_DIGITS).unwrap_or(text))
}

fn is_inline_f16(value: u64) -> bool {
    FLOATS.iter().any(|(.., half, _)| *half == value)
}

fn is_inline_bf16(value: u64) -> bool {
    FLOATS.iter().any(|(.., brain)| *brain == value)
}

impl LiteralType {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "b32" => Self::B32,
            "i16" => Self::I16,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "whole-f16" => Self::WholeF16,
            "whole-bf16" => Self::WholeBf16,
            "2f16" => Self::PackedF16,
            "2bf16" => Self::PackedBf16,
            "i64" => Self::I64,
            "f64" => Self::F64,
            "no-floats" => Self::NoFloats,
            "plain" => Self::Plain,
            _ => return None,
        })
    }

    /// Whether the text is `lit(…)` or, for a `wide` literal of 64 bits, `lit64(…)`.
    pub fn is_wrapped(self, value: u64, wide: bool) -> bool {
        if wide {
            return value >> 32 == 0;
        }
        let low = value & 0xffff;
        match self {
            Self::B32 | Self::I16 => inline_integer(value, 32).is_some() || inline_f32(value).is_some(),
            Self::F16 | Self::WholeF16 => inline_integer(low, 16).is_some() || is_inline_f16(low),
            Self::Bf16 | Self::WholeBf16 => inline_integer(low, 16).is_some() || is_inline_bf16(low),
            Self::PackedF16 => inline_integer(value, 32).is_some() || is_inline_f16(value),
            Self::PackedBf16 => inline_integer(value, 32).is_some() || is_inline_bf16(value),
            Self::I64 => inline_integer(value, 64).is_some(),
            Self::F64 | Self::NoFloats | Self::Plain => false,
        }
    }

    pub fn write(self, value: u64, wide: bool, out: &mut TextBuffer) {
        if self.is_wrapped(value, wide) {
            out.push_str(if wide { "lit64(" } else { "lit(" });
            out.push_hex(value);
            out.push(b')');
            return;
        }
        match self {
            Self::I16 | Self::F16 | Self::Bf16 => out.push_hex(value & 0xffff),
            Self::I64 => write_64(value, false, out),
            Self::F64 => write_64(if wide { value } else { value << 32 }, true, out),
            Self::NoFloats => match inline_integer(value, 32) {
                Some(integer) => out.push_decimal(integer),
                None => out.push_hex(value),
            },
            _ => out.push_hex(value),
        }
    }
}

fn write_64(value: u64, is_float: bool, out: &mut TextBuffer) {
    if let Some(integer) = inline_integer(value, 64) {
        out.push_decimal(integer);
    } else if let Some((text, ..)) = FLOATS.iter().find(|(_, double, ..)| *double == value) {
        out.push_str(text);
    } else if is_float {
        push_f64(out, value);
    } else {
        out.push_hex(value);
    }
}

/// An f64 whose low half is zero is written as its high half.
pub(super) fn push_f64(out: &mut TextBuffer, value: u64) {
    out.push_hex(if value & 0xffff_ffff == 0 { value >> 32 } else { value });
}
