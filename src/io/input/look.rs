//! The first look: what a file is, going by its first bytes.

use std::{
    io::{self, Read},
    ops::Deref,
};

use crate::{
    Artifact, Location,
    base::bytes,
    format::{aks2, iree, tensile},
};

/// Enough for a tar header.
pub(super) const HEAD_SIZE: usize = 512;

/// The first bytes of a file.
pub(super) struct Head(Vec<u8>);

impl Head {
    pub(super) fn read(reader: &mut dyn Read) -> io::Result<Self> {
        let mut head = Vec::with_capacity(HEAD_SIZE);
        reader.take(HEAD_SIZE as u64).read_to_end(&mut head)?;
        Ok(Self(head))
    }
}

impl Deref for Head {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// A compression format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Codec {
    Gzip,
    Xz,
    Zstd,
    Bzip2,
}

impl Codec {
    pub(crate) fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // `pzstd` starts with a frame that decoders skip.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, 0x26, ..] => Some(Self::Bzip2),
            _ => None,
        }
    }
}

/// A format that holds other files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Package {
    Zip,
    Tar,
    Cpio,
    Debian,
    Rpm,
    Squashfs,
    Sif,
    /// A small program, followed by a squashfs.
    AppImage,
    Aks2,
    ThinArchive,
    Compressed(Codec),
}

impl Package {
    pub(crate) fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            _ if is_tar_header(head) => Self::Tar,
            _ if iree::is_module(head) => return None,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            // A Python application that runs as it is.
            [b'#', b'!', ..] if memchr::memmem::find(head, b"\nPK\x03\x04").is_some() => Self::Zip,
            _ if is_cpio_header(head) => Self::Cpio,
            _ if head.starts_with(b"!<arch>\ndebian-binary") => Self::Debian,
            [0xed, 0xab, 0xee, 0xdb, ..] => Self::Rpm,
            _ if head.starts_with(b"hsqs") && bytes::tail(head, 28).starts_with(&[4, 0]) => Self::Squashfs,
            _ if bytes::tail(head, 32).starts_with(b"SIF_MAGIC\0") => Self::Sif,
            [0x7f, b'E', b'L', b'F', 2, 1, _, _, b'A', b'I', 2, ..] => Self::AppImage,
            _ if head.starts_with(&object::archive::THIN_MAGIC) => Self::ThinArchive,
            _ if aks2::Archive::starts(head) => Self::Aks2,
            _ => Self::Compressed(Codec::of(head)?),
        })
    }
}

fn is_tar_header(head: &[u8]) -> bool {
    if matches!(bytes::tail(head, 257), [b'u', b's', b't', b'a', b'r', 0 | b' ', ..]) {
        return true;
    }
    // The oldest format has no magic, only a checksum, in which its own field counts as spaces.
    let (Some(header), Some(field)) = (head.get(..HEAD_SIZE), head.get(148..156)) else { return false };
    let digits = str::from_utf8(field).unwrap_or_default().trim_matches([' ', '\0']);
    let sum = |bytes: &[u8]| bytes.iter().copied().map(u32::from).sum::<u32>();
    field.contains(&0) && u32::from_str_radix(digits, 8).is_ok_and(|stated| stated == sum(header) - sum(field) + 8 * 32)
}

fn is_cpio_header(head: &[u8]) -> bool {
    match head {
        [b'0', b'7', b'0', b'7', b'0', b'1' | b'2' | b'7', fields @ ..] => {
            fields.get(..70).is_some_and(|fields| fields.iter().all(u8::is_ascii_hexdigit))
        }
        // The binary format's magic is too short to trust, so its name must also end where it says.
        [0xc7, 0x71, ..] => {
            let &[low, high, ..] = bytes::tail(head, 20) else { return false };
            let name_end = bytes::tail(head, 26).iter().position(|byte| *byte == 0);
            name_end.is_some_and(|end| end > 0 && end + 1 == usize::from(u16::from_le_bytes([low, high])))
        }
        _ => false,
    }
}

/// Whether the file that starts with `head` can hold device code, or say where some is.
pub(crate) fn is_worth_reading(path: &Location, head: &[u8]) -> bool {
    Artifact::may_start_with(head) || Package::of(head).is_some() || is_tensile_index(path)
}

/// Tensile's indexes have no magic, and the libraries too find them by name.
pub(super) fn tensile_name(path: &Location) -> Option<tensile::Name<'_>> {
    tensile::Name::parse(path.name())
}

pub(super) fn is_tensile_index(path: &Location) -> bool {
    tensile_name(path).is_some_and(|name| name.role == tensile::Role::Index)
}
