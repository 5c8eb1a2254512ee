//! Tar files, in one pass. Headers are copied as they are, so owners, dates, modes and extended attributes stay.

use std::{
    collections::HashSet,
    io::{self, Read, Write},
    path::{Component, Path, PathBuf},
};

use liblzma::{stream::MtStreamBuilder, write::XzEncoder};
use tar::{Archive, Builder, Entry, EntryType, Header, PaxExtensions};

use super::{Change, Job, damaged, read_head};
use crate::{Blob, Error, Result, io::input::look::Codec};

/// What `xz` and `gzip` use unless told otherwise.
const USUAL_LEVEL: u32 = 6;
/// The most that zstd can spend before it is slower than gzip.
const ZSTD_LEVEL: i32 = 12;
/// Each takes some hundreds of megabytes.
const MOST_XZ_THREADS: usize = 8;
/// Far more than the names and attributes of one file take.
const MOST_EXTENSION_SIZE: u64 = 16 << 20;

pub(super) fn rewrite(job: &Job<'_>, from: Option<Codec>, to: Option<Codec>, out: &mut dyn Write) -> Result<()> {
    let mut input: Box<dyn Read> = match from {
        Some(codec) => Box::new(job.meter.inflate(codec, job.data)?),
        None => Box::new(&**job.data),
    };
    let Some(codec) = to else { return copy(job, &mut input, out) };
    match codec {
        Codec::Gzip => {
            let mut encoder = flate2::write::GzEncoder::new(out, flate2::Compression::new(USUAL_LEVEL));
            copy(job, &mut input, &mut encoder)?;
            encoder.finish()?;
        }
        Codec::Xz => {
            // The blocks, and so the bytes, are the same for any number of threads.
            let threads = u32::try_from(rayon::current_num_threads().min(MOST_XZ_THREADS)).unwrap_or(1);
            let stream = MtStreamBuilder::new()
                .threads(threads)
                .preset(USUAL_LEVEL)
                .check(liblzma::stream::Check::Crc64)
                .encoder();
            let mut encoder = XzEncoder::new_stream(out, stream.map_err(io::Error::from)?);
            copy(job, &mut input, &mut encoder)?;
            encoder.finish()?;
        }
        Codec::Zstd => {
            let mut encoder = zstd::Encoder::new(out, ZSTD_LEVEL)?;
            encoder.include_checksum(true)?;
            copy(job, &mut input, &mut encoder)?;
            encoder.finish()?;
        }
        Codec::Bzip2 => {
            let mut encoder = bzip2::write::BzEncoder::new(out, bzip2::Compression::best());
            copy(job, &mut input, &mut encoder)?;
            encoder.finish()?;
        }
    }
    Ok(())
}

fn copy(job: &Job<'_>, input: &mut dyn Read, out: &mut dyn Write) -> Result<()> {
    let mut copier = Copier { job, builder: Builder::new(out), extensions: Vec::new(), dropped: HashSet::new() };
    let mut run = || {
        for entry in Archive::new(&mut *input).entries()?.raw(true) {
            copier.take(&mut entry?)?;
        }
        // The stream's checksum comes after the last member.
        io::copy(input, &mut io::sink())?;
        Ok(copier.builder.finish()?)
    };
    run().map_err(|error| damaged("the tar file", error))
}

struct Copier<'a> {
    job: &'a Job<'a>,
    builder: Builder<&'a mut dyn Write>,
    /// The records that give the next member a long name or other attributes.
    extensions: Vec<(Header, Vec<u8>)>,
    /// The members that were left out, so that links to them are too.
    dropped: HashSet<PathBuf>,
}

impl Copier<'_> {
    fn take(&mut self, entry: &mut Entry<'_, impl Read>) -> Result<()> {
        let (mut header, size) = (entry.header().clone(), entry.size());
        let kind = header.entry_type();
        if matches!(kind, EntryType::GNULongName | EntryType::GNULongLink | EntryType::XHeader) {
            let held: u64 = self.extensions.iter().map(|(_, data)| data.len() as u64 + 512).sum();
            if held.saturating_add(size) > MOST_EXTENSION_SIZE {
                return Err(Error::invalid("the size of a member's extended header", size, "at most 16 MiB"));
            }
            self.extensions.push((header, Blob::read_exactly(entry, size, self.job.data.budget())?.to_vec()));
            return Ok(());
        }
        let name = self.extended(EntryType::GNULongName, "path").unwrap_or_else(|| lossy(&header.path_bytes()));
        let path = self.job.path.member(&name);
        let is_sparse = kind == EntryType::GNUSparse;
        if is_sparse || self.pax("size").is_some_and(|stated| stated != size.to_string()) {
            return Err(Error::refused("a member that is sparse, or of 8 GiB or more, cannot be copied").in_file(path));
        }

        let mut head = Vec::new();
        let change = match kind {
            EntryType::Link | EntryType::Symlink => {
                let stored = || lossy(&header.link_name_bytes().unwrap_or_default());
                let target = self.extended(EntryType::GNULongLink, "linkpath").unwrap_or_else(stored);
                // A hard link counts from the top, and a symbolic one from where it is.
                let target =
                    if kind == EntryType::Link { target.into() } else { Path::new(&name).with_file_name(target) };
                let is_dropped =
                    self.job.editor.drops_by_name(&path, None) || self.dropped.contains(&normalized(&target));
                if is_dropped { Change::Drop } else { Change::Keep }
            }
            EntryType::Regular | EntryType::Continuous if self.job.editor.drops_by_name(&path, Some(size)) => {
                Change::Drop
            }
            EntryType::Regular | EntryType::Continuous => {
                head = read_head(entry)?;
                match self.job.read_if_code(&path, &head, size, entry)? {
                    None => Change::Keep,
                    Some(data) => match self.job.editor.edit(&path, &data)? {
                        Change::Keep => Change::Replace(data),
                        change => change,
                    },
                }
            }
            _ => Change::Keep,
        };
        match change {
            Change::Keep => self.append(&header, &mut head.as_slice().chain(entry)),
            Change::Replace(data) => {
                if data.len() as u64 != size {
                    header.set_size(data.len() as u64);
                    header.set_cksum();
                }
                self.append(&header, &mut &*data)
            }
            Change::Drop => {
                self.dropped.insert(normalized(Path::new(&name)));
                self.extensions.clear();
                Ok(())
            }
        }
    }

    fn append(&mut self, header: &Header, data: &mut dyn Read) -> Result<()> {
        for (header, data) in self.extensions.drain(..) {
            self.builder.append(&header, data.as_slice())?;
        }
        Ok(self.builder.append(header, data)?)
    }

    /// A name that the next member has in a GNU record of `kind`, or under a pax `key`.
    fn extended(&self, kind: EntryType, key: &str) -> Option<String> {
        match self.extensions.iter().find(|(header, _)| header.entry_type() == kind) {
            Some((_, name)) => Some(lossy(name.strip_suffix(&[0]).unwrap_or(name))),
            None => self.pax(key),
        }
    }

    fn pax(&self, key: &str) -> Option<String> {
        let (_, records) = self.extensions.iter().find(|(header, _)| header.entry_type() == EntryType::XHeader)?;
        let found = PaxExtensions::new(records).map_while(Result::ok).find(|it| it.key_bytes() == key.as_bytes())?;
        Some(lossy(found.value_bytes()))
    }
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => drop(normal.pop()),
            _ => {}
        }
    }
    normal
}
