//! A file described as the input with some ranges replaced.

use std::ops::Range;

use object::pod::{Pod, bytes_of};

use crate::{Error, Result, base::bytes, format::bundle::Pieces};

pub(super) struct Edits<'a> {
    data: &'a [u8],
    changes: Vec<(Range<u64>, Pieces<'a>)>,
}

impl<'a> Edits<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, changes: Vec::new() }
    }

    /// Puts `bytes`, of any length, where `range` was.
    pub fn replace(&mut self, range: Range<u64>, bytes: Pieces<'a>) {
        self.changes.push((range, bytes));
    }

    pub fn overwrite(&mut self, offset: u64, bytes: &[u8]) {
        self.replace(offset..offset + bytes.len() as u64, Pieces::of(bytes.to_vec()));
    }

    /// Gives a new value to `field`, which is borrowed from the input.
    pub fn set<T: Pod>(&mut self, field: &T, value: T) {
        if bytes_of(field) != bytes_of(&value) {
            self.overwrite(bytes::offset_in(self.data, bytes_of(field)), bytes_of(&value));
        }
    }

    pub fn finish(mut self) -> Result<Pieces<'a>> {
        self.changes.sort_by_key(|(range, _)| (range.start, range.end));
        let mut output = Pieces::default();
        let mut copied = 0;
        for (range, replacement) in self.changes {
            let overlap = || Error::refused("two structures of this file overlap, so it cannot be rewritten");
            let unchanged = range.start.checked_sub(copied).ok_or_else(|| overlap().at(range.start))?;
            output.push(bytes::slice(self.data, copied, unchanged, "the file")?);
            output.append(replacement);
            copied = range.end;
        }
        output.push(bytes::tail(self.data, copied));
        Ok(output)
    }
}

/// How file offsets move when the bytes of `hole` are replaced.
#[derive(Debug, Clone)]
pub(super) struct Shift {
    pub hole: Range<u64>,
    /// The new offset of what followed the hole.
    pub resume: u64,
}

impl Shift {
    /// For `size` new bytes. What follows keeps its offset modulo `modulus`, a power of two.
    pub fn keeping_congruence(hole: Range<u64>, size: u64, modulus: u64) -> Self {
        let end = hole.start + size;
        Self { resume: end + hole.end.wrapping_sub(end) % modulus, hole }
    }

    pub fn apply(&self, offset: u64) -> u64 {
        match offset.checked_sub(self.hole.end) {
            Some(past) => self.resume.saturating_add(past),
            None => offset.min(self.resume),
        }
    }

    /// Puts `bytes` in the hole, with zeros after them.
    pub fn fill<'a>(&self, mut bytes: Pieces<'a>, edits: &mut Edits<'a>) {
        bytes.pad_to(self.resume - self.hole.start);
        edits.replace(self.hole.clone(), bytes);
    }
}
