//! The bundles of a kpack archive.

use std::sync::Arc;

use super::{Artifact, Bundle, Content, Entry, KpackObject, KpackStorage};
use crate::{
    Error, Result,
    base::{bytes, limits},
    format::kpack,
    target::{EntryId, OffloadKind, TargetId},
};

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
