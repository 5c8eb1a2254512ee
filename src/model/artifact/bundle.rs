//! One bundle of an artifact, whatever its container.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Entry, KpackObject, KpackStorage};
use crate::{
    Blob, Error, MemoryBudget, Result,
    base::limits,
    format::bundle::compressed::{self, Compressed, HashCheck},
};

/// The format that groups a bundle's entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Container {
    /// A binary clang offload bundle, plain or compressed.
    Bundle,
    /// A clang offload bundle of text, plain or compressed.
    TextBundle,
    /// One `__CLANG_OFFLOAD_BUNDLE__*` section for each entry, in an object built with `-fgpu-rdc`.
    Sections,
    /// LLVM OffloadBinaries in a row, one for each target.
    OffloadBinary,
    /// kpack archives, which hold the code of split libraries.
    Kpack,
    /// None: a code object on its own.
    CodeObject,
    /// None: LLVM bitcode on its own.
    Bitcode,
    /// None: a SPIR-V module on its own.
    SpirV,
}

impl Container {
    /// Whether this is no container at all, but one piece of device code.
    pub fn is_bare_code(self) -> bool {
        matches!(self, Self::CodeObject | Self::Bitcode | Self::SpirV)
    }
}

impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bundle => "offload bundle",
            Self::TextBundle => "text offload bundle",
            Self::Sections => "bundle sections",
            Self::OffloadBinary => "OffloadBinary",
            Self::Kpack => "kpack archive",
            Self::CodeObject => "code object",
            Self::Bitcode => "LLVM bitcode",
            Self::SpirV => "SPIR-V module",
        })
    }
}

/// Where a bundle's payloads are kept.
#[derive(Debug, Clone)]
pub enum Storage {
    /// Entry offsets count in these bytes.
    Plain(Blob),
    /// Entry offsets count in what these bytes, header included, inflate to.
    Compressed(Blob, compressed::Header),
    /// Each entry is stored on its own, in a kpack archive.
    Kpack(KpackStorage),
}

/// Marks device code that lies among a host file's ordinary data, where no runtime looks: the program hands it over itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Embedded {
    /// The symbol whose bytes hold it, if the file has one.
    pub symbol: Option<String>,
}

/// The entries among which a runtime chooses one.
#[derive(Debug, Clone)]
pub struct Bundle {
    /// Its position in the artifact, from 0.
    pub index: usize,
    /// The format that groups its entries.
    pub container: Container,
    /// The member of the static archive that holds it.
    pub member: Option<String>,
    /// The position in [`Artifact::hosts`](super::Artifact::hosts) of the host file that holds it.
    pub host: Option<usize>,
    /// The section that holds it.
    pub section: Option<String>,
    /// `Some` if it was found by searching data.
    pub embedded: Option<Embedded>,
    /// Where its storage starts in the artifact.
    pub offset: u64,
    /// The bytes that it takes in the artifact.
    pub size: u64,
    /// Its bytes.
    pub storage: Storage,
    /// Its entries, in table order.
    pub entries: Vec<Entry>,
}

impl Bundle {
    /// A bundle that is not yet placed in an artifact.
    pub fn new(container: Container, storage: Storage, entries: Vec<Entry>) -> Self {
        let size = match &storage {
            Storage::Plain(bytes) | Storage::Compressed(bytes, _) => bytes.len() as u64,
            Storage::Kpack(_) => 0,
        };
        Self {
            index: 0,
            container,
            member: None,
            host: None,
            section: None,
            embedded: None,
            offset: 0,
            size,
            storage,
            entries,
        }
    }

    /// The index to show to a person; `None` for bare code, which is a bundle only in this model.
    pub fn number(&self) -> Option<usize> {
        (!self.container.is_bare_code()).then_some(self.index)
    }

    /// The entries that are not the host's.
    pub fn device_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.id.is_host())
    }

    /// Whether any entry is for an AMD GPU.
    pub fn has_amd_code(&self) -> bool {
        self.entries.iter().any(Entry::is_amd)
    }

    /// The header, if the bundle is compressed.
    pub fn compression(&self) -> Option<&compressed::Header> {
        if let Storage::Compressed(_, header) = &self.storage { Some(header) } else { None }
    }

    /// Where an entry's payload starts in the artifact; `None` if it is not stored there as it is.
    pub fn offset_of(&self, entry: &Entry) -> Option<u64> {
        matches!(self.storage, Storage::Plain(_)).then(|| self.offset + entry.offset)
    }

    /// Makes the payloads readable. That is free for a plain bundle, and inflates a compressed one.
    pub fn open(&self, check: HashCheck) -> Result<Contents<'_>> {
        let data = match &self.storage {
            Storage::Plain(data) => data.clone(),
            Storage::Kpack(_) => Vec::new().into(),
            Storage::Compressed(stored, _) => Compressed::parse(stored)
                .and_then(|compressed| compressed.inflate(check, stored.budget()))
                .map_err(|error| self.locate(error.at(self.offset)))?,
        };
        Ok(Contents { bundle: self, data })
    }

    /// Adds this bundle to the place of an error.
    pub fn locate(&self, error: Error) -> Error {
        let error = error.in_member(self.member.as_deref());
        if self.container.is_bare_code() { error } else { error.in_bundle(self.index) }
    }

    /// Places an error that was met in an entry's payload.
    pub fn locate_in_entry(&self, entry: &Entry, error: Error) -> Error {
        let error = match self.offset_of(entry) {
            Some(offset) => error.at(offset),
            None if self.kpack().is_some() => error.in_inflated_data(),
            None => error.at(entry.offset).in_inflated_data(),
        };
        self.locate(if self.container.is_bare_code() { error } else { error.in_entry(&entry.id) })
    }
}

impl Bundle {
    /// A bundle with no entry yet, whose payloads are in kpack archives.
    pub(crate) fn in_kpack(packed: KpackStorage) -> Self {
        Self::new(Container::Kpack, Storage::Kpack(packed), Vec::new())
    }

    /// Where the payloads are, if they are in kpack archives.
    pub fn kpack(&self) -> Option<&KpackStorage> {
        if let Storage::Kpack(packed) = &self.storage { Some(packed) } else { None }
    }

    pub(crate) fn add_kpack_object(&mut self, entry: Entry, object: KpackObject) -> Result<()> {
        let Storage::Kpack(packed) = &mut self.storage else { return Ok(()) };
        let offset = self.entries.last().map_or(0, |last| last.offset + last.size);
        packed.objects.push(object);
        self.entries.push(Entry { offset, ..entry });
        limits::ENTRIES.check(self.entries.len() as u64).map(drop)
    }
}

/// The payloads of one bundle.
#[derive(Debug, Clone)]
pub struct Contents<'a> {
    /// The bundle that was opened.
    pub bundle: &'a Bundle,
    data: Blob,
}

impl Contents<'_> {
    pub(crate) fn budget(&self) -> &MemoryBudget {
        self.data.budget()
    }

    /// Checks the stored hash, if there is one, of a bundle that was opened without that check.
    pub fn check_hash(&self) -> Result<()> {
        let checked = self.bundle.compression().map_or(Ok(()), |header| header.check_hash(&self.data));
        checked.map_err(|error| self.bundle.locate(error.at(self.bundle.offset)))
    }

    /// The payload of one of the bundle's entries.
    pub fn payload(&self, entry: &Entry) -> Result<Blob> {
        if let Some(packed) = self.bundle.kpack() {
            return packed.payload(&self.bundle.entries, entry);
        }
        self.data.slice(entry.offset, entry.size, "the payload").map_err(|error| self.bundle.locate(error))
    }
}
