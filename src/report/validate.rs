//! Views of `validate`.

use std::io;

use super::{Medium, Page, Report, Tone, describe_other_files, findings};
use crate::{
    Location,
    base::words,
    check::{Severity, Summary, Unchecked, Validation},
};

impl Report for Validation {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        findings::describe(&self.findings, page)?;
        if self.summary.files == 0 {
            describe_other_files(&self.inputs, false, page)?;
        }
        // Markdown is posted where standard error is not seen.
        if page.medium == Medium::Markdown {
            for error in self.inputs.errors.iter().take(page.at_most(10)) {
                page.status(Tone::Bad, "unreadable", &error.to_string())?;
            }
        }
        let mut counts = vec![
            words::count(self.count(Severity::Error), "error"),
            words::count(self.count(Severity::Warning), "warning"),
        ];
        for (count, noun) in [(self.count(Severity::Note), "note"), (self.inputs.errors.len(), "unreadable input")] {
            if count > 0 {
                counts.push(words::count(count, noun));
            }
        }
        let (tone, verdict) = if self.passed() { (Tone::Good, "Passed") } else { (Tone::Bad, "Failed") };
        page.status(tone, verdict, &words::join(counts))?;
        let mut fields = Vec::new();
        if let Some((known, fixed)) = self.summary.known.zip(self.summary.fixed) {
            fields.push(("baseline", format!("{known} known, {} new, {fixed} fixed", self.findings.len())));
        }
        if self.summary.exempted > 0 {
            fields.push(("exempted", words::count(self.summary.exempted, "finding")));
        }
        fields.extend(coverage(&self.summary));
        let has_finding = |path: &Location| self.findings.iter().any(|finding| finding.path == *path);
        let others: Vec<_> = self.inputs.other_files.iter().filter(|file| !has_finding(&file.path)).collect();
        if self.summary.files > 0 && !others.is_empty() {
            let names = words::join_some(others.iter().map(|file| file.path.name()), page.at_most(3));
            fields.push(("other files", format!("no AMD device code in {names}")));
        }
        fields.extend(unchecked_lines(&self.summary.unchecked));
        page.fields(fields)
    }
}

pub(super) fn unchecked_lines(unchecked: &[Unchecked]) -> Vec<(&'static str, String)> {
    let line = |(index, it): (usize, &Unchecked)| {
        (if index == 0 { "not checked" } else { "" }, format!("{}: {}", words::count(it.count, it.what), it.reason))
    };
    unchecked.iter().enumerate().map(line).collect()
}

fn coverage(summary: &Summary) -> Vec<(&'static str, String)> {
    let read = [
        (summary.files, "file"),
        (summary.bundles, "bundle"),
        (summary.code_objects, "code object"),
        (summary.kernels, "kernel"),
    ];
    let mut fields = vec![("checked", words::join(read.map(|(count, noun)| words::count(count, noun))))];
    if summary.instructions > 0 {
        fields.push(("instructions", format!("{} checked", words::number(summary.instructions))));
    }
    if summary.registered_kernels + summary.registered_variables > 0 {
        let number = |value: usize| words::number(value as u64);
        let (kernels, exact) = (summary.registered_kernels, summary.arguments_size_exact);
        let registered = [words::count(kernels, "kernel"), words::count(summary.registered_variables, "variable")];
        let sizes = format!(
            "{} of {} sizes checked: {} exactly, {} within bounds",
            number(summary.arguments_size_checked),
            number(summary.arguments),
            number(exact),
            number(summary.arguments_size_checked - exact),
        );
        fields.push(("registered", words::join(registered)));
        let stubs = kernels - summary.target_regions;
        if stubs > 0 {
            let decoded = format!("{} of {} decoded", number(summary.stubs_decoded), number(stubs));
            fields.extend([("launch stubs", decoded), ("arguments", sizes)]);
        }
    }
    fields
}
