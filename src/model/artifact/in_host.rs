//! The bundles of one host file: those in the sections made for them, and those among its other data.

use std::{cell::LazyCell, collections::BTreeSet, ops::Range};

use super::{Bundle, alternatives, search::Search, walk};
use crate::{
    Blob, Result,
    analysis::launch::{self, Wrapper},
    base::bytes,
    format::{
        code_object::Header,
        host::{self, Section},
    },
};

/// The bundles of `file`, in file order. Offsets count in `file`, and an error numbers its bundle from `first_number`.
pub(super) fn bundles(file: &Blob, sections: &[Section<'_>], first_number: usize) -> Result<Vec<Bundle>> {
    let mut sections = sections.to_vec();
    let (entry_sections, is_split) = (entry_sections(&sections), sections.iter().any(Section::is_kpack_marker));
    sections.sort_by_key(|section| section.offset);
    let mut found = alternatives::from_sections(file, &entry_sections)?;

    let may_have_wrappers = sections.is_empty() || sections.iter().any(Section::is_hip_wrappers);
    let pointed_at = LazyCell::new(|| {
        // Wrappers that cannot be read are reported by the check of the host code.
        let wrappers = if may_have_wrappers { launch::wrappers(file).unwrap_or_default() } else { Vec::new() };
        wrappers.iter().filter_map(Wrapper::pointee_offset).collect::<BTreeSet<u64>>()
    });
    let is_expected = |offset, previous_end| {
        pointed_at.contains(&offset) || continues_a_run(file, section_at(&sections, offset), offset, previous_end)
    };
    let mut search = Search::new(file, first_number, &is_expected);

    let mut read_up_to = 0;
    for (span, section) in not_searched(file, &sections) {
        if span.start < read_up_to {
            continue;
        }
        search.run(read_up_to, span.start, &mut found)?;
        read_up_to = span.end;
        // The splitter leaves scraps of the bundles behind.
        if let Some(section) = section.filter(|it| it.is_offloading() || (it.is_hip_fatbin() && !is_split)) {
            let add = |bundle: Bundle| {
                let (offset, section) = (section.offset + bundle.offset, Some(section.name.to_owned()));
                found.push(Bundle { offset, section, ..bundle });
            };
            let walked = walk::walk(&file.share(section.data), add);
            walked.map_err(|error| {
                walk::number_error(error, section.data, first_number + found.len()).at(section.offset)
            })?;
        }
    }
    search.run(read_up_to, file.len() as u64, &mut found)?;
    found.sort_by_key(|bundle| bundle.offset);
    name_places(file, &sections, &mut found);
    Ok(found)
}

/// The parts of `file` that are no ordinary data, in order, each with its section if it is a whole one.
fn not_searched<'a>(file: &[u8], sections: &[Section<'a>]) -> Vec<(Range<u64>, Option<Section<'a>>)> {
    let mut spans = Vec::new();
    for section in sections {
        if section.is_hip_fatbin() || section.is_offloading() || section.holds_only_tables() || is_entry(section) {
            spans.push((section.offset..section.offset + section.data.len() as u64, Some(*section)));
        }
    }
    let Some(text) = sections.iter().find(|section| section.name == ".text") else { return spans };
    // In a damaged file the code may overlap a section of bundles, which must still be walked.
    let end = text.offset + text.data.len() as u64;
    if spans.iter().all(|(span, _)| span.end <= text.offset || end <= span.start) {
        spans.extend(host::function_runs(file).into_iter().map(|run| (run, None)));
        spans.sort_by_key(|(span, _)| span.start);
    }
    spans
}

fn entry_sections<'a>(sections: &[Section<'a>]) -> Vec<Section<'a>> {
    sections.iter().copied().filter(is_entry).collect()
}

/// DPC++ names its sections as entries are named, and fills them with whole images that its own runtime finds.
fn is_entry(section: &Section<'_>) -> bool {
    let Some(id) = section.name.strip_prefix(host::ENTRY_SECTION_PREFIX) else { return false };
    let is_whole_bundle = walk::embeddable_parser_for(section.data).is_some() && Header::parse(section.data).is_none();
    let is_image = id.strip_prefix("sycl-").is_some_and(|triple| !triple.contains('-'));
    !is_whole_bundle && !is_image
}

/// `sections` are in file order.
fn section_at<'s, 'a>(sections: &'s [Section<'a>], offset: u64) -> Option<&'s Section<'a>> {
    let section = sections.get(sections.partition_point(|section| section.offset <= offset).checked_sub(1)?)?;
    (offset - section.offset < section.data.len() as u64).then_some(section)
}

/// Whether a bundle at `offset` would make `section` a renamed `.hip_fatbin`: it has a name of its own, and so far
/// nothing but bundles and zeros.
fn continues_a_run(file: &[u8], section: Option<&Section<'_>>, offset: u64, previous_end: Option<u64>) -> bool {
    let Some(section) = section.filter(|section| !section.is_general_purpose()) else { return false };
    if Header::parse(bytes::tail(file, offset)).is_some() {
        return false;
    }
    let gap_start = previous_end.unwrap_or_default().max(section.offset);
    bytes::tail(bytes::head(file, offset), gap_start).iter().rev().all(|byte| *byte == 0)
}

/// Gives each bundle that the search found its section and, if it is embedded, its symbol.
fn name_places(file: &[u8], sections: &[Section<'_>], found: &mut [Bundle]) {
    let mut embedded = Vec::new();
    for bundle in found {
        if bundle.section.is_none() && bundle.container != super::Container::Sections {
            bundle.section = section_at(sections, bundle.offset).map(|section| section.name.to_owned());
        }
        if let Some(mark) = &mut bundle.embedded {
            embedded.push((bundle.offset, mark));
        }
    }
    if embedded.is_empty() {
        return;
    }
    let offsets: Vec<u64> = embedded.iter().map(|(offset, _)| *offset).collect();
    for ((_, mark), symbol) in embedded.into_iter().zip(host::symbols_at(file, &offsets)) {
        mark.symbol = symbol;
    }
}
