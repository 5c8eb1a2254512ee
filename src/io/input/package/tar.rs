//! Tar files. A compressed one is read once, in order, while other threads work on the members that have come out.

use std::{
    io::{self, Cursor, Read},
    sync::{
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
};

use tar::{Archive, Entries, EntryType};

use super::{Found, MEMBER_COST, Origin, Reader, damaged, failed};
use crate::{Blob, Result, base::bytes, io::input::look};

const WHAT: &str = "the tar file";

impl Reader<'_> {
    /// The members of a plain tar file are used where they lie.
    pub(super) fn read_tar(&self, origin: &Origin, data: &Blob) -> Found {
        self.read_members(origin, |deliver| {
            self.each_member(origin, Archive::new(Cursor::new(&**data)).entries_with_seek()?, Some(data), deliver)
        })
    }

    pub(super) fn read_tar_stream(&self, origin: &Origin, stream: &mut dyn Read) -> Found {
        self.read_members(origin, |deliver| {
            self.each_member(origin, Archive::new(&mut *stream).entries()?, None, deliver)?;
            // The stream's checksum comes after the last member.
            Ok(io::copy(stream, &mut io::sink()).map(drop)?)
        })
    }

    /// Reads the members that `produce` delivers. When every thread has one, the producer takes the next itself, and so
    /// never runs ahead.
    fn read_members(
        &self,
        origin: &Origin,
        produce: impl FnOnce(&mut dyn FnMut(Origin, Option<Blob>)) -> Result<()>,
    ) -> Found {
        let (results, received) = mpsc::channel();
        let (handed_out, mut position) = (&AtomicUsize::new(0), 0_usize);
        let produced = rayon::in_place_scope(|scope| {
            produce(&mut |member, data| {
                position += 1;
                let (results, position) = (results.clone(), position);
                let is_for_another = data.is_some() && handed_out.load(Relaxed) + 1 < rayon::current_num_threads();
                let read = move || {
                    let found = data.map_or_else(|| Found::named(&member.path, None), |data| self.read(&member, data));
                    // The receiver outlives the scope.
                    let _ = results.send((position, found));
                };
                if is_for_another {
                    handed_out.fetch_add(1, Relaxed);
                    scope.spawn(move |_| {
                        read();
                        handed_out.fetch_sub(1, Relaxed);
                    });
                } else {
                    read();
                }
            })
        });
        let mut found: Vec<_> = received.try_iter().collect();
        found.sort_by_key(|(position, _)| *position);
        let error = produced.err().map(|error| failed(origin, damaged(WHAT, error)));
        found.into_iter().map(|(_, found)| found).chain(error).fold(Found::default(), Found::merge)
    }

    /// Delivers each member that matters, with its bytes unless only its name does. `whole` is the tar file, if it is at hand.
    fn each_member<R: Read>(
        &self,
        origin: &Origin,
        entries: Entries<'_, R>,
        whole: Option<&Blob>,
        deliver: &mut dyn FnMut(Origin, Option<Blob>),
    ) -> Result<()> {
        for entry in entries {
            let mut entry = entry?;
            let (member, size) = (origin.member(&String::from_utf8_lossy(&entry.path_bytes())), entry.size());
            self.meter.charge(MEMBER_COST)?;
            let data = match (entry.header().entry_type(), whole) {
                (EntryType::Regular | EntryType::Continuous, Some(whole)) => whole
                    .slice(entry.raw_file_position(), size, "the member")
                    .map(|data| look::is_worth_reading(&member.path, bytes::head(&data, 512)).then_some(data)),
                (EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse, _) => {
                    self.meter.expect(size).and_then(|()| self.look_at(&member, size, &mut entry))
                }
                // What a link leads to is a member too, and is read there.
                _ => Ok(None),
            };
            let data = data.map_err(|error| damaged(WHAT, error).in_file(&member.path))?;
            if data.is_some() || look::tensile_name(&member.path).is_some() {
                deliver(member, data);
            }
        }
        Ok(())
    }
}
