//! Views of `list`.

use std::{
    collections::{BTreeSet, HashMap},
    io,
};

use serde::Serialize;

use super::{Page, Report, Table, describe_other_inputs, matrix};
use crate::{
    base::{demangle, words},
    command::list::{ListedBundle, ListedEntry, ListedFile, Listing, TargetSummary},
    model::artifact::Container,
};

/// More files than this are shown as a matrix.
const MOST_DESCRIBED: usize = 3;
/// More targets than exist, and than a matrix can show.
const MOST_COLUMNS: usize = 256;

/// More sections or symbols than this are left to `--entries`.
const MOST_PLACES: usize = 3;

impl Report for Listing {
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()> {
        let is_matrix = self.files.len() > MOST_DESCRIBED && self.inputs.targets.len() <= MOST_COLUMNS;
        if !is_matrix || page.verbose {
            for file in &self.files {
                describe_file(file, page)?;
            }
        }
        if is_matrix {
            matrix::describe(self, page)?;
        }
        describe_other_inputs(&self.inputs, !self.files.is_empty(), page)
    }
}

fn describe_file(file: &ListedFile, page: &mut Page<'_>) -> io::Result<()> {
    page.heading(1, &file.path)?;
    page.paragraph(&overview(file))?;
    // Embedded code objects are alternatives, so they are counted apart and leave no gap.
    let (mut bundles, mut objects) = (0, HashMap::new());
    for bundle in &file.bundles {
        let Some(target) = bundle.entries.iter().find_map(|entry| entry.target.as_ref()) else { continue };
        if bundle.embedded.is_some() && bundle.container.is_bare_code() {
            *objects.entry(target).or_default() += 1;
        } else {
            bundles += 1;
        }
    }
    // Only the first entry of a compressed bundle is looked at, which says nothing about the other targets.
    let is_read = file.targets.iter().all(|summary| !summary.contents.is_empty());
    let row = |summary: &TargetSummary| {
        let embedded: usize = objects.get(&summary.target).copied().unwrap_or_default();
        let in_bundles = summary.bundles - embedded;
        let gap = if summary.is_gap { "gap" } else { "" };
        [
            summary.target.to_string(),
            if bundles > 0 { format!("{in_bundles}/{bundles}") } else { String::new() },
            if embedded > 0 { words::number(embedded as u64) } else { String::new() },
            if is_read { contents(summary) } else { String::new() },
            words::size(summary.size),
            gap.to_owned(),
        ]
    };
    let table = Table::new(["Target", ">Bundles", ">Embedded", "Code", ">Size", ""]).rows(file.targets.iter().map(row));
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
    let versions: BTreeSet<_> = file.targets.iter().flat_map(|summary| &summary.versions).collect();
    if !versions.is_empty() && file.targets.iter().any(|summary| summary.contents.is_empty()) {
        let versions = words::join(versions.into_iter().map(|version| format!("v{version}")));
        parts.push(format!("code object {versions} where that was read"));
    }
    parts.extend(embedded_code(file));
    parts.join(", ")
}

/// `2 code objects embedded in .rodata (kernel_a, kernel_b)`.
fn embedded_code(file: &ListedFile) -> Option<String> {
    let embedded: Vec<&ListedBundle> = file.bundles.iter().filter(|bundle| bundle.embedded.is_some()).collect();
    let objects = embedded.iter().filter(|bundle| bundle.container.is_bare_code()).count();
    let mut text = match (objects, embedded.len() - objects) {
        (0, 0) => return None,
        (objects, 0) => words::count(objects, "code object"),
        (0, bundles) => words::count(bundles, "bundle"),
        (objects, bundles) => {
            format!("{} and {}", words::count(objects, "code object"), words::count(bundles, "bundle"))
        }
    };
    text += " embedded";
    let sections: BTreeSet<&str> = embedded.iter().filter_map(|bundle| bundle.section.as_deref()).collect();
    if !sections.is_empty() {
        text += &format!(" in {}", words::join_some(sections, MOST_PLACES));
    }
    let symbols: BTreeSet<String> = embedded.into_iter().filter_map(symbol).collect();
    if !symbols.is_empty() {
        text += &format!(" ({})", words::join_some(symbols, MOST_PLACES));
    }
    Some(text)
}

fn symbol(bundle: &ListedBundle) -> Option<String> {
    Some(demangle::name(bundle.embedded.as_ref()?.symbol.as_deref()?).to_string())
}

/// The section and the symbol of embedded code; otherwise nothing.
fn embedded_in(bundle: &ListedBundle) -> String {
    if bundle.embedded.is_none() {
        return String::new();
    }
    let section = bundle.section.as_deref().unwrap_or("data");
    symbol(bundle).map_or_else(|| section.to_owned(), |symbol| format!("{section}: {symbol}"))
}

fn contents(summary: &TargetSummary) -> String {
    let versions = summary.versions.iter().map(|version| format!("v{version}"));
    let others = summary.contents.iter().filter(|content| **content != "code-object" || summary.versions.is_empty());
    words::join(versions.chain(others.map(|content| (*content).to_owned())))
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
                    embedded_in(bundle),
                ]
            };
            page.heading(1, &file.path)?;
            let table = Table::new([">Bundle", "Member", ">Offset", ">Bytes", "Code", "ID", "Embedded in"])
                .rows(entries(file).map(row));
            page.verbose = true;
            page.listing(&table.without_empty_columns())?;
        }
        describe_other_inputs(&self.0.inputs, !self.0.files.is_empty(), page)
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
