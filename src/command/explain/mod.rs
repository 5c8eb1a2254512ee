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

mod case;
mod causes;
mod distribution;
mod fixes;
mod log;
mod logged_cause;
mod reason;
mod request;

use std::collections::BTreeSet;

use case::Case;
use distribution::Distributions;
pub use fixes::{Fix, FixKind};
pub use log::{Log, LoggedError};
pub use reason::{Affected, Reason, ReasonKind};
pub use request::{Request, answer};
use schemars::JsonSchema;
use serde::Serialize;

pub use crate::check::Verdict;
use crate::{
    Inputs,
    base::words,
    check::Unchecked,
    io::input::{Dependencies, Input, InputSummary},
    model::{
        hardware::Machine,
        runtime::{Form, Neighbours, Version},
    },
    target::{Fit, TargetId},
};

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
    /// What may go wrong all the same: the warnings that touch these GPUs, and what could not be looked at.
    pub caveats: Vec<Reason>,
    /// The errors that the user is probably seeing.
    pub symptoms: Vec<String>,
    /// What to try, best first.
    pub fixes: Vec<Fix>,
    /// What was assumed, or is unconfirmed.
    pub notes: Vec<String>,
    /// What was not checked of the code that these GPUs get.
    pub unchecked: Vec<Unchecked>,
    /// What was taken from the log; null if there was none.
    pub log: Option<Log>,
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
    /// The Python distribution that installed it, with its version.
    pub distribution: Option<String>,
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
    explain_with(&inputs.into(), machine, rocm, None)
}

fn explain_with(given: &Inputs, machine: &Machine, rocm: Option<Version>, log: Option<Log>) -> Explanation {
    let Dependencies { found, missing, unreadable } = Dependencies::of(given);
    let mut inputs = given.clone();
    inputs.items.extend(found.iter().cloned().map(Input::Path));
    let (machine, mut examination) = case::examine_for(&inputs, machine, rocm, log.as_ref());
    examination.inputs.other_files.retain(|file| !found.iter().any(|dependency| *dependency == *file.path));
    let case = Case::new(&examination, &machine, rocm, &mut Distributions::default());

    let mut diagnosis = causes::diagnose(&case);
    if !missing.is_empty() {
        diagnosis.caution(
            ReasonKind::LibraryMissing,
            format!("Needed, but not found and so not checked: {}", words::join_some(missing, 8)),
        );
    }
    if !unreadable.is_empty() {
        let files = words::join_some(unreadable.iter().map(|path| path.display()), 8);
        let message = format!("The list of needed libraries cannot be read, so those were not checked: {files}");
        diagnosis.caution(ReasonKind::LibraryMissing, message);
    }
    let is_broken_elsewhere = log.as_ref().is_some_and(|log| diagnosis.answer_first(log, &case));
    let (fixes, ruled_out) = fixes::suggest(&case, diagnosis.fixes);
    let libraries = libraries(&case);
    let mut gpus = Vec::new();
    for (position, device) in machine.devices.iter().enumerate() {
        let verdicts = libraries.iter().filter_map(|library| Some(library.outcomes.get(position)?.verdict));
        let verdict = examination.conclude(&device.gpu, verdicts.chain(is_broken_elsewhere.then_some(Verdict::Fails)));
        let processor = device.hardware.target().name().to_owned();
        let (index, target, product) = (device.index, device.gpu.target().clone(), device.product.clone());
        gpus.push(ExplainedGpu { index, target, processor, product, verdict });
    }
    let notes = [machine.notes.clone(), ruled_out, diagnosis.doubts, release_notes(&case, &gpus)].concat();
    Explanation {
        verdict: Verdict::of(gpus.iter().map(|gpu| gpu.verdict)),
        rocm: rocm.map(|version| version.to_string()),
        gpus,
        libraries,
        causes: diagnosis.causes,
        caveats: diagnosis.caveats,
        symptoms: diagnosis.symptoms,
        fixes,
        notes,
        unchecked: examination.summary.unchecked,
        log,
        inputs: examination.inputs,
    }
}

fn release_notes(case: &Case<'_>, gpus: &[ExplainedGpu]) -> Vec<String> {
    let mut notes = Vec::new();
    let working = gpus.iter().filter(|gpu| gpu.verdict == Verdict::Runs).count();
    if case.rocm.is_none() && working < gpus.len() {
        notes.push("This is for the newest ROCm. Earlier releases give other errors; --rocm picks one.".to_owned());
        if working > 0 && case.machine.is_shared() && case.release.neighbours == Neighbours::Unaffected {
            notes.push("Up to ROCm 10.0, a GPU with no code also breaks the GPUs that come after it.".to_owned());
        }
    }
    notes.extend(case.release.unconfirmed.iter().map(|belief| format!("Unconfirmed: {belief}.")));
    let processors: BTreeSet<&str> = gpus.iter().map(|gpu| gpu.target.name()).collect();
    for processor in processors.into_iter().filter_map(crate::target::Processor::named) {
        if let Some(rocm) =
            case.rocm.filter(|it| processor.runtime.is_possible_in(*it) && !processor.runtime.is_confirmed_in(*it))
        {
            notes.push(format!("Unconfirmed: that ROCm {rocm} knows {}.", processor.name));
        }
    }
    notes
}

fn libraries(case: &Case<'_>) -> Vec<ExplainedLibrary> {
    let devices = &case.machine.devices;
    let mut libraries = Vec::new();
    for subject in &case.libraries {
        let library = &subject.examined.library;
        let mut outcomes = Vec::new();
        for (position, device) in devices.iter().enumerate() {
            let usable = case.usable(subject, devices, position);
            let tables = library.tables.iter().zip(&usable).filter(|(_, is_usable)| **is_usable);
            let picks: Vec<_> = tables.filter_map(|(table, _)| table.choose(&device.gpu, case.release).ok()).collect();
            let verdict = match subject.examined.verdict(&device.gpu) {
                Verdict::Runs if !usable.contains(&false) && subject.risks(device).is_empty() => Verdict::Runs,
                _ if usable.contains(&true) => Verdict::Partial,
                _ => Verdict::Fails,
            };
            outcomes.push(Outcome {
                verdict,
                bundles_covered: picks.len(),
                chosen: picks.iter().filter_map(|pick| pick.entry.target.clone()).collect(),
                fit: picks.iter().map(|pick| pick.fit).max(),
            });
        }
        libraries.push(ExplainedLibrary {
            path: library.path.to_string(),
            distribution: subject.distribution.clone(),
            form: library.form,
            targets: library.targets().into_iter().cloned().collect(),
            bundles: library.tables.len(),
            outcomes,
        });
    }
    libraries
}
