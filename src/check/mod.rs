//! Rules, findings and policy, and every check that emits findings.
//!
//! Checks only emit faults. One place applies the user's [`Policy`] and groups them into [`Finding`]s.

mod bitcode;
mod budget;
mod config;
mod container;
mod coverage;
mod descriptor;
mod finding;
mod host;
mod loading;
mod machine_code;
mod metadata;
mod notes;
mod policy;
mod rule;
mod rule_table;
mod summary;
mod support;
mod tensile;

pub use budget::Budget;
pub(crate) use finding::Fault;
pub use finding::Finding;
use host::Hosts;
pub use policy::{Exemption, Level, PathPattern, Policy, RuleSelector, Scope};
use rayon::prelude::*;
pub use rule::{Description, Severity};
pub use rule_table::Rule;
use schemars::JsonSchema;
use serde::Serialize;
pub use summary::{Summary, Unchecked};

use crate::{
    Artifact, Blob, Error, Inputs, Result,
    format::bundle::compressed::HashCheck,
    io::input::{self, Input, InputSummary},
    model::{
        artifact::{Bundle, Contents, Entry, EntryCode, MachineCode},
        runtime::{Form, Library, Pools},
    },
};

/// What to check against.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Which findings are reported, and how severely.
    pub policy: Policy,
    /// The GPUs that every bundle must cover.
    pub require: Vec<crate::target::TargetId>,
    /// The oldest ROCm release that must read the inputs.
    pub rocm: Option<crate::model::runtime::Version>,
    /// Limits on size, spills and scratch.
    pub budgets: Vec<Budget>,
}

/// What the rules found.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Validation {
    /// The problems found, worst first.
    pub findings: Vec<Finding>,
    /// How much was checked.
    pub summary: Summary,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

impl Validation {
    /// Whether every input was read, and no finding is an error.
    pub fn passed(&self) -> bool {
        self.inputs.errors.is_empty() && self.count(Severity::Error) == 0
    }

    /// The number of findings of this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

/// What checking one bundle, or several, gave.
#[derive(Default)]
struct Checked {
    faults: Vec<Fault>,
    summary: Summary,
    errors: Vec<Error>,
}

impl Checked {
    fn merge(mut self, other: Self) -> Self {
        self.faults.extend(other.faults);
        self.summary.add(other.summary);
        self.errors.extend(other.errors);
        self
    }
}

/// Runs every rule on the artifacts among `inputs`.
pub fn run(inputs: &Inputs, options: &Options) -> Validation {
    let scan = input::scan(inputs, |artifact| {
        let Checked { mut faults, summary, errors } = check_artifact(artifact, options);
        budget::check(artifact, &options.budgets, &mut faults);
        let library = Library::of(artifact);
        support::check(artifact, &library, options, &mut faults);
        if library.form == Form::File {
            coverage::check(&library, Some(artifact), options, &mut faults);
        }
        let expects_code = artifact.has_amd_code() || !library.tables.is_empty();
        let loose = (library.form == Form::PerProcessor).then_some(library);
        Ok((Finding::group(&artifact.path, faults, &options.policy), summary, errors, loose, expects_code))
    });
    let mut validation = Validation { findings: Vec::new(), summary: Summary::default(), inputs: scan.inputs };
    let (mut loose_files, mut any_code) = (Vec::new(), false);
    for (findings, summary, errors, loose, expects_code) in scan.results {
        loose_files.extend(loose);
        any_code |= expects_code;
        validation.findings.extend(findings);
        validation.summary.add(summary);
        validation.inputs.errors.extend(errors);
    }
    check_directories(&loose_files, &inputs.paths().collect::<Vec<_>>(), options, &mut validation);
    if let Some(first) =
        inputs.items.first().map(Input::name).filter(|_| !any_code && validation.inputs.errors.is_empty())
    {
        let fault = Fault::new(Rule::NoDeviceCode, "the inputs hold no AMD device code");
        validation.findings.extend(Finding::group(&first.into(), [fault], &options.policy));
    }
    validation.findings.sort_by_key(|finding| (finding.severity, finding.rule));
    validation
}

/// The rules that need a file's neighbours.
fn check_directories(loose: &[Library], named: &[&std::path::Path], options: &Options, validation: &mut Validation) {
    let Validation { findings, inputs, .. } = validation;
    let pools = Pools::new(loose, &inputs.tensile_files, named);
    for library in &pools.libraries {
        let mut faults = Vec::new();
        coverage::check(library, None, options, &mut faults);
        findings.extend(Finding::group(&library.path, faults, &options.policy));
    }
    for (index, checked) in pools.tensile.iter().flat_map(|files| tensile::check(files)) {
        match checked {
            Ok(faults) => findings.extend(Finding::group(index, faults, &options.policy)),
            Err(error) => inputs.errors.push(error.in_file(index)),
        }
    }
}

fn check_artifact(artifact: &Artifact, options: &Options) -> Checked {
    let mut of_hosts = Checked::default();
    let hosts = Hosts::read(artifact, &mut of_hosts);
    let bundles = artifact.bundles.par_iter().map(|bundle| {
        let mut checked = Checked::default();
        if let Err(error) = check_bundle(bundle, &hosts, options, &mut checked) {
            checked.errors.push(error);
        }
        checked
    });
    let mut checked = of_hosts.merge(bundles.reduce(Checked::default, Checked::merge));
    checked.errors = checked.errors.into_iter().map(|error| error.in_file(&artifact.path)).collect();
    bitcode::check_file_names(artifact, &mut checked.faults);
    checked.summary.files = 1;
    checked
}

fn check_bundle(bundle: &Bundle, hosts: &Hosts<'_>, options: &Options, checked: &mut Checked) -> Result<()> {
    checked.summary.bundles = usize::from(!bundle.container.is_bare_code());
    container::check_overlaps(bundle, &mut checked.faults);
    let contents = bundle.open(HashCheck::Skip)?;
    if bundle.compression().is_none() || options.policy.severity(Rule::HashMismatch).is_none() {
        return check_contents(&contents, hosts, options, checked);
    }
    // Hashing takes longer than all the other checks.
    let (hash, others) = rayon::join(|| contents.check_hash(), || check_contents(&contents, hosts, options, checked));
    let mismatch = hash.err().map(|error| Fault::new(Rule::HashMismatch, error.cause().to_string()).in_bundle(bundle));
    checked.faults.extend(mismatch);
    others
}

fn check_contents(contents: &Contents<'_>, hosts: &Hosts<'_>, options: &Options, checked: &mut Checked) -> Result<()> {
    let bundle = contents.bundle;
    let payloads = bundle.device_entries().map(|entry| Ok((entry, contents.payload(entry)?)));
    let payloads: Vec<(&Entry, Blob)> = payloads.collect::<Result<_>>()?;
    let (devices, entries): (Vec<_>, Vec<_>) =
        payloads.par_iter().map(|(entry, payload)| check_entry(bundle, entry, payload, options)).unzip();
    *checked = entries.into_iter().fold(std::mem::take(checked), Checked::merge);

    let devices: Vec<MachineCode<'_>> = devices.into_iter().flatten().collect();
    hosts.check_bundle(bundle, &devices, checked);
    Ok(())
}

fn check_entry<'a>(
    bundle: &'a Bundle,
    entry: &'a Entry,
    payload: &'a [u8],
    options: &Options,
) -> (Option<MachineCode<'a>>, Checked) {
    let mut checked = Checked::default();
    container::check_payload(bundle, entry, payload, &mut checked.faults);
    if let Some(reason) = container::why_not_machine_code(entry, payload) {
        checked.summary.leave_unchecked("entry", reason, 1);
    }
    let device = match EntryCode::parse(bundle, entry, payload) {
        Ok(EntryCode::Machine(code)) => Some(*code),
        Ok(EntryCode::Bitcode(module)) => {
            bitcode::check_label(bundle, entry, &module, &mut checked.faults);
            None
        }
        Ok(EntryCode::Other(_)) => None,
        Err(error) => {
            checked.errors.push(error);
            None
        }
    };
    if let Some(device) = device.as_ref().filter(|device| !device.is_placeholder()) {
        checked.summary.code_objects = 1;
        checked.summary.kernels = device.metadata.kernels.len();
        if let Some(reason) = device.object.header().why_not_decoded() {
            checked.summary.leave_unchecked("code object", reason, 1);
        }
        container::check_label(device, &mut checked.faults);
        metadata::check(device, &mut checked.faults);
        notes::check(device, &options.policy, &mut checked.faults);
        let checks = [loading::check, descriptor::check].map(|check| check(device, &mut checked.faults));
        checked
            .errors
            .extend(checks.into_iter().find_map(Result::err).map(|error| bundle.locate_in_entry(entry, error)));
    }
    (device, checked)
}
