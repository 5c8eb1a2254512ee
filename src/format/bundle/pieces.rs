//! Output that is described before it is written, so that payloads are never gathered in memory.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use crate::{Blob, MemoryBudget, Result, Spool, base::bytes};

static ZEROS: [u8; 1 << 16] = [0; 1 << 16];

#[derive(Debug, Clone)]
enum Piece<'a> {
    Bytes(Cow<'a, [u8]>),
    Zeros(u64),
}

/// A run of bytes made of borrowed payloads, small owned headers and padding.
#[derive(Debug, Clone, Default)]
pub struct Pieces<'a> {
    pieces: Vec<Piece<'a>>,
    size: u64,
}

impl<'a> Pieces<'a> {
    /// Just these bytes.
    pub fn of(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        let mut pieces = Self::default();
        pieces.push(bytes);
        pieces
    }

    /// Appends bytes.
    pub fn push(&mut self, bytes: impl Into<Cow<'a, [u8]>>) {
        let bytes = bytes.into();
        self.size += bytes.len() as u64;
        self.pieces.push(Piece::Bytes(bytes));
    }

    /// Appends all of `other`.
    pub fn append(&mut self, other: Self) {
        self.size += other.size;
        self.pieces.extend(other.pieces);
    }

    /// Appends zeros until the size is `size`.
    pub fn pad_to(&mut self, size: u64) {
        self.pieces.push(Piece::Zeros(size.saturating_sub(self.size)));
        self.size = self.size.max(size);
    }

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The bytes in order, a slice at a time.
    pub fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        self.pieces.iter().flat_map(|piece| {
            let (block, size): (&[u8], u64) = match piece {
                Piece::Bytes(bytes) => (bytes, bytes.len() as u64),
                Piece::Zeros(size) => (&ZEROS, *size),
            };
            (0..size).step_by(block.len().max(1)).map(move |done| bytes::head(block, size - done))
        })
    }

    /// Writes every byte to `out`.
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        for chunk in self.chunks() {
            out.write_all(chunk)?;
        }
        Ok(())
    }

    /// Every byte, in memory or, if `budget` has no room, in a temporary file.
    pub fn to_blob(&self, budget: &MemoryBudget) -> Result<Blob> {
        let mut spool = Spool::expecting(self.size, budget)?;
        self.write_to(&mut spool)?;
        spool.finish()
    }

    /// Every byte, in memory.
    pub fn to_vec(&self) -> Vec<u8> {
        self.chunks().collect::<Vec<_>>().concat()
    }
}
