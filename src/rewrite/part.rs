//! A payload on its way into a bundle.

use std::path::{Path, PathBuf};

use crate::{
    Artifact, Blob, Error, Result,
    format::code_object::CodeObject,
    io::input::{self, Input},
    model::artifact::{Content, Kind},
    target::{EntryId, OffloadKind, TargetId},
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
        Self::of_input(id, Input::Path(path.to_owned()))
    }

    /// As [`Part::read`], for a file or for bytes.
    pub fn of_input(id: Option<&str>, input: Input) -> Result<Self> {
        let path = match &input {
            Input::Path(path) => path.clone(),
            Input::Bytes(name, _) => name.into(),
        };
        let artifact = || match &input {
            Input::Path(path) => input::open(path),
            Input::Bytes(name, data) => Artifact::parse(name.as_str().into(), None, data.clone()),
        };
        let read = || match id {
            None => Self::of_bare_code(artifact()?, &path),
            // A payload with a whole ID can be anything, so it is not parsed.
            Some(id) if is_entry_id(id) => {
                let data = match &input {
                    Input::Path(path) => Blob::open(path)?,
                    Input::Bytes(_, data) => data.clone(),
                };
                Self::new(EntryId::new(id.to_ascii_lowercase()).canonical(), data, &path)
            }
            Some(target) => {
                let (data, own) = own_id(artifact()?);
                let kind = own.as_ref().map_or(OffloadKind::Hip, EntryId::offload_kind);
                Self::new(EntryId::for_gpu(kind, &target.parse()?), data, &path)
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
    !matches!(id.offload_kind(), OffloadKind::Other(_)) && !id.triple().is_empty()
}

fn own_id(artifact: Artifact) -> (Blob, Option<EntryId>) {
    let is_bare_code = matches!(artifact.kind, Kind::Bare(container) if container.is_bare_code());
    let id = match artifact.bundles.first().and_then(|bundle| bundle.entries.first()) {
        Some(entry) if is_bare_code && entry.target.is_some() => Some(entry.id.clone()),
        _ => None,
    };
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
