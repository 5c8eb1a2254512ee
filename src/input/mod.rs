//! From what users name (files, directories, `-`, URIs) to [`Artifact`]s.

mod directory;
mod uri;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
pub use uri::Uri;

use crate::{Artifact, Blob, Error, Result, artifact::Kind, bytes, target::TargetId};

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
}

/// The outcome of [`scan`], in the order of the inputs.
#[derive(Debug)]
pub struct Scan<T> {
    /// One answer for each artifact that was visited.
    pub results: Vec<T>,
    /// Everything else.
    pub leftovers: Leftovers,
}

impl<T> Default for Scan<T> {
    fn default() -> Self {
        Self { results: Vec::new(), leftovers: Leftovers::default() }
    }
}

impl<T> Scan<T> {
    fn merge(mut self, other: Self) -> Self {
        self.results.extend(other.results);
        self.leftovers.other_files.extend(other.leftovers.other_files);
        self.leftovers.errors.extend(other.leftovers.errors);
        self.leftovers.targets.extend(other.leftovers.targets);
        self
    }

    fn failed(error: Error) -> Self {
        Self { results: Vec::new(), leftovers: Leftovers { errors: vec![error], ..Leftovers::default() } }
    }
}

/// One file to read.
#[derive(Debug)]
struct Source {
    path: PathBuf,
    /// A file that the user named must be in a known format. One met in a directory need not.
    named: bool,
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
    let scan_source = |source: Result<Source>| {
        let scanned = source.and_then(|source| scan_artifact(&open(&source.path)?, source.named, &visit));
        scanned.unwrap_or_else(Scan::failed)
    };
    directory::sources(paths).into_par_iter().map(scan_source).reduce(Scan::default, Scan::merge)
}

fn scan_artifact<T>(artifact: &Artifact, named: bool, visit: impl Fn(&Artifact) -> Result<T>) -> Result<Scan<T>> {
    let mut scan = Scan::default();
    if artifact.kind == Kind::Unknown {
        return if named { Err(unknown_format(artifact)) } else { Ok(scan) };
    }
    if artifact.has_amd_code() {
        scan.leftovers.targets = artifact.targets().into_iter().cloned().collect();
    } else {
        let description = artifact.description_without_amd_code();
        scan.leftovers.other_files.push(OtherFile { path: artifact.path.clone(), description });
    }
    if artifact.has_amd_code() || artifact.hosts.iter().any(|host| host.has_wrappers) {
        scan.results.push(visit(artifact).map_err(|error| error.in_file(&artifact.path))?);
    }
    Ok(scan)
}

fn unknown_format(artifact: &Artifact) -> Error {
    let start = match bytes::head(&artifact.data, 24) {
        [] => "the file is empty".to_owned(),
        start => format!("it starts with \"{}\"", start.escape_ascii()),
    };
    Error::refused(format!("no AMD device code: not a bundle, code object, host binary or package; {start}"))
        .at(0)
        .in_file(&artifact.path)
}

/// Reads one file, `-`, or the part of a file that a URI names.
pub fn open(path: &Path) -> Result<Artifact> {
    let Some(uri) = path.to_str().and_then(Uri::parse) else {
        return if path == Path::new("-") {
            Artifact::parse("<stdin>".into(), None, Blob::open(path)?)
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
