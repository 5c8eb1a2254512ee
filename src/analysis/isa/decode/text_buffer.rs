//! Text that is built from many short pieces. `write!`, and a `String`'s checks, would take most of the time of a listing.

use std::fmt;

/// UTF-8, as only whole strings and ASCII are added.
#[derive(Debug, Default)]
pub(crate) struct TextBuffer(Vec<u8>);

/// `ascii` as [`TextBuffer::push_padded`] takes it, if it fits.
pub(super) fn padded<const N: usize>(ascii: &[u8]) -> Option<[u8; N]> {
    let mut padded = [0; N];
    padded.get_mut(..ascii.len())?.copy_from_slice(ascii);
    Some(padded)
}

#[inline]
const fn digit(value: u64) -> u8 {
    let value = (value & 15) as u8;
    if value < 10 { b'0' + value } else { b'a' + value - 10 }
}

/// Each byte in hexadecimal.
#[expect(clippy::indexing_slicing, reason = "the compiler evaluates it")]
static PAIRS: [[u8; 2]; 256] = {
    let (mut pairs, mut byte) = ([[0; 2]; 256], 0);
    while byte < pairs.len() {
        pairs[byte] = [digit(byte as u64 >> 4), digit(byte as u64)];
        byte += 1;
    }
    pairs
};

#[inline]
fn pair(byte: u8) -> [u8; 2] {
    PAIRS.get(usize::from(byte)).copied().unwrap_or_default()
}

impl TextBuffer {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    #[cfg(feature = "cli")]
    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    pub fn into_string(self) -> String {
        String::from_utf8(self.0).unwrap_or_default()
    }

    /// Back to a length that it had before.
    #[inline]
    pub fn truncate(&mut self, length: usize) {
        self.0.truncate(length);
    }

    #[cfg(feature = "cli")]
    pub fn insert(&mut self, at: usize, text: &str) {
        self.0.splice(at..at, text.bytes());
    }

    #[inline]
    pub fn push(&mut self, ascii: u8) {
        self.0.push(ascii);
    }

    #[inline]
    pub fn push_str(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    /// Appends the first `length` bytes of `ascii`. A copy of a fixed length needs no call.
    #[inline(always)]
    pub fn push_padded<const N: usize>(&mut self, ascii: &[u8; N], length: usize) {
        let end = self.0.len() + length;
        self.0.extend_from_slice(ascii);
        self.0.truncate(end);
    }

    #[inline]
    pub fn push_decimal(&mut self, value: i64) {
        if value < 0 {
            self.push(b'-');
        }
        let value = value.unsigned_abs();
        if value >= 100 {
            self.push_hundreds(value / 100);
        }
        if value >= 10 {
            self.push(digit(value / 10 % 10));
        }
        self.push(digit(value % 10));
    }

    fn push_hundreds(&mut self, value: u64) {
        if value >= 10 {
            self.push_hundreds(value / 10);
        }
        self.push(digit(value % 10));
    }

    /// At least six hexadecimal digits.
    #[inline]
    pub fn push_address(&mut self, value: u64) {
        if value >> 24 != 0 {
            return self.push_digits(value);
        }
        let [low, middle, high, ..] = value.to_le_bytes();
        let [high, middle, low] = [high, middle, low].map(|byte| u64::from(u16::from_le_bytes(pair(byte))));
        self.push_padded(&(high | middle << 16 | low << 32).to_le_bytes(), 6);
    }

    /// With `0x`.
    pub fn push_hex(&mut self, value: u64) {
        self.push_str("0x");
        self.push_digits(value);
    }

    fn push_digits(&mut self, value: u64) {
        let count = value.checked_ilog2().unwrap_or(0) / 4 + 1;
        let mut digits = [0; 16];
        for (two, byte) in digits.as_chunks_mut().0.iter_mut().zip((value << (64 - 4 * count)).to_be_bytes()) {
            *two = pair(byte);
        }
        self.push_padded(&digits, count as usize);
    }
}

impl fmt::Write for TextBuffer {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text);
        Ok(())
    }
}
