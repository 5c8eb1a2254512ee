//! The bytes of an instruction under study.

use std::fmt;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Word(pub [u8; 32]);

impl Word {
    pub fn bit(&self, bit: usize) -> bool {
        self.0[bit / 8] >> (bit % 8) & 1 == 1
    }

    pub fn flipped(mut self, bit: usize) -> Self {
        self.0[bit / 8] ^= 1 << (bit % 8);
        self
    }

    /// With the low bits of `value` placed at `bits`.
    pub fn with(mut self, bits: &[usize], value: u64) -> Self {
        for (place, &bit) in bits.iter().enumerate() {
            if self.bit(bit) != (value >> place & 1 == 1) {
                self = self.flipped(bit);
            }
        }
        self
    }

    pub fn with_bytes(mut self, at: usize, bytes: &[u8]) -> Self {
        self.0[at..at + bytes.len()].copy_from_slice(bytes);
        self
    }

    pub fn head(&self) -> u128 {
        u128::from_le_bytes(std::array::from_fn(|byte| self.0[byte]))
    }
}

impl fmt::Debug for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.head())
    }
}

/// Ascending bits as the tables write them: `0+4,14+2`.
pub fn runs(bits: &[usize]) -> String {
    let runs = bits.chunk_by(|low, high| low + 1 == *high).flat_map(|run| run.chunks(32));
    runs.map(|run| format!("{}+{}", run[0], run.len())).collect::<Vec<_>>().join(",")
}
