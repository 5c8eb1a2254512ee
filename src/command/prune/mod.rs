//! The same binary with fewer targets: what `gfxbin prune` does.
//!
//! Each bundle gets a plan, the plans of one section are laid out as a run, and the host file is edited around that run.
//! The result is read back and compared with the input before it appears.

mod archive;
mod check;
mod choice;
mod coff;
mod edits;
mod elf;
mod host;
mod plan;
mod run;

use std::{collections::BTreeMap, fs, io::Write, path::Path};

pub use choice::Choice;
use plan::Plan;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Artifact, Blob, Error, Result,
    format::bundle::{
        Pieces,
        compressed::{self, HashCheck},
    },
    io::{
        input,
        output::{self, Output},
    },
    model::artifact::{Kind, in_order},
    target::TargetId,
};

/// How the bundles of the output are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Packing {
    /// Each as it was in the input.
    #[default]
    AsBefore,
    /// All plain.
    Plain,
    /// All compressed.
    Compressed(compressed::Options),
}

/// What [`prune`] should do.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Which entries stay.
    pub choice: Choice,
    /// How the bundles are stored.
    pub packing: Packing,
    /// Whether a bundle may lose all of its device code.
    pub allow_empty: bool,
    /// Whether compressed bundles must match their stored hashes.
    pub hash_check: HashCheck,
}

/// What [`prune`] wrote.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Pruned {
    /// The output.
    pub path: String,
    /// Its size in bytes.
    pub size: u64,
    /// The input.
    pub input: String,
    /// Its size in bytes.
    pub input_size: u64,
    /// What became of each target of the input.
    pub targets: Vec<PrunedTarget>,
    /// The positions of the bundles that lost all of their device code.
    pub emptied_bundles: Vec<usize>,
    /// The targets to keep or drop that the input has no code for.
    pub unmatched: Vec<TargetId>,
}

/// The entries of one target. A generic target can stay in some bundles and leave others.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PrunedTarget {
    /// The target ID.
    pub target: TargetId,
    /// The number of entries that stayed.
    pub kept: usize,
    /// Their size in bytes, uncompressed.
    pub kept_size: u64,
    /// The number of entries that left.
    pub dropped: usize,
    /// Their size in bytes, uncompressed.
    pub dropped_size: u64,
}

/// Writes to `output` a copy of `input` that holds only the chosen entries. The input is never changed.
///
/// ```
/// use gfxbin::prune::{Choice, Options, prune};
///
/// let directory = tempfile::tempdir()?;
/// let options = Options { choice: Choice { keep: vec!["gfx942".parse()?], drop: vec![] }, ..Options::default() };
/// let pruned = prune("testdata/sample/libsample.so".as_ref(), &options, &directory.path().join("libsample.so"))?;
/// assert!(pruned.size < pruned.input_size);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn prune(input: &Path, options: &Options, output: &Path) -> Result<Pruned> {
    if input.is_dir() {
        return Err(Error::refused("this is a directory; prune its files one at a time").in_file(input.display()));
    }
    let artifact = input::open(input)?;
    output::ProtectedFiles::new([input]).refuse_to_replace(output)?;
    let in_input = |error: Error| error.in_file(&artifact.path);
    let plans = plan(&artifact, options).map_err(in_input)?;
    let bytes = rewrite(&artifact, &plans).map_err(in_input)?;
    write_checked(&artifact, &plans, &bytes, output)?;
    Ok(Pruned {
        path: output.display().to_string(),
        size: bytes.size(),
        input: artifact.path.to_string(),
        input_size: artifact.data.len() as u64,
        targets: tally(&plans),
        emptied_bundles: plans.iter().filter(|plan| plan.is_emptied()).map(|plan| plan.bundle.index).collect(),
        unmatched: options.choice.unmatched(&artifact),
    })
}

fn plan<'a>(artifact: &'a Artifact, options: &Options) -> Result<Vec<Plan<'a>>> {
    if artifact.kind == Kind::Unknown {
        let reason =
            "this is not a bundle, object, static archive, library or program; a package must be unpacked first";
        return Err(Error::refused(reason));
    }
    if !artifact.has_amd_code() {
        return Err(Error::refused(format!("nothing to prune: {}", artifact.description_without_amd_code())));
    }
    let mut plans: Vec<_> = artifact.bundles.iter().map(|bundle| Plan::new(bundle, &options.choice)).collect();
    if !options.allow_empty {
        plan::refuse_emptied(&plans)?;
    }
    in_order(plans.par_iter_mut().map(|plan| plan.prepare(options).map_err(|error| plan.bundle.locate(error))))?;
    Ok(plans)
}

fn rewrite<'a>(artifact: &'a Artifact, plans: &'a [Plan<'_>]) -> Result<Pieces<'a>> {
    match artifact.kind {
        Kind::StaticArchive => archive::rewrite(artifact, plans),
        _ => host::rewrite_file(artifact, &artifact.data, plans),
    }
}

fn write_checked(artifact: &Artifact, plans: &[Plan<'_>], bytes: &Pieces<'_>, path: &Path) -> Result<()> {
    let mut output = Output::create(path, bytes.size())?;
    let check = |written: Blob| check::compare(artifact, plans, written).map_err(|error| error.in_file(&artifact.path));
    if let Some(staged) = output.staged_path().map(Path::to_owned) {
        copy_permissions(artifact, &staged).map_err(|error| Error::from(error).in_file(path.display()))?;
        bytes.write_to(&mut output)?;
        check(Blob::open(&staged)?)?;
    } else {
        // What goes into a pipe cannot be taken back, so it is checked first.
        let written = bytes.to_blob()?;
        check(written.clone())?;
        output.write_all(&written)?;
    }
    output.commit()
}

fn copy_permissions(artifact: &Artifact, to: &Path) -> std::io::Result<()> {
    let Some(file) = artifact.file.as_deref().filter(|file| file.is_file()) else { return Ok(()) };
    let permissions = fs::metadata(file)?.permissions();
    // As with `cp`, set-user-ID does not pass to a file that may have another owner.
    #[cfg(unix)]
    let permissions = {
        use std::os::unix::fs::PermissionsExt;
        fs::Permissions::from_mode(permissions.mode() & 0o777)
    };
    fs::set_permissions(to, permissions)
}

fn tally(plans: &[Plan<'_>]) -> Vec<PrunedTarget> {
    let mut targets = BTreeMap::new();
    for (entry, kept) in plans.iter().flat_map(Plan::entries) {
        let Some(target) = &entry.target else { continue };
        let blank = || PrunedTarget { target: target.clone(), kept: 0, kept_size: 0, dropped: 0, dropped_size: 0 };
        let row = targets.entry(target).or_insert_with(blank);
        let (count, size) =
            if kept { (&mut row.kept, &mut row.kept_size) } else { (&mut row.dropped, &mut row.dropped_size) };
        *count += 1;
        *size += entry.size;
    }
    targets.into_values().collect()
}
