//! Numbers as text. `write!` would take most of the time of a listing.

use std::sync::LazyLock;

#[inline]
fn digit(value: u64) -> char {
    char::from(b"0123456789abcdef".get((value & 15) as usize).copied().unwrap_or_default() & 0x7f)
}

#[inline]
pub(crate) fn push_decimal(out: &mut String, value: i64) {
    if value < 0 {
        out.push('-');
    }
    let value = value.unsigned_abs();
    if value >= 100 {
        push_hundreds(out, value / 100);
    }
    if value >= 10 {
        out.push(digit(value / 10 % 10));
    }
    out.push(digit(value % 10));
}

fn push_hundreds(out: &mut String, value: u64) {
    if value >= 10 {
        push_hundreds(out, value / 10);
    }
    out.push(digit(value % 10));
}

/// At least six hexadecimal digits.
#[inline]
pub(crate) fn push_address(out: &mut String, value: u64) {
    static PAIRS: LazyLock<String> = LazyLock::new(|| (0..=u8::MAX).map(|byte| format!("{byte:02x}")).collect());
    if value >> 24 != 0 {
        return out.push_str(&format!("{value:x}"));
    }
    let pairs = PAIRS.as_str();
    let pair =
        |shift: u32| pairs.get(2 * (value >> shift & 0xff) as usize..).and_then(|rest| rest.get(..2)).unwrap_or("00");
    out.push_str(pair(16));
    out.push_str(pair(8));
    out.push_str(pair(0));
}

/// With `0x`.
pub(crate) fn push_hex(out: &mut String, value: u64) {
    out.push_str("0x");
    for place in (0..=value.checked_ilog2().unwrap_or(0) / 4).rev() {
        out.push(digit(value >> (place * 4)));
    }
}
