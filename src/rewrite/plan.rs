//! What becomes of one bundle.

use super::encode;
use crate::{
    Blob, Error, Result,
    base::bytes,
    format::{
        bundle::{
            Pieces,
            compressed::{self, HashCheck},
            plain::{self, Record},
        },
        offload_binary::OffloadBinary,
    },
    model::artifact::{Bundle, Container, Contents, Entry, Storage},
    target::EntryId,
};

/// The alignment of clang's fat binaries, which is the most that anything asks for.
pub(super) const PAGE: u64 = 4096;

/// The level to try when a bundle must fit where it was. Clang's users rarely ask for more.
const TIGHT_LEVEL: i32 = 19;

/// The largest power of two, up to a page, that divides every offset.
pub(super) fn common_alignment(offsets: impl IntoIterator<Item = u64>) -> u32 {
    1 << offsets.into_iter().fold(PAGE, |all, offset| all | offset).trailing_zeros()
}

/// How the bundles of the output are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Packing {
    /// Each as it was in the input.
    #[default]
    AsBefore,
    /// All plain.
    Plain,
    /// All compressed.
    Compressed(compressed::Options),
}

/// What becomes of one entry.
#[derive(Debug, Clone)]
pub enum Action {
    Keep,
    Drop,
    /// The entry keeps its position, and gets this ID and payload.
    Replace(EntryId, Blob),
}

/// The new bytes of a bundle.
enum Encoded {
    /// The stored bytes are copied.
    Unchanged,
    /// Payloads, to be laid out as a plain bundle.
    Plain(Vec<(EntryId, Blob)>),
    /// A shorter table, and the remaining payloads at their old offsets.
    Thinned,
    /// Finished containers: one compressed bundle, or the OffloadBinaries that stay. Bundle sections need none.
    Stored(Vec<Blob>),
}

/// The changes to one bundle.
pub struct Plan<'a> {
    pub bundle: &'a Bundle,
    /// One for each entry.
    pub actions: Vec<Action>,
    /// New entries, which come last.
    pub added: Vec<(EntryId, Blob)>,
    /// Whether it must keep its address and size, because what refers to it cannot be found.
    pub(super) is_pinned: bool,
    encoded: Encoded,
}

impl<'a> Plan<'a> {
    /// A plan that changes nothing.
    pub fn keep(bundle: &'a Bundle) -> Self {
        let actions = vec![Action::Keep; bundle.entries.len()];
        Self { bundle, actions, added: Vec::new(), is_pinned: false, encoded: Encoded::Unchanged }
    }

    /// Each entry of the input, and what becomes of it.
    pub fn entries(&self) -> impl Iterator<Item = (&'a Entry, &Action)> {
        self.bundle.entries.iter().zip(&self.actions)
    }

    /// Whether the bundle loses all of its device code.
    pub fn is_emptied(&self) -> bool {
        let is_gone = |(entry, action): (&Entry, &Action)| entry.id.is_host() || matches!(action, Action::Drop);
        self.bundle.has_amd_code() && self.added.is_empty() && self.entries().all(is_gone)
    }

    /// Whether any entry is dropped, replaced or added.
    pub fn changes_entries(&self) -> bool {
        !self.added.is_empty() || self.actions.iter().any(|action| !matches!(action, Action::Keep))
    }

    /// Whether the dropped code becomes zeros, so that the file keeps its size.
    pub fn is_zeroed(&self) -> bool {
        self.is_pinned && self.changes()
    }

    /// Whether the encoded bundle differs from the stored one.
    pub(super) fn changes(&self) -> bool {
        !matches!(self.encoded, Encoded::Unchanged)
    }

    /// The payloads that are not in the input.
    pub(super) fn new_entries(&self) -> Vec<(&EntryId, &[u8])> {
        let mut entries = Vec::new();
        for action in &self.actions {
            if let Action::Replace(id, payload) = action {
                entries.push((id, &**payload));
            }
        }
        entries.extend(self.added.iter().map(|(id, payload)| (id, &**payload)));
        entries
    }

    /// The entries of the output. `contents` are those of the input.
    pub(super) fn outcome(&self, contents: &Contents<'_>) -> Result<Vec<(EntryId, Blob)>> {
        let mut entries = Vec::new();
        for (entry, action) in self.entries() {
            match action {
                Action::Keep => entries.push((entry.id.clone(), contents.payload(entry)?)),
                Action::Replace(id, payload) => entries.push((id.clone(), payload.clone())),
                Action::Drop => {}
            }
        }
        entries.extend(self.added.iter().cloned());
        Ok(entries)
    }

    /// Does the inflating and compressing, which is the slow part.
    pub(super) fn encode(&mut self, packing: Packing, hash_check: HashCheck) -> Result<()> {
        // Whatever reads a pinned bundle may understand only the form that it has.
        let packing = if self.is_pinned { Packing::AsBefore } else { packing };
        let stored = self.bundle.compression();
        let compression = match packing {
            Packing::Plain => None,
            Packing::Compressed(options) => Some(options),
            // Version 1 is no longer written, and whatever reads it reads version 2.
            Packing::AsBefore => stored.map(|header| compressed::Options {
                method: header.method,
                level: None,
                version: Some(header.version.max(2)),
            }),
        };
        let contents = self.bundle.open(hash_check)?;
        let repacks = packing != Packing::AsBefore && (stored.is_some() || compression.is_some());
        if !repacks && !self.changes_entries() {
            return Ok(());
        }
        let (container, only_drops) = (self.bundle.container, self.new_entries().is_empty());
        self.encoded = match (container, compression) {
            (Container::Bundle, None) if self.is_pinned && only_drops => Encoded::Thinned,
            (Container::Bundle, None) => Encoded::Plain(self.outcome(&contents)?),
            (Container::Bundle, Some(options)) => Encoded::Stored(vec![self.compress(&contents, options)?]),
            (Container::Sections | Container::OffloadBinary, _) if compression.is_some() || self.is_emptied() => {
                return Err(Error::refused(format!(
                    "device code in this form ({container}) cannot be compressed or left empty"
                )));
            }
            (Container::CodeObject, _) if self.is_pinned && self.added.is_empty() && !only_drops => {
                Encoded::Stored(self.outcome(&contents)?.into_iter().map(|(_, payload)| payload).collect())
            }
            (Container::Sections, _) => Encoded::Stored(Vec::new()),
            (Container::OffloadBinary, _) if only_drops && !self.is_pinned => Encoded::Stored(self.kept_binaries()?),
            _ => return Err(Error::refused(format!("device code in this form ({container}) cannot be rewritten"))),
        };
        Ok(())
    }

    fn compress(&self, contents: &Contents<'_>, options: compressed::Options) -> Result<Blob> {
        let entries = self.outcome(contents)?;
        let plain = self.layout(&entries)?;
        let budget = contents.budget();
        let compress = |options| encode::with_compressed(&plain, options, budget, |stored, _| stored.to_blob(budget));
        let stored = compress(options)?;
        if self.is_pinned && stored.len() as u64 > self.bundle.size {
            return compress(compressed::Options { level: Some(TIGHT_LEVEL), ..options });
        }
        Ok(stored)
    }

    /// Each OffloadBinary stands alone, so it stays or leaves whole.
    fn kept_binaries(&self) -> Result<Vec<Blob>> {
        let Storage::Plain(row) = &self.bundle.storage else { return Ok(Vec::new()) };
        let (mut rest, mut actions, mut kept) = (&**row, self.actions.iter(), Vec::new());
        while let Some(start) = rest.iter().position(|byte| *byte != 0) {
            rest = bytes::tail(rest, start as u64);
            let binary = OffloadBinary::parse(rest)?;
            let its_actions = actions.by_ref().take(binary.images.len());
            match its_actions.filter(|action| matches!(action, Action::Keep)).count() {
                all if all == binary.images.len() => kept.push(row.share(bytes::head(rest, binary.size))),
                0 => {}
                _ => return Err(Error::refused("an OffloadBinary that holds several images cannot be split")),
            }
            rest = bytes::tail(rest, binary.size);
        }
        Ok(kept)
    }

    fn layout<'p>(&self, entries: &'p [(EntryId, Blob)]) -> Result<Pieces<'p>> {
        let entries: Vec<_> = entries.iter().map(|(id, payload)| (id, &**payload)).collect();
        let occupied = self.bundle.entries.iter().filter(|entry| entry.size > 0);
        plain::layout(&entries, common_alignment(occupied.map(|entry| entry.offset)))
    }

    /// `stored` with zeros where the dropped payloads were.
    fn thinned<'p>(&self, stored: &'p [u8]) -> Result<Pieces<'p>> {
        let mut records = Vec::new();
        for (entry, action) in self.entries() {
            if matches!(action, Action::Keep) {
                records.push(Record { id: entry.id.clone(), offset: entry.offset, size: entry.size });
            }
        }
        let mut pieces = Pieces::of(plain::table(&records)?);
        records.sort_by_key(|record| record.offset);
        for record in records {
            pieces.pad_to(record.offset);
            // Payloads may share bytes.
            pieces.push(bytes::tail(bytes::head(stored, record.offset + record.size), pieces.size()));
        }
        Ok(pieces)
    }

    /// The bundle as it will be stored. `artifact` is the bytes of the whole input.
    pub(super) fn bytes<'p>(&'p self, artifact: &'p [u8]) -> Result<Pieces<'p>> {
        let stored = || bytes::slice(artifact, self.bundle.offset, self.bundle.size, "a bundle");
        match &self.encoded {
            Encoded::Unchanged => Ok(Pieces::of(stored()?)),
            Encoded::Plain(entries) => self.layout(entries),
            Encoded::Thinned => self.thinned(stored()?),
            Encoded::Stored(containers) => {
                let mut pieces = Pieces::default();
                for container in containers {
                    pieces.push(&**container);
                }
                Ok(pieces)
            }
        }
    }
}
