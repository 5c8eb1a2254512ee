//! Views of `validate`.

use std::io;

use super::{Medium, Page, Report, Tone, describe_other_files, findings};
use crate::{
    base::words,
    check::{Severity, Summary, Validation},
};

impl Report for Validation {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        findings::describe(&self.findings, page)?;
        describe_other_files(&self.inputs, self.summary.files > 0, page)?;
        // Markdown is posted where standard error is not seen.
        if page.medium == Medium::Markdown {
            let mut errors = self.inputs.errors.iter().take(page.at_most(10));
            errors.try_for_each(|error| page.status(Tone::Bad, "unreadable", &error.to_string()))?;
        }
        let counts = [
            Some(words::count(self.count(Severity::Error), "error")),
            Some(words::count(self.count(Severity::Warning), "warning")),
            Some(self.count(Severity::Note)).filter(|notes| *notes > 0).map(|notes| words::count(notes, "note")),
            Some(self.inputs.errors.len())
                .filter(|unread| *unread > 0)
                .map(|unread| words::count(unread, "unreadable input")),
        ];
        let (tone, verdict) = if self.passed() { (Tone::Good, "Passed") } else { (Tone::Bad, "Failed") };
        page.status(tone, verdict, &words::join(counts.into_iter().flatten()))?;
        page.fields(coverage(&self.summary))
    }
}

fn coverage(summary: &Summary) -> Vec<(&'static str, String)> {
    let read = [
        (summary.files, "file"),
        (summary.bundles, "bundle"),
        (summary.code_objects, "code object"),
        (summary.kernels, "kernel"),
    ];
    let mut fields = vec![("checked", words::join(read.map(|(count, noun)| words::count(count, noun))))];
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
    fields.extend(summary.unchecked.iter().enumerate().map(|(index, unchecked)| {
        (
            if index == 0 { "not checked" } else { "" },
            format!("{}: {}", words::count(unchecked.count, unchecked.what), unchecked.reason),
        )
    }));
    fields
}
