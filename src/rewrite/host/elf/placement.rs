//! Linked files: resizing `.hip_fatbin` while every other section keeps its address.
//!
//! A segment maps one unbroken range of the file, so one that goes on after the section must be split. Linkers leave no room
//! for another program header, and the sections after the table may not move. A library can spare its `PT_PHDR`, if it has one.
//! Otherwise the section moves above everything else, and the table moves to the addresses that it leaves.
//!
//! The details are fixed by the tools that come next:
//!
//! - GNU `strip` pulls the table back to where the previous segment's last section ends, and after `patchelf` that shifts the
//!   sections behind it. So the table starts exactly there.
//! - `patchelf` adds headers where the table is. So unused bytes follow it inside its segment, where `strip` keeps them.
//! - `patchelf` leaves empty segments, which `strip` puts at the end of the one before. The loader wants them aligned, so a
//!   section that comes last fills its last page.
//! - `patchelf` before 0.18 and Linux before 5.18 take the table to be mapped as the first segment is. A library can do without
//!   the `PT_PHDR` that they get wrong. A program cannot, so there the table is a segment of its own, mapped in that way.

use std::ops::Range;

use object::{
    LittleEndian as LE, elf, pod,
    read::elf::{FileHeader, SectionHeader},
};

use super::{
    Elf, Placement, Section, file_range, overlap,
    segment::{HEADER_SIZE, Segment},
};
use crate::{
    Error, Result,
    format::bundle::Pieces,
    rewrite::{
        edits::{Edits, Shift},
        plan::PAGE,
    },
};

/// Each run of `patchelf` adds one, and auditwheel runs it several times.
const SPARE_HEADERS: u64 = 32;
const TABLE_ALIGNMENT: u64 = 8;

/// The program headers, taken apart around the section.
struct Surroundings<'e, 'a> {
    elf: &'e Elf<'a>,
    /// The headers, without the holder.
    others: Vec<Segment>,
    /// The segment that holds the section.
    holder: Segment,
    /// The part of the holder after the section, if it holds anything.
    tail: Option<Segment>,
    /// The section and its padding.
    hole: Range<u64>,
    page: u64,
    is_program: bool,
}

/// The new arrangement.
struct Layout<'a> {
    segments: Vec<Segment>,
    /// The file offset of the table, if it moves.
    table: Option<u64>,
    shift: Shift,
    /// The addresses and bytes of the new section.
    section: Segment,
    /// The section before the table, and the size with which it takes in its padding.
    padded: Option<(&'a Section, u64)>,
}

impl Layout<'_> {
    /// Loaded segments are listed by address.
    fn add(&mut self, part: Segment) {
        let is_above = |other: &Segment| other.is_load() && other.address > part.address;
        let after_all = self.segments.iter().rposition(Segment::is_load).map_or(self.segments.len(), |last| last + 1);
        self.segments.insert(self.segments.iter().position(is_above).unwrap_or(after_all), part);
    }
}

impl<'e, 'a> Surroundings<'e, 'a> {
    fn find(elf: &'e Elf<'a>) -> Result<Self> {
        let segments: Vec<_> = elf.segments.iter().map(Segment::read).collect();
        if !segments.iter().all(Segment::is_sane) || segments.len() > usize::from(u8::MAX) {
            return Err(Error::damaged("the host file", "its program headers are out of range"));
        }
        let (mut hole, addresses) = (elf.hole()?, elf.addresses());
        let (touching, others): (Vec<Segment>, _) = segments.iter().partition(|it| overlap(&it.bytes(), &hole));
        let holds_section = |segment: &Segment| {
            segment.is_load()
                && segment.bias() == addresses.start.wrapping_sub(hole.start)
                && segment.offset <= hole.start
                && segment.bytes().end >= hole.start + elf.fatbin.sh_size(LE)
        };
        let holder = match touching[..] {
            [only] if holds_section(&only) => only,
            _ => {
                return Err(Error::refused(
                    ".hip_fatbin is not in exactly one loaded segment, so it cannot be resized",
                ));
            }
        };
        let mut tail = None;
        if holder.end_address() > addresses.end {
            hole.end = hole.end.min(holder.bytes().end);
            tail = Some(holder.cut_before(hole.end)).filter(|tail| tail.memory_size > 0);
        }
        let alignments = segments.iter().filter(|segment| segment.is_load()).map(|segment| segment.alignment);
        let page = alignments.fold(PAGE, u64::max).next_power_of_two();
        let is_program = elf.header.e_type(LE) == elf::ET_EXEC || segments.iter().any(|it| it.kind == elf::PT_INTERP);
        Ok(Self { elf, others, holder, tail, hole, page, is_program })
    }

    fn other_loads(&self) -> impl Iterator<Item = &Segment> {
        self.others.iter().filter(|segment| segment.is_load())
    }

    /// Where the free addresses from the section on end.
    fn address_limit(&self) -> u64 {
        let own = self.elf.addresses();
        let next = self.other_loads().map(|segment| segment.address).filter(|address| *address > own.start).min();
        match (self.tail, next) {
            (Some(tail), _) => tail.address,
            (None, Some(next)) => (next / self.page * self.page).max(own.end),
            (None, None) => u64::MAX,
        }
    }

    /// The layout that gives the smallest file for a section of `size` bytes.
    fn best_layout(&self, size: u64) -> Option<Layout<'a>> {
        let fits = size <= self.address_limit().saturating_sub(self.elf.addresses().start);
        let can_spare_a_header = !self.is_program && self.others.iter().any(|it| it.kind == elf::PT_PHDR);
        if fits && (self.tail.is_none() || can_spare_a_header) {
            return Some(self.cut(size));
        }
        let appended = self.appended(size).filter(|layout| !self.loses_table(layout));
        match appended {
            Some(layout) if !fits || layout.section.bytes().end < self.elf.data.len() as u64 => Some(layout),
            _ => fits.then(|| self.unshifted(size)),
        }
    }

    /// The other segments after `shift`, and `size` bytes where the section was.
    fn layout(&self, shift: Shift, size: u64) -> Layout<'a> {
        let segments = self.others.iter().map(|segment| segment.shifted(&shift)).collect();
        let section = self.holder.mapping(self.hole.start, self.elf.addresses().start, size);
        Layout { segments, table: None, shift, section, padded: None }
    }

    /// No byte is freed.
    fn unshifted(&self, size: u64) -> Layout<'a> {
        let mut layout = self.layout(Shift { hole: self.hole.clone(), resume: self.hole.end }, size);
        layout.add(self.holder);
        layout
    }

    /// The holder ends with the section. Its tail, if it has one, takes the header of `PT_PHDR`.
    fn cut(&self, mut size: u64) -> Layout<'a> {
        if self.address_limit() == u64::MAX {
            size = size.next_multiple_of(self.page);
        }
        let mut layout = self.layout(Shift::keeping_congruence(self.hole.clone(), size, self.page), size);
        if let Some(tail) = self.tail {
            if layout.shift.resume == self.hole.end {
                return self.unshifted(size);
            }
            layout.segments.retain(|segment| segment.kind != elf::PT_PHDR);
            layout.add(tail.shifted(&layout.shift));
        }
        layout.add(self.holder.cut_at(self.hole.start + size));
        layout
    }

    /// The section goes after the end of the file, and above every address.
    fn appended(&self, size: u64) -> Option<Layout<'a>> {
        let mut layout = self.vacated()?;
        let loads = self.other_loads().chain([&self.holder]);
        let address = loads.map(Segment::end_address).max()?.next_multiple_of(self.page);
        let offset = layout.shift.apply(self.elf.data.len() as u64).next_multiple_of(self.page);
        let device = self.holder.mapping(offset, address, size.next_multiple_of(self.page));
        layout.section = Segment { flags: elf::PF_R, physical_bias: 0, ..device };
        layout.add(layout.section);
        Some(layout)
    }

    /// The layout without the section, and with a header to spare for it. `None` if the table finds no room.
    fn vacated(&self) -> Option<Layout<'a>> {
        if self.holder.offset == self.hole.start && self.tail.is_none() {
            return Some(self.layout(Shift::keeping_congruence(self.hole.clone(), 0, self.page), 0));
        }
        let end_of = |section: &Section| file_range(section).map(|range| range.end);
        let earlier = self.elf.other_sections().filter(|it| end_of(it).is_some_and(|end| end <= self.hole.start));
        let last = earlier.max_by_key(|section| end_of(section))?;
        let start = end_of(last)?;
        let has_last = |segment: &&Segment| segment.bytes().contains(&(start - 1));
        let before = self.other_loads().chain([&self.holder]).find(has_last)?;
        if before.memory_size > before.file_size {
            return None;
        }
        // The section takes in its padding, so that the table is aligned, unless a header describes that section alone.
        let is_described = self.others.iter().filter(|segment| !segment.is_load()).any(|it| has_last(&it));
        let can_grow = last.sh_type(LE) == elf::SHT_PROGBITS && !is_described;
        let end = if can_grow { start.next_multiple_of(TABLE_ALIGNMENT) } else { start };
        let layout = self.with_table_after(before.cut_at(end), start)?;
        Some(Layout { padded: Some((last, last.sh_size(LE) + end - start)), ..layout })
    }

    /// The bytes from `start` to the end of the hole give way to the rest of `before`, and then to the table.
    fn with_table_after(&self, before: Segment, start: u64) -> Option<Layout<'a>> {
        let offset = before.bytes().end;
        // Segments with different permissions may not share a page.
        let lowest = before.end_address() + if before.flags == self.holder.flags { 0 } else { self.page };
        let stays = |it: &Segment| it.kind != elf::PT_PHDR && !(it.is_load() && it.address == before.address);
        let shares_segment = self.tail.is_some() && !self.is_program;
        // `before`, the section, the tail, and the table's own.
        let new = 2 + u64::from(self.tail.is_some()) + u64::from(!shares_segment) + u64::from(self.is_program);
        let size = (self.others.iter().filter(|it| stays(it)).count() as u64 + new) * HEADER_SIZE;
        let room = self.address_limit().checked_sub(lowest).filter(|room| *room >= size)?;
        let reserved = room.min(size + SPARE_HEADERS * HEADER_SIZE);

        let shift = Shift::keeping_congruence(start..self.hole.end, offset - start + reserved, self.page);
        let tail = self.tail.map(|tail| tail.shifted(&shift));
        let mut layout = Layout { table: Some(offset), ..self.layout(shift, 0) };
        layout.segments.retain(stays);
        layout.add(before);
        if let Some(tail) = tail.filter(|_| shares_segment) {
            let lead = tail.offset - offset;
            let address = tail.address.checked_sub(lead).filter(|address| *address >= lowest)?;
            let joined = tail.mapping(offset, address, lead + tail.file_size);
            layout.add(Segment { memory_size: lead + tail.memory_size, ..joined });
        } else {
            let table = self.holder.mapping(offset, lowest, reserved);
            layout.add(table);
            if let Some(tail) = tail {
                layout.add(tail);
            }
            if self.is_program {
                let announced = table.cut_at(offset + size);
                layout.segments.insert(0, Segment { kind: elf::PT_PHDR, flags: elf::PF_R, alignment: 8, ..announced });
            }
        }
        // Only firmware has physical addresses of its own, and `strip` lays the file out by them.
        for segment in &mut layout.segments {
            segment.physical_bias = 0;
        }
        Some(layout)
    }

    fn table_offset(&self, layout: &Layout<'_>) -> u64 {
        layout.table.unwrap_or(layout.shift.apply(self.elf.header.e_phoff(LE)))
    }

    /// Whether a program that Linux before 5.18 could start can no longer find its headers there.
    fn loses_table(&self, layout: &Layout<'_>) -> bool {
        let is_found = |segments: &[Segment], table: u64| {
            let mut loads = segments.iter().filter(|segment| segment.is_load()).peekable();
            let first = loads.peek().map(|segment| segment.bias());
            loads.find(|segment| segment.bytes().contains(&table)).map(Segment::bias) == first
        };
        let old: Vec<_> = self.elf.segments.iter().map(Segment::read).collect();
        self.is_program
            && is_found(&old, self.elf.header.e_phoff(LE))
            && !is_found(&layout.segments, self.table_offset(layout))
    }
}

/// Writes `run` as the new section, and the program headers that go with it.
pub(super) fn place<'a>(elf: &Elf<'a>, run: Pieces<'a>, edits: &mut Edits<'a>) -> Result<Placement> {
    let around = Surroundings::find(elf)?;
    let no_room = || Error::refused("the device code outgrows its place, and there is no room for another segment");
    let layout = around.best_layout(run.size()).ok_or_else(no_room)?;
    let Layout { section, shift, .. } = &layout;
    let mut in_hole = Pieces::default();
    if section.address == elf.addresses().start {
        in_hole.append(run);
    } else {
        let (file_end, mut appended) = (elf.data.len() as u64, Pieces::default());
        let padding = section.offset - shift.apply(file_end);
        appended.pad_to(padding);
        appended.append(run);
        appended.pad_to(padding + section.file_size);
        edits.replace(file_end..file_end, appended);
    }
    if let Some((padded, size)) = layout.padded {
        edits.set(&padded.sh_size, size.into());
    }

    let (old_table, table) = (elf.header.e_phoff(LE), around.table_offset(&layout));
    let headers: Vec<_> = layout.segments.iter().map(Segment::header).collect();
    let headers = pod::bytes_of_slice(&headers);
    edits.set(&elf.header.e_phoff, table.into());
    edits.set(&elf.header.e_phnum, u16::try_from(layout.segments.len()).unwrap_or(u16::MAX).into());
    if layout.table.is_none() {
        edits.overwrite(old_table, headers);
    } else {
        if !shift.hole.contains(&old_table) {
            edits.overwrite(old_table, &vec![0; size_of_val(elf.segments)]);
        }
        in_hole.pad_to(table - shift.hole.start);
        in_hole.push(headers.to_vec());
    }
    shift.fill(in_hole, edits);
    Ok(Placement { address: section.address, offset: section.offset, size: section.file_size, shift: layout.shift })
}
