//! `diff` as a pull-request comment: the verdict, a table, and the details folded away.

use std::fmt::Write;

use super::text::{code_span, markdown};
use crate::{
    base::{demangle, words},
    check::{Finding, Severity},
    command::diff::Diff,
};

/// GitHub refuses a comment of more than 65,536 characters. The rest is room for the last lines, and for the user's own.
const MOST_BYTES: usize = 60_000;
const LONGEST_CELL: usize = 300;

/// `verdict` and `totals` are those of the text view. With `verbose` nothing is left out, whatever the length.
pub(super) fn comment(diff: &Diff, verdict: &str, totals: &[(&str, String)], verbose: bool) -> String {
    let cell = |text: &str| code_span(&words::elide(text, if verbose { usize::MAX } else { LONGEST_CELL }));
    let mut text = format!(
        "### {}\n\n| Old | New |\n|---|---|\n| {} | {} |\n\n",
        markdown(verdict),
        cell(&diff.old),
        cell(&diff.new)
    );
    for (name, value) in totals {
        _ = writeln!(text, "- **{name}**: {}", markdown(value));
    }
    let rules: Vec<&[Finding]> =
        diff.findings.chunk_by(|one, next| (one.severity, one.rule) == (next.severity, next.rule)).collect();
    if !rules.is_empty() {
        text.push_str("\n| Severity | Rule | Findings | Worst |\n|---|---|--:|---|\n");
    }
    for findings in &rules {
        let Some(first) = findings.first() else { continue };
        _ = writeln!(text, "| {} | `{}` | {} | {} |", first.severity, first.rule, findings.len(), cell(&first.message));
    }
    let listings = listings(diff);
    let mut sections = rules.len() + listings.len();
    // Each section gets an equal share of what is left, so one long rule crowds out no other.
    let mut room = |text: &str| {
        let share = MOST_BYTES.saturating_sub(text.len()) / sections.max(1);
        sections = sections.saturating_sub(1);
        if verbose { usize::MAX } else { share }
    };
    for findings in rules {
        let room = room(&text);
        text += &details(findings, diff.files.len() > 1, room, &cell);
    }
    for (title, lines) in listings {
        let room = room(&text);
        // With no backtick, no line can close the fence.
        let rows = lines.iter().map(|line| format!("{}\n", super::printable(line).replace('`', "'")));
        text += &folded(&markdown(&title), false, ("```diff\n", "```\n"), rows, room);
    }
    text
}

fn listings(diff: &Diff) -> Vec<(String, &[String])> {
    let mut listings = Vec::new();
    for kernel in diff.files.iter().flat_map(|file| &file.kernels_changed).take(64) {
        if let Some(code) = kernel.code.as_ref().filter(|code| !code.lines.is_empty()) {
            let name = demangle::name(&kernel.name);
            listings.push((format!("{} on {}", words::elide(&name, 80), kernel.target), code.lines.as_slice()));
        }
    }
    listings
}

/// A row for each detail, since each has the figures of its own targets.
fn details(findings: &[Finding], names_files: bool, room: usize, cell: &dyn Fn(&str) -> String) -> String {
    let Some(first) = findings.first() else { return String::new() };
    if findings.len() == 1 && first.details.is_empty() && !names_files && first.severity != Severity::Error {
        return String::new();
    }
    let mut rows = Vec::new();
    for finding in findings {
        let file = if names_files { format!(" in {}", cell(words::file_name(&finding.path))) } else { String::new() };
        let detail = finding.details.first().map(|detail| cell(detail)).unwrap_or_default();
        rows.push(format!("| {}{file} | {detail} |\n", cell(&finding.message)));
        rows.extend(finding.details.iter().skip(1).map(|detail| format!("| | {} |\n", cell(detail))));
    }
    let is_error = first.severity == Severity::Error;
    let fix =
        if is_error { format!("\n**Fix**: {}\n", markdown(&words::elide(&first.fix, 1000))) } else { String::new() };
    folded(
        &format!("{}: {}", first.severity, first.rule),
        is_error,
        ("| Change | Details |\n|---|---|\n", &fix),
        rows.into_iter(),
        room,
    )
}

/// As many of `rows` as fit in `room` bytes.
fn folded(
    title: &str,
    is_open: bool,
    (head, foot): (&str, &str),
    rows: impl Iterator<Item = String>,
    room: usize,
) -> String {
    let mut text = format!("\n<details{}><summary>{title}</summary>\n\n{head}", if is_open { " open" } else { "" });
    let mut left_out = 0;
    for row in rows {
        if left_out == 0 && text.len() + row.len() + foot.len() + 100 <= room {
            text += &row;
        } else {
            left_out += 1;
        }
    }
    text += foot;
    if left_out > 0 {
        _ = writeln!(text, "\nAnd {}; `--verbose` lists them.", words::count(left_out, "more line"));
    }
    text + "\n</details>\n"
}
