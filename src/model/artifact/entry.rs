//! One entry of a bundle.

use crate::{
    Blob, Result,
    format::{bitcode, bundle::plain::Record, code_object},
    target::{EntryId, TargetId},
};

/// What an entry's payload is, going by its first bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// No bytes, as in the host entry of a fat binary.
    Empty,
    /// An AMD GPU code object.
    CodeObject(code_object::Header),
    /// LLVM bitcode.
    Bitcode,
    /// A SPIR-V module.
    SpirV,
    /// An ELF file for another machine: a host object, or an NVIDIA cubin.
    OtherElf,
    /// Text: source, assembly, LLVM IR or PTX.
    Text,
    /// Anything else.
    Other,
    /// Compressed, and not inflated to find out.
    Unread,
}

impl Content {
    /// Identifies a payload from its first 64 bytes.
    pub fn of(payload: &[u8]) -> Self {
        match payload {
            [] => Self::Empty,
            [0x7f, b'E', b'L', b'F', ..] => {
                code_object::Header::parse(payload).map_or(Self::OtherElf, Self::CodeObject)
            }
            _ if bitcode::is_bitcode(payload) => Self::Bitcode,
            [0x03, 0x02, 0x23, 0x07, ..] | [0x07, 0x23, 0x02, 0x03, ..] => Self::SpirV,
            _ if payload.iter().take(64).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) => {
                Self::Text
            }
            _ => Self::Other,
        }
    }

    /// A name for JSON and tables; `None` if the payload was not read.
    pub fn name(&self) -> Option<&'static str> {
        Some(match self {
            Self::Empty => "empty",
            Self::CodeObject(_) => "code-object",
            Self::Bitcode => "bitcode",
            Self::SpirV => "spir-v",
            Self::OtherElf => "elf",
            Self::Text => "text",
            Self::Other => "data",
            Self::Unread => return None,
        })
    }

    /// The ELF header, if this is a code object.
    pub fn header(&self) -> Option<&code_object::Header> {
        if let Self::CodeObject(header) = self { Some(header) } else { None }
    }
}

/// One payload and its name.
#[derive(Debug, Clone)]
pub struct Entry {
    /// The stored ID. Containers that have none are given the one that clang would write.
    pub id: EntryId,
    /// The target that the ID names or, if it names none, that the code is for. `None` for a host entry.
    pub target: Option<TargetId>,
    /// Where the payload starts in the bundle's (inflated) bytes.
    pub offset: u64,
    /// The payload's size.
    pub size: u64,
    /// What the payload is.
    pub content: Content,
}

impl Entry {
    /// An entry whose target comes from its ID.
    pub fn new(id: EntryId, offset: u64, size: u64, content: Content) -> Self {
        let target = id.target().or_else(|| content.header()?.target()).filter(|_| !id.is_host());
        Self { id, target, offset, size, content }
    }

    /// The entry for a payload that lies in `data` as it is.
    pub(super) fn stored_in(data: &Blob, Record { id, offset, size }: Record) -> Result<Self> {
        let content = Content::of(data.slice(offset, size, "the payload")?.peek(&mut [0; 64]));
        if let Some(header) = content.header() {
            header.check_fits(size).map_err(|error| error.at(offset).in_entry(&id))?;
        }
        Ok(Self::new(id, offset, size, content))
    }

    /// Whether the entry is for an AMD GPU.
    pub fn is_amd(&self) -> bool {
        !self.id.is_host() && (self.id.is_amd() || self.content.header().is_some())
    }

    /// The target, or the whole ID if there is none.
    pub fn label(&self) -> String {
        self.target.as_ref().map_or_else(|| self.id.to_string(), TargetId::to_string)
    }
}
