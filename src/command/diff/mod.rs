//! What changed between two builds: what `gfxbin diff` does.
//!
//! Each build is reduced to facts, files and kernels are paired, and the differences become findings under the same
//! [`Policy`] as those of `validate`.

mod build;
mod code;
mod figures;
mod file;
mod findings;
mod kernels;
mod pairing;
mod targets;

use std::{collections::BTreeSet, path::Path};

use build::{Build, File, Question};
pub use code::CodeChange;
use code::CodeReader;
use findings::Change;
pub use kernels::KernelChange;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Blob, Error, Inputs, Location,
    check::{self, Baseline, Fault, Finding, Options, Policy, Rule, Severity},
    io::input::Input,
    model::artifact::Selection,
    target::TargetId,
};

/// The answer of [`diff`].
#[derive(Debug, Serialize, JsonSchema)]
pub struct Diff {
    /// The earlier build.
    pub old: String,
    /// The later build.
    pub new: String,
    /// The differences, worst first, and before them the errors of `validate` that the old build lacks.
    pub findings: Vec<Finding>,
    /// The files that are in both builds.
    pub files: Vec<FileDiff>,
    /// The inputs that could not be read.
    pub errors: Vec<Error>,
    /// The targets of both builds, chosen or not, to show when a filter matches nothing.
    #[serde(skip)]
    pub targets: BTreeSet<TargetId>,
}

/// One file that is in both builds.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct FileDiff {
    /// Its path in the new build.
    pub path: String,
    /// Its path in the old build.
    pub old_path: String,
    /// Its size in bytes; null if it no longer holds device code.
    pub size: Option<u64>,
    /// Its old size; null if it held no device code.
    pub old_size: Option<u64>,
    /// The old targets for which some GPU has lost its code.
    pub targets_lost: BTreeSet<TargetId>,
    /// The new targets for which some GPU had no code.
    pub targets_gained: BTreeSet<TargetId>,
    /// The kernels that are in both, counted once for each target that is in both.
    pub kernels_compared: usize,
    /// Those that are only in the new file, counted likewise.
    pub kernels_added: usize,
    /// Those that are only in the old file, counted likewise.
    pub kernels_removed: usize,
    /// Those whose name, arguments, resources or instructions differ.
    pub kernels_changed: Vec<KernelChange>,
    /// The compared kernels whose instructions could not all be read or followed, and so may differ unseen.
    pub code_not_compared: usize,
    /// The targets whose kernels could not be read on one side, such as SPIR-V.
    pub not_compared: BTreeSet<TargetId>,
}

impl Diff {
    /// Whether any kernel was compared, or anything differs.
    pub fn found_any(&self) -> bool {
        !self.findings.is_empty()
            || self.files.iter().any(|file| file.kernels_compared > 0 || !file.not_compared.is_empty())
    }

    /// Whether both builds were read, and no finding is an error.
    pub fn passed(&self) -> bool {
        self.errors.is_empty() && self.findings.iter().all(|finding| finding.severity != Severity::Error)
    }
}

/// Compares two files, directories or packages. Notes are reported whatever [`Policy::show_notes`] says.
///
/// ```
/// use gfxbin::validate::{Policy, Rule};
///
/// let diff = gfxbin::diff::diff("testdata/sample/libsample.so".as_ref(), "testdata/hosts/libmixed.so".as_ref(), &Policy::default());
/// assert_eq!(diff.findings[0].rule, Rule::TargetLost);
/// ```
pub fn diff(old: &Path, new: &Path, policy: &Policy) -> Diff {
    compare(&[old.to_owned()], &[new.to_owned()], policy)
}

/// As [`diff`], for builds that are any [`Inputs`].
pub fn compare(old: impl Into<Inputs>, new: impl Into<Inputs>, policy: &Policy) -> Diff {
    compare_chosen(old, new, &Selection::default(), policy)
}

/// As [`compare`], for some targets and kernels alone.
pub fn compare_chosen(old: impl Into<Inputs>, new: impl Into<Inputs>, selection: &Selection, policy: &Policy) -> Diff {
    let policy = &Policy { show_notes: true, ..policy.clone() };
    let code = policy.severity(Rule::CodeChanged).map(|_| CodeReader::new(selection.kernel.is_some()));
    let (old, new): (Inputs, Inputs) = (old.into(), new.into());
    let new = Inputs { memory: old.memory.clone(), ..new };
    let inputs = [old, new].map(readable_twice);
    let (old, new) = Build::read_both(&inputs[0], &inputs[1], &Question { selection, code: code.as_ref() });
    let mut paired = pairing::files(&old.files, &new.files);
    let (now_links, were_links) = (new.behind_links(&paired.removed), old.behind_links(&paired.added));
    for (file, linked) in std::mem::take(&mut paired.removed).into_iter().zip(now_links) {
        match linked {
            Some(linked) => paired.pairs.push((file, linked)),
            None => paired.removed.push(file),
        }
    }
    for (file, linked) in std::mem::take(&mut paired.added).into_iter().zip(were_links) {
        match linked {
            Some(linked) => paired.pairs.push((linked, file)),
            None => paired.added.push(file),
        }
    }
    let compare = |(old, new): &(&File, &File)| {
        let (summary, changes) = file::compare(old, new, selection);
        (summary, findings::group(&new.path, changes, policy))
    };
    let (mut files, mut weighed): (Vec<_>, Vec<_>) = paired.pairs.par_iter().map(compare).unzip();
    // A file that could not be read would look like one that is not there.
    if old.errors.is_empty() && new.errors.is_empty() {
        let changes = unpaired(&new, &old, &paired.removed, &paired.added);
        weighed.extend(changes.into_iter().map(|(path, changes)| findings::group(path, changes, policy)));
    }
    let mut findings = Vec::new();
    if old.errors.is_empty() && new.errors.is_empty() && !selection.is_filtering() {
        findings = new_errors(&inputs[0], &inputs[1], policy);
    }
    findings.extend(findings::worst_first(weighed.into_iter().flatten().collect()));
    keep_text_of_one_kernel(&mut files);
    let targets = &old.targets | &new.targets;
    Diff {
        old: old.path.to_string(),
        new: new.path.to_string(),
        findings,
        files,
        targets,
        errors: old.errors.into_iter().chain(new.errors).collect(),
    }
}

/// A pipe is read into memory. If that fails, so does the first reading, which says why.
fn readable_twice(mut inputs: Inputs) -> Inputs {
    for input in &mut inputs.items {
        if let Input::Path(path) = input
            && (path == Path::new("-") || (path.exists() && !path.is_file() && !path.is_dir()))
            && let Ok(data) = Blob::open_within(path, &inputs.memory)
        {
            *input = Input::Bytes(input.name(), data);
        }
    }
    inputs
}

/// The errors that `validate` finds in `new` and not in `old`, which is read only if there are any.
fn new_errors(old: &Inputs, new: &Inputs, policy: &Policy) -> Vec<Finding> {
    let mut options = Options { policy: Policy { show_notes: false, ..policy.clone() }, ..Options::default() };
    let errors = |options: &Options| {
        let mut findings = check::run(new, options).findings;
        // The comparison says more about lost code, and a setting may be meant for it.
        findings.retain(|it| {
            it.severity == Severity::Error && !matches!(it.rule, Rule::NoDeviceCode | Rule::UnusedSetting)
        });
        findings
    };
    if errors(&options).is_empty() {
        return Vec::new();
    }
    options.baseline = Some(Baseline(old.items.clone()));
    errors(&options)
}

fn keep_text_of_one_kernel(files: &mut [FileDiff]) {
    let changes = files.iter().flat_map(|file| &file.kernels_changed).filter(|kernel| kernel.code.is_some());
    if changes.map(|kernel| &kernel.name).collect::<BTreeSet<_>>().len() > 1 {
        for code in
            files.iter_mut().flat_map(|file| &mut file.kernels_changed).filter_map(|kernel| kernel.code.as_mut())
        {
            code.lines.clear();
        }
    }
}

/// The changes, by path, that come of files being in only one build.
fn unpaired<'a>(
    new: &'a Build,
    old: &Build,
    removed: &[&'a File],
    added: &[&'a File],
) -> Vec<(&'a Location, Vec<Change>)> {
    let note = |rule, verb: &str, file: &'a File| {
        let fault = Fault::new(rule, format!("{} {verb}", file.relative_path));
        (&file.path, vec![Change::new(fault, file.size.unwrap_or_default())])
    };
    let mut changes: Vec<_> = removed.iter().map(|file| note(Rule::FileRemoved, "is gone", file)).collect();
    changes.extend(added.iter().map(|file| note(Rule::FileAdded, "is new", file)));

    // Where each target has files of its own, it is lost with the last of them.
    let whole =
        |files: &mut dyn Iterator<Item = &File>| targets::Coverage::of_one(files.flat_map(|file| file.code.keys()));
    let lost = whole(&mut removed.iter().copied()).missing_from(&whole(&mut new.files.iter()));
    let gained = whole(&mut added.iter().copied()).missing_from(&whole(&mut old.files.iter()));
    let mut overall = targets::changes(&lost, &gained);
    if !old.files.iter().chain(&new.files).any(File::has_code) {
        overall.push(Change::new(Fault::new(Rule::NoDeviceCode, "neither build holds any AMD device code"), 0));
    }
    changes.push((&new.path, overall));
    changes
}
