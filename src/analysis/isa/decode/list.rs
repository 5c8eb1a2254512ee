//! Fields whose values are listed one by one.

use super::word::{Bits, Word};

/// What one value of a field means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Entry {
    Invalid,
    Usual,
    Text(&'static str),
}

pub(super) type List = &'static [Entry];

/// A field whose value picks an entry of a list.
#[derive(Debug, Clone)]
pub(super) struct Choice {
    pub bits: Bits,
    pub list: List,
}

impl Choice {
    #[inline]
    pub fn text(&self, word: &Word) -> Option<&'static str> {
        match self.list.get(usize::try_from(self.bits.read(word)).ok()?)? {
            Entry::Text(text) => Some(text),
            Entry::Invalid | Entry::Usual => None,
        }
    }
}
