//! ELF files, linked or not: resizing the section of device code, and mending the headers and references around it.

mod placement;
mod references;
mod segment;

use std::ops::Range;

use object::{
    LittleEndian as LE, SectionIndex, elf,
    read::elf::{FileHeader, SectionHeader, SectionTable},
};

use super::{SectionChange, damaged};
use crate::{
    Error, Result,
    base::bytes,
    format::bundle::Pieces,
    rewrite::{
        edits::{Edits, Shift},
        plan::PAGE,
        run::Translation,
    },
};

type Header = elf::FileHeader64<LE>;
type Section = elf::SectionHeader64<LE>;

pub(super) fn parse_header(data: &[u8]) -> Result<&Header> {
    let header = Header::parse(data).ok().filter(|header| header.is_little_endian());
    header.ok_or_else(|| Error::refused("only 64-bit little-endian ELF files can be rewritten"))
}

/// The input, and the section in it that is replaced.
struct Elf<'a> {
    data: &'a [u8],
    header: &'a Header,
    sections: SectionTable<'a, Header>,
    segments: &'a [elf::ProgramHeader64<LE>],
    fatbin_index: SectionIndex,
    fatbin: &'a Section,
}

/// Where the new section went.
struct Placement {
    address: u64,
    offset: u64,
    size: u64,
    shift: Shift,
}

impl<'a> Elf<'a> {
    fn parse(data: &'a [u8], fatbin_offset: u64) -> Result<Self> {
        let header = parse_header(data)?;
        let sections = header.sections(LE, data).map_err(damaged)?;
        let segments = header.program_headers(LE, data).map_err(damaged)?;
        let is_fatbin = |section: &Section| file_range(section).is_some_and(|range| range.start == fatbin_offset);
        let found = sections.enumerate().find(|(_, section)| is_fatbin(section));
        let (fatbin_index, fatbin) = found.ok_or_else(|| Error::damaged("the host file", "its sections overlap"))?;
        Ok(Self { data, header, sections, segments, fatbin_index, fatbin })
    }

    fn is_linked(&self) -> bool {
        self.header.e_type(LE) != elf::ET_REL
    }

    fn addresses(&self) -> Range<u64> {
        let start = self.fatbin.sh_addr(LE);
        start..start.saturating_add(self.fatbin.sh_size(LE))
    }

    fn other_sections(&self) -> impl Iterator<Item = &'a Section> {
        self.sections.enumerate().filter(|(index, _)| *index != self.fatbin_index).map(|(_, section)| section)
    }

    /// The bytes of the section, and the padding after it.
    fn hole(&self) -> Result<Range<u64>> {
        let own = file_range(self.fatbin).unwrap_or_default();
        if self.other_sections().filter_map(file_range).any(|other| overlap(&other, &own)) {
            return Err(Error::refused("another section overlaps .hip_fatbin, so it cannot be resized"));
        }
        let tables = [self.header.e_shoff(LE), self.header.e_phoff(LE), self.data.len() as u64];
        let starts = self.other_sections().map(|section| section.sh_offset(LE));
        let starts = starts.chain(self.segments.iter().map(|segment| segment.p_offset.get(LE))).chain(tables);
        let next = starts.filter(|start| *start >= own.end).min().unwrap_or(own.end);
        let between = bytes::slice(self.data, own.end, next - own.end, "the padding")?;
        Ok(own.start..if between.iter().all(|byte| *byte == 0) { next } else { own.end })
    }

    /// An object has no addresses yet, so what follows the section only has to stay aligned.
    fn place_unlinked(&self, run: Pieces<'a>, edits: &mut Edits<'a>) -> Result<Placement> {
        let alignments = self.other_sections().map(|section| section.sh_addralign(LE).min(PAGE));
        let size = run.size();
        let shift = Shift::keeping_congruence(self.hole()?, size, alignments.fold(8, u64::max).next_power_of_two());
        shift.fill(run, edits);
        Ok(Placement { address: self.fatbin.sh_addr(LE), offset: shift.hole.start, size, shift })
    }
}

/// The bytes that a section has in the file, if it has any.
fn file_range(section: &Section) -> Option<Range<u64>> {
    let (offset, size) =
        section.file_range(LE).filter(|(_, size)| *size > 0 && section.sh_type(LE) != elf::SHT_NULL)?;
    Some(offset..offset.saturating_add(size))
}

fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

pub(super) fn resize<'a>(change: SectionChange<'a>, edits: &mut Edits<'a>) -> Result<()> {
    let elf = Elf::parse(change.data, change.range.start)?;
    let placement = if elf.is_linked() {
        placement::place(&elf, change.run, edits)?
    } else {
        elf.place_unlinked(change.run, edits)?
    };
    let translation = Translation { old: elf.addresses(), new_start: placement.address, moves: &change.moves };
    references::mend(&elf, &change.wrappers, &translation, edits)?;

    edits.set(&elf.header.e_shoff, placement.shift.apply(elf.header.e_shoff(LE)).into());
    edits.set(&elf.fatbin.sh_addr, placement.address.into());
    edits.set(&elf.fatbin.sh_offset, placement.offset.into());
    edits.set(&elf.fatbin.sh_size, placement.size.into());
    for section in elf.other_sections() {
        edits.set(&section.sh_offset, placement.shift.apply(section.sh_offset(LE)).into());
    }
    Ok(())
}
