//! Containers that store each entry on its own, so that the entries of one source file must be put back together.

use std::collections::{HashMap, HashSet};

use super::{Bundle, Container, Entry, Storage};
use crate::{
    Blob, Result,
    base::{bytes, limits},
    format::{bitcode, bundle::plain::Record, code_object::Header, host::Section},
    target::{EntryId, TargetId},
};

/// Joins OffloadBinaries that lie in a row and are for different GPUs: the runtime, or the linker, takes one of them.
///
/// A target that comes again starts the next bundle, as it does when objects were merged with `ld -r`.
#[derive(Default)]
pub(super) struct Joiner {
    open: Option<Bundle>,
    ids: HashSet<EntryId>,
}

impl Joiner {
    /// Takes the next bundle of `data`, and gives back the one before it if that is now complete.
    pub(super) fn push(&mut self, data: &Blob, mut next: Bundle) -> Option<Bundle> {
        let kind = |bundle: &Bundle| bundle.entries.first().map(|entry| entry.id.offload_kind().to_string());
        let joins = |open: &&mut Bundle| {
            [open.container, next.container] == [Container::OffloadBinary; 2]
                && kind(open) == kind(&next)
                && open.embedded == next.embedded
                && next.entries.iter().all(|entry| !self.ids.contains(&entry.id))
                && limits::ENTRIES.check(open.entries.len() as u64 + 1).is_ok()
        };
        let open = self.open.as_mut().filter(joins);
        if open.is_none() {
            self.ids = HashSet::new();
        }
        self.ids.extend(next.entries.iter().map(|entry| entry.id.clone()));
        let Some(open) = open else { return self.open.replace(next) };
        for entry in &mut next.entries {
            entry.offset += next.offset - open.offset;
        }
        open.entries.append(&mut next.entries);
        open.size = next.offset + next.size - open.offset;
        open.storage = Storage::Plain(data.share(bytes::head(bytes::tail(data, open.offset), open.size)));
        None
    }

    /// Whether a bundle is held back, for the next may join it.
    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub(super) fn finish(self) -> Option<Bundle> {
        self.open
    }
}

/// The bundles in the `__CLANG_OFFLOAD_BUNDLE__*` sections of `file`: one, or one for each object that `ld -r` merged.
pub(super) fn from_sections(file: &Blob, sections: &[Section<'_>]) -> Result<Vec<Bundle>> {
    let mut groups: Vec<Vec<Record>> = Vec::new();
    let mut seen: HashMap<(bool, Option<TargetId>), usize> = HashMap::new();
    let mut covered = 0;
    for (section, id) in sections.iter().filter_map(|section| Some((section, section.bundle_entry()?))) {
        covered += section.data.len() as u64;
        limits::PAYLOAD_SHARING.check(covered / file.len() as u64)?;
        limits::ID_LENGTH.check(id.as_str().len() as u64)?;
        let position = seen.entry((id.is_host(), id.target())).or_default();
        let mut rest = section.data;
        while !rest.is_empty() {
            // The host's entry is the object itself, and one zero stands in for it.
            let stands_in = id.is_host() && rest.starts_with(&[0]);
            let size = if stands_in { 0 } else { first_file(rest).unwrap_or(rest.len() as u64) };
            limits::ENTRIES.check(*position as u64)?;
            groups.resize_with(groups.len().max(*position + 1), Vec::new);
            let record = Record { id: id.clone(), offset: bytes::offset_in(file, rest), size };
            if let Some(group) = groups.get_mut(*position) {
                group.push(record);
            }
            *position += 1;
            rest = bytes::tail(rest, size.max(1));
        }
    }
    groups.into_iter().map(|records| section_bundle(file, records)).collect()
}

/// The length of the first file, if another of its format follows it.
fn first_file(data: &[u8]) -> Option<u64> {
    let length = match Header::parse(data) {
        Some(header) => header.end_of_section_table(),
        None => bitcode::length(data).ok()?,
    };
    (length > 0 && bytes::tail(data, length).starts_with(bytes::head(data, 4))).then_some(length)
}

fn section_bundle(file: &Blob, records: Vec<Record>) -> Result<Bundle> {
    limits::ENTRIES.check(records.len() as u64)?;
    let start = records.iter().map(|record| record.offset).min().unwrap_or_default();
    let end = records.iter().map(|record| record.offset + record.size).max().unwrap_or_default();
    let size = records.iter().map(|record| record.size).sum();
    let span = file.slice(start, end - start, "the bundle's sections")?;
    let entries =
        records.into_iter().map(|record| Entry::stored_in(&span, Record { offset: record.offset - start, ..record }));
    let entries = entries.collect::<Result<_>>().map_err(|error| error.at(start))?;
    Ok(Bundle { offset: start, size, ..Bundle::new(Container::Sections, Storage::Plain(span), entries) })
}
