//! Static archives. Headers and the symbol index are patched where they are, so names, dates and order all stay.

use object::{
    archive::Header,
    pod,
    read::archive::{ArchiveFile, ArchiveKind},
};

use super::{edits::Edits, host, plan::Plan};
use crate::{
    Artifact, Error, Result,
    base::bytes::{self, Reader},
    format::bundle::Pieces,
};

const HEADER_SIZE: u64 = size_of::<Header>() as u64;

pub(super) fn damaged(error: object::Error) -> Error {
    Error::damaged("the archive", error)
}

pub(super) fn rewrite<'a>(artifact: &'a Artifact, mut plans: &'a [Plan<'_>]) -> Result<Pieces<'a>> {
    let data = &*artifact.data;
    let archive = ArchiveFile::parse(data).map_err(damaged)?;
    if !matches!(archive.kind(), ArchiveKind::Gnu | ArchiveKind::Gnu64 | ArchiveKind::Coff | ArchiveKind::Unknown) {
        return Err(Error::refused("only GNU and Windows archives can be rewritten; rewrite its members instead"));
    }
    let mut edits = Edits::new(data);
    // Where each member's header was, and is now.
    let mut headers = Vec::new();
    let mut growth = 0_u64;
    for member in archive.members() {
        let member = member.map_err(damaged)?;
        let (Some(header), (offset, size)) = (member.header(), member.file_range()) else { continue };
        let header_offset = bytes::offset_in(data, pod::bytes_of(header));
        headers.push((header_offset, header_offset.wrapping_add(growth)));

        let own;
        (own, plans) = plans.split_at(plans.partition_point(|plan| plan.bundle.offset < offset + size));
        let Some(changed) = own.iter().find(|plan| plan.changes()) else { continue };
        let rewritten = host::rewrite_file(artifact, member.data(data).map_err(damaged)?, own);
        let mut rewritten = rewritten.map_err(|error| error.in_member(changed.bundle.member.as_deref()))?;
        // A long name may lie between the header and the data, and counts in the size.
        let stated = offset - header_offset - HEADER_SIZE + rewritten.size();
        edits.set(&header.size, format!("{stated:<10}").into_bytes().try_into().map_err(|_| too_large())?);
        if stated % 2 == 1 {
            rewritten.push(&b"\n"[..]);
        }
        let old = offset..(offset + size).next_multiple_of(2).min(data.len() as u64);
        growth = growth.wrapping_add(rewritten.size()).wrapping_sub(old.end - old.start);
        edits.replace(old, rewritten);
    }
    for (field, encoding) in index_fields(data, archive.kind())? {
        let old = encoding.read(field);
        let found = headers.binary_search_by_key(&old, |(old, _)| *old).ok().and_then(|found| headers.get(found));
        let (_, new) = found.ok_or_else(|| Error::invalid("an offset in the symbol index", old, "that of a member"))?;
        edits.overwrite(bytes::offset_in(data, field), &encoding.write(*new).ok_or_else(too_large)?);
    }
    edits.finish()
}

fn too_large() -> Error {
    Error::refused("the archive would grow too large for its format; rewrite its members instead")
}

/// How a symbol index stores its integers.
#[derive(Clone, Copy)]
enum Encoding {
    Big32,
    Big64,
    Little32,
}

impl Encoding {
    fn width(self) -> usize {
        if matches!(self, Self::Big64) { 8 } else { 4 }
    }

    fn read(self, field: &[u8]) -> u64 {
        let next = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        if matches!(self, Self::Little32) { field.iter().rfold(0, next) } else { field.iter().fold(0, next) }
    }

    fn write(self, value: u64) -> Option<Vec<u8>> {
        Some(match self {
            Self::Big32 => u32::try_from(value).ok()?.to_be_bytes().into(),
            Self::Big64 => value.to_be_bytes().into(),
            Self::Little32 => u32::try_from(value).ok()?.to_le_bytes().into(),
        })
    }
}

/// The member offsets in the symbol index. Each index is a leading member that starts with a count and that many
/// offsets; Windows has two.
fn index_fields(data: &[u8], kind: ArchiveKind) -> Result<Vec<(&[u8], Encoding)>> {
    const WHAT: &str = "the symbol index";
    let indexes: &[(&[u8], Encoding)] = match kind {
        ArchiveKind::Gnu64 => &[(b"/SYM64/ ", Encoding::Big64)],
        _ => &[(b"/ ", Encoding::Big32), (b"/ ", Encoding::Little32)],
    };
    let mut fields = Vec::new();
    let mut position = object::archive::MAGIC.len() as u64;
    for (name, encoding) in indexes {
        let Ok((header, rest)) = pod::from_bytes::<Header>(bytes::tail(data, position)) else { break };
        if !header.name.starts_with(name) {
            break;
        }
        let size = String::from_utf8_lossy(&header.size).trim().parse().map_err(|error| Error::damaged(WHAT, error))?;
        let mut index = Reader::new(bytes::slice(rest, 0, size, WHAT)?);
        let count = encoding.read(index.take(encoding.width() as u64, WHAT)?);
        let offsets = index.take(count.saturating_mul(encoding.width() as u64), WHAT)?;
        fields.extend(offsets.chunks(encoding.width()).map(|field| (field, *encoding)));
        position += HEADER_SIZE + size.next_multiple_of(2);
    }
    Ok(fields)
}
