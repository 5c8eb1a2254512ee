//! Making a bundle from files: what `gfxbin bundle` does.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Artifact, Blob, Error, Result, Spool,
    artifact::{Content, Kind},
    bundle::{Pieces, compressed, plain},
    code_object::CodeObject,
    input,
    output::{self, Output},
    target::{EntryId, TargetId},
};

/// One entry to be: its payload, and where that came from.
#[derive(Debug, Clone)]
pub struct Part {
    /// The entry's ID.
    pub id: EntryId,
    /// The payload.
    pub data: Blob,
    /// The file that it was read from.
    pub path: PathBuf,
}

impl Part {
    /// Reads `FILE` or `ID=FILE`. The ID is a whole entry ID or a target ID; without one it comes from the file.
    pub fn from_argument(argument: &Path) -> Result<Self> {
        let split = argument.to_str().and_then(|text| text.split_once('='));
        match split.filter(|(id, _)| !argument.exists() && !id.contains(['/', '\\'])) {
            Some((id, path)) => Self::read(Some(id), Path::new(path)),
            None => Self::read(None, argument),
        }
    }

    /// Reads the file at `path`, and refuses an ID that contradicts it.
    pub fn read(id: Option<&str>, path: &Path) -> Result<Self> {
        let read = || match id {
            None => Self::of_bare_code(input::open(path)?, path),
            Some(id) if is_entry_id(id) => {
                Self::new(EntryId::new(id.to_ascii_lowercase()).canonical(), Blob::open(path)?, path)
            }
            Some(target) => {
                let (data, own) = own_id(input::open(path)?);
                Self::new(EntryId::for_gpu(own.as_ref().map_or("hip", EntryId::kind), &target.parse()?), data, path)
            }
        };
        read().map_err(|error| error.in_file(path.display()))
    }

    /// Refuses an ID that contradicts `data`. `path` is what messages call it.
    pub fn new(id: EntryId, data: Blob, path: &Path) -> Result<Self> {
        check_label(&id, &data)?;
        Ok(Self { id, data: data.detached(), path: path.to_owned() })
    }

    /// Takes the ID from the code itself.
    pub(crate) fn of_bare_code(artifact: Artifact, path: &Path) -> Result<Self> {
        let (data, id) = own_id(artifact);
        let reason = "this file does not say which AMD GPU it is for; name it as ID=FILE, or unbundle it first";
        Self::new(id.ok_or_else(|| Error::refused(reason))?, data, path)
    }

    /// The empty host entry that every fat binary starts with.
    pub fn empty_host() -> Self {
        Self { id: EntryId::new(EntryId::FAT_BINARY_HOST), data: Vec::new().into(), path: PathBuf::new() }
    }
}

fn is_entry_id(text: &str) -> bool {
    let id = EntryId::new(text.to_ascii_lowercase());
    matches!(id.kind(), "host" | "hip" | "hipv4" | "hcc" | "openmp") && !id.triple().is_empty()
}

fn own_id(artifact: Artifact) -> (Blob, Option<EntryId>) {
    let entry = artifact.bundles.first().and_then(|bundle| bundle.entries.first());
    let id = entry.filter(|_| matches!(artifact.kind, Kind::Bare(container) if container.is_bare_code()));
    let id = id.filter(|entry| entry.target.is_some()).map(|entry| entry.id.clone());
    (artifact.data, id)
}

fn check_label(id: &EntryId, payload: &[u8]) -> Result<()> {
    if Content::of(payload).header().is_none() {
        return Ok(());
    }
    let object = CodeObject::parse(payload)?;
    let built_for = object.target();
    let fits = |label: TargetId| {
        object.header().fits_label(&built_for, &label)
            && (built_for.features_hold_in(&label) || !object.header().can_leave_features_open())
    };
    if !id.is_amd() || !id.target().is_some_and(fits) {
        return Err(Error::refused(format!("the ID {id} contradicts this file, which is built for {built_for}")));
    }
    Ok(())
}

/// How to lay a bundle out.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// Each payload starts at a multiple of this.
    pub alignment: u32,
    /// Whether to put an empty host entry first, if there is none.
    pub add_host: bool,
    /// `None` for a plain bundle.
    pub compression: Option<compressed::Options>,
}

impl Default for Options {
    /// As clang lays out a fat binary.
    fn default() -> Self {
        Self { alignment: 4096, add_host: true, compression: None }
    }
}

/// What [`pack`] wrote.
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

/// Writes `parts`, in order, as one bundle at `output`.
///
/// ```
/// use gfxbin::pack::{Options, Part, pack};
///
/// let directory = tempfile::tempdir()?;
/// let part = Part::read(None, "testdata/objects/kernels-gfx90a.hsaco".as_ref())?;
/// let packed = pack(vec![part], Options::default(), &directory.path().join("k.hipfb"))?;
/// assert_eq!(packed.entries[1].id, "hipv4-amdgcn-amd-amdhsa--gfx90a");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn pack(parts: Vec<Part>, options: Options, output: &Path) -> Result<Packed> {
    output::Inputs::new(parts.iter().map(|part| part.path.as_path())).refuse_to_replace(output)?;
    let parts = complete(parts, options)?;
    with_bundle(&parts, options, |bundle, compression| {
        Output::write_pieces(output, bundle).map(|()| Packed::of(&parts, bundle.size(), compression, output))
    })
}

/// Refuses parts that one GPU could not choose between, and adds the host entry.
pub fn complete(mut parts: Vec<Part>, options: Options) -> Result<Vec<Part>> {
    let labels: Vec<_> = parts.iter().map(|part| &part.id).collect();
    if let Some((first, second)) = EntryId::rivals(&labels).first().and_then(|(a, b)| parts.get(*a).zip(parts.get(*b)))
    {
        let name = |part: &Part| format!("{} ({})", part.id, part.path.display());
        let reason = if first.id == second.id {
            format!("duplicate targets: {} and {}", name(first), name(second))
        } else {
            format!("conflicting targets: {} and {} both fit the same processor", name(first), name(second))
        };
        return Err(Error::refused(reason));
    }
    if options.add_host && !parts.iter().any(|part| part.id.is_host()) {
        parts.insert(0, Part::empty_host());
    }
    Ok(parts)
}

/// Lays out `parts` as they are, compresses them if asked, and hands the stored bytes to `consume`.
pub fn with_bundle<T>(
    parts: &[Part],
    options: Options,
    consume: impl FnOnce(&Pieces<'_>, Option<compressed::Header>) -> Result<T>,
) -> Result<T> {
    let entries: Vec<_> = parts.iter().map(|part| (&part.id, &*part.data)).collect();
    with_compression(&plain::layout(&entries, options.alignment)?, options.compression, consume)
}

/// Hands `bundle` to `consume`, compressed first if there are options for that.
pub fn with_compression<T>(
    bundle: &Pieces<'_>,
    compression: Option<compressed::Options>,
    consume: impl FnOnce(&Pieces<'_>, Option<compressed::Header>) -> Result<T>,
) -> Result<T> {
    let Some(options) = compression else { return consume(bundle, None) };
    let mut spool = Spool::default();
    let header = compressed::compress(bundle, options, &mut spool)?;
    let stream = spool.finish()?;
    let mut stored = Pieces::default();
    stored.push(header.to_bytes());
    stored.push(&*stream);
    consume(&stored, Some(header))
}
