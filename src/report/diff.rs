//! The view of `diff`: a block for each rule, and a line for each template.

use std::{collections::BTreeSet, io};

use super::{Medium, Page, Report, Tone, diff_comment, findings};
use crate::{
    base::{demangle, words},
    check::{Finding, Rule, Severity},
    command::diff::{Diff, FileDiff},
};

const LONGEST_DETAIL: usize = 240;

impl Report for Diff {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        let count = |severity| self.findings.iter().filter(|finding| finding.severity == severity).count();
        let counts =
            [Severity::Error, Severity::Warning, Severity::Note].map(|it| words::count(count(it), &it.to_string()));
        let unread = (!self.errors.is_empty()).then(|| words::count(self.errors.len(), "unreadable input"));
        let counts = words::join(counts.into_iter().chain(unread));
        let (tone, verdict) = if self.passed() { (Tone::Good, "Passed") } else { (Tone::Bad, "Failed") };
        let totals = totals(&self.files, page.at_most(6));
        if page.medium == Medium::Markdown {
            let comment = diff_comment::comment(self, &format!("{verdict}: {counts}"), &totals, page.verbose);
            return page.out.write_all(comment.as_bytes());
        }

        let named = self.files.iter().filter(|_| self.files.len() > 1).map(|file| file.path.as_str()).collect();
        for of_rule in self.findings.chunk_by(|one, next| (one.severity, one.rule) == (next.severity, next.rule)) {
            describe_rule(of_rule, &named, page)?;
        }
        for kernel in self.files.iter().flat_map(|file| &file.kernels_changed) {
            if let Some(code) = kernel.code.as_ref().filter(|code| !code.lines.is_empty()) {
                page.heading(2, &format!("{} on {}", demangle::name(&kernel.name), kernel.target))?;
                page.verbatim(&code.lines)?;
            }
        }
        page.status(tone, verdict, &counts)?;
        page.fields(totals)
    }
}

/// Errors get more lines than warnings, and warnings more than notes. Findings in the `named` files say which.
fn describe_rule(findings: &[Finding], named: &BTreeSet<&str>, page: &mut Page<'_>) -> io::Result<()> {
    let Some(first) = findings.first() else { return Ok(()) };
    let (shown, details) = match first.severity {
        Severity::Error => (5, 1),
        Severity::Warning => (3, 1),
        Severity::Note => (3, usize::from(first.rule == Rule::CodeChanged)),
    };
    let (shown, details, longest) = (page.at_most(shown), page.at_most(details), page.at_most(LONGEST_DETAIL));
    let message = |finding: &Finding| match named.contains(&*finding.path) {
        true => format!("{} ({})", finding.message, words::file_name(&finding.path)),
        false => finding.message.clone(),
    };
    let kernels: BTreeSet<_> = findings.iter().flat_map(|finding| &finding.kernels).collect();
    let title = match (findings.len(), kernels.len()) {
        (1, _) => message(first),
        (many, 0) => words::count(many, "change"),
        (many, kernels) => format!("{} of {}", words::count(kernels, "kernel"), words::count(many, "template")),
    };
    page.status(findings::tone(first.severity), &format!("{}[{}]", first.severity, first.rule), &title)?;
    let mut lines = Vec::new();
    for finding in findings.iter().take(shown) {
        if findings.len() > 1 {
            lines.push(("-", message(finding)));
        }
        let (lead, details) = if findings.len() > 1 { ("", details) } else { ("-", details.saturating_mul(3)) };
        lines.extend(
            finding.details.iter().take(details).map(|detail| (lead, words::elide(detail, longest).into_owned())),
        );
        // One target's figures must not seem to stand for all.
        if details > 0 && finding.details.len() > details {
            lines.push((
                "",
                format!("and {} with other figures", words::count(finding.details.len() - details, "more line")),
            ));
        }
    }
    if let more @ 1.. = findings.len().saturating_sub(shown) {
        lines.push(("-", format!("and {} more; --verbose lists them", words::number(more as u64))));
    }
    page.fields(lines)?;
    page.fields((first.severity == Severity::Error).then_some(("fix", &first.fix)))
}

fn totals(files: &[FileDiff], shown: usize) -> Vec<(&'static str, String)> {
    let total = |count: fn(&FileDiff) -> usize| files.iter().map(count).sum::<usize>();
    let number = |count| words::number(total(count) as u64);
    let kernels = format!(
        "{} compared, {} changed, {} added, {} removed (once for each target)",
        number(|file| file.kernels_compared),
        number(|file| file.kernels_changed.len()),
        number(|file| file.kernels_added),
        number(|file| file.kernels_removed),
    );
    let sizes = files.iter().filter_map(|file| file.old_size.zip(file.size));
    let (before, after) = sizes.fold((0, 0), |(before, after), (old, new)| (before + old, after + new));
    let size = match after {
        0 => String::new(),
        _ if before == after => format!(", {}", words::size(after)),
        _ => format!(", {}", words::size_change(before, after)),
    };
    let opaque: BTreeSet<_> = files.iter().flat_map(|file| &file.not_compared).collect();
    let mut fields =
        vec![("files", format!("{} compared{size}", words::number(files.len() as u64))), ("kernels", kernels)];
    if let count @ 1.. = total(|file| file.code_not_compared) {
        fields.push(("not compared", format!("some or all instructions of {}", words::count(count, "kernel"))));
    }
    fields.extend((!opaque.is_empty()).then(|| {
        ("not compared", format!("the kernels for {}, which cannot be read", words::join_some(opaque, shown)))
    }));
    fields
}
