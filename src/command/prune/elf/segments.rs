//! Linked files: freeing the bytes of `.hip_fatbin` while every other section keeps its address.
//!
//! A segment maps one unbroken range of the file, so one that goes on after the section must be split. Linkers leave no
//! room for another program header, and the sections after the table may not move. The table therefore moves, to the
//! start of a segment that it shares with the device code. That is the one place besides the start of the file where
//! GNU `strip` can keep it.

use std::ops::Range;

use object::{
    LittleEndian as LE, elf, pod,
    read::elf::{FileHeader, SectionHeader},
};

use super::{Elf, Placement, overlap};
use crate::{
    Error, Result,
    command::prune::{
        edits::{Edits, Shift},
        plan::PAGE,
    },
    format::bundle::Pieces,
};

type ProgramHeader = elf::ProgramHeader64<LE>;

const ENTRY_SIZE: u64 = size_of::<ProgramHeader>() as u64;
/// Far above any address space and page size, and low enough that no sum here overflows.
const ADDRESS_LIMIT: u64 = 1 << 60;
const PAGE_LIMIT: u64 = 1 << 30;

#[derive(Debug, Clone, Copy)]
struct Segment {
    kind: elf::ProgramType,
    flags: elf::ProgramFlags,
    offset: u64,
    address: u64,
    /// The physical address less the virtual one.
    physical_bias: u64,
    file_size: u64,
    memory_size: u64,
    alignment: u64,
}

impl Segment {
    fn read(header: &ProgramHeader) -> Self {
        Self {
            kind: header.p_type.get(LE),
            flags: header.p_flags.get(LE),
            offset: header.p_offset.get(LE),
            address: header.p_vaddr.get(LE),
            physical_bias: header.p_paddr.get(LE).wrapping_sub(header.p_vaddr.get(LE)),
            file_size: header.p_filesz.get(LE),
            memory_size: header.p_memsz.get(LE),
            alignment: header.p_align.get(LE),
        }
    }

    fn header(&self) -> ProgramHeader {
        ProgramHeader {
            p_type: self.kind.into(),
            p_flags: self.flags.into(),
            p_offset: self.offset.into(),
            p_vaddr: self.address.into(),
            p_paddr: self.address.wrapping_add(self.physical_bias).into(),
            p_filesz: self.file_size.into(),
            p_memsz: self.memory_size.into(),
            p_align: self.alignment.into(),
        }
    }

    fn is_sane(&self) -> bool {
        [self.offset, self.address, self.file_size, self.memory_size].iter().all(|value| *value < ADDRESS_LIMIT)
            && (!self.is_load() || (self.alignment <= PAGE_LIMIT && self.file_size <= self.memory_size))
    }

    fn is_load(&self) -> bool {
        self.kind == elf::PT_LOAD
    }

    fn bytes(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.file_size)
    }

    /// What is added to a file offset to give its address.
    fn bias(&self) -> u64 {
        self.address.wrapping_sub(self.offset)
    }

    /// A segment like this one that maps `size` bytes at `offset` to `address`.
    fn mapping(self, offset: u64, address: u64, size: u64) -> Self {
        Self { offset, address, file_size: size, memory_size: size, ..self }
    }

    fn cut_at(self, end: u64) -> Self {
        self.mapping(self.offset, self.address, end - self.offset)
    }

    fn shifted(self, shift: &Shift) -> Self {
        Self { offset: shift.apply(self.offset), ..self }
    }
}

/// The file offset of the byte that is loaded at `address`.
pub(super) fn file_offset(segments: &[ProgramHeader], address: u64) -> Option<u64> {
    segments.iter().map(Segment::read).filter(Segment::is_load).find_map(|segment| {
        segment.offset.checked_add(address.checked_sub(segment.address).filter(|within| *within < segment.file_size)?)
    })
}

/// The program headers, taken apart around the section.
struct Surroundings<'e, 'a> {
    elf: &'e Elf<'a>,
    segments: Vec<Segment>,
    /// The position of the segment that holds the section.
    position: usize,
    holder: Segment,
    /// The parts of the holder before and after the section, if they hold anything.
    head: Option<Segment>,
    tail: Option<Segment>,
    hole: Range<u64>,
    page: u64,
    /// What the section's address must be a multiple of.
    alignment: u64,
}

/// The new arrangement.
struct Layout {
    segments: Vec<Segment>,
    /// The segment that starts with the program headers, if they move.
    table: Option<Segment>,
    placement: Placement,
    /// The size of the file without the section, if that goes after everything else.
    appended_to: Option<u64>,
}

impl<'e, 'a> Surroundings<'e, 'a> {
    fn find(elf: &'e Elf<'a>) -> Result<Self> {
        let segments: Vec<_> = elf.segments.iter().map(Segment::read).collect();
        if !segments.iter().all(Segment::is_sane) || segments.len() > usize::from(u8::MAX) {
            return Err(Error::damaged("the host file", "its program headers are out of range"));
        }
        let (mut hole, addresses) = (elf.hole()?, elf.addresses());
        let section_end = hole.start + elf.fatbin.sh_size(LE);
        let mut touching = segments.iter().enumerate().filter(|(_, segment)| overlap(&segment.bytes(), &hole));
        let holds = |segment: &Segment| {
            segment.is_load()
                && segment.bias() == addresses.start.wrapping_sub(hole.start)
                && segment.offset <= hole.start
                && segment.bytes().end >= section_end
        };
        let (Some((position, &holder)), None) = (touching.next().filter(|(_, it)| holds(it)), touching.next()) else {
            return Err(Error::refused(".hip_fatbin is not in exactly one loaded segment, so it cannot be resized"));
        };
        let has_tail = holder.address + holder.memory_size > addresses.end;
        if has_tail {
            hole.end = hole.end.min(holder.bytes().end);
        }
        let ends = elf.other_sections().filter_map(super::file_range).map(|range| range.end);
        let head = ends.filter(|end| (holder.offset + 1..=hole.start).contains(end)).max();
        let head = head.or((holder.offset == 0).then_some(hole.start)).map(|end| holder.cut_at(end));
        let passed = hole.end - holder.offset;
        let tail = has_tail.then(|| Segment {
            memory_size: holder.memory_size - passed,
            ..holder.mapping(hole.end, holder.address + passed, holder.file_size - passed)
        });
        let page =
            segments.iter().filter(|it| it.is_load()).map(|it| it.alignment).fold(PAGE, u64::max).next_power_of_two();
        let alignment = elf.fatbin.sh_addralign(LE).clamp(8, page).next_power_of_two();
        Ok(Self { elf, position, holder, head, tail, hole, page, alignment, segments })
    }

    fn loads(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.is_load())
    }

    /// The bytes that the section may take where it is.
    fn room(&self) -> u64 {
        let start = self.elf.addresses().start;
        let next = self.loads().map(|segment| segment.address).filter(|address| *address > start).min();
        let free = next.map_or(u64::MAX, |next| (next / self.page * self.page).saturating_sub(start));
        if self.tail.is_some() { self.hole.end - self.hole.start } else { free.max(self.elf.fatbin.sh_size(LE)) }
    }

    /// The size of the table once it has `PT_PHDR`, and the holder is in parts.
    fn table_size(&self) -> u64 {
        let others = self.segments.iter().filter(|segment| segment.kind != elf::PT_PHDR).count();
        (others + 1 + self.head.iter().chain(&self.tail).count()) as u64 * ENTRY_SIZE
    }

    /// All segments after `shift`, with `parts` instead of the holder.
    fn with_parts(&self, shift: &Shift, parts: impl IntoIterator<Item = Option<Segment>>) -> Vec<Segment> {
        let mut segments: Vec<_> = self.segments.iter().map(|segment| segment.shifted(shift)).collect();
        segments.splice(self.position..=self.position, parts.into_iter().flatten());
        segments
    }

    /// The section stays where it is. If the segment goes on after it, no byte is freed.
    fn in_place(&self, size: u64) -> Layout {
        let (shift, holder) = match self.tail {
            Some(_) => (Shift { hole: self.hole.clone(), resume: self.hole.end }, self.holder),
            None => (
                Shift::keeping_congruence(self.hole.clone(), size, self.page),
                self.holder.cut_at(self.hole.start + size),
            ),
        };
        let segments = self.with_parts(&shift, [Some(holder)]);
        let placement = Placement { address: self.elf.addresses().start, offset: self.hole.start, shift };
        Layout { segments, table: None, placement, appended_to: None }
    }

    /// The holder becomes three segments. `None` if that would not free a page.
    fn split(&self, size: u64) -> Option<Layout> {
        let tail = self.tail?;
        // `strip` pulls the table back to the end of the segment before it. So it goes right after the head, which is
        // mapped alike, or else a page away from a segment that is not.
        let hole = self.head.map_or(self.hole.start, |head| head.bytes().end)..self.hole.end;
        let lead = if self.head.is_some() { 0 } else { self.page };
        let bias = self.holder.bias();
        let start = (hole.start.wrapping_add(bias) + lead).next_multiple_of(8);
        let address = (start + self.table_size()).next_multiple_of(self.alignment);
        let device = self.holder.mapping(start.wrapping_sub(bias), start, address - start + size);
        let shift = Shift::keeping_congruence(hole.clone(), device.bytes().end - hole.start, self.page);
        (shift.resume < self.hole.end).then(|| Layout {
            segments: self.with_parts(&shift, [self.head, Some(device), Some(tail.shifted(&shift))]),
            table: Some(device),
            placement: Placement { address, offset: address.wrapping_sub(bias), shift },
            appended_to: None,
        })
    }

    /// The section outgrows its place, and moves above everything else.
    fn appended(&self, size: u64) -> Layout {
        let shift = Shift::keeping_congruence(self.hole.clone(), 0, self.page);
        let mut segments = self.with_parts(&shift, [self.head, self.tail.map(|tail| tail.shifted(&shift))]);
        let table_stays =
            segments.len() < self.segments.len() && !self.holder.bytes().contains(&self.elf.header.e_phoff(LE));
        let file_end = shift.apply(self.elf.data.len() as u64);
        let memory_end = self.loads().map(|segment| segment.address + segment.memory_size).max().unwrap_or(0);
        // The spare page is for `strip`, as in a split.
        let mut start = memory_end.next_multiple_of(self.page) + self.page;
        let mut offset = file_end.next_multiple_of(self.page);
        if let Some(bias) = self.required_table_bias().filter(|bias| !table_stays && *bias < ADDRESS_LIMIT) {
            start = start.max(offset + bias);
            offset = start - bias;
        }
        let lead = if table_stays { 0 } else { self.table_size().next_multiple_of(self.alignment) };
        let device = Segment { flags: elf::PF_R, ..self.holder.mapping(offset, start, lead + size) };
        segments.insert(segments.iter().rposition(Segment::is_load).map_or(0, |last| last + 1), device);
        let placement = Placement { address: start + lead, offset: offset + lead, shift };
        Layout { segments, table: (!table_stays).then_some(device), placement, appended_to: Some(file_end) }
    }

    /// Linux before 5.18 tells a program that its headers are mapped as its first segment is.
    fn required_table_bias(&self) -> Option<u64> {
        let is_program =
            self.elf.header.e_type(LE) == elf::ET_EXEC || self.segments.iter().any(|it| it.kind == elf::PT_INTERP);
        let first = self.loads().next()?.bias();
        (is_program && bias_at(&self.segments, self.elf.header.e_phoff(LE)) == Some(first)).then_some(first)
    }
}

fn bias_at(segments: &[Segment], offset: u64) -> Option<u64> {
    segments.iter().find(|segment| segment.is_load() && segment.bytes().contains(&offset)).map(Segment::bias)
}

/// Points `PT_PHDR` at the table that starts `device`. Without one, glibc may look in the page before.
fn announce_table(segments: &mut Vec<Segment>, device: Segment) {
    segments.retain(|segment| segment.kind != elf::PT_PHDR);
    let table = device.cut_at(device.offset + (segments.len() as u64 + 1) * ENTRY_SIZE);
    segments.insert(0, Segment { kind: elf::PT_PHDR, flags: elf::PF_R, alignment: 8, ..table });
    // Only firmware has physical addresses. Zeros mean "none", and leave `strip` free to move the table.
    segments.iter_mut().for_each(|segment| segment.physical_bias = segment.address.wrapping_neg());
}

/// Writes `run` as the new section, and the program headers that go with it.
pub(super) fn place<'a>(elf: &Elf<'a>, run: Pieces<'a>, edits: &mut Edits<'a>) -> Result<Placement> {
    let around = Surroundings::find(elf)?;
    let size = run.size();
    let Layout { mut segments, table, placement, appended_to } = if size > around.room() {
        around.appended(size)
    } else {
        around.split(size).unwrap_or_else(|| around.in_place(size))
    };
    table.into_iter().for_each(|device| announce_table(&mut segments, device));

    let old_table = elf.header.e_phoff(LE);
    let new_table = table.map_or(placement.shift.apply(old_table), |device| device.offset);
    if around.required_table_bias().is_some_and(|bias| bias_at(&segments, new_table) != Some(bias)) {
        return Err(Error::refused("this program's headers would move to where Linux before 5.18 cannot find them"));
    }
    let headers: Vec<_> = segments.iter().map(Segment::header).collect();
    let headers = pod::bytes_of_slice(&headers);
    edits.set(&elf.header.e_phoff, new_table.into());
    edits.set(&elf.header.e_phnum, u16::try_from(segments.len()).unwrap_or(u16::MAX).into());

    let start = appended_to.unwrap_or(placement.shift.hole.start);
    let mut bytes = Pieces::default();
    if table.is_some() {
        edits.overwrite(old_table, &vec![0; size_of_val(elf.segments)]);
        bytes.pad_to(new_table - start);
        bytes.push(headers.to_vec());
    } else {
        edits.overwrite(old_table, headers);
    }
    bytes.pad_to(placement.offset - start);
    bytes.append(run);
    if appended_to.is_some() {
        let end = elf.data.len() as u64;
        edits.replace(end..end, std::mem::take(&mut bytes));
    }
    placement.shift.fill(bytes, edits);
    Ok(placement)
}
