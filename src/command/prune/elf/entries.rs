//! Objects built with `-fgpu-rdc`, where each entry is a section of its own.

use std::{collections::BTreeSet, ops::Range};

use object::{
    LittleEndian as LE, elf,
    read::elf::{FileHeader, SectionHeader},
};

use super::{Section, damaged, file_alignment, file_range, parse_header};
use crate::{Error, Result, base::bytes, command::prune::edits::Edits, format::bundle::Pieces};

/// Removes the sections that start at `offsets`. Their headers stay as inactive ones, so that no index changes.
pub(in crate::command::prune) fn remove_sections<'a>(data: &'a [u8], offsets: &BTreeSet<u64>) -> Result<Pieces<'a>> {
    let header = parse_header(data)?;
    let sections = header.sections(LE, data).map_err(damaged)?;
    let leaving = |section: &Section| file_range(section).filter(|range| offsets.contains(&range.start));
    let symbols = sections.symbols(LE, data, elf::SHT_SYMTAB).map_err(damaged)?;
    let mut edits = Edits::new(data);
    for (index, symbol) in symbols.enumerate() {
        let section = symbols.symbol_section(LE, symbol, index).map_err(damaged)?;
        if section.and_then(|section| sections.section(section).ok()).and_then(leaving).is_some() {
            return Err(Error::refused(
                "a symbol refers to the section of an entry; prune the objects before merging them",
            ));
        }
    }

    let alignment = file_alignment(sections.iter());
    let mut holes: Vec<Range<u64>> = sections.iter().filter_map(leaving).collect();
    holes.sort_by_key(|hole| hole.start);
    // The end of each hole, and the bytes that are gone up to there.
    let mut freed = vec![(0, 0)];
    let mut total = 0;
    for hole in holes {
        let mut padding = Pieces::default();
        padding.pad_to((hole.end - hole.start) % alignment);
        total += hole.end - hole.start - padding.size();
        freed.push((hole.end, total));
        edits.replace(hole, padding);
    }
    let moved = |offset: u64| {
        let before = freed.get(freed.partition_point(|(end, _)| *end <= offset) - 1);
        offset.saturating_sub(before.map_or(0, |(_, gone)| *gone))
    };
    edits.set(&header.e_shoff, moved(header.e_shoff(LE)).into());
    for section in sections.iter() {
        match leaving(section) {
            Some(_) => edits.overwrite(bytes::offset_in(data, object::bytes_of(section)), &[0; size_of::<Section>()]),
            None => edits.set(&section.sh_offset, moved(section.sh_offset(LE)).into()),
        }
    }
    edits.finish()
}
