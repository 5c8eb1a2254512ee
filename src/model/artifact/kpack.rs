//! Bundles whose code objects lie in kpack archives.

use std::sync::Arc;

use super::Entry;
use crate::{
    Blob, Error, Result,
    base::zstd_frame::{self, Window},
    target::TargetId,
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
    pub(super) stored: Blob,
    pub(super) is_compressed: bool,
}

impl KpackStorage {
    pub(super) fn payload(&self, entries: &[Entry], entry: &Entry) -> Result<Blob> {
        let from = entries.partition_point(|other| other.offset < entry.offset);
        let mut candidates = entries.iter().zip(&self.objects).skip(from);
        let found = candidates.find(|(other, _)| other.id == entry.id);
        let (_, object) = found.ok_or_else(|| Error::refused("the entry is not of this bundle"))?;
        if !object.is_compressed {
            return Ok(object.stored.clone());
        }
        let inflate = || {
            let mut stream = zstd_frame::decoder(&*object.stored, Window::Payload)?.single_frame();
            Blob::read_exactly(&mut stream, entry.size, object.stored.budget())
        };
        inflate().map_err(|error| {
            let error = Error::damaged("the compressed code object", error.cause());
            error.in_file(&object.archive).in_member(Some(&self.key)).in_entry(&entry.id)
        })
    }
}
