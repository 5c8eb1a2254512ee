//! Views of `explain`: the verdict, the cause, the error, the fixes.

use std::{collections::BTreeSet, io};

use super::{Medium, Page, Report, Table, Tone, describe_other_files};
use crate::{
    base::{
        demangle,
        words::{self, elide},
    },
    command::explain::{Affected, ExplainedGpu, ExplainedLibrary, Explanation, Outcome, ReasonKind, Verdict},
    target::Fit,
};

const LONGEST_NAME: usize = 100;

impl Report for Explanation {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        let (tone, label) = match self.verdict {
            Verdict::Runs => (Tone::Good, "Runs"),
            Verdict::Partial => (Tone::Doubtful, "Runs in part"),
            Verdict::Fails => (Tone::Bad, "Will not run"),
        };
        page.status(tone, label, &headline(self))?;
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
        for cause in &self.causes {
            page.status(Tone::Neutral, "Cause", &cause.message)?;
            let lines = cause.libraries.iter().map(|affected| place(self, affected, page.at_most(3)));
            page.bullets(shortened(lines, page.at_most(8)))?;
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
        }
        describe_working(self, page)?;
        if !self.notes.is_empty() {
            page.heading(2, "Notes")?;
            page.bullets(&self.notes)?;
        }
        Ok(())
    }
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Runs => "runs",
        Verdict::Partial => "partial",
        Verdict::Fails => "fails",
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
    let lacks_only_kernels = explanation.causes.iter().all(|cause| cause.kind == ReasonKind::KernelMissing);
    let working = gpus.iter().filter(|gpu| gpu.verdict == Verdict::Runs).count();
    match (explanation.verdict, failing, libraries.len()) {
        (_, 0, _) if !inputs.errors.is_empty() => {
            format!("{} could not be read", words::count(inputs.errors.len(), "input"))
        }
        (.., 0) if inputs.saw_amd_code => "the device code is not yet compiled for any GPU".into(),
        (.., 0) => "there is no device code for any AMD GPU".into(),
        (Verdict::Runs, ..) => format!("all device code covers {gpu}"),
        (Verdict::Fails, ..) => format!("no usable code for {gpu}"),
        _ if working > 0 => format!("it works on {working} of {gpu}"),
        (.., all) if all == 1 || lacks_only_kernels => format!("some kernels do not run on {gpu}"),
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

fn place(explanation: &Explanation, affected: &Affected, shown: usize) -> String {
    let Affected { path, bundles, targets, kernels } = affected;
    let all = explanation.libraries.iter().find(|library| library.path == *path).map_or(0, |library| library.bundles);
    // Many kernels are usually instances of a few templates.
    let name = |name: &String| {
        if kernels.len() > shown { demangle::template(name) } else { demangle::name(name).into_owned() }
    };
    let names: BTreeSet<_> = kernels.iter().map(|it| elide(&name(it), LONGEST_NAME.max(shown)).into_owned()).collect();
    let parts = [
        (!bundles.is_empty()).then(|| format!("{} of {all} bundles", bundles.len())),
        (!targets.is_empty()).then(|| format!("built for {}", words::join(targets))),
        (!kernels.is_empty())
            .then(|| format!("{} ({})", words::count(kernels.len(), "kernel"), words::join_some(names, shown))),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    if parts.is_empty() { path.clone() } else { format!("{path}: {}", parts.join("; ")) }
}

/// Where something fails, what works is only counted.
fn describe_working(explanation: &Explanation, page: &mut Page<'_>) -> io::Result<()> {
    let working: Vec<_> = explanation.libraries.iter().filter(|library| runs(library)).collect();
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
