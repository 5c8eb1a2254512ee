//! The account of a bundle that was written.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::part::Part;
use crate::{format::bundle::compressed, target::TargetId};

/// A bundle that was written.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Packed {
    /// The file that holds the bundle.
    pub path: String,
    /// The size of the bundle in bytes.
    pub size: u64,
    /// Null for a plain bundle.
    pub compression: Option<compressed::Header>,
    /// Its entries.
    pub entries: Vec<PackedEntry>,
}

impl Packed {
    pub(crate) fn of(parts: &[Part], size: u64, compression: Option<compressed::Header>, path: &Path) -> Self {
        let entry = |part: &Part| PackedEntry {
            id: part.id.to_string(),
            target: part.id.target(),
            size: part.data.len() as u64,
            source: part.path.display().to_string(),
        };
        Self { path: path.display().to_string(), size, compression, entries: parts.iter().map(entry).collect() }
    }
}

/// One entry that was written.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PackedEntry {
    /// Its ID.
    pub id: String,
    /// Null for a host entry.
    pub target: Option<TargetId>,
    /// The payload's size.
    pub size: u64,
    /// The file that it came from; empty for an added host entry.
    pub source: String,
}
