//! The text bundle: each payload lies between two comment lines that name it.

use memchr::memmem;

use super::{Pieces, plain::Record};
use crate::{
    Error, Result,
    base::{bytes, limits},
    target::EntryId,
};

const START: &str = "__CLANG_OFFLOAD_BUNDLE____START__";
const END: &str = "__CLANG_OFFLOAD_BUNDLE____END__";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// How the language of the payloads starts a comment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comment {
    /// `//`, in preprocessed source.
    Slashes,
    /// `#`, in assembly and dependency files.
    Hash,
    /// `;`, in LLVM IR.
    Semicolon,
}

impl Comment {
    /// The comment of the text bundle that starts `data`, if one does.
    pub fn of(data: &[u8]) -> Option<Self> {
        let start = bytes::head(data, 64);
        let start = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start).trim_ascii_start();
        let is_marked = |comment: &Self| {
            let after = start.strip_prefix(comment.as_str().as_bytes()).and_then(|rest| rest.strip_prefix(b" "));
            after.is_some_and(|rest| rest.starts_with(START.as_bytes()))
        };
        [Self::Slashes, Self::Hash, Self::Semicolon].into_iter().find(is_marked)
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Slashes => "//",
            Self::Hash => "#",
            Self::Semicolon => ";",
        }
    }

    fn marker(self, word: &str) -> String {
        format!("\n{} {word} ", self.as_str())
    }
}

/// The entries in `data`, in file order; none if it has no marker.
pub fn parse(data: &[u8], comment: Comment) -> Result<Vec<Record>> {
    let (start, end) = (comment.marker(START), comment.marker(END));
    let after_next_start = |text| split_at_marker(text, &start).map(|(_, after)| after);
    // An editor may have dropped the first line, which is empty.
    let unmarked = data.strip_prefix(BYTE_ORDER_MARK).unwrap_or(data);
    let mut next = unmarked.strip_prefix(start.trim_start().as_bytes()).or_else(|| after_next_start(data));
    let mut entries = Vec::new();
    while let Some(rest) = next {
        let here = bytes::offset_in(data, rest);
        let (line, rest) = split_at_marker(rest, "\n").unwrap_or((rest, &[]));
        limits::ID_LENGTH.check(line.len() as u64).map_err(|error| error.at(here))?;
        limits::ENTRIES.check(entries.len() as u64 + 1).map_err(|error| error.at(here))?;
        let id = EntryId::new(String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line)));
        let unended = || Error::damaged("the text bundle", "the entry has no END line").at(here).in_entry(&id);
        let (payload, rest) = split_at_marker(rest, &end).ok_or_else(unended)?;
        let payload = payload.strip_suffix(b"\r").filter(|_| line.ends_with(b"\r")).unwrap_or(payload);
        entries.push(Record { id, offset: bytes::offset_in(data, payload), size: payload.len() as u64 });
        next = after_next_start(rest);
    }
    Ok(entries)
}

fn split_at_marker<'a>(text: &'a [u8], marker: &str) -> Option<(&'a [u8], &'a [u8])> {
    let (before, rest) = text.split_at(memmem::find(text, marker.as_bytes())?);
    Some((before, rest.split_at(marker.len()).1))
}

/// Lays out a text bundle as `clang-offload-bundler` does.
pub fn layout<'a>(entries: &[(&EntryId, &'a [u8])], comment: Comment) -> Pieces<'a> {
    let mut pieces = Pieces::default();
    for (id, payload) in entries {
        let line = |word| format!("{}{id}\n", comment.marker(word)).into_bytes();
        pieces.push(line(START));
        pieces.push(*payload);
        pieces.push(line(END));
    }
    pieces
}
