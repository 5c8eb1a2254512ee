//! The first look: what a file is, going by its first bytes.

use std::{
    io::{self, Read},
    ops::Deref,
};

use super::stream::Codec;
use crate::{
    Artifact, Location,
    base::bytes,
    format::{aks2, tensile},
};

/// Enough for a tar header.
const HEAD_SIZE: usize = 512;

/// The first bytes of a file.
pub(super) struct Head(Vec<u8>);

impl Head {
    pub(super) fn read(reader: &mut dyn Read) -> io::Result<Self> {
        let mut head = Vec::with_capacity(HEAD_SIZE);
        reader.take(HEAD_SIZE as u64).read_to_end(&mut head).map(|_| Self(head))
    }
}

impl Deref for Head {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// A format that holds other files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Package {
    Zip,
    Tar,
    Debian,
    Aks2,
    ThinArchive,
    Compressed(Codec),
    /// Known only so that it is refused, and not passed over in silence.
    TarBzip2,
}

impl Package {
    pub(super) fn of(path: &Location, head: &[u8]) -> Option<Self> {
        Some(match head {
            _ if matches!(bytes::tail(head, 257), [b'u', b's', b't', b'a', b'r', 0 | b' ', ..]) => Self::Tar,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            _ if head.starts_with(b"!<arch>\ndebian-binary") => Self::Debian,
            _ if head.starts_with(&object::archive::THIN_MAGIC) => Self::ThinArchive,
            _ if aks2::Archive::starts(head) => Self::Aks2,
            [b'B', b'Z', b'h', ..] if path.ends_with(".tar.bz2") => Self::TarBzip2,
            _ => Self::Compressed(Codec::of(head)?),
        })
    }
}

/// Whether the file that starts with `head` can hold device code, or say where some is.
pub(super) fn is_worth_reading(path: &Location, head: &[u8]) -> bool {
    Artifact::may_start_with(head) || Package::of(path, head).is_some() || is_tensile_index(path)
}

/// Tensile's indexes have no magic, and the libraries too find them by name.
pub(super) fn tensile_name(path: &Location) -> Option<tensile::Name<'_>> {
    tensile::Name::parse(path.name())
}

pub(super) fn is_tensile_index(path: &Location) -> bool {
    tensile_name(path).is_some_and(|name| name.role == tensile::Role::Index)
}
