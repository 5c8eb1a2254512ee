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
fn digit(value: u64) -> u8 {
    b"0123456789abcdef".get((value & 15) as usize).copied().unwrap_or_default()
}

#[inline]
fn pair(byte: u8) -> [u8; 2] {
    [digit((byte >> 4).into()), digit(byte.into())]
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
        self.0.extend_from_slice([pair(high), pair(middle), pair(low)].as_flattened());
    }

    /// With `0x`.
    pub fn push_hex(&mut self, value: u64) {
        self.push_str("0x");
        self.push_digits(value);
    }

    fn push_digits(&mut self, value: u64) {
        for place in (0..=value.checked_ilog2().unwrap_or(0) / 4).rev() {
            self.push(digit(value >> (place * 4)));
        }
    }
}

impl fmt::Write for TextBuffer {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_str(text);
        Ok(())
    }
}
