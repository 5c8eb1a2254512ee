//! Findings as a person reads them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io,
};

use super::{Page, Tone, printable};
use crate::{
    base::{demangle, words},
    check::{Finding, Severity},
};

pub(super) fn tone(severity: Severity) -> Tone {
    match severity {
        Severity::Error => Tone::Bad,
        Severity::Warning => Tone::Doubtful,
        Severity::Note => Tone::Neutral,
    }
}

/// The findings of one rule that have one message, in whichever files.
type Alike<'a> = Vec<&'a Finding>;

/// Shows `findings`, which are sorted by severity and rule. The same message in several files is shown once.
pub(super) fn describe(findings: &[Finding], page: &mut Page<'_>) -> io::Result<()> {
    let (most_causes, most_lines) = (page.at_most(10), page.at_most(3));
    let mut rules: Vec<Vec<Alike<'_>>> = Vec::new();
    for of_rule in findings.chunk_by(|one, next| (one.severity, one.rule) == (next.severity, next.rule)) {
        let mut by_message: BTreeMap<&str, Alike<'_>> = BTreeMap::new();
        for finding in of_rule {
            by_message.entry(&finding.message).or_default().push(finding);
        }
        rules.push(by_message.into_values().collect());
    }
    let shown = rules.iter().flat_map(|causes| causes.iter().take(most_causes));
    let names = Names::of(shown.flat_map(|alike| kernels(alike).into_iter().take(most_lines)), page.verbose);
    for causes in &rules {
        let mut advised = None;
        for alike in causes.iter().take(most_causes) {
            let Some(first) = alike.first() else { continue };
            page.status(tone(first.severity), &format!("{}[{}]", first.severity, first.rule), &first.message)?;
            // The fix that was last shown need not be repeated.
            let is_new_advice = advised.replace(&first.fix) != Some(&first.fix);
            page.fields(fields(alike, most_lines, &names, is_new_advice))?;
        }
        if let Some(first) = causes.get(most_causes).and_then(|alike| alike.first()) {
            let more = words::number((causes.len() - most_causes) as u64);
            page.paragraph(&format!("And {more} more of {}; --verbose lists them.", first.rule))?;
        }
    }
    Ok(())
}

/// What a finding says after its message, a line for each field, for formats that lay text out themselves.
pub(super) fn plain_text(finding: &Finding) -> String {
    const MOST_LINES: usize = 10;
    let line = |(name, value): (&str, String)| match name {
        "" => format!("  {}", printable(&value)),
        name => format!("{name}: {}", printable(&value)),
    };
    let names = Names::of(finding.kernels.iter().take(MOST_LINES).map(String::as_str), false);
    fields(&[finding], MOST_LINES, &names, true).into_iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The names under which kernels are shown, no two alike.
struct Names<'a>(HashMap<&'a str, String>);

impl<'a> Names<'a> {
    fn of(kernels: impl Iterator<Item = &'a str>, are_whole: bool) -> Self {
        let kernels: Vec<&str> = kernels.collect();
        let whole = || kernels.iter().map(|name| demangle::signature(name).into_owned()).collect();
        let names = if are_whole { whole() } else { demangle::distinct(&kernels) };
        Self(kernels.into_iter().zip(names).collect())
    }
}

fn kernels<'a>(alike: &[&'a Finding]) -> BTreeSet<&'a str> {
    alike.iter().flat_map(|finding| &finding.kernels).map(String::as_str).collect()
}

/// At most `shown` lines of each kind.
fn fields(alike: &[&Finding], shown: usize, names: &Names<'_>, with_advice: bool) -> Vec<(&'static str, String)> {
    let mut fields = Vec::new();
    let mut add = |name: &'static str, lines: Vec<String>| {
        let more = lines.len().saturating_sub(shown);
        for (index, line) in lines.into_iter().take(shown).enumerate() {
            fields.push((if index == 0 { name } else { "" }, line));
        }
        if more > 0 {
            fields.push(("", format!("and {} more", words::number(more as u64))));
        }
    };
    add("in", alike.iter().map(|finding| place(finding, shown)).collect());
    let targets = words::join(alike.iter().flat_map(|finding| &finding.targets).collect::<BTreeSet<_>>());
    if !alike.iter().all(|finding| finding.message.ends_with(&targets)) {
        add("targets", vec![targets]);
    }
    add("kernels", kernels(alike).into_iter().map(|name| names.0.get(name).cloned().unwrap_or_default()).collect());
    let mut seen = BTreeSet::new();
    add("details", alike.iter().flat_map(|finding| &finding.details).filter(|it| seen.insert(*it)).cloned().collect());
    if let Some(first) = alike.first().filter(|_| with_advice) {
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
