//! Findings as a person reads them.

use std::{collections::BTreeSet, io};

use super::{Page, Tone, printable};
use crate::{
    base::{
        demangle,
        words::{self, elide},
    },
    check::{Finding, Severity},
};

const LONGEST_LINE: usize = 300;
/// Two lines of an 80-column page.
const LONGEST_NAME: usize = 120;

pub(super) fn tone(severity: Severity) -> Tone {
    match severity {
        Severity::Error => Tone::Bad,
        Severity::Warning => Tone::Doubtful,
        Severity::Note => Tone::Neutral,
    }
}

/// Shows `findings`, which are sorted by severity and rule. The same message in several files is shown once.
pub(super) fn describe(findings: &[Finding], page: &mut Page<'_>) -> io::Result<()> {
    for of_rule in findings.chunk_by(|one, next| (one.severity, one.rule) == (next.severity, next.rule)) {
        let mut by_message: Vec<&Finding> = of_rule.iter().collect();
        by_message.sort_by_key(|finding| &finding.message);
        let mut causes = by_message.chunk_by(|one, next| one.message == next.message);
        let mut advised = None;
        for cause in causes.by_ref().take(page.at_most(10)) {
            describe_cause(cause, &mut advised, page)?;
        }
        if let (Some(first), more @ 1..) = (of_rule.first(), causes.count()) {
            page.paragraph(&format!(
                "And {} more of {}; --verbose lists them.",
                words::number(more as u64),
                first.rule
            ))?;
        }
    }
    Ok(())
}

/// `advised` is the fix that was last shown, which need not be repeated.
fn describe_cause<'a>(same: &[&'a Finding], advised: &mut Option<&'a str>, page: &mut Page<'_>) -> io::Result<()> {
    let Some(first) = same.first() else { return Ok(()) };
    page.status(tone(first.severity), &format!("{}[{}]", first.severity, first.rule), &first.message)?;
    let advise = advised.replace(&first.fix) != Some(&first.fix);
    page.fields(fields(same, page.at_most(3), page.verbose, advise))
}

/// What a finding says after its message, a line for each field, for formats that lay text out themselves.
pub(super) fn plain_text(finding: &Finding) -> String {
    let line = |(name, value): (&str, String)| match name {
        "" => format!("  {}", printable(&value)),
        name => format!("{name}: {}", printable(&value)),
    };
    fields(&[finding], 10, false, true).into_iter().map(line).collect::<Vec<_>>().join("\n")
}

/// At most `shown` lines of each kind. Unless they are to be `whole`, they are shortened, and kernels lose their parameters.
fn fields(same: &[&Finding], shown: usize, whole: bool, advise: bool) -> Vec<(&'static str, String)> {
    let longest = if whole { usize::MAX } else { LONGEST_LINE };
    let kernel = |name: &String| {
        if whole { demangle::signature(name).into() } else { elide(&demangle::name(name), LONGEST_NAME).into() }
    };
    let mut fields = Vec::new();
    let mut add = |name: &'static str, lines: &mut dyn ExactSizeIterator<Item = String>| {
        let more = lines.len().saturating_sub(shown);
        let lines = lines.take(shown).chain((more > 0).then(|| format!("and {} more", words::number(more as u64))));
        fields.extend(
            lines
                .enumerate()
                .map(|(index, line)| (if index == 0 { name } else { "" }, elide(&line, longest).into_owned())),
        );
    };
    let targets: BTreeSet<_> = same.iter().flat_map(|finding| &finding.targets).collect();
    let kernels: BTreeSet<_> = same.iter().flat_map(|finding| &finding.kernels).collect();
    let mut seen = BTreeSet::new();
    let details: Vec<_> = same.iter().flat_map(|finding| &finding.details).filter(|it| seen.insert(*it)).collect();
    add("in", &mut same.iter().map(|finding| place(finding, shown)));
    let is_news = |targets: &String| !same.iter().all(|finding| finding.message.ends_with(targets));
    add("targets", &mut Some(words::join(targets)).filter(is_news).into_iter());
    add("kernels", &mut kernels.into_iter().map(kernel));
    add("details", &mut details.into_iter().cloned());
    if let Some(first) = same.first().filter(|_| advise) {
        fields.extend([("effect", first.symptom.clone()), ("fix", first.fix.clone())]);
    }
    fields
}

fn place(finding: &Finding, shown: usize) -> String {
    let shown = shown.saturating_mul(2);
    match (finding.members.len(), finding.bundles.len()) {
        (0, 0) => finding.path.to_string(),
        (0, 1) => format!("{}, bundle {}", finding.path, words::join(&finding.bundles)),
        (0, _) => format!("{}, bundles {}", finding.path, words::join_some(&finding.bundles, shown)),
        _ => format!("{} ({})", finding.path, words::join_some(&finding.members, shown)),
    }
}
