//! Wheels, `.conda` packages and other zip files. Members are inflated in parallel.

use std::{
    cmp::Reverse,
    collections::HashSet,
    io::{self, Cursor, Read},
};

use flate2::CrcReader;
use rayon::prelude::*;
use zip::{CompressionMethod, ZipArchive};

use super::{
    MEMBER_COST, damaged,
    members::{Content, Member, Members, member_name},
};
use crate::{
    Blob, Cause, Error, Result,
    base::{
        bytes::{self, Reader as Fields},
        limits,
    },
    io::input::{
        found::Found,
        look::{self, Codec, HEAD_SIZE},
        meter::Meter,
        names::Promise,
        reader::{Origin, Reader},
    },
};

const WHAT: &str = "the zip file";

/// One member that is no directory, as the central directory describes it.
pub(crate) struct ZipMember<'a> {
    /// Its position in a [`ZipArchive`].
    pub(crate) index: usize,
    pub(crate) name: String,
    pub(crate) size: u64,
    is_link: bool,
    method: CompressionMethod,
    is_encrypted: bool,
    header_offset: u64,
    stored: &'a [u8],
    crc: u32,
}

impl ZipMember<'_> {
    /// Its bytes, charged to `meter`. Give the reader to [`ZipMember::check_crc`] once it is used up.
    pub(crate) fn open<'a>(&'a self, meter: &'a Meter) -> Result<CrcReader<Box<dyn Read + 'a>>> {
        let input = meter.input(self.stored);
        let decoder: Box<dyn Read> = match self.method {
            _ if self.is_encrypted => return Err(Error::refused("the member is encrypted")),
            CompressionMethod::STORE => Box::new(input),
            CompressionMethod::DEFLATE => Box::new(flate2::bufread::DeflateDecoder::new(input)),
            CompressionMethod::ZSTD => Codec::Zstd.decoder(input)?,
            CompressionMethod::XZ => Codec::Xz.decoder(input)?,
            CompressionMethod::BZIP2 => Codec::Bzip2.decoder(input)?,
            other => return Err(Error::invalid("the compression method", other, "stored, deflate, zstd, xz or bzip2")),
        };
        Ok(CrcReader::new(Box::new(meter.output(decoder))))
    }

    pub(crate) fn check_crc(&self, crc: &flate2::Crc) -> Result<()> {
        if crc.sum() != self.crc {
            return Err(Error::invalid("the CRC-32", format!("{:#010x}", crc.sum()), format!("{:#010x}", self.crc)));
        }
        Ok(())
    }
}

impl Reader<'_> {
    pub(super) fn read_zip(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        let (mut members, repeated) = members(data)?;
        self.meter.charge(MEMBER_COST * members.len() as u64)?;
        let is_conda_payload =
            |member: &ZipMember<'_>| member.name.starts_with("pkg-") && member.name.ends_with(".tar.zst");
        let is_conda =
            members.iter().any(|member| member.name == "metadata.json") && members.iter().any(is_conda_payload);
        members.retain(|member| !is_conda || is_conda_payload(member));

        // One library is often most of a wheel, so it must not be the last to start.
        let mut largest_first: Vec<_> = members.iter().enumerate().collect();
        largest_first.sort_by_key(|(_, member)| Reverse(member.size));
        let read = |(position, member): (usize, &ZipMember<'_>)| {
            let content = match self.inflate(origin, member, data) {
                Ok(Content::Held(data)) if is_conda => Content::read(self.read_payload(origin, data)),
                Ok(content) => self.settle(origin, &member.name, content),
                Err(error) => Content::read(origin.member_failed(&member.name, damaged("the zip member", error))),
            };
            (position, Member { name: member.name.clone(), content })
        };
        let within_limit = largest_first.into_iter().take_while(|_| self.meter.expect(0).is_ok());
        let mut read: Vec<_> = within_limit.par_bridge().map(read).collect();
        read.sort_by_key(|(position, _)| *position);
        let list = read.into_iter().map(|(_, member)| member).collect();
        let found = self.gather(origin, Members { list, error: repeated });
        // Members that were not reached must not look as if they had been read.
        if !found.inputs.errors.iter().any(|error| matches!(error.cause(), Cause::Limit { .. })) {
            self.meter.expect(0)?;
        }
        Ok(found)
    }

    fn inflate(&self, origin: &Origin, member: &ZipMember<'_>, zip: &Blob) -> Result<Content> {
        let path = origin.path.member(&member.name);
        let is_in_place = member.method == CompressionMethod::STORE && !member.is_encrypted && !member.is_link;
        if is_in_place && look::is_worth_reading(&path, bytes::head(member.stored, HEAD_SIZE as u64)) {
            let mut crc = flate2::Crc::new();
            crc.update(member.stored);
            member.check_crc(&crc)?;
            return Ok(Content::Held(zip.share(member.stored)));
        }
        let mut stream = member.open(&self.meter)?;
        let content = if member.is_link {
            Content::link(&Blob::read_exactly(&mut stream, limits::PATH_LENGTH.check(member.size)?, self.memory)?)?
        } else {
            self.look_at(origin, &member.name, member.size, &mut stream)?
        };
        // Damage to its first bytes makes code look like data. Programs have no suffix to tell them by.
        let may_be_code = Promise::of(&path).is_some() || !path.name().contains('.') || path.ends_with(".exe");
        if may_be_code || !matches!(content, Content::Read(_)) {
            io::copy(&mut stream, &mut io::sink())?;
            member.check_crc(stream.crc())?;
        }
        Ok(content)
    }
}

/// The members in the order of their bytes, and an error if a name comes twice: only its last member is in the list.
pub(crate) fn members(data: &[u8]) -> Result<(Vec<ZipMember<'_>>, Option<Error>)> {
    let damaged = |error| Error::damaged(WHAT, error);
    let mut archive = ZipArchive::new(Cursor::new(data)).map_err(damaged)?;
    let mut members = Vec::with_capacity(archive.len());
    for index in 0..archive.len() {
        let file = archive.by_index_raw(index).map_err(damaged)?;
        if file.is_dir() {
            continue;
        }
        members.push(ZipMember {
            index,
            name: member_name(String::from_utf8_lossy(file.name_raw()).replace('\\', "/").as_bytes())?,
            size: file.size(),
            is_link: file.is_symlink(),
            method: file.compression(),
            is_encrypted: file.encrypted(),
            header_offset: file.header_start(),
            stored: bytes::slice(data, file.data_start().unwrap_or_default(), file.compressed_size(), "a zip member")?,
            crc: file.crc32(),
        });
    }
    // Members that share their bytes are how a small zip is made to unpack without end.
    members.sort_by_key(|member| member.header_offset);
    let end = |member: &ZipMember<'_>| bytes::offset_in(data, member.stored) + member.stored.len() as u64;
    if let Some([first, second]) = members.array_windows().find(|[first, second]| second.header_offset < end(first)) {
        let reason = format!("the members {} and {} overlap", first.name, second.name);
        return Err(Error::damaged(WHAT, reason).at(second.header_offset));
    }
    // The crate takes the last directory that it can find, which in a zip that was cut short belongs to a zip inside it.
    if archive.offset() > 0 && data.starts_with(b"PK") {
        return Err(Error::damaged(
            WHAT,
            "its directory does not describe its start, so it is cut short or joined to another",
        ));
    }
    let error = unlisted_member(bytes::tail(data, archive.central_directory_start()), archive.len())?;
    Ok((members, error))
}

/// Why `directory` has more records than the `listed` ones that the crate gives, if it has.
fn unlisted_member(directory: &[u8], listed: usize) -> Result<Option<Error>> {
    let mut fields = Fields::new(directory);
    let mut names = HashSet::new();
    while fields.rest().starts_with(b"PK\x01\x02") {
        fields.take(28, WHAT)?;
        let (name_size, extra_size, comment_size) = (fields.u16(WHAT)?, fields.u16(WHAT)?, fields.u16(WHAT)?);
        fields.take(12, WHAT)?;
        let name = fields.take(name_size.into(), WHAT)?;
        fields.take(u64::from(extra_size) + u64::from(comment_size), WHAT)?;
        if !names.insert(name) && !name.ends_with(b"/") {
            let name = String::from_utf8_lossy(name);
            return Ok(Some(Error::damaged(
                WHAT,
                format!("it holds {name} twice, and tools differ in which they unpack"),
            )));
        }
    }
    Ok((names.len() > listed).then(|| Error::damaged(WHAT, "its directory has more members than it says")))
}
