//! Tensile's library directory, where rocBLAS and hipBLASLt keep their kernels: what its files' names mean, and which files
//! an index names.

use std::{collections::BTreeSet, io::Read};

use crate::{
    Blob, Error, Result,
    base::{limits, msgpack::Cursor},
    target::TargetId,
};

/// How the names of indexes, shards and their code start.
pub const PREFIX: &str = "TensileLibrary";
/// The subject of the file of kernels that every problem type may need.
pub const HELPER_KERNELS: &str = "Kernels.so-000";
/// The subject of the file that tells hipBLASLt which shard holds each solution.
pub const MAPPING: &str = "TensileLiteLibrary_lazy";

/// What a file of the directory is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The file that the library opens first. Its presence decides whether a GPU is supported.
    Index,
    /// A part of an index, or the map of those parts, opened on demand.
    Shard,
    /// Kernels.
    Code,
}

/// What a file's name says of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name<'a> {
    /// What the file is for.
    pub role: Role,
    /// The name without its suffix and its XNACK setting. Files with the same stem are alternatives.
    pub stem: &'a str,
    /// `None` for a file that serves every GPU.
    pub target: Option<TargetId>,
}

impl<'a> Name<'a> {
    /// `None` if Tensile does not name a file so.
    ///
    /// ```
    /// let name = gfxbin::tensile::Name::parse("Kernels.so-000-gfx90a-xnack-.hsaco").unwrap();
    /// assert_eq!(name.target.unwrap().to_string(), "gfx90a:xnack-");
    /// ```
    pub fn parse(name: &'a str) -> Option<Self> {
        if ![PREFIX, HELPER_KERNELS, MAPPING].iter().any(|start| name.starts_with(start)) {
            return None;
        }
        let (stem, suffix) = name.strip_suffix(".zlib").unwrap_or(name).rsplit_once('.')?;
        let (stem, xnack) = match (stem.strip_suffix("-xnack+"), stem.strip_suffix("-xnack-")) {
            (Some(stem), _) => (stem, Some(true)),
            (_, Some(stem)) => (stem, Some(false)),
            _ => (stem, None),
        };
        let (subject, processor) = split_stem(stem);
        let role = match (suffix, subject.strip_prefix(PREFIX)) {
            ("co" | "hsaco", _) => Role::Code,
            ("dat" | "yaml", Some("" | "_lazy")) => Role::Index,
            ("dat" | "yaml", _) => Role::Shard,
            _ => return None,
        };
        Some(Self { role, stem, target: processor.map(|target| target.with_feature("xnack", xnack)) })
    }
}

/// A stem as what its files are about, such as `TensileLibrary_lazy`, and the processor that they are for.
pub fn split_stem(stem: &str) -> (&str, Option<TargetId>) {
    let Some(start) = stem.rfind("gfx") else { return (stem.trim_end_matches("_Mapping"), None) };
    let (subject, rest) = stem.split_at(start);
    let processor = rest.split('_').next().unwrap_or(rest);
    // `gfx1250v0` is a build for gfx1250.
    let processor = if processor.contains('-') { processor } else { processor.split('v').next().unwrap_or(processor) };
    (subject.trim_end_matches(['_', '-']), Some(TargetId::new(processor)))
}

/// Whether a directory of this name holds the files for one processor.
pub(crate) fn is_subdirectory(name: &str) -> bool {
    name.starts_with("gfx")
}

/// The stems of the shards that an index names. Its `name` tells the format, as it does to Tensile.
pub fn shards(name: &str, index: &Blob) -> Result<BTreeSet<String>> {
    if let Some(name) = name.strip_suffix(".zlib").filter(|name| !name.ends_with(".zlib")) {
        let limit = limits::unpacked_size(index.len() as u64);
        let inflated =
            Blob::read(&mut flate2::bufread::ZlibDecoder::new(&**index).take(limit.most + 1), index.budget());
        let inflated = inflated.map_err(|error| Error::damaged("the compressed Tensile index", error.cause()))?;
        limit.check(inflated.len() as u64)?;
        return shards(name, &inflated).map_err(Error::in_inflated_data);
    }
    let stems = if name.ends_with(".yaml") { shards_in_yaml(index) } else { shards_in_messagepack(index)? };
    Ok(stems.into_iter().map(str::to_owned).collect())
}

fn shards_in_messagepack(index: &[u8]) -> Result<BTreeSet<&str>> {
    // A damaged index must not pass for one that names nothing.
    Cursor::new(index).map("the Tensile index", |_, value| value.skip().map(drop))?;
    let mut shards = BTreeSet::new();
    if memchr::memmem::find(index, PREFIX.as_bytes()).is_some() {
        let mut cursor = Cursor::new(index);
        while !cursor.rest().is_empty() {
            shards.extend(cursor.token()?.text().filter(|text| is_shard(text)));
        }
    }
    Ok(shards)
}

fn shards_in_yaml(index: &[u8]) -> BTreeSet<&str> {
    let words = index.split(|byte| byte.is_ascii_whitespace() || b"{}[],'\"".contains(byte));
    words.filter_map(|word| str::from_utf8(word).ok()).filter(|word| is_shard(word)).collect()
}

fn is_shard(text: &str) -> bool {
    text.strip_prefix(PREFIX).is_some_and(|rest| rest.starts_with('_') && !rest.contains('.'))
}
