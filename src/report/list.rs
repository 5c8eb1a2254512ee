//! Views of `list`.

use std::{collections::BTreeSet, io};

use serde::Serialize;

use super::{Page, Report, Table, describe_other_files, matrix};
use crate::{
    base::words,
    command::list::{ListedBundle, ListedEntry, ListedFile, Listing, TargetSummary},
    model::artifact::Container,
};

/// More files than this are shown as a matrix.
const MOST_DESCRIBED: usize = 3;
/// More targets than exist, and than a matrix can show.
const MOST_COLUMNS: usize = 256;

impl Report for Listing {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        let is_matrix = self.files.len() > MOST_DESCRIBED && self.inputs.targets.len() <= MOST_COLUMNS;
        if !is_matrix || page.verbose {
            self.files.iter().try_for_each(|file| describe_file(file, page))?;
        }
        if is_matrix {
            matrix::describe(&self.files, page)?;
        }
        describe_other_files(&self.inputs, !self.files.is_empty(), page)
    }
}

fn describe_file(file: &ListedFile, page: &mut Page<'_>) -> io::Result<()> {
    page.heading(1, &file.path)?;
    page.paragraph(&overview(file))?;
    let bundles =
        file.bundles.iter().filter(|bundle| bundle.entries.iter().any(|entry| entry.target.is_some())).count();
    let row = |summary: &TargetSummary| {
        let gap = if summary.bundles < bundles && !file.is_loose { "gap" } else { "" };
        let covered = format!("{}/{bundles}", summary.bundles);
        [summary.target.to_string(), covered, contents(summary), words::size(summary.size), gap.to_owned()]
    };
    let table = Table::new(["Target", ">Bundles", "Code", ">Size", ""]).rows(file.targets.iter().map(row));
    if file.targets.is_empty() {
        return page.lines(["The code names no processor."]);
    }
    page.table(&table.without_empty_columns())?;
    if file.bundles.iter().flat_map(|bundle| &bundle.entries).any(|entry| entry.version == Some(2)) {
        page.paragraph("The metadata of code object v2 is not decoded.")?;
    }
    Ok(())
}

/// `x86-64 ELF shared library, 4.1 MB, 3 bundles, compressed with zstd (header v2) from 61.0 MB to 3.9 MB`.
fn overview(file: &ListedFile) -> String {
    let mut parts = vec![file.kind.clone(), words::size(file.size)];
    let bundles = file.bundles.iter().filter(|bundle| !bundle.container.is_bare_code()).count();
    let compressed: Vec<_> = file.bundles.iter().filter_map(|bundle| bundle.compression).collect();
    if bundles > 0 {
        parts.push(words::count(bundles, "bundle"));
        parts.push(if file.bundles.iter().any(|bundle| bundle.container == Container::Kpack) {
            "code kept in kpack form".to_owned()
        } else if compressed.is_empty() {
            "not compressed".to_owned()
        } else {
            let share = if compressed.len() < bundles { format!("{} ", compressed.len()) } else { String::new() };
            let methods: BTreeSet<_> =
                compressed.iter().map(|header| format!("{} v{}", header.method, header.version)).collect();
            let inflated = words::size(compressed.iter().map(|header| header.inflated_size).sum());
            format!("{share}compressed ({}) from {inflated}", words::join(methods))
        });
    }
    parts.join(", ")
}

fn contents(summary: &TargetSummary) -> String {
    let versions = summary.versions.iter().map(|version| format!("v{version}"));
    let others = summary.contents.iter().filter(|content| **content != "code-object" || summary.versions.is_empty());
    let known = words::join(versions.chain(others.map(|content| (*content).to_owned())));
    if known.is_empty() { "compressed".to_owned() } else { known }
}

fn entries(file: &ListedFile) -> impl Iterator<Item = (&ListedBundle, &ListedEntry)> {
    file.bundles.iter().flat_map(|bundle| bundle.entries.iter().map(move |entry| (bundle, entry)))
}

/// `list --entries`: a line for every entry.
#[derive(Debug, Serialize)]
pub struct Entries<'a>(pub &'a Listing);

impl Report for Entries<'_> {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        for file in &self.0.files {
            let row = |(bundle, entry): (&ListedBundle, &ListedEntry)| {
                let content = entry.version.map(|version| format!("v{version}"));
                [
                    bundle.index.to_string(),
                    bundle.member.clone().unwrap_or_default(),
                    entry.offset.map_or_else(|| "-".to_owned(), |offset| format!("{offset:#x}")),
                    entry.size.to_string(),
                    content.unwrap_or_else(|| entry.content.unwrap_or("-").to_owned()),
                    entry.id.clone(),
                ]
            };
            page.heading(1, &file.path)?;
            let table =
                Table::new([">Bundle", "Member", ">Offset", ">Bytes", "Code", "ID"]).rows(entries(file).map(row));
            page.verbose = true;
            page.listing(&table.without_empty_columns())?;
        }
        describe_other_files(&self.0.inputs, !self.0.files.is_empty(), page)
    }
}

/// `list --targets`: the targets of all inputs, one to a line.
#[derive(Debug, Serialize)]
pub struct Targets<'a>(pub &'a Listing);

impl Report for Targets<'_> {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        page.verbatim(self.0.inputs.targets.iter().map(ToString::to_string))
    }
}

/// `list --uris`: the lines of `roc-obj-ls`, which counts bundles from 1.
#[derive(Debug, Serialize)]
pub struct Uris<'a>(pub &'a Listing);

impl Report for Uris<'_> {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        let line = |(bundle, entry): (&ListedBundle, &ListedEntry)| {
            let uri = entry.uri.as_deref().unwrap_or("(no URI: use gfxbin unbundle)");
            format!("{:<7} {:<69} {uri}", bundle.index + 1, entry.id)
        };
        page.verbatim(self.0.files.iter().flat_map(entries).map(line))
    }
}
