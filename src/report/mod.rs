//! Views of the results: tables for a terminal, Markdown, and JSON.
//!
//! A [`Report`] describes itself once, to a [`Page`], which renders it for a terminal or as Markdown and escapes all text.

mod diff;
mod diff_comment;
mod disasm;
mod explain;
mod findings;
mod gpus;
mod inspect;
mod inspect_host;
mod json;
mod junit;
mod kernels;
mod list;
mod matrix;
mod module;
mod page;
mod prune;
mod replace;
mod rules;
mod sarif;
mod schema;
mod size;
mod supports;
mod table;
mod text;
mod usage;
mod validate;
mod written;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

pub use disasm::{write_dot, write_listing, write_listing_json};
pub use inspect::{write_inspection, write_inspection_json};
pub use junit::write_junit;
pub use list::{Entries, Targets, Uris};
pub use page::{Medium, Page, Tone};
pub use rules::Rules;
pub use sarif::write_sarif;
pub use schema::schemas;
use serde::Serialize;
pub use size::{Breakdown, SizeTables};
pub use supports::FullySupported;
pub use table::Table;
pub use text::printable;

use crate::{
    base::{json::write_document, words},
    io::input::InputSummary,
    model::artifact::NotDecoded,
};

/// A result that can be shown.
pub trait Report: Serialize {
    /// Lays the result out for a person.
    fn describe(&self, page: &mut Page<'_>) -> io::Result<()>;

    /// Writes one JSON document, with `schema_version` first.
    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        write_document(self, out)
    }
}

/// Names the files that might hold device code and were not read.
fn describe_not_read(inputs: &InputSummary, page: &mut Page<'_>) -> io::Result<()> {
    const MOST_NAMED: usize = 10;
    if inputs.not_read.is_empty() {
        return Ok(());
    }
    let shown = if page.verbose { usize::MAX } else { MOST_NAMED };
    let mut lines: Vec<String> =
        inputs.not_read.iter().take(shown).map(|file| format!("{}: {}", file.path, file.reason)).collect();
    if lines.len() < inputs.not_read.len() {
        lines.push(format!("and {} more", words::number((inputs.not_read.len() - lines.len()) as u64)));
    }
    page.paragraph("Not checked:")?;
    page.bullets(lines)
}

/// What a question about contents says of the inputs that gave no answer.
fn describe_other_inputs(inputs: &InputSummary, found_any: bool, page: &mut Page<'_>) -> io::Result<()> {
    describe_other_files(inputs, found_any || !inputs.not_read.is_empty(), page)?;
    describe_not_read(inputs, page)
}

/// Says what the inputs without AMD code are: each by name if there are few, otherwise how many.
fn describe_other_files(inputs: &InputSummary, found_any: bool, page: &mut Page<'_>) -> io::Result<()> {
    const MOST_NAMED: usize = 3;
    let others = &inputs.other_files;
    if others.is_empty() && !found_any && inputs.errors.is_empty() && !inputs.saw_amd_code {
        return page.paragraph("No AMD device code, and no other binary, was found.");
    }
    if others.len() <= MOST_NAMED {
        return page
            .lines(others.iter().map(|file| format!("{}: no AMD device code ({})", file.path, file.description)));
    }
    let mut descriptions: Vec<&str> = others.iter().map(|file| file.description.as_str()).collect();
    descriptions.sort_unstable();
    page.paragraph(&format!(
        "No AMD device code in {}:",
        words::count(others.len(), if found_any { "other binary" } else { "binary" })
    ))?;
    let same = descriptions.chunk_by(PartialEq::eq);
    page.bullets(same.filter_map(|same| Some(format!("{}: {}", same.first()?, words::number(same.len() as u64)))))
}

/// Says which entries were not decoded, a line for each file and reason.
fn describe_not_decoded(entries: &[NotDecoded], page: &mut Page<'_>) -> io::Result<()> {
    let mut skipped: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for entry in entries {
        skipped.entry((&entry.path, entry.reason)).or_default().insert(&entry.target);
    }
    page.lines(skipped.iter().map(|((path, reason), targets)| format!("{path} ({}): {reason}", words::join(targets))))
}
