//! From what users name (files, directories, packages, `-`, URIs) to [`Artifact`]s.

mod directory;
mod found;
mod inputs;
mod look;
mod needed;
mod package;
mod source;
mod split;
mod stream;
mod uri;

use std::{
    collections::BTreeSet,
    path::Path,
    sync::{Mutex, PoisonError},
};

use found::{Found, Visit};
pub use inputs::{Environment, Input, Inputs};
pub use needed::Dependencies;
use package::{Origin, Reader};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use source::Source;
use stream::Meter;
pub use uri::Uri;

use crate::{Artifact, Blob, Error, Location, Progress, Result, model::runtime::TensileFile, target::TargetId};

/// A binary that holds no AMD device code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct OtherFile {
    /// The file.
    pub path: Location,
    /// What it is instead.
    pub description: String,
}

/// A file that might hold device code, and was not read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct NotRead {
    /// The file.
    pub path: Location,
    /// Which of the two cases this is.
    pub kind: NotReadKind,
    /// What it is, as a clause: "it is named as a library, but is a git-LFS pointer".
    pub reason: String,
}

/// Why a file that is not damaged was not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NotReadKind {
    /// It is named as a library, a code object or a package, and is something else.
    Misnamed,
    /// It is a container that gfxbin recognises and does not read.
    Unsupported,
}

/// What a scan met besides its results. Every result type carries one.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct InputSummary {
    /// The binaries that hold no AMD device code.
    pub other_files: Vec<OtherFile>,
    /// The files that might hold device code, and were not read.
    pub not_read: Vec<NotRead>,
    /// The inputs that could not be read.
    pub errors: Vec<Error>,
    /// The targets of all inputs, chosen or not, to show when a filter matches nothing.
    #[serde(skip)]
    pub targets: BTreeSet<TargetId>,
    /// Whether any input holds AMD code. Bitcode for any processor has no target.
    #[serde(skip)]
    pub saw_amd_code: bool,
    /// The files that are named as Tensile names its own.
    #[serde(skip)]
    pub tensile_files: Vec<TensileFile>,
}

/// The outcome of [`scan`], in the order of the inputs. What involves kpack archives comes last.
#[derive(Debug)]
pub struct Scan<T> {
    /// One answer for each artifact that was visited.
    pub results: Vec<T>,
    /// Everything else.
    pub inputs: InputSummary,
}

/// Calls `visit`, in parallel, on each artifact among `inputs` that holds or expects AMD device code.
///
/// An artifact lives only for its visit, so memory does not grow with the number of files. A file that fails does not stop the others.
///
/// ```
/// let scan = gfxbin::input::scan(&["testdata/sample".into()], |artifact| Ok(artifact.bundles.len()));
/// assert_eq!(scan.results, [2]);
/// ```
pub fn scan<T: Send>(inputs: impl Into<Inputs>, visit: impl Fn(&Artifact) -> Result<T> + Sync) -> Scan<T> {
    scan_with(&inputs.into(), split::resolve, visit)
}

/// As [`scan`], but a split library and each of its kpack archives are visited apart, as the files that they are.
pub fn scan_apart<T: Send>(inputs: impl Into<Inputs>, visit: impl Fn(&Artifact) -> Result<T> + Sync) -> Scan<T> {
    let apart: Resolve = |waiting, _, visit| {
        waiting.into_par_iter().map(|artifact| Found::visited(&artifact, visit)).reduce(Found::default, Found::merge)
    };
    scan_with(&inputs.into(), apart, visit)
}

/// Visits the split libraries and kpack archives, once all of them are known.
type Resolve = fn(Vec<Artifact>, &Environment, Visit<'_>) -> Found;

fn scan_with<T: Send>(inputs: &Inputs, resolve: Resolve, visit: impl Fn(&Artifact) -> Result<T> + Sync) -> Scan<T> {
    let answers = Mutex::new(Vec::new());
    let found = find(inputs, resolve, &|artifact| {
        inputs.progress.carry_on()?;
        let answer = visit(artifact)?;
        let mut answers = answers.lock().unwrap_or_else(PoisonError::into_inner);
        answers.push(Some(answer));
        Ok(answers.len() - 1)
    });
    let mut answers = answers.into_inner().unwrap_or_else(PoisonError::into_inner);
    let results = found.answers.into_iter().filter_map(|number| answers.get_mut(number)?.take()).collect();
    Scan { results, inputs: found.inputs }
}

fn find(inputs: &Inputs, resolve: Resolve, visit: Visit<'_>) -> Found {
    let sources = source::sources(&inputs.items);
    inputs.progress.expect(sources.iter().flatten().map(|source| source.size).sum());
    let read = |source: Result<Source>| {
        source.and_then(|source| read(source, &inputs.progress, visit)).unwrap_or_else(Found::failed)
    };
    let mut found = sources.into_par_iter().map(read).reduce(Found::default, Found::merge);
    let waiting = std::mem::take(&mut found.waiting);
    if waiting.is_empty() { found } else { found.merge(resolve(waiting, &inputs.environment, visit)) }
}

fn read(source: Source, progress: &Progress, visit: Visit<'_>) -> Result<Found> {
    let Source { input, location, named, size, .. } = source;
    progress.carry_on().map_err(|error| error.in_file(&location))?;
    if !source.worth_reading {
        return Ok(Found::named(&location, None));
    }
    let (path, file, data) = match input {
        Input::Bytes(_, data) => (location, None, data),
        Input::Path(path) if named && Uri::parse(&location).is_some() => return Found::of(open(&path)?, true, visit),
        Input::Path(path) if path == Path::new("-") => (STDIN.into(), None, Blob::open(&path)?),
        Input::Path(path) => (location, Some(path.clone()), Blob::open(&path)?),
    };
    let reader = Reader { visit, meter: Meter::new(data.len() as u64, size, progress.clone()) };
    Ok(reader.read(&Origin { path, file, named, depth: 0 }, data))
}

const STDIN: &str = "<stdin>";

/// Reads one file, `-`, or the part of a file that a URI names.
pub fn open(path: &Path) -> Result<Artifact> {
    let Some(uri) = path.to_str().and_then(Uri::parse) else {
        return if path == Path::new("-") {
            Artifact::parse(STDIN.into(), None, Blob::open(path)?)
        } else {
            Artifact::open(path)
        };
    };
    let shown = path.display().to_string();
    let uri = uri.map_err(|error| error.in_file(&shown))?;
    let whole = Blob::open(&uri.path)?;
    let size = uri.size.unwrap_or((whole.len() as u64).saturating_sub(uri.offset));
    let part = whole.slice(uri.offset, size, "the range that the URI names").map_err(|error| error.in_file(&shown))?;
    Ok(Artifact { file_offset: uri.offset, ..Artifact::parse(shown.into(), Some(uri.path), part)? })
}
