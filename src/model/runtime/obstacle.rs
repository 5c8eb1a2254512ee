//! What can keep a GPU from the code in a bundle.

use std::fmt;

use crate::target::{TargetId, Version};

/// How much of a plain bundle HIP passes to [`Matcher::Lookup`](super::Matcher::Lookup).
pub const TABLE_WINDOW: u64 = 4096;

/// Something that a release cannot read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TooOld {
    /// Such as "code object v6".
    pub what: String,
    /// The first release that can; `None` if no known one does.
    pub since: Option<Version>,
    /// How to build without it.
    pub avoid: String,
    /// Whether the entry is picked and then fails to load, and is not merely passed over.
    pub is_unloadable: bool,
    /// What is unconfirmed about this limit.
    pub doubt: Option<&'static str>,
}

/// Why a GPU gets no code from a bundle.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// No entry is for its processor.
    NoCode,
    /// The entry for its processor needs a feature set the other way.
    Features(TargetId),
    /// The entry that fits has this ID, which the runtime does not match.
    Spelling(String),
    /// The entry that fits is listed past [`TABLE_WINDOW`].
    TableTooLong,
    /// The entry that is picked holds code for this other target.
    Mislabelled(TargetId),
    /// The search stops at this kpack archive, which announces the GPU and lacks the bundle.
    HollowArchive(String),
    /// The release cannot read the bundle, or the entry that fits.
    TooOld(TooOld),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCode => f.write_str("there is no code for its processor"),
            Self::Features(built) => write!(f, "the code is for {built}, and the GPU's features are set otherwise"),
            Self::Spelling(id) => write!(f, "the runtime does not match the spelling {id}"),
            Self::TableTooLong => write!(f, "its entry is listed past the {TABLE_WINDOW} bytes that the runtime reads"),
            Self::HollowArchive(archive) => write!(f, "the search stops at {archive}, which lacks it"),
            Self::Mislabelled(built) => write!(f, "the entry with its name holds code for {built}"),
            Self::TooOld(TooOld { what, since: Some(since), .. }) => write!(f, "{what} needs ROCm {since} or later"),
            Self::TooOld(TooOld { what, .. }) => write!(f, "no known ROCm release reads {what}"),
        }
    }
}
