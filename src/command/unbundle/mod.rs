//! Taking code objects out, one file each: what `gfxbin unbundle` does.

mod names;

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Artifact, Blob, Error, Inputs, Result,
    base::words,
    format::bundle::compressed::HashCheck,
    io::{
        input::{self, InputSummary, Scan},
        output::{self, Output, Staged, StagedDirectory},
    },
    model::artifact::{Bundle, Content, Entry, EntryCode, Selection, copy_entries, in_order},
    target::TargetId,
};

/// What [`extract`] wrote.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Extraction {
    /// The files written, in the order of their entries.
    pub files: Vec<ExtractedFile>,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

/// One payload, now a file.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ExtractedFile {
    /// The file written.
    pub path: String,
    /// The file that it came from.
    pub source: String,
    /// The bundle's position in that file.
    pub bundle: usize,
    /// The entry's ID.
    pub id: String,
    /// Null for a host entry.
    pub target: Option<TargetId>,
    /// Its size in bytes.
    pub size: u64,
}

impl ExtractedFile {
    /// All but its path.
    fn of(artifact: &Artifact, bundle: &Bundle, entry: &Entry) -> Self {
        Self {
            path: String::new(),
            source: artifact.path.to_string(),
            bundle: bundle.index,
            id: entry.id.to_string(),
            target: entry.target.clone(),
            size: entry.size,
        }
    }
}

/// Where payloads wait, and the name that errors give that place.
struct Staging<'a> {
    directory: &'a StagedDirectory,
    shown: &'a Path,
}

/// A payload that is written and waits for its name.
struct Pending {
    staged: Staged,
    name: names::Name,
    source_file: Option<PathBuf>,
    file: ExtractedFile,
}

/// Writes each chosen, non-empty payload into `directory`. An input with an error yields no files at all.
///
/// If `directory` is `-`, the one chosen payload goes to standard output.
///
/// ```
/// use gfxbin::{artifact::Selection, bundle::compressed::HashCheck, extract::extract};
///
/// let directory = tempfile::tempdir()?;
/// let selection = Selection { targets: vec!["gfx1100".parse()?], kernel: None };
/// let written = extract(&["testdata/sample/libsample.so".into()], &selection, HashCheck::Verify, directory.path())?;
/// assert!(written.files[1].path.ends_with("libsample.1.gfx1100.hsaco"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn extract(
    inputs: impl Into<Inputs>,
    selection: &Selection,
    check: HashCheck,
    directory: &Path,
) -> Result<Extraction> {
    let inputs = inputs.into();
    if output::is_standard_output(directory) {
        return extract_to_stdout(&inputs, selection, check, directory);
    }
    let created: Vec<&Path> = directory.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
    let extract = || {
        let in_directory = |error| Error::from(error).in_file(directory.display());
        fs::create_dir_all(directory).map_err(in_directory)?;
        let staging = StagedDirectory::create(directory).map_err(in_directory)?;
        let (pending, summary) = stage(&inputs, selection, check, &Staging { directory: &staging, shown: directory });
        Ok(Extraction { files: publish(pending, &inputs, directory)?, inputs: summary })
    };
    let extraction = extract();
    for directory in created {
        // This fails unless the directory is empty, which is when it should go.
        let _ = fs::remove_dir(directory);
    }
    extraction
}

/// Payloads in a row could not be told apart, so there must be only one.
fn extract_to_stdout(inputs: &Inputs, selection: &Selection, check: HashCheck, stdout: &Path) -> Result<Extraction> {
    output::ProtectedFiles::new(inputs.paths()).refuse_to_replace(stdout)?;
    let scan = payloads(inputs, selection, check);
    let mut chosen: Vec<(ExtractedFile, Blob)> = scan.results.into_iter().flatten().collect();
    if chosen.len() > 1 {
        let count = words::count(chosen.len(), "payload");
        let reason = format!("{count} match, and standard output takes one; narrow the choice, or give a directory");
        return Err(Error::refused(reason));
    }
    let mut files = Vec::new();
    if let Some((file, payload)) = chosen.pop() {
        let mut output = Output::create(stdout, 0)?;
        output.write_all(&payload)?;
        output.commit()?;
        files.push(ExtractedFile { path: stdout.display().to_string(), ..file });
    }
    Ok(Extraction { files, inputs: scan.inputs })
}

/// What [`extract`] would write, for each file among `inputs`, in memory and with no `path`.
pub fn payloads(
    inputs: impl Into<Inputs>,
    selection: &Selection,
    check: HashCheck,
) -> Scan<Vec<(ExtractedFile, Blob)>> {
    input::scan(inputs, |artifact| {
        let of_bundle = |bundle: &Bundle| {
            let (entries, mut payloads) = (choose(bundle, selection)?, Vec::new());
            if !entries.is_empty() {
                let contents = bundle.open(check)?;
                for entry in entries {
                    payloads.push((ExtractedFile::of(artifact, bundle, entry), contents.payload(entry)?));
                }
            }
            Ok(payloads)
        };
        Ok(in_order(artifact.bundles.par_iter().map(of_bundle))?.into_iter().flatten().collect())
    })
}

fn stage(
    inputs: &Inputs,
    selection: &Selection,
    check: HashCheck,
    staging: &Staging<'_>,
) -> (Vec<Pending>, InputSummary) {
    let scan = input::scan(inputs, |artifact| {
        in_order(artifact.bundles.par_iter().map(|bundle| stage_bundle(artifact, bundle, selection, check, staging)))
    });
    let by_bundle = scan.results.into_iter().flatten();
    (by_bundle.flatten().collect(), scan.inputs)
}

fn publish(mut pending: Vec<Pending>, inputs: &Inputs, directory: &Path) -> Result<Vec<ExtractedFile>> {
    let mut taken = names::Taken::default();
    let mut sources: Vec<PathBuf> = pending.iter_mut().filter_map(|payload| payload.source_file.take()).collect();
    sources.dedup();
    let sources = output::ProtectedFiles::new(sources.iter().map(PathBuf::as_path).chain(inputs.paths()));
    let paths: Vec<PathBuf> = pending.iter().map(|payload| directory.join(taken.unique(&payload.name))).collect();
    for path in &paths {
        sources.refuse_to_replace(path)?;
    }
    let publish = |(payload, path): (Pending, PathBuf)| {
        payload.staged.publish(&path).map_err(|error| Error::from(error).in_file(path.display()))?;
        Ok(ExtractedFile { path: path.display().to_string(), ..payload.file })
    };
    in_order(pending.into_par_iter().zip(paths).map(publish))
}

fn stage_bundle(
    artifact: &Artifact,
    bundle: &Bundle,
    selection: &Selection,
    check: HashCheck,
    staging: &Staging<'_>,
) -> Result<Vec<Pending>> {
    let entries = choose(bundle, selection)?;
    let mut pending = Vec::new();
    // A batch at a time, to stay under the limit on open files.
    for batch in entries.chunks(128) {
        let (mut staged, mut writers) = (Vec::new(), Vec::new());
        for entry in batch {
            let created = Staged::create(staging.directory.path(), entry.size);
            let (temporary, file) = created.map_err(|error| Error::from(error).in_file(staging.shown.display()))?;
            staged.push(temporary);
            writers.push(Sniffed { file, start: Vec::new(), directory: staging.shown });
        }
        copy_entries(bundle, batch.iter().copied().zip(&mut writers).collect(), check)?;
        for ((entry, staged), writer) in batch.iter().zip(staged).zip(writers) {
            pending.push(Pending {
                staged,
                name: names::Name::of(artifact, bundle, entry, Content::of(&writer.start)),
                source_file: artifact.file.clone(),
                file: ExtractedFile::of(artifact, bundle, entry),
            });
        }
    }
    Ok(pending)
}

fn choose<'a>(bundle: &'a Bundle, selection: &Selection) -> Result<Vec<&'a Entry>> {
    let mut entries =
        if selection.is_filtering() { selection.entries(bundle) } else { bundle.entries.iter().collect() };
    entries.retain(|entry| entry.size > 0);
    if selection.kernel.is_none() || entries.is_empty() {
        return Ok(entries);
    }
    let contents = bundle.open(HashCheck::Skip)?;
    let with_kernel = in_order(entries.into_par_iter().map(|entry| {
        let payload = contents.payload(entry)?;
        let names = EntryCode::parse(bundle, entry, &payload)?.kernel_names();
        Ok(names.iter().any(|name| selection.keeps_kernel(name)).then_some(entry))
    }))?;
    Ok(with_kernel.into_iter().flatten().collect())
}

/// Keeps the first bytes written, which decide the file's suffix, and blames the output directory for a failed write.
struct Sniffed<'a> {
    file: fs::File,
    start: Vec<u8>,
    directory: &'a Path,
}

impl Write for Sniffed<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.start.extend(bytes.iter().take(64 - self.start.len()));
        output::write_in_steps(&mut self.file, bytes)
            .map_err(|error| Error::from(error).in_file(self.directory.display()))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
