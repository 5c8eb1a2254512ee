//! Which GPUs and products does this run on, and from which ROCm release?
//!
//! ```
//! let support = gfxbin::supports::supports(&["testdata/sample/libsample.so".into()], None);
//! let targets: Vec<String> = support.fully().map(|gpu| gpu.target.to_string()).collect();
//! assert_eq!(targets, ["gfx90a", "gfx942", "gfx1100"]);
//! ```

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

pub use crate::check::Verdict;
use crate::{
    Inputs,
    check::{self, Examination, Examined, Focus, Options, Question, Rule, Unchecked},
    io::input::InputSummary,
    model::runtime::{EntryTable, Release, Version},
    target::{Fit, Generation, Gpu, Processor, TargetId},
};

/// The answer of [`supports`].
#[derive(Debug, Serialize, JsonSchema)]
pub struct Support {
    /// The GPUs that any of the code is for.
    pub gpus: Vec<SupportedGpu>,
    /// What was not checked.
    pub unchecked: Vec<Unchecked>,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

/// One GPU that some code is for.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SupportedGpu {
    /// Its processor, with any feature that must differ from the default.
    pub target: TargetId,
    /// What `explain` says of it.
    pub verdict: Verdict,
    /// Examples of products.
    pub products: &'static [&'static str],
    /// The oldest ROCm release that knows it and loads its code; null if none does.
    pub min_rocm: Option<Version>,
    /// Whether that release was seen to know it. If not, only the earlier ones are known not to.
    pub min_rocm_confirmed: bool,
    /// How the worst of its code fits.
    pub fit: Option<Fit>,
    /// The files and directories in which an error touches it.
    pub failing: BTreeSet<String>,
    /// How many registered kernels its code lacks, perhaps on purpose.
    pub kernels_left_out: usize,
}

impl Support {
    /// The GPUs that all of the code runs on.
    pub fn fully(&self) -> impl Iterator<Item = &SupportedGpu> {
        self.gpus.iter().filter(|gpu| gpu.verdict == Verdict::Runs)
    }
}

/// Judges every known GPU by the code among `inputs`. Without `rocm`, the rules are those of the newest release.
pub fn supports(inputs: impl Into<Inputs>, rocm: Option<Version>) -> Support {
    let (inputs, options) = (inputs.into(), Options { rocm, ..Options::default() });
    let mut question = Question::new(&inputs, &options, Focus::TheirCode);
    let processors = || Processor::all().iter().filter(|processor| !processor.is_generic());
    question.gpus = processors().flat_map(settings).collect();
    let examination = check::examine(&inputs, &question);
    let mut gpus = Vec::new();
    for processor in processors() {
        let settings = settings(processor);
        let judge = |gpu| judge(&examination, processor, gpu, settings.first() == Some(gpu), Release::of(rocm));
        let judged = settings.iter().filter_map(judge);
        gpus.extend(judged.min_by_key(|gpu| gpu.verdict));
    }
    gpus.sort_by(|one, other| one.target.cmp(&other.target));
    let mut summary = examination.summary;
    for target in
        examination.inputs.targets.iter().filter(|target| target.processor().is_none() && target.version().is_some())
    {
        summary.leave_unchecked("target", &format!("{target} is not a known processor"), 1);
    }
    Support { gpus, unchecked: summary.unchecked, inputs: examination.inputs }
}

/// The GPU as it runs by default, then under the other settings that it can have.
fn settings(processor: &Processor) -> Vec<Gpu> {
    let target = TargetId::new(processor.name);
    let default = Gpu::new(&target).seen_by(Release::newest().since);
    let mut settings = Gpu::every_setting(&target);
    settings.retain(|gpu| gpu.target().feature("xnack") != Some(true) || default.with_xnack(true).is_some());
    settings.sort_by_key(|gpu| gpu.short_name().features().count());
    settings.insert(0, default);
    settings
}

/// `None` if no code is meant for `gpu`.
fn judge(
    examination: &Examination,
    processor: &'static Processor,
    gpu: &Gpu,
    is_default: bool,
    release: &Release,
) -> Option<SupportedGpu> {
    let fits = |examined: &Examined| examined.library.targets().into_iter().filter_map(|target| gpu.fit(target)).min();
    let served: Vec<(&Examined, Fit)> = examination.judged().filter_map(|it| Some((it, fits(it)?))).collect();
    // Portable code fits more processors than were ever sold, or than a compiler for it knows.
    let is_meant = |fit| match fit {
        Fit::Exact => true,
        Fit::Generic => processor.generation.is_some(),
        Fit::SpirV => processor.generation >= Some(Generation::Gfx9) && !processor.products.is_empty(),
    };
    if !served.iter().any(|(_, fit)| is_meant(*fit)) {
        return None;
    }
    let covering: Vec<&Examined> =
        served.iter().map(|(it, _)| *it).filter(|it| it.library.covers(gpu, release)).collect();
    let loads = |older: &Release| {
        let is_loaded = |examined: &&Examined| {
            let is_kept = |table: &&EntryTable| table.choose(gpu, release).is_ok();
            examined.library.tables.iter().filter(is_kept).all(|table| table.choose(gpu, older).is_ok())
                || examined.alternatives.iter().any(|other| other.covers(gpu, older))
        };
        served.iter().map(|(examined, _)| examined).all(is_loaded)
    };
    let tables = covering.iter().flat_map(|examined| &examined.library.tables);
    let verdict = examination.verdict(gpu);
    let min_rocm =
        Release::first(loads).filter(|_| verdict != Verdict::Fails).map(|it| it.max(processor.runtime.earliest));
    let faults = examination.judged().flat_map(|examined| &examined.files).flat_map(|file| file.touching(gpu));
    let left_out = faults.filter(|fault| fault.rule == Rule::KernelMissing).filter_map(|fault| fault.kernel.as_ref());
    let failing = examination.judged().filter(|examined| examined.verdict(gpu) != Verdict::Runs);
    Some(SupportedGpu {
        target: if is_default { TargetId::new(processor.name) } else { gpu.short_name() },
        verdict,
        products: processor.products,
        min_rocm,
        min_rocm_confirmed: min_rocm.is_some_and(|release| processor.runtime.is_confirmed_in(release)),
        fit: tables.filter_map(|table| Some(table.choose(gpu, release).ok()?.fit)).max(),
        failing: failing.map(|examined| examined.library.path.to_string()).collect(),
        kernels_left_out: left_out.collect::<BTreeSet<_>>().len(),
    })
}
