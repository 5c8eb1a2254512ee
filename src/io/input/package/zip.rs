//! Wheels, `.conda` packages and other zip files. Members are inflated in parallel.

use std::{
    cmp::Reverse,
    io::{Cursor, Read},
};

use rayon::prelude::*;
use zip::{CompressionMethod, ZipArchive};

use super::{Codec, Found, MEMBER_COST, Origin, Reader, damaged, failed};
use crate::{Blob, Cause, Error, Result, base::bytes, io::input::look};

const WHAT: &str = "the zip file";

struct Member<'a> {
    name: String,
    method: CompressionMethod,
    is_encrypted: bool,
    header_offset: u64,
    stored: &'a [u8],
    size: u64,
    crc: u32,
}

impl Reader<'_> {
    pub(super) fn read_zip(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        let mut members = members(data)?;
        self.meter.charge(MEMBER_COST * members.len() as u64)?;
        let is_conda_payload =
            |member: &Member<'_>| member.name.starts_with("pkg-") && member.name.ends_with(".tar.zst");
        let is_conda =
            members.iter().any(|member| member.name == "metadata.json") && members.iter().any(is_conda_payload);
        members.retain(|member| !is_conda || is_conda_payload(member));

        // One library is often most of a wheel, so it must not be the last to start.
        let mut largest_first: Vec<_> = members.iter().enumerate().collect();
        largest_first.sort_by_key(|(_, member)| Reverse(member.size));
        let read = |(position, member): (usize, &Member<'_>)| {
            let origin = if is_conda { origin.payload() } else { origin.member(&member.name) };
            let found = match self.inflate(&origin, member, data) {
                Ok(Some(data)) => self.read(&origin, data),
                Ok(None) => Found::named(&origin.path, None),
                Err(error) => failed(&origin, damaged("the zip member", error)),
            };
            (position, found)
        };
        let within_limit = largest_first.into_iter().take_while(|_| self.meter.expect(0).is_ok());
        let mut found: Vec<_> = within_limit.par_bridge().map(read).collect();
        found.sort_by_key(|(position, _)| *position);
        let found = found.into_iter().map(|(_, found)| found).fold(Found::default(), Found::merge);
        // Members that were not reached must not look as if they had been read.
        let has_said_so = found.inputs.errors.iter().any(|error| matches!(error.cause(), Cause::Limit { .. }));
        self.meter.expect(0).or_else(|error| if has_said_so { Ok(()) } else { Err(error) }).map(|()| found)
    }

    fn inflate(&self, origin: &Origin, member: &Member<'_>, zip: &Blob) -> Result<Option<Blob>> {
        let input = self.meter.input(member.stored);
        let inflate = |decoder: &mut dyn Read| self.look_at(origin, member.size, &mut self.meter.output(decoder));
        let data = match member.method {
            _ if member.is_encrypted => return Err(Error::refused("the member is encrypted")),
            CompressionMethod::STORE => {
                look::is_worth_reading(&origin.path, bytes::head(member.stored, 512)).then(|| zip.share(member.stored))
            }
            CompressionMethod::DEFLATE => inflate(&mut flate2::bufread::DeflateDecoder::new(input))?,
            CompressionMethod::ZSTD => inflate(&mut Codec::Zstd.decoder(input)?)?,
            CompressionMethod::XZ => inflate(&mut Codec::Xz.decoder(input)?)?,
            other => return Err(Error::invalid("the compression method", other, "stored, deflate, zstd or xz")),
        };
        let mut crc = flate2::Crc::new();
        if data.as_ref().inspect(|data| crc.update(data)).is_some() && crc.sum() != member.crc {
            return Err(Error::invalid("the CRC-32", format!("{:#010x}", crc.sum()), format!("{:#010x}", member.crc)));
        }
        Ok(data)
    }
}

fn members(data: &[u8]) -> Result<Vec<Member<'_>>> {
    let damaged = |error| Error::damaged(WHAT, error);
    let mut archive = ZipArchive::new(Cursor::new(data)).map_err(damaged)?;
    let mut members = Vec::with_capacity(archive.len());
    for index in 0..archive.len() {
        let file = archive.by_index_raw(index).map_err(damaged)?;
        let stored = bytes::slice(data, file.data_start().unwrap_or_default(), file.compressed_size(), "a zip member")?;
        members.extend((!file.is_dir()).then(|| Member {
            name: String::from_utf8_lossy(file.name_raw()).replace('\\', "/"),
            method: file.compression(),
            is_encrypted: file.encrypted(),
            header_offset: file.header_start(),
            stored,
            size: file.size(),
            crc: file.crc32(),
        }));
    }
    // Members that share their bytes are how a small zip is made to unpack without end.
    members.sort_by_key(|member| member.header_offset);
    let end = |member: &Member<'_>| bytes::offset_in(data, member.stored) + member.stored.len() as u64;
    if let Some([first, second]) = members.array_windows().find(|[first, second]| second.header_offset < end(first)) {
        let reason = format!("the members {} and {} overlap", first.name, second.name);
        return Err(Error::damaged(WHAT, reason).at(second.header_offset));
    }
    Ok(members)
}
