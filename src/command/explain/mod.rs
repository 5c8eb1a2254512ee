//! Will it run on this GPU, why not, and what is the fix?
//!
//! ```
//! use gfxbin::{explain::{Verdict, explain}, hardware::Machine};
//!
//! let paths = ["testdata/sample/libsample.so".into()];
//! assert_eq!(explain(&paths, &Machine::named(&["MI300X"])?, None).verdict, Verdict::Runs);
//! assert_eq!(explain(&paths, &Machine::named(&["gfx1201"])?, None).verdict, Verdict::Fails);
//! # Ok::<(), gfxbin::Error>(())
//! ```

mod causes;
mod fixes;
mod serve;
mod survey;

use std::collections::BTreeSet;

pub use causes::{Affected, Reason, ReasonKind};
pub use fixes::{Fix, FixKind};
use schemars::JsonSchema;
use serde::Serialize;
use serve::Case;
use survey::Survey;

use crate::{
    Inputs,
    base::words,
    io::input::{self, Dependencies, InputSummary},
    model::{
        hardware::Machine,
        runtime::{EntryTable, Form, Release, Version},
    },
    target::{Fit, TargetId},
};

/// Whether the code runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// All of it does.
    Runs,
    /// Some bundles or kernels are missing, some GPUs get nothing, or some inputs could not be read.
    Partial,
    /// None of it does.
    Fails,
}

impl Verdict {
    /// The verdict on a whole, from those on its parts. Nothing at all does not run.
    fn of(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().reduce(|one, next| if one == next { one } else { Self::Partial }).unwrap_or(Self::Fails)
    }
}

/// The answer of [`explain`].
#[derive(Debug, Serialize, JsonSchema)]
pub struct Explanation {
    /// The verdict over all inputs and GPUs.
    pub verdict: Verdict,
    /// The ROCm release that was asked about; null for the newest.
    pub rocm: Option<String>,
    /// The GPUs, in the runtime's order.
    pub gpus: Vec<ExplainedGpu>,
    /// The files and directories that hold device code.
    pub libraries: Vec<ExplainedLibrary>,
    /// Why something does not run.
    pub causes: Vec<Reason>,
    /// The errors that the user is probably seeing.
    pub symptoms: Vec<String>,
    /// What to try, best first.
    pub fixes: Vec<Fix>,
    /// What was assumed, is unconfirmed, or was not checked.
    pub notes: Vec<String>,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

/// One GPU.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ExplainedGpu {
    /// The number that `HIP_VISIBLE_DEVICES` knows it by.
    pub index: usize,
    /// What the runtime takes it for, with the features that are known.
    pub target: TargetId,
    /// Its real processor.
    pub processor: String,
    /// The name that it is sold under, if that was given.
    pub product: Option<String>,
    /// The verdict over all inputs.
    pub verdict: Verdict,
}

/// One file or directory.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ExplainedLibrary {
    /// Where it is.
    pub path: String,
    /// How it is laid out.
    pub form: Form,
    /// What it is built for.
    pub targets: BTreeSet<TargetId>,
    /// Its bundles. A directory counts as one.
    pub bundles: usize,
    /// One for each of `gpus`.
    pub outcomes: Vec<Outcome>,
}

/// What one GPU gets from one library.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Outcome {
    /// The verdict.
    pub verdict: Verdict,
    /// The bundles that it gets code from.
    pub bundles_covered: usize,
    /// The targets of the entries that it gets.
    pub chosen: BTreeSet<TargetId>,
    /// How the worst of them fits.
    pub fit: Option<Fit>,
}

/// Explains what `machine` makes of the code among `inputs`, and of the shared libraries that those files need.
///
/// Without `rocm`, the rules are those of the newest release.
pub fn explain(inputs: impl Into<Inputs>, machine: &Machine, rocm: Option<Version>) -> Explanation {
    let (given, release) = (inputs.into(), Release::of(rocm));
    let Dependencies { found, missing } = Dependencies::of(&given);
    let paths: Vec<_> = given.paths().collect();
    let mut all = given.clone();
    all.items.extend(found.iter().cloned().map(input::Input::Path));
    let scan = input::scan(all, |artifact| Survey::of(artifact, &machine.devices, release));
    let mut inputs = scan.inputs;
    inputs.other_files.retain(|file| !found.iter().any(|dependency| *dependency == *file.path));
    let surveys = Survey::pool(scan.results, &inputs.tensile_files, &paths);
    let case = Case { surveys: &surveys, machine, rocm, release };

    let libraries: Vec<_> = surveys.iter().map(|survey| library(&case, survey)).collect();
    let gpus: Vec<_> = (machine.devices.iter().enumerate())
        .map(|(position, device)| ExplainedGpu {
            index: device.index,
            target: device.gpu.target().clone(),
            processor: device.hardware.target().name().to_owned(),
            product: device.product.clone(),
            verdict: Verdict::of(libraries.iter().filter_map(|it| Some(it.outcomes.get(position)?.verdict))),
        })
        .collect();
    let unread = (!inputs.errors.is_empty()).then_some(Verdict::Fails);
    let causes::Diagnosis { causes, symptoms, doubts, .. } = causes::diagnose(&case);
    let (fixes, ruled_out) = fixes::suggest(&case, unread.is_none());
    let mut notes = [machine.notes.clone(), ruled_out, doubts].concat();
    if !missing.is_empty() {
        notes.push(format!("Needed, but not found and so not checked: {}.", words::join_some(missing, 8)));
    }
    if rocm.is_none() && !causes.is_empty() {
        notes.push("This is for the newest ROCm. Earlier releases give other errors; --rocm picks one.".into());
    }
    notes.extend(release.unconfirmed.iter().map(|belief| format!("Unconfirmed: {belief}.")));
    let verdict = Verdict::of(gpus.iter().map(|gpu| gpu.verdict).chain(unread));
    let rocm = rocm.map(|version| version.to_string());
    Explanation { verdict, rocm, gpus, libraries, causes, symptoms, fixes, notes, inputs }
}

fn library(case: &Case<'_>, survey: &Survey) -> ExplainedLibrary {
    let (library, devices) = (&survey.library, &case.machine.devices);
    let outcome = |(position, device)| {
        let picks: Vec<_> = case.served(survey, devices, position).flatten().collect();
        let is_whole = picks.len() == library.tables.len() && survey.is_whole_on(device);
        Outcome {
            verdict: match picks.len() {
                _ if is_whole => Verdict::Runs,
                0 => Verdict::Fails,
                _ => Verdict::Partial,
            },
            bundles_covered: picks.len(),
            chosen: picks.iter().filter_map(|pick| pick.entry.target.clone()).collect(),
            fit: picks.iter().map(|pick| pick.fit).max(),
        }
    };
    ExplainedLibrary {
        path: library.path.to_string(),
        form: library.form,
        targets: library.tables.iter().flat_map(EntryTable::targets).map(|(.., target)| target.clone()).collect(),
        bundles: library.tables.len(),
        outcomes: devices.iter().enumerate().map(outcome).collect(),
    }
}
