//! The offload kind: the first field of an entry ID, which says what runtime the entry is for.

use std::fmt;

/// The runtime that an entry is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum OffloadKind<'a> {
    /// The host's own entry.
    Host,
    /// HIP, with the target in the ELF header.
    Hip,
    /// HIP, with the target in the ID.
    HipV4,
    /// HIP's predecessor, whose entries HIP still takes.
    Hcc,
    /// OpenMP.
    OpenMp,
    /// Any other, as it is spelt.
    Other(&'a str),
}

impl<'a> OffloadKind<'a> {
    /// Its spelling in an entry ID.
    pub fn as_str(self) -> &'a str {
        match self {
            Self::Host => "host",
            Self::Hip => "hip",
            Self::HipV4 => "hipv4",
            Self::Hcc => "hcc",
            Self::OpenMp => "openmp",
            Self::Other(name) => name,
        }
    }

    /// Whether the entry is for HIP's runtime, under any of its names.
    pub fn is_for_hip(self) -> bool {
        matches!(self, Self::Hip | Self::HipV4 | Self::Hcc)
    }
}

impl<'a> From<&'a str> for OffloadKind<'a> {
    fn from(name: &'a str) -> Self {
        let known = [Self::Host, Self::Hip, Self::HipV4, Self::Hcc, Self::OpenMp];
        known.into_iter().find(|kind| kind.as_str() == name).unwrap_or(Self::Other(name))
    }
}

impl fmt::Display for OffloadKind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
