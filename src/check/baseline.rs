//! Findings that are known already, and knowing each of them again in a later build.

use std::{
    collections::{BTreeSet, HashMap},
    fs::File,
    io::Read,
    path::Path,
};

use serde::Deserialize;

use super::{Fault, Options, Rule, Validation};
use crate::{
    Blob, Error, Inputs, Location, Result,
    base::stable::{stable_message, stable_name, stable_path},
    io::input::Input,
};

/// An earlier build, or a JSON report of `validate` on one.
#[derive(Debug, Clone)]
pub struct Baseline(pub Vec<Input>);

impl From<&Path> for Baseline {
    fn from(path: &Path) -> Self {
        Self(vec![Input::Path(path.to_owned())])
    }
}

/// The part of a JSON report that a baseline needs. Every report of schema version 1 has it.
#[derive(Deserialize)]
pub(super) struct Report {
    findings: Vec<KnownFinding>,
    summary: Counts,
}

#[derive(Deserialize)]
struct Counts {
    files: usize,
}

#[derive(Deserialize)]
struct KnownFinding {
    /// As text, because a later release may have rules that this one lacks.
    rule: String,
    path: String,
    message: String,
    targets: BTreeSet<String>,
    kernels: Vec<String>,
    details: Vec<String>,
}

impl Baseline {
    /// Reads the report, or checks the earlier build as the new one is checked.
    pub(super) fn load(&self, new: &Inputs, options: &Options) -> Result<Report, Vec<Error>> {
        if let [input] = self.0.as_slice()
            && let Some(report) = saved_report(input).map_err(|error| vec![error.in_file(input.name())])?
        {
            return Ok(report);
        }
        let mut options = Options { baseline: None, ..options.clone() };
        options.policy.exemptions.clear();
        let old = super::run(&new.with_items(self.0.clone()), &options);
        if old.inputs.errors.is_empty() { Ok(Report::of(&old)) } else { Err(old.inputs.errors) }
    }
}

/// `None` if `input` is not JSON, and so is a build.
fn saved_report(input: &Input) -> Result<Option<Report>> {
    let decode = |bytes: &[u8]| encoding_rs::UTF_8.decode(bytes).0.into_owned();
    let is_json = |bytes: &[u8]| decode(bytes.get(..64).unwrap_or(bytes)).trim_start().starts_with('{');
    let data = match input {
        Input::Bytes(_, data) => data.clone(),
        Input::Path(path) if path.is_file() => {
            let mut start = Vec::new();
            File::open(path)?.take(64).read_to_end(&mut start)?;
            if is_json(&start) { Blob::open(path)? } else { return Ok(None) }
        }
        // A pipe can be read only once, and what is piped in is a report.
        Input::Path(path) if !path.is_dir() && (path.exists() || path == Path::new("-")) => Blob::open(path)?,
        Input::Path(_) => return Ok(None),
    };
    if !is_json(&data) && matches!(input, Input::Bytes(..)) {
        return Ok(None);
    }
    let not_a_report = |error| Error::refused(format!("this is not a JSON report of gfxbin validate: {error}"));
    serde_json::from_str(&decode(&data)).map(Some).map_err(not_a_report)
}

impl Report {
    fn of(validation: &Validation) -> Self {
        let findings = validation.findings.iter().map(|finding| KnownFinding {
            rule: finding.rule.to_string(),
            path: finding.path.to_string(),
            message: finding.message.clone(),
            targets: finding.targets.iter().map(ToString::to_string).collect(),
            kernels: finding.kernels.iter().cloned().collect(),
            details: finding.details.clone(),
        });
        Self { findings: findings.collect(), summary: Counts { files: validation.summary.files } }
    }
}

/// Tells the faults that a report has from new ones.
pub(super) struct Matcher {
    findings: Vec<KnownFinding>,
    /// The stable components of each finding's path.
    paths: Vec<Vec<String>>,
    /// For a rule and a kernel or message, the positions of the findings that have them.
    by_subject: HashMap<(String, String), Vec<usize>>,
    met: BTreeSet<usize>,
    /// Whether each build is one file, so that its name does not matter.
    is_one_file: bool,
    last_path: (Location, Vec<String>),
}

impl Matcher {
    pub(super) fn new(report: Report, new_files: usize) -> Self {
        let mut findings = report.findings;
        findings.retain(|finding| finding.rule != Rule::UnusedSetting.description().name);
        let mut by_subject: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, finding) in findings.iter().enumerate() {
            let kernels = finding.kernels.iter().map(|kernel| stable_name(kernel).into_owned());
            let whole = finding.kernels.is_empty().then(|| stable_message(&finding.message));
            for subject in kernels.chain(whole) {
                by_subject.entry((finding.rule.clone(), subject)).or_default().push(position);
            }
        }
        Self {
            paths: findings.iter().map(|finding| components(&finding.path)).collect(),
            findings,
            by_subject,
            met: BTreeSet::new(),
            is_one_file: report.summary.files <= 1 && new_files <= 1,
            last_path: Default::default(),
        }
    }

    /// Whether the report has this fault of the file at `path`: the same rule, file, target, and kernel or message.
    pub(super) fn recognize(&mut self, path: &Location, fault: &Fault) -> bool {
        if self.last_path.0 != *path {
            self.last_path = (path.clone(), components(path.innermost()));
        }
        let subject =
            fault.kernel.as_deref().map_or_else(|| stable_message(&fault.message), |name| stable_name(name).into());
        let Some(candidates) = self.by_subject.get(&(fault.rule.to_string(), subject)) else { return false };
        let target = fault.target.as_ref().map(ToString::to_string);
        // For these rules the detail says what is absent.
        let absent =
            fault.detail.as_ref().filter(|_| matches!(fault.rule, Rule::UndefinedSymbol | Rule::TensileFileMissing));
        let is_same = |position: &&usize| {
            let Some((known, known_path)) = self.findings.get(**position).zip(self.paths.get(**position)) else {
                return false;
            };
            (self.is_one_file || known_path.ends_with(&self.last_path.1))
                && target.as_ref().is_none_or(|target| known.targets.contains(target))
                && absent.is_none_or(|detail| {
                    known.details.contains(detail) || known.details.len() >= super::finding::MOST_DETAILS
                })
        };
        let same: Vec<usize> = candidates.iter().filter(is_same).copied().collect();
        self.met.extend(&same);
        !same.is_empty()
    }

    /// How many findings of the report no fault was recognized as.
    pub(super) fn fixed(&self) -> usize {
        self.findings.len() - self.met.len()
    }
}

/// A report does not say where the input's own name ends, so paths are compared from their ends.
fn components(path: &str) -> Vec<String> {
    let names = path.split(['/', '\\']).map(|name| name.trim_end_matches('!'));
    names.filter(|name| !name.is_empty() && *name != ".").map(stable_path).collect()
}
