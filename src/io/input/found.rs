//! What reading one file gave, and what becomes of each artifact.

use super::{InputSummary, OtherFile, TensileFile, look};
use crate::{
    Artifact, Blob, Error, Location, Result,
    base::bytes,
    model::artifact::{Container, Kind},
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
        self.inputs.other_files.extend(other.inputs.other_files);
        self.inputs.not_read.extend(other.inputs.not_read);
        self.inputs.errors.extend(other.inputs.errors);
        self.inputs.targets.extend(other.inputs.targets);
        self.inputs.saw_amd_code |= other.inputs.saw_amd_code;
        self.inputs.tensile_files.extend(other.inputs.tensile_files);
        self.waiting.extend(other.waiting);
        self
    }

    pub(super) fn failed(error: Error) -> Self {
        Self { inputs: InputSummary { errors: vec![error], ..InputSummary::default() }, ..Self::default() }
    }

    /// What the name of a file says. `index` is its content, if it is a Tensile index that was read.
    pub(super) fn named(path: &Location, index: Option<Blob>) -> Self {
        let mut found = Self::default();
        if look::tensile_name(path).is_some() {
            found.inputs.tensile_files.push(TensileFile { path: path.clone(), index });
        }
        found
    }

    /// Visits `artifact`, unless it must wait.
    pub(super) fn of(artifact: Artifact, named: bool, visit: Visit<'_>) -> Result<Self> {
        match artifact.kind {
            Kind::Unknown if named => Err(unknown_format(&artifact.data).in_file(&artifact.path)),
            Kind::Unknown => Ok(Self::default()),
            kind if kind == Kind::Bare(Container::Kpack) || artifact.is_split() => {
                Ok(Self { waiting: vec![artifact], ..Self::default() })
            }
            _ => Ok(Self::visited(&artifact, visit)),
        }
    }

    pub(super) fn visited(artifact: &Artifact, visit: Visit<'_>) -> Self {
        let mut found = Self::default();
        if artifact.has_amd_code() {
            found.inputs.saw_amd_code = true;
            found.inputs.targets = artifact.targets().into_iter().cloned().collect();
        } else {
            let description = artifact.description_without_amd_code();
            found.inputs.other_files.push(OtherFile { path: artifact.path.clone(), description });
        }
        if artifact.has_amd_code() || artifact.hosts.iter().any(|host| host.has_wrappers) {
            match visit(artifact) {
                Ok(answer) => found.answers.push(answer),
                Err(error) => return Self::failed(error.in_file(&artifact.path)),
            }
        }
        found
    }
}

pub(super) fn unknown_format(data: &[u8]) -> Error {
    let start = match bytes::head(data, 24) {
        [] => "the file is empty".to_owned(),
        start => format!("it starts with \"{}\"", start.escape_ascii()),
    };
    Error::refused(format!("no AMD device code: not a bundle, code object, host binary or package; {start}")).at(0)
}
