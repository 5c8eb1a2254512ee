//! Views of `explain`: the verdict, the cause, the error, the fixes.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use super::{Medium, Page, Report, Table, Tone, describe_other_files, validate::unchecked_lines};
use crate::{
    base::{demangle, words},
    command::explain::{
        Affected, ExplainedGpu, ExplainedLibrary, Explanation, Log, Outcome, Reason, ReasonKind, Verdict,
    },
    target::Fit,
};

impl Report for Explanation {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        let (tone, label) = match self.verdict {
            Verdict::Runs => (Tone::Good, "Runs"),
            Verdict::Partial => (Tone::Doubtful, "Runs in part"),
            Verdict::Fails => (Tone::Bad, "Will not run"),
            Verdict::Unknown => (Tone::Doubtful, "Cannot tell"),
        };
        page.status(tone, label, &headline(self))?;
        if let Some(log) = &self.log {
            page.fields([("from the log", taken_from(log))])?;
        }
        if self.libraries.is_empty() {
            describe_other_files(&self.inputs, false, page)?;
        } else if self.gpus.len() > 1 {
            let row = |gpu: &ExplainedGpu| {
                [
                    gpu.index.to_string(),
                    gpu.target.to_string(),
                    gpu.product.clone().unwrap_or_default(),
                    word(gpu.verdict).into(),
                ]
            };
            page.table(
                &Table::new([">GPU", "Target", "Product", "Verdict"])
                    .rows(self.gpus.iter().map(row))
                    .without_empty_columns(),
            )?;
        }
        describe_reasons(self, (Tone::Neutral, "Cause"), &self.causes, page)?;
        if self.causes.is_empty() {
            describe_reasons(self, (Tone::Doubtful, "Caveat"), &self.caveats, page)?;
        }
        if !self.symptoms.is_empty() {
            page.heading(2, "You probably see")?;
            page.bullets(&self.symptoms)?;
        }
        for (index, fix) in self.fixes.iter().enumerate() {
            page.status(Tone::Neutral, &format!("Fix {}", index + 1), &fix.message)?;
            if !fix.settings.is_empty() {
                page.keep_together();
                let indent = if page.medium == Medium::Markdown { "" } else { "    " };
                page.verbatim(fix.settings.iter().map(|setting| format!("{indent}{setting}")))?;
            }
            if !fix.helps.is_empty() {
                page.fields([("helps", words::join(&fix.helps))])?;
            }
        }
        if !self.causes.is_empty() {
            describe_reasons(self, (Tone::Doubtful, "Caveat"), &self.caveats, page)?;
        }
        describe_working(self, page)?;
        if !self.notes.is_empty() || !self.unchecked.is_empty() {
            page.heading(2, "Notes")?;
            let unchecked =
                unchecked_lines(&self.unchecked).into_iter().map(|(_, line)| format!("Not checked: {line}."));
            page.bullets(self.notes.iter().cloned().chain(unchecked))?;
        }
        Ok(())
    }
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Runs => "runs",
        Verdict::Partial => "partial",
        Verdict::Fails => "fails",
        Verdict::Unknown => "unknown",
    }
}

fn headline(explanation: &Explanation) -> String {
    let Explanation { gpus, libraries, inputs, .. } = explanation;
    let failing = libraries.iter().filter(|library| !runs(library)).count();
    let gpu = match gpus.as_slice() {
        [ExplainedGpu { processor, product: Some(product), .. }] => format!("{processor} ({product})"),
        [gpu] => gpu.processor.clone(),
        _ => format!("the {} GPUs", gpus.len()),
    };
    let lacks_only_code = explanation.causes.iter().all(|cause| cause.kind == ReasonKind::TargetMissing);
    let working = gpus.iter().filter(|gpu| gpu.verdict == Verdict::Runs).count();
    match (explanation.verdict, failing, libraries.len()) {
        (_, 0, _) if !inputs.errors.is_empty() => {
            format!("{} could not be read", words::count(inputs.errors.len(), "input"))
        }
        (Verdict::Unknown, ..) => format!(
            "no code is built for a GPU yet. What is here serves to compile or load it at run time, and whether that works for {gpu} cannot be seen from the files"
        ),
        (Verdict::Fails, _, 0) if explanation.causes.is_empty() => "there is no device code for any AMD GPU".into(),
        (Verdict::Runs, ..) => format!("all device code covers {gpu}"),
        (Verdict::Fails, ..) => format!("no usable code for {gpu}"),
        _ if working > 0 => format!("it works on {working} of {gpu}"),
        (_, some, all) if all == 1 || some == 0 => format!("some kernels do not run on {gpu}"),
        (_, some, all) if !lacks_only_code => format!("something fails on {gpu} in {some} of {all} libraries"),
        (_, 1, all) => format!("1 of {all} libraries lacks code for {gpu}"),
        (_, some, all) => format!("{some} of {all} libraries lack code for {gpu}"),
    }
}

fn runs(library: &ExplainedLibrary) -> bool {
    library.outcomes.iter().all(|outcome| outcome.verdict == Verdict::Runs)
}

fn shortened(lines: impl ExactSizeIterator<Item = String>, shown: usize) -> Vec<String> {
    let more = lines.len().saturating_sub(shown);
    let rest = (more > 0).then(|| format!("and {} more; --verbose lists them", words::number(more as u64)));
    lines.take(shown).chain(rest).collect()
}

fn taken_from(log: &Log) -> String {
    let mut parts = Vec::new();
    parts.extend(log.error.as_ref().map(|error| format!("the error \"{error}\"")));
    if !log.gpus.is_empty() {
        parts.push(words::join(&log.gpus));
    }
    parts.extend(log.rocm.map(|rocm| format!("ROCm {rocm}")));
    parts.extend(log.library.clone());
    parts.extend(log.kernels.iter().map(|kernel| format!("the kernel {}", demangle::distinct(&[kernel]).concat())));
    if parts.is_empty() { "nothing that is known".to_owned() } else { parts.join("; ") }
}

fn describe_reasons(
    explanation: &Explanation,
    (tone, label): (Tone, &str),
    reasons: &[Reason],
    page: &mut Page<'_>,
) -> io::Result<()> {
    let (most_reasons, most_places, most_names) = (page.at_most(10), page.at_most(8), page.at_most(3));
    for reason in reasons.iter().take(most_reasons) {
        page.status(tone, label, &reason.message)?;
        let mut by_distribution: BTreeMap<Option<&str>, Vec<&Affected>> = BTreeMap::new();
        for affected in &reason.libraries {
            by_distribution.entry(affected.distribution.as_deref()).or_default().push(affected);
        }
        // Every distribution is named, however many there are.
        for (distribution, places) in by_distribution {
            let lines = places.iter().map(|affected| place(explanation, affected, most_names));
            match distribution {
                None => page.bullets(shortened(lines, most_places))?,
                Some(name) => {
                    let files = shortened(lines, most_names).into_iter().map(|line| ("", line));
                    page.fields([("-", name.to_owned())].into_iter().chain(files))?;
                }
            }
        }
    }
    if reasons.len() > most_reasons {
        page.paragraph(&format!("And {} more; --verbose lists them.", reasons.len() - most_reasons))?;
    }
    Ok(())
}

fn place(explanation: &Explanation, affected: &Affected, shown: usize) -> String {
    let Affected { path, bundles, targets, kernels, details, .. } = affected;
    let mut parts = Vec::new();
    if let Some(library) = explanation.libraries.iter().find(|library| !bundles.is_empty() && library.path == *path) {
        parts.push(format!("{} of {} bundles", bundles.len(), library.bundles));
    }
    if !targets.is_empty() {
        parts.push(format!("built for {}", words::join(targets)));
    }
    if !kernels.is_empty() {
        let mangled: Vec<&str> = kernels.iter().map(String::as_str).collect();
        // Many kernels are usually instances of a few templates.
        let names: BTreeSet<String> = if kernels.len() > shown {
            mangled.into_iter().map(demangle::template).collect()
        } else {
            demangle::distinct(&mangled).into_iter().collect()
        };
        parts.push(format!("{} ({})", words::count(kernels.len(), "kernel"), words::join_some(names, shown)));
    } else if !details.is_empty() {
        parts.push(words::join_some(details, shown));
    }
    if parts.is_empty() { path.clone() } else { format!("{path}: {}", parts.join("; ")) }
}

/// Where something fails, what works is only counted.
fn describe_working(explanation: &Explanation, page: &mut Page<'_>) -> io::Result<()> {
    let is_used = |library: &ExplainedLibrary| library.outcomes.iter().any(|outcome| !outcome.chosen.is_empty());
    let working: Vec<_> = explanation.libraries.iter().filter(|library| runs(library) && is_used(library)).collect();
    if working.is_empty() || (explanation.verdict != Verdict::Runs && !page.verbose) {
        return Ok(());
    }
    let uses = |outcome: &Outcome| match outcome.fit {
        Some(Fit::SpirV) => format!("{} (SPIR-V)", words::join(&outcome.chosen)),
        _ => words::join(&outcome.chosen),
    };
    let line = |library: &&ExplainedLibrary| {
        let chosen: BTreeSet<_> = library.outcomes.iter().map(uses).collect();
        format!("{}: {}", library.path, words::join(chosen))
    };
    page.heading(2, "Code that is used")?;
    page.bullets(shortened(working.iter().map(line), page.at_most(8)))
}
