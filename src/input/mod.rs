//! From what users name (files, directories, packages, `-`, URIs) to [`Artifact`]s.

mod directory;
mod found;
mod look;
mod needed;
mod package;
mod progress;
mod source;
mod split;
mod stream;
mod uri;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use found::{Found, Visit};
pub(crate) use look::split_path;
pub use needed::Dependencies;
use package::{Origin, Reader};
pub use progress::Progress;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use source::Source;
use stream::Meter;
pub use uri::Uri;

use crate::{Artifact, Blob, Error, Result, target::TargetId};

/// A binary that holds no AMD device code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct OtherFile {
    /// The file.
    pub path: String,
    /// What it is instead.
    pub description: String,
}

/// What a scan met besides its results. Every result type carries one.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Leftovers {
    /// The binaries that hold no AMD device code.
    pub other_files: Vec<OtherFile>,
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

/// A file of a Tensile directory.
#[derive(Debug, Clone)]
pub struct TensileFile {
    /// The file.
    pub path: String,
    /// Its content, if it is an index.
    pub index: Option<Blob>,
}

/// The outcome of [`scan`], in the order of the inputs. What involves kpack archives comes last.
#[derive(Debug)]
pub struct Scan<T> {
    /// One answer for each artifact that was visited.
    pub results: Vec<T>,
    /// Everything else.
    pub leftovers: Leftovers,
}

/// Calls `visit`, in parallel, on each artifact under `paths` that holds or expects AMD device code.
///
/// An artifact lives only for its visit, so memory does not grow with the number of files. A file that fails does not stop the others.
///
/// ```
/// let scan = gfxbin::input::scan(&["testdata/sample".into()], |artifact| Ok(artifact.bundles.len()));
/// assert_eq!(scan.results, [2]);
/// ```
pub fn scan<T: Send>(paths: &[PathBuf], visit: impl Fn(&Artifact) -> Result<T> + Sync) -> Scan<T> {
    scan_with(paths, split::resolve, visit)
}

/// As [`scan`], but a split library and each of its kpack archives are visited apart, as the files that they are.
pub fn scan_apart<T: Send>(paths: &[PathBuf], visit: impl Fn(&Artifact) -> Result<T> + Sync) -> Scan<T> {
    let apart: Resolve = |waiting, visit| {
        waiting.into_par_iter().map(|artifact| Found::visited(&artifact, visit)).reduce(Found::default, Found::merge)
    };
    scan_with(paths, apart, visit)
}

/// Visits the split libraries and kpack archives, once all of them are known.
type Resolve = fn(Vec<Artifact>, Visit<'_>) -> Found;

fn scan_with<T: Send>(paths: &[PathBuf], resolve: Resolve, visit: impl Fn(&Artifact) -> Result<T> + Sync) -> Scan<T> {
    let answers = Mutex::new(Vec::new());
    let found = find(paths, resolve, &|artifact| {
        let answer = visit(artifact)?;
        let mut answers = answers.lock().unwrap_or_else(PoisonError::into_inner);
        answers.push(Some(answer));
        Ok(answers.len() - 1)
    });
    let mut answers = answers.into_inner().unwrap_or_else(PoisonError::into_inner);
    let results = found.answers.into_iter().filter_map(|number| answers.get_mut(number)?.take()).collect();
    Scan { results, leftovers: found.leftovers }
}

fn find(paths: &[PathBuf], resolve: Resolve, visit: Visit<'_>) -> Found {
    let sources = source::sources(paths);
    Progress::expect(sources.iter().flatten().map(|source| source.size).sum());
    let read = |source: Result<Source>| source.and_then(|source| read(&source, visit)).unwrap_or_else(Found::failed);
    let mut found = sources.into_par_iter().map(read).reduce(Found::default, Found::merge);
    let waiting = std::mem::take(&mut found.waiting);
    if waiting.is_empty() { found } else { found.merge(resolve(waiting, visit)) }
}

fn read(source: &Source, visit: Visit<'_>) -> Result<Found> {
    let Source { path, named, size, .. } = source;
    let shown = path.display().to_string();
    if !source.worth_reading {
        return Ok(Found::named(&shown, None));
    }
    if *named && Uri::parse(&shown).is_some() {
        return Found::of(open(path)?, true, visit);
    }
    let (shown, file) = if path == Path::new("-") { (STDIN.to_owned(), None) } else { (shown, Some(path.clone())) };
    let data = Blob::open(path)?;
    let reader = Reader { visit, meter: Meter::new(data.len() as u64, *size) };
    Ok(reader.read(&Origin { path: shown, file, named: *named, depth: 0 }, data))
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
    Ok(Artifact { file_offset: uri.offset, ..Artifact::parse(shown, Some(uri.path), part)? })
}
