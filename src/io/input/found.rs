//! What reading one file gave, and what becomes of each artifact.

use super::{InputSummary, NotRead, OtherFile, look, names};
use crate::{
    Artifact, Blob, Error, Location, Result,
    base::bytes,
    format::host::{self, HostRole},
    model::{
        artifact::{Container, Kind},
        runtime::TensileFile,
    },
};

/// Answers a question about an artifact, keeps the answer, and returns the number under which it is kept.
///
/// Numbers stand in for answers so that the readers are compiled once, and not for each question.
pub(super) type Visit<'a> = &'a (dyn Fn(&Artifact) -> Result<usize> + Sync);

/// What some files gave, in their order.
#[derive(Default)]
pub(super) struct Found {
    pub(super) answers: Vec<usize>,
    pub(super) inputs: InputSummary,
    /// Split libraries and kpack archives, which must wait until all inputs are known.
    pub(super) waiting: Vec<Artifact>,
}

impl Found {
    pub(super) fn merge(mut self, other: Self) -> Self {
        self.answers.extend(other.answers);
        self.inputs.append(other.inputs);
        self.waiting.extend(other.waiting);
        self
    }

    pub(super) fn failed(error: Error) -> Self {
        let mut found = Self::default();
        found.inputs.errors.push(error);
        found
    }

    pub(super) fn not_read(file: NotRead) -> Self {
        let mut found = Self::default();
        found.inputs.not_read.push(file);
        found
    }

    /// What the name of a file says. `index` is its content, if it is a Tensile index that was read.
    pub(super) fn named(path: &Location, index: Option<Blob>) -> Self {
        let mut found = Self::default();
        if look::tensile_name(path).is_some() {
            found.inputs.tensile_files.push(TensileFile { path: path.clone(), index, target: None });
        }
        found
    }

    /// Another name of the file that is read as `target`.
    pub(super) fn link(path: &Location, target: &Location, index: Option<Blob>) -> Self {
        let mut found = Self::named(path, index);
        for file in &mut found.inputs.tensile_files {
            file.target = Some(target.clone());
        }
        found
    }

    /// A file of which only `head` was read, because it holds no device code that can be read. `None` if it is of no interest.
    pub(super) fn passed_over(path: &Location, head: &[u8]) -> Option<Self> {
        let mut found = Self::named(path, None);
        found.inputs.not_read.extend(names::not_read(path, head));
        (!found.inputs.not_read.is_empty() || !found.inputs.tensile_files.is_empty()).then_some(found)
    }

    /// A file in no known format. That is an error if the user `named` it.
    pub(super) fn unknown(path: &Location, head: &[u8], named: bool) -> Result<Self> {
        let head = bytes::head(head, look::HEAD_SIZE as u64);
        if !named {
            return Ok(names::not_read(path, head).map(Self::not_read).unwrap_or_default());
        }
        // A shell's `lib/*.so` takes these in.
        if names::is_linker_script(head) && names::Promise::of(path).is_some() {
            return Ok(Self::other(path, "linker script".to_owned(), HostRole::default()));
        }
        if let Some(container) = names::unsupported_container(path, head) {
            return Err(Error::refused(format!("this is {container}, which is not read")).in_file(path));
        }
        let start = match names::stand_in(head) {
            Some(found) => format!("the file {found}"),
            None => format!("it starts with \"{}\"", bytes::head(head, 24).escape_ascii()),
        };
        let reason = format!("no AMD device code: not a bundle, code object, host binary or package; {start}");
        Err(Error::refused(reason).at(0).in_file(path))
    }

    fn other(path: &Location, description: String, role: HostRole) -> Self {
        let mut found = Self::default();
        found.inputs.other_files.push(OtherFile { path: path.clone(), description, role });
        found
    }

    /// Visits `artifact`, unless it must wait.
    pub(super) fn of(artifact: Artifact, named: bool, visit: Visit<'_>) -> Result<Self> {
        match artifact.kind {
            Kind::Unknown => Self::unknown(&artifact.path, &artifact.data, named),
            kind if kind == Kind::Bare(Container::Kpack) || artifact.is_split() => {
                Ok(Self { waiting: vec![artifact], ..Self::default() })
            }
            _ => Ok(Self::visited(&artifact, visit)),
        }
    }

    pub(super) fn visited(artifact: &Artifact, visit: Visit<'_>) -> Self {
        Self::visit(artifact, visit).unwrap_or_else(|error| Self::failed(error.in_file(&artifact.path)))
    }

    fn visit(artifact: &Artifact, visit: Visit<'_>) -> Result<Self> {
        let mut found = Self::default();
        if artifact.has_amd_code() {
            found.inputs.saw_amd_code = true;
            found.inputs.targets = artifact.targets().into_iter().cloned().collect();
        } else {
            let role = match (artifact.kind, artifact.hosts.first()) {
                (Kind::Host(_), Some(host)) => host.role()?,
                _ => HostRole::default(),
            };
            found = Self::other(&artifact.path, artifact.description_without_amd_code(), role);
        }
        if artifact.kind == Kind::StaticArchive {
            for member in host::archive_members(&artifact.data)? {
                let head = bytes::head(member.data.unwrap_or_default(), look::HEAD_SIZE as u64);
                if !Artifact::may_start_with(head) {
                    found.inputs.not_read.extend(names::not_read(&artifact.path.member(&member.name), head));
                }
            }
        }
        if artifact.has_amd_code() || artifact.hosts.iter().any(|host| host.has_wrappers) {
            found.answers.push(visit(artifact)?);
        }
        Ok(found)
    }
}
