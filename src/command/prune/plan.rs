//! What becomes of one bundle.

use super::{Choice, Options, Packing};
use crate::{
    Blob, Error, Result,
    base::{bytes, words},
    format::{
        bundle::{Pieces, compressed, plain},
        offload_binary::OffloadBinary,
    },
    model::artifact::{Bundle, Container, Entry, Storage},
    rewrite::encode,
};

/// The alignment of clang's fat binaries, which is the most that anything asks for.
pub(super) const PAGE: u64 = 4096;

/// The largest power of two, up to a page, that divides every offset.
pub(super) fn common_alignment(offsets: impl IntoIterator<Item = u64>) -> u32 {
    1 << offsets.into_iter().fold(PAGE, |all, offset| all | offset).trailing_zeros()
}

enum Replacement {
    /// The stored bytes are copied.
    None,
    /// The payloads that stay, to be laid out as a plain bundle.
    Plain(Vec<Blob>),
    /// Finished containers: one compressed bundle, or the OffloadBinaries that stay. Bundle sections need none.
    Stored(Vec<Blob>),
}

pub(super) struct Plan<'a> {
    pub bundle: &'a Bundle,
    stays: Vec<bool>,
    replacement: Replacement,
}

impl<'a> Plan<'a> {
    pub fn new(bundle: &'a Bundle, choice: &Choice) -> Self {
        Self { bundle, stays: choice.stays(bundle), replacement: Replacement::None }
    }

    /// Each entry, and whether it stays.
    pub fn entries(&self) -> impl Iterator<Item = (&'a Entry, bool)> {
        self.bundle.entries.iter().zip(self.stays.iter().copied())
    }

    pub fn kept(&self) -> impl Iterator<Item = &'a Entry> {
        self.entries().filter_map(|(entry, stays)| stays.then_some(entry))
    }

    pub fn is_emptied(&self) -> bool {
        self.bundle.has_amd_code() && self.kept().all(|entry| entry.id.is_host())
    }

    pub fn changes(&self) -> bool {
        !matches!(self.replacement, Replacement::None)
    }

    /// Does the inflating and compressing, which is the slow part.
    pub fn prepare(&mut self, options: &Options) -> Result<()> {
        let stored = self.bundle.compression();
        let compression = match options.packing {
            Packing::Plain => None,
            Packing::Compressed(options) => Some(options),
            // Version 1 is no longer written, and whatever reads it reads version 2.
            Packing::AsBefore => stored.map(|header| compressed::Options {
                method: header.method,
                level: None,
                version: Some(header.version.max(2)),
            }),
        };
        let contents = self.bundle.open(options.hash_check)?;
        let repacks = options.packing != Packing::AsBefore && (stored.is_some() || compression.is_some());
        if !repacks && !self.stays.contains(&false) {
            return Ok(());
        }
        let container = self.bundle.container;
        self.replacement = match container {
            Container::Bundle => {
                let payloads = self.kept().map(|entry| contents.payload(entry)).collect::<Result<Vec<_>>>()?;
                match compression {
                    None => Replacement::Plain(payloads),
                    Some(_) => Replacement::Stored(vec![encode::with_compression(
                        &self.layout(&payloads)?,
                        compression,
                        |stored, _| stored.to_blob(),
                    )?]),
                }
            }
            Container::Sections | Container::OffloadBinary if compression.is_some() || self.is_emptied() => {
                return Err(Error::refused(format!(
                    "device code in this form ({container}) cannot be compressed or left empty"
                )));
            }
            Container::Sections => Replacement::Stored(Vec::new()),
            Container::OffloadBinary => Replacement::Stored(self.kept_binaries()?),
            _ => return Err(Error::refused(format!("device code in this form ({container}) cannot be rewritten"))),
        };
        Ok(())
    }

    /// Each OffloadBinary stands alone, so it stays or leaves whole.
    fn kept_binaries(&self) -> Result<Vec<Blob>> {
        let Storage::Plain(row) = &self.bundle.storage else { return Ok(Vec::new()) };
        let (mut rest, mut stays, mut kept) = (&**row, self.stays.iter(), Vec::new());
        while let Some(start) = rest.iter().position(|byte| *byte != 0) {
            rest = bytes::tail(rest, start as u64);
            let binary = OffloadBinary::parse(rest)?;
            match stays.by_ref().take(binary.images.len()).filter(|stays| **stays).count() {
                all if all == binary.images.len() => kept.push(row.share(bytes::head(rest, binary.size))),
                0 => {}
                _ => return Err(Error::refused("an OffloadBinary that holds several images cannot be split")),
            }
            rest = bytes::tail(rest, binary.size);
        }
        Ok(kept)
    }

    fn layout<'p>(&self, payloads: &'p [Blob]) -> Result<Pieces<'p>> {
        let entries: Vec<_> = self.kept().zip(payloads).map(|(entry, payload)| (&entry.id, &**payload)).collect();
        let occupied = self.bundle.entries.iter().filter(|entry| entry.size > 0);
        plain::layout(&entries, common_alignment(occupied.map(|entry| entry.offset)))
    }

    /// The bundle as it will be stored. `artifact` is the bytes of the whole input.
    pub fn bytes<'p>(&'p self, artifact: &'p [u8]) -> Result<Pieces<'p>> {
        match &self.replacement {
            Replacement::None => {
                bytes::slice(artifact, self.bundle.offset, self.bundle.size, "a bundle").map(Pieces::of)
            }
            Replacement::Plain(payloads) => self.layout(payloads),
            Replacement::Stored(containers) => {
                let mut pieces = Pieces::default();
                containers.iter().for_each(|container| pieces.push(&**container));
                Ok(pieces)
            }
        }
    }
}

pub(super) fn refuse_emptied(plans: &[Plan<'_>]) -> Result<()> {
    let mut emptied = plans.iter().filter(|plan| plan.is_emptied());
    let Some(first) = emptied.next() else { return Ok(()) };
    let others = match emptied.count() {
        0 => String::new(),
        more => format!(", nor in {}", words::count(more, "other bundle")),
    };
    let held = words::join(first.bundle.device_entries().map(Entry::label));
    Err(first.bundle.locate(Error::refused(format!(
        "no device code would be left here{others}; it holds {held}. Keep one of those, or pass --allow-empty"
    ))))
}
