//! Bundles whose code objects lie in kpack archives.

use std::sync::Arc;

use super::{Artifact, Bundle, Container, Content, Entry, Storage};
use crate::{
    Blob, Error, Result,
    base::{
        bytes, limits,
        zstd_frame::{self, Window},
    },
    format::kpack,
    target::{EntryId, OffloadKind, TargetId},
};

/// The storage of a bundle in kpack archives. Entry offsets count as if the inflated objects lay in a row.
#[derive(Debug, Clone, Default)]
pub struct KpackStorage {
    /// The name of the bundle in an archive's table: the library, `#` and the wrapper's index.
    pub key: String,
    /// One for each entry.
    pub objects: Vec<KpackObject>,
    /// For a split library, where the runtime looks for archives.
    pub search_paths: Arc<[String]>,
    /// For a split library, the archives that were found there.
    pub archives: Arc<[String]>,
    /// Those among them that announce a target and lack this bundle for it, each with that target.
    pub hollow_archives: Vec<(String, TargetId)>,
}

/// One code object as an archive stores it.
#[derive(Debug, Clone)]
pub struct KpackObject {
    /// The archive's path.
    pub archive: Arc<str>,
    /// Whether the runtime would look for it there.
    pub is_announced: bool,
    stored: Blob,
    is_compressed: bool,
}

impl KpackStorage {
    pub(super) fn payload(&self, bundle: &Bundle, entry: &Entry) -> Result<Blob> {
        let from = bundle.entries.partition_point(|other| other.offset < entry.offset);
        let mut candidates = bundle.entries.iter().zip(&self.objects).skip(from);
        let found = candidates.find(|(other, _)| other.id == entry.id);
        let (_, object) = found.ok_or_else(|| Error::refused("the entry is not of this bundle"))?;
        if !object.is_compressed {
            return Ok(object.stored.clone());
        }
        let inflate = || {
            Blob::read_exactly(&mut zstd_frame::decoder(&*object.stored, Window::Payload)?.single_frame(), entry.size)
        };
        inflate().map_err(|error| {
            let error = Error::damaged("the compressed code object", error.cause());
            error.in_file(&object.archive).in_member(Some(&self.key)).in_entry(&entry.id)
        })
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

impl Artifact {
    /// An archive on its own has a bundle for each key.
    pub(super) fn read_kpack(&mut self) -> Result<()> {
        let (data, archive): (_, Arc<str>) = (self.data.clone(), self.path.as_str().into());
        let items = kpack::items(&data)?;
        let stored: u64 = items.iter().map(|item| item.stored.len() as u64).sum();
        limits::PAYLOAD_SHARING.check(stored / data.len() as u64)?;
        for of_key in items.chunk_by(|one, next| one.key == next.key) {
            let Some(first) = of_key.first() else { continue };
            let mut bundle = Bundle {
                index: self.bundles.len(),
                member: Some(first.key.to_owned()),
                offset: bytes::offset_in(&data, first.stored),
                size: of_key.iter().map(|item| item.stored.len() as u64).sum(),
                ..Bundle::in_kpack(KpackStorage { key: first.key.to_owned(), ..KpackStorage::default() })
            };
            for &kpack::Item { target, is_announced, stored, is_compressed, size, .. } in of_key {
                let invalid = || Error::invalid("a target in the kpack table", target, "a target ID");
                let id = EntryId::for_gpu(OffloadKind::HipV4, &TargetId::from_file(target).ok_or_else(invalid)?);
                let content = if is_compressed { Content::Unread } else { Content::of(stored) };
                let (archive, stored) = (Arc::clone(&archive), data.share(stored));
                let object = KpackObject { archive, is_announced, stored, is_compressed };
                bundle.add_kpack_object(Entry::new(id, 0, size, content), object)?;
            }
            self.bundles.push(bundle);
        }
        Ok(())
    }
}
