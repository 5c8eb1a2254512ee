//! From what users name (files, directories, packages, `-`, URIs) to [`Artifact`]s.

mod directory;
mod found;
mod inputs;
mod links;
pub(crate) mod look;
pub(crate) mod meter;
mod names;
mod needed;
#[cfg(feature = "packages")]
pub(crate) mod package;
mod reader;
mod source;
mod split;
mod summary;
mod uri;

use std::{
    path::Path,
    sync::{Mutex, PoisonError},
};

use found::{Found, Visit};
pub use inputs::{Environment, Input, Inputs};
pub use links::Links;
pub(crate) use links::normalized;
use meter::Meter;
pub use needed::Dependencies;
use rayon::prelude::*;
use reader::{Origin, Reader};
use source::{Source, Work};
pub use summary::{InputSummary, NotRead, NotReadKind, OtherFile};
pub use uri::Uri;
pub(crate) use uri::UrisInFile;

use crate::{Artifact, Blob, MemoryBudget, Result};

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
    let apart: Resolve = |waiting, _, _, visit| {
        waiting.into_par_iter().map(|artifact| Found::visited(&artifact, visit)).reduce(Found::default, Found::merge)
    };
    scan_with(&inputs.into(), apart, visit)
}

/// Visits the split libraries and kpack archives, once all of them are known.
type Resolve = fn(Vec<Artifact>, &Inputs, &Links, Visit<'_>) -> Found;

fn scan_with<T: Send>(inputs: &Inputs, resolve: Resolve, visit: impl Fn(&Artifact) -> Result<T> + Sync) -> Scan<T> {
    let _reuse = inputs.memory.reuse_buffers();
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
    let sources = source::sources(inputs);
    inputs.progress.expect(sources.iter().map(|source| source.size).sum());
    let read = |source| read(source, inputs, visit).unwrap_or_else(Found::failed);
    let mut found = if sources.len() == 1 {
        // One small file is answered before a pool of threads could start.
        sources.into_iter().map(read).fold(Found::default(), Found::merge)
    } else {
        sources.into_par_iter().map(read).reduce(Found::default, Found::merge)
    };
    let waiting = std::mem::take(&mut found.waiting);
    if waiting.is_empty() {
        return found;
    }
    let joined = resolve(waiting, inputs, &found.inputs.links, visit);
    found.merge(joined)
}

fn read(Source { work, location, named, size, .. }: Source, inputs: &Inputs, visit: Visit<'_>) -> Result<Found> {
    let Inputs { progress, memory, .. } = inputs;
    progress.carry_on().map_err(|error| error.in_file(&location))?;
    let reader = |length: u64| Reader { visit, memory, meter: Meter::new(length, size, progress.clone()) };
    let (path, file, data) = match work {
        Work::Done(found) => return Ok(*found),
        Work::Read(Input::Bytes(_, data)) => (location, None, data),
        Work::Read(Input::Path(path)) if named && Uri::parse(&location).is_some() => {
            return Found::of(open_within(&path, memory)?, true, visit);
        }
        Work::Read(Input::Path(path)) if path == Path::new("-") => {
            (STDIN.into(), None, Blob::open_within(&path, memory)?)
        }
        Work::Read(Input::Path(path)) => {
            let data = Blob::open_within(&path, memory)?;
            (location, Some(path), data)
        }
        #[cfg(feature = "packages")]
        Work::Image(image) => {
            return Ok(reader(size).read_image(&Origin { path: location, file: None, named, depth: 0 }, *image));
        }
    };
    Ok(reader(data.len() as u64).read(&Origin { path, file, named, depth: 0 }, data))
}

const STDIN: &str = "<stdin>";

impl Artifact {
    /// Reads the file at `path`. For directories, packages and URIs, use [`scan`].
    ///
    /// A split library gets its bundles from the kpack archives that it points to. Where none is found the bundles have no
    /// entries, and [`Bundle::kpack`](crate::artifact::Bundle::kpack) tells where they were looked for.
    pub fn open(path: &Path) -> Result<Self> {
        let mut artifact = Self::open_alone(path, &MemoryBudget::default())?;
        if artifact.is_split() {
            split::join_alone(&mut artifact)?;
        }
        Ok(artifact)
    }

    fn open_alone(path: &Path, memory: &MemoryBudget) -> Result<Self> {
        Self::parse(path.display().to_string().into(), Some(path.to_owned()), Blob::open_within(path, memory)?)
    }
}

/// Reads one file, `-`, or the part of a file that a URI names, and nothing that it points to.
pub fn open(path: &Path) -> Result<Artifact> {
    open_within(path, &MemoryBudget::default())
}

fn open_within(path: &Path, memory: &MemoryBudget) -> Result<Artifact> {
    let Some(uri) = path.to_str().and_then(Uri::parse) else {
        return if path == Path::new("-") {
            Artifact::parse(STDIN.into(), None, Blob::open_within(path, memory)?)
        } else {
            Artifact::open_alone(path, memory)
        };
    };
    let shown = path.display().to_string();
    let uri = uri.map_err(|error| error.in_file(&shown))?;
    let whole = Blob::open_within(&uri.path, memory)?;
    let size = uri.size.unwrap_or((whole.len() as u64).saturating_sub(uri.offset));
    let part = whole.slice(uri.offset, size, "the range that the URI names").map_err(|error| error.in_file(&shown))?;
    Ok(Artifact { file_offset: uri.offset, ..Artifact::parse(shown.into(), Some(uri.path), part)? })
}
