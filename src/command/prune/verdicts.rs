//! Whether each GPU that was kept fares as it did.

use super::account::KeptGpu;
use crate::{
    Error, Inputs, Result,
    check::{self, Examination, Focus, Question, Verdict},
    target::{Gpu, TargetId},
};

/// Fails if the verdict on one of `targets` is worse `after` than `before`.
///
/// The code that stays is the same, so a verdict can get better only where the package `has_lost_files`.
pub(super) fn compare(
    before: &Inputs,
    after: &Inputs,
    targets: &[TargetId],
    has_lost_files: bool,
) -> Result<Vec<KeptGpu>> {
    let options = check::Options { require: targets.to_vec(), ..check::Options::default() };
    let examine = |inputs| check::examine(inputs, &Question::new(inputs, &options, Focus::TheirCode));
    let gpus = Question::new(after, &options, Focus::TheirCode).gpus;
    let new = examine(after);
    let may_differ = has_lost_files || gpus.iter().any(|gpu| new.verdict(gpu) != Verdict::Runs);
    let old = may_differ.then(|| examine(before));

    let mut kept = Vec::new();
    for gpu in &gpus {
        let verdict = new.verdict(gpu);
        let was = old.as_ref().map(|old| old.verdict(gpu)).filter(|was| *was != verdict);
        let failing = |examination: &Examination| {
            examination.judged().filter(|library| library.verdict(gpu) != Verdict::Runs).count()
        };
        if was == Some(Verdict::Runs) || old.as_ref().is_some_and(|old| failing(old) < failing(&new)) {
            return Err(Error::refused(format!(
                "the copy would serve {} worse than the input does, so it was not written{}",
                gpu.short_name(),
                new_cause(old.as_ref(), &new, gpu).map(|cause| format!(": {cause}")).unwrap_or_default()
            )));
        }
        kept.push(KeptGpu { target: gpu.short_name(), verdict, was });
    }
    Ok(kept)
}

/// An error for `gpu` of a rule that `old` did not break.
fn new_cause(old: Option<&Examination>, new: &Examination, gpu: &Gpu) -> Option<String> {
    let known: Vec<_> = old?.judged().flat_map(|library| library.errors(gpu)).map(|(_, fault)| fault.rule).collect();
    let mut errors = new.judged().flat_map(|library| library.errors(gpu));
    match errors.find(|(_, fault)| !known.contains(&fault.rule)) {
        Some((path, fault)) => Some(format!("{} in {}", fault.rule, path.innermost())),
        None => new.inputs.errors.first().map(Error::to_string),
    }
}
