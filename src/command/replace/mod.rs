//! The same binary with other code objects in it: what `gfxbin replace` does.

mod destination;

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

pub use crate::rewrite::part::Part;
use crate::{
    Artifact, Blob, Error, Inputs, Result,
    check::{self, Baseline, Finding, Rule, Severity},
    format::bundle::compressed::HashCheck,
    io::{input, output::ProtectedFiles},
    model::artifact::Kind,
    rewrite::{Action, Packing, Plan, Rewrite},
    target::TargetId,
};

/// What [`replace`] should do.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The position of the bundle that takes the code; `None` to find it by the kernels' names.
    pub bundle: Option<usize>,
    /// Whether compressed bundles must match their stored hashes.
    pub hash_check: HashCheck,
    /// The rules that the result must not newly break.
    pub rules: check::Options,
}

/// What [`replace`] wrote, or would have.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Replaced {
    /// The output.
    pub path: String,
    /// Its size in bytes; null if it was not written, because a finding is an error.
    pub size: Option<u64>,
    /// The input.
    pub input: String,
    /// Its size in bytes.
    pub input_size: u64,
    /// Where each file of code went.
    pub entries: Vec<ReplacedEntry>,
    /// What `validate` finds in the output, and did not in the input.
    pub findings: Vec<Finding>,
}

/// One entry that has new code.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ReplacedEntry {
    /// The file that the code came from.
    pub source: String,
    /// The position of the bundle.
    pub bundle: usize,
    /// The member of the static archive that holds the bundle.
    pub member: Option<String>,
    /// The entry's target.
    pub target: TargetId,
    /// The size of the code.
    pub size: u64,
    /// The size of the code that it replaces; null if the target is new to the bundle.
    pub old_size: Option<u64>,
}

/// Writes to `output` a copy of `input` that holds each of `code`, unless that gives it a new error. The input is never changed.
///
/// ```
/// use gfxbin::replace::{Options, Part, replace};
///
/// let directory = tempfile::tempdir()?;
/// let code = Part::read(None, "testdata/objects/kernels-gfx1250.hsaco".as_ref())?;
/// let output = directory.path().join("k.hipfb");
/// let replaced = replace("testdata/bundles/plain.hipfb".as_ref(), &[code], &Options::default(), &output)?;
/// assert!(replaced.size.is_some() && replaced.entries[0].old_size.is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn replace(input: &Path, code: &[Part], options: &Options, output: &Path) -> Result<Replaced> {
    let artifact = input::open(input)?;
    let read = [input].into_iter().chain(code.iter().map(|part| part.path.as_path()));
    ProtectedFiles::new(read).refuse_to_replace(output)?;
    refuse_without_bundles(&artifact, options).map_err(|error| error.in_file(&artifact.path))?;

    let mut plans: Vec<Plan<'_>> = artifact.bundles.iter().map(Plan::keep).collect();
    let mut entries = Vec::new();
    for part in code {
        let entry = plan_one(&artifact, part, options, &entries, &mut plans);
        entries.push(entry.map_err(|error| error.in_file(part.path.display()))?);
    }
    let rewrite = Rewrite::new(&artifact, plans, Packing::AsBefore, options.hash_check)?;
    let mut findings = Vec::new();
    let written = rewrite.write(output, |written| {
        findings = new_findings(&artifact, written, &options.rules)?;
        if has_error(&findings) { Err(Error::refused("the result has a new error")) } else { Ok(()) }
    });
    Ok(Replaced {
        path: output.display().to_string(),
        size: if has_error(&findings) { None } else { Some(written?) },
        input: artifact.path.to_string(),
        input_size: artifact.data.len() as u64,
        entries,
        findings,
    })
}

fn has_error(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.severity == Severity::Error)
}

fn refuse_without_bundles(artifact: &Artifact, options: &Options) -> Result<()> {
    let reason = match (artifact.kind, options.bundle) {
        (Kind::Unknown, _) => {
            "this is not a bundle, object, static archive, library or program; a package must be unpacked first".into()
        }
        _ if !artifact.has_amd_code() => format!("nothing to replace: {}", artifact.description_without_amd_code()),
        (_, Some(index)) if index >= artifact.bundles.len() => {
            format!("there is no bundle {index}; the last is {}", artifact.bundles.len() - 1)
        }
        _ => return Ok(()),
    };
    Err(Error::refused(reason))
}

/// Puts `code` into the plan of its bundle. `earlier` is where the other files went.
fn plan_one(
    artifact: &Artifact,
    code: &Part,
    options: &Options,
    earlier: &[ReplacedEntry],
    plans: &mut [Plan<'_>],
) -> Result<ReplacedEntry> {
    let target = code.id.target().filter(|_| code.id.is_amd());
    let target = target.ok_or_else(|| Error::refused(format!("the ID {} names no AMD GPU", code.id)))?;
    let index = match options.bundle {
        Some(index) => index,
        None => destination::bundle_for(artifact, code, &target)?.index,
    };
    let plan = plans.get_mut(index).ok_or_else(|| Error::refused(format!("there is no bundle {index}")))?;
    let bundle = plan.bundle;
    let (positions, id) = destination::entries_for(bundle, code, &target)?;
    let target = id.target().unwrap_or(target);
    if let Some(other) = earlier.iter().find(|other| other.bundle == index && other.target.overlaps(&target)) {
        return Err(Error::refused(format!("{} is also for {} in bundle {index}", other.source, other.target)));
    }

    let mut old_size = None;
    let mut new_entry = Some((id, code.data.clone()));
    for (position, (entry, action)) in bundle.entries.iter().zip(&mut plan.actions).enumerate() {
        if positions.contains(&position) {
            *old_size.get_or_insert(0) += entry.size;
            *action = new_entry.take().map_or(Action::Drop, |(id, payload)| Action::Replace(id, payload));
        }
    }
    plan.added.extend(new_entry);
    Ok(ReplacedEntry {
        source: code.path.display().to_string(),
        bundle: index,
        member: bundle.member.clone(),
        target,
        size: code.data.len() as u64,
        old_size,
    })
}

/// Both are read from memory under one name, so that only their bytes can make a difference.
fn new_findings(input: &Artifact, written: Blob, rules: &check::Options) -> Result<Vec<Finding>> {
    let inputs = |data| Inputs::bytes(input.path.as_str(), data);
    let (before, after) = (inputs(input.data.clone()), inputs(written));
    let mut rules = check::Options { baseline: None, ..rules.clone() };
    let mut validation = check::run(&after, &rules);
    if !validation.findings.is_empty() && validation.inputs.errors.is_empty() {
        rules.baseline = Some(Baseline(before.items));
        let all = std::mem::replace(&mut validation, check::run(&after, &rules));
        // An input that was too damaged to check has no known findings.
        if !validation.inputs.errors.is_empty() {
            validation = all;
        }
    }
    if let Some(error) = validation.inputs.errors.into_iter().next() {
        return Err(error);
    }
    // Settings that are meant for other files say nothing of this change.
    validation.findings.retain(|finding| finding.rule != Rule::UnusedSetting);
    Ok(validation.findings)
}
