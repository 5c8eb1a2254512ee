//! The checked reader that every file-supplied offset and length goes through.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::{Error, Result};

/// The `size` bytes at `offset`, or an error that names `what` and the offset.
pub(crate) fn slice<'a>(data: &'a [u8], offset: u64, size: u64, what: &'static str) -> Result<&'a [u8]> {
    let rest = usize::try_from(offset).ok().and_then(|offset| data.get(offset..));
    rest.and_then(|rest| rest.get(..usize::try_from(size).ok()?))
        .ok_or_else(|| Error::truncated(what, size, rest.map_or(0, |rest| rest.len() as u64)).at(offset))
}

/// The bytes from `offset` on; none if it is past the end.
pub(crate) fn tail(data: &[u8], offset: u64) -> &[u8] {
    usize::try_from(offset).ok().and_then(|offset| data.get(offset..)).unwrap_or_default()
}

/// The first `size` bytes, or all if there are fewer.
pub(crate) fn head(data: &[u8], size: u64) -> &[u8] {
    usize::try_from(size).ok().and_then(|size| data.get(..size)).unwrap_or(data)
}

/// Where `part`, a subslice of `whole`, starts in it.
pub(crate) fn offset_in(whole: &[u8], part: &[u8]) -> u64 {
    part.as_ptr().addr().saturating_sub(whole.as_ptr().addr()) as u64
}

/// A search for a few constant strings at once, which uses vector instructions and takes microseconds to set up.
pub(crate) fn searcher(strings: &[&[u8]]) -> AhoCorasick {
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::NoncontiguousNFA));
    builder.build(strings).expect("a few short strings are within the automaton's limits")
}

/// How many zeros `data` starts with.
pub(crate) fn leading_zeros(data: &[u8]) -> u64 {
    let in_blocks = 32 * data.as_chunks::<32>().0.iter().take_while(|block| **block == [0; 32]).count();
    (in_blocks + data.split_at(in_blocks).1.iter().take_while(|byte| **byte == 0).count()) as u64
}

/// A cursor over little-endian fields.
#[derive(Debug, Clone)]
pub(crate) struct Reader<'a> {
    length: u64,
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub(crate) fn new(data: &'a [u8]) -> Self {
        Self { length: data.len() as u64, rest: data }
    }

    pub(crate) fn position(&self) -> u64 {
        self.length - self.rest.len() as u64
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub(crate) fn take(&mut self, size: u64, what: &'static str) -> Result<&'a [u8]> {
        let split = usize::try_from(size).ok().and_then(|size| self.rest.split_at_checked(size));
        let (taken, rest) = split.ok_or_else(|| self.cut_short(size, what))?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self, what: &'static str) -> Result<[u8; N]> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or_else(|| self.cut_short(N as u64, what))?;
        self.rest = rest;
        Ok(*taken)
    }

    pub(crate) fn u16(&mut self, what: &'static str) -> Result<u16> {
        self.array(what).map(u16::from_le_bytes)
    }

    pub(crate) fn u32(&mut self, what: &'static str) -> Result<u32> {
        self.array(what).map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self, what: &'static str) -> Result<u64> {
        self.array(what).map(u64::from_le_bytes)
    }

    #[cold]
    fn cut_short(&self, size: u64, what: &'static str) -> Error {
        Error::truncated(what, size, self.rest.len() as u64).at(self.position())
    }
}
