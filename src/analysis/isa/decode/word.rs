//! An instruction's bytes, and fields of bits in them.

/// The top nine bits of the first dword, its prefix, tell the encodings apart.
pub(super) const PREFIX_SHIFT: u32 = 23;

#[inline]
#[expect(clippy::cast_possible_truncation, reason = "that is its job")]
pub(super) fn first_dword(bits: u128) -> u32 {
    bits as u32
}

/// The bytes at an instruction's address, padded with zeros. The longest instruction has 20.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Word([u8; Self::SIZE]);

impl Word {
    const SIZE: usize = 32;
    pub const ZERO: Self = Self([0; Self::SIZE]);

    #[inline]
    pub fn new(code: &[u8]) -> Self {
        Self(code.first_chunk().copied().unwrap_or_else(|| Self::padded(code)))
    }

    #[inline]
    pub fn whole(bytes: &[u8; Self::SIZE]) -> Self {
        Self(*bytes)
    }

    #[cold]
    fn padded(code: &[u8]) -> [u8; Self::SIZE] {
        let mut padded = [0; Self::SIZE];
        if let Some(start) = padded.get_mut(..code.len()) {
            start.copy_from_slice(code);
        }
        padded
    }

    #[inline]
    pub fn bytes(&self) -> &[u8; Self::SIZE] {
        &self.0
    }

    /// The first 16 bytes, which hold every bit that selects an opcode.
    #[inline]
    pub fn head(&self) -> u128 {
        self.0.first_chunk().map_or(0, |bytes| u128::from_le_bytes(*bytes))
    }

    #[inline]
    pub fn u64_at(&self, byte: u8) -> u64 {
        let bytes = self.0.get(usize::from(byte).min(Self::SIZE - 8)..).and_then(<[u8]>::first_chunk);
        bytes.map_or(0, |bytes| u64::from_le_bytes(*bytes))
    }

    /// Up to 32 bits, from bit `low` on.
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "masked to at most 32 bits")]
    pub fn field(&self, low: u8, length: u8) -> u32 {
        ((self.u64_at(low / 8) >> (low % 8)) & ((1 << length) - 1)) as u32
    }

    #[inline]
    pub fn is_set(&self, bit: Option<u8>) -> bool {
        bit.is_some_and(|bit| self.field(bit, 1) == 1)
    }
}

/// A field of at most nine bits in the first 16 bytes, which indexes a table of [`Self::VALUES`] entries.
#[derive(Debug, Clone, Copy)]
pub(super) struct Index {
    byte: u8,
    shift: u8,
    mask: u16,
}

impl Index {
    pub const VALUES: usize = 512;
    pub const NONE: Self = Self { byte: 0, shift: 0, mask: 0 };

    pub fn new(low: u8, length: u8) -> Self {
        Self { byte: low / 8, shift: low % 8, mask: (1 << length) - 1 }
    }

    /// The masks tell the compiler that no bound needs checking.
    #[inline(always)]
    pub fn read(self, bytes: &[u8; Word::SIZE]) -> usize {
        let dword = bytes
            .get(usize::from(self.byte & 15)..)
            .and_then(<[u8]>::first_chunk)
            .map_or(0, |dword| u32::from_le_bytes(*dword));
        (dword.wrapping_shr(self.shift.into()) & u32::from(self.mask)) as usize % Self::VALUES
    }
}

/// A field that may be scattered: runs of (lowest bit, length), least significant first.
#[derive(Debug, Clone, Default)]
pub(super) struct Bits(Vec<(u8, u8)>);

impl Bits {
    /// Reads `0+4,14+2`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut runs = Vec::new();
        for run in text.split_terminator(',') {
            let (low, length) = run.split_once('+')?;
            runs.push((low.parse().ok()?, length.parse().ok()?));
        }
        Some(Self(runs))
    }

    #[inline]
    pub fn read(&self, word: &Word) -> u64 {
        let mut value = 0;
        for &(low, length) in self.0.iter().rev() {
            value = value << length | u64::from(word.field(low, length));
        }
        value
    }

    #[inline]
    pub fn length(&self) -> u32 {
        self.0.iter().map(|(_, length)| u32::from(*length)).sum()
    }

    /// The field's place in the first 16 bytes.
    pub fn mask(&self) -> u128 {
        self.0.iter().fold(0, |mask, &(low, length)| mask | ((1u128 << length) - 1).unbounded_shl(low.into()))
    }
}
