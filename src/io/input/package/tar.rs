//! Tar files: whole, and with any that are joined to them.

use std::{
    cell::Cell,
    io::{self, Cursor, Read, Seek, SeekFrom},
};

use tar::{Archive, Entry, EntryType};

use super::{
    MEMBER_COST, damaged,
    members::{Content, Member, Members, member_name},
    sparse::Sparse,
};
use crate::{
    Blob, Error, Result,
    base::{bytes, limits},
    io::input::{
        look::Head,
        reader::{Origin, Reader},
    },
};

const WHAT: &str = "the tar file";

/// How a tar file must end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// With a block of zeros, which is the only sign that it was not cut between two members. Another tar may follow.
    Marked,
    /// At a block of zeros or with its last member, as a container runtime takes a layer.
    Layer,
}

impl Reader<'_> {
    /// The members of a plain tar file are used where they lie.
    pub(super) fn tar_in_place(&self, origin: &Origin, data: &Blob, ending: Ending) -> Members {
        let mut list = Vec::new();
        let mut read = || {
            let mut rest = data.clone();
            loop {
                let watch = Watch::default();
                let mut archive = Archive::new(Watched { inner: Cursor::new(&*rest), watch: &watch });
                self.each_member(origin, archive.entries_with_seek()?, &watch, Some(&rest), &mut |it| list.push(it))?;
                watch.check_ending(ending)?;
                let after = bytes::tail(&rest, archive.into_inner().inner.position());
                let next = bytes::tail(after, bytes::leading_zeros(after));
                if next.is_empty() || ending == Ending::Layer {
                    return Ok(());
                }
                rest = rest.share(next);
            }
        };
        let error = read().err().map(|error| damaged(WHAT, error));
        Members { list, error }
    }

    pub(super) fn tar_stream(&self, origin: &Origin, stream: &mut dyn Read, ending: Ending) -> Members {
        self.in_order(origin, |deliver| {
            let mut read = || {
                let mut next = Head::read(stream)?;
                while !next.is_empty() {
                    if next.iter().any(|byte| *byte != 0) {
                        let watch = Watch::default();
                        let mut archive = Archive::new(Watched { inner: (&*next).chain(&mut *stream), watch: &watch });
                        self.each_member(origin, archive.entries()?, &watch, None, deliver)?;
                        watch.check_ending(ending)?;
                    }
                    if ending == Ending::Layer {
                        // The stream's checksum comes after the last member.
                        io::copy(stream, &mut io::sink())?;
                    }
                    next = Head::read(stream)?;
                }
                Ok(())
            };
            read().map_err(|error| damaged(WHAT, error))
        })
    }

    /// `whole` is the tar file, if it is at hand.
    fn each_member<R: Read>(
        &self,
        origin: &Origin,
        entries: tar::Entries<'_, R>,
        watch: &Watch,
        whole: Option<&Blob>,
        deliver: &mut dyn FnMut(Member),
    ) -> Result<()> {
        watch.header_bytes.set(Some(0));
        for entry in entries {
            let mut entry = entry?;
            watch.header_bytes.set(None);
            self.meter.charge(MEMBER_COST)?;
            let sparse = Sparse::of(&mut entry)?;
            let name = match sparse.as_ref().and_then(|sparse| sparse.name.as_deref()) {
                Some(name) => member_name(name)?,
                None => member_name(&entry.path_bytes())?,
            };
            let content = self.content(origin, &name, &mut entry, sparse, whole);
            let content = content.map_err(|error| damaged(WHAT, error).in_file(origin.path.member(&name)))?;
            if let Some(content) = content {
                deliver(Member { name, content });
            }
            // What the crate skips by reading must not count as a header.
            let unread = if whole.is_some() { 0 } else { entry.size() };
            watch.header_bytes.set(Some(-i64::try_from(unread).unwrap_or(i64::MAX)));
        }
        watch.header_bytes.set(None);
        Ok(())
    }

    fn content<R: Read>(
        &self,
        origin: &Origin,
        name: &str,
        entry: &mut Entry<'_, R>,
        sparse: Option<Sparse>,
        whole: Option<&Blob>,
    ) -> Result<Option<Content>> {
        let (kind, size) = (entry.header().entry_type(), entry.size());
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        if let Some(whole) = whole.filter(|_| kind != EntryType::GNUSparse) {
            whole.slice(entry.raw_file_position(), size, "the member")?;
        }
        Ok(Some(match (kind, sparse, whole) {
            (EntryType::XGlobalHeader, ..) => return Ok(None),
            (EntryType::Directory, ..) => Content::Directory,
            (EntryType::Symlink, ..) => Content::link(&target)?,
            (EntryType::Link, ..) => Content::HardLink(member_name(&target)?),
            (EntryType::Char | EntryType::Block | EntryType::Fifo, ..) => Content::Read(None),
            (_, Some(sparse), _) => {
                let size = sparse.size;
                self.look_at(origin, name, size, &mut self.meter.output(sparse.expand(entry)?))?
            }
            (EntryType::GNUSparse, ..) => self.look_at(origin, name, size, &mut self.meter.output(entry))?,
            // Before directories had a type of their own, their names ended in a slash.
            _ if size == 0 && entry.path_bytes().ends_with(b"/") => Content::Directory,
            // As POSIX says, a member of an unknown type is a file.
            (_, _, Some(whole)) => Content::Held(whole.slice(entry.raw_file_position(), size, "the member")?),
            (_, _, None) => {
                self.meter.expect(size)?;
                self.look_at(origin, name, size, entry)?
            }
        }))
    }
}

/// What the `tar` crate does not tell about its reading.
#[derive(Default)]
struct Watch {
    /// It takes the end of the data for the end of the archive.
    met_the_end: Cell<bool>,
    /// While it looks for the next member, the bytes of header so far. It holds long names in memory, whatever their size.
    header_bytes: Cell<Option<i64>>,
}

impl Watch {
    fn check_ending(&self, ending: Ending) -> Result<()> {
        if ending == Ending::Marked && self.met_the_end.get() {
            return Err(Error::damaged(WHAT, "it has no end marker, so it was cut short and members may be missing"));
        }
        Ok(())
    }
}

struct Watched<'a, R> {
    inner: R,
    watch: &'a Watch,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.inner.read(buffer)?;
        self.watch.met_the_end.set(size == 0 && !buffer.is_empty());
        if let Some(so_far) = self.watch.header_bytes.get() {
            let so_far = so_far.saturating_add_unsigned(size as u64);
            self.watch.header_bytes.set(Some(so_far));
            limits::TAR_HEADER.check(so_far.try_into().unwrap_or(0))?;
        }
        Ok(size)
    }
}

impl<R: Seek> Seek for Watched<'_, R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.inner.seek(position)
    }
}
