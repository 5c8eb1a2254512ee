//! A program header in plain numbers.

use std::ops::Range;

use object::{LittleEndian as LE, elf};

use crate::rewrite::edits::Shift;

pub(super) type ProgramHeader = elf::ProgramHeader64<LE>;

pub(super) const HEADER_SIZE: u64 = size_of::<ProgramHeader>() as u64;
/// Far above any address space and page size, and low enough that no sum here overflows.
const ADDRESS_LIMIT: u64 = 1 << 60;
const PAGE_LIMIT: u64 = 1 << 30;

#[derive(Debug, Clone, Copy)]
pub(super) struct Segment {
    pub kind: elf::ProgramType,
    pub flags: elf::ProgramFlags,
    pub offset: u64,
    pub address: u64,
    /// The physical address less the virtual one.
    pub physical_bias: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub alignment: u64,
}

impl Segment {
    pub fn read(header: &ProgramHeader) -> Self {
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

    pub fn header(&self) -> ProgramHeader {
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

    pub fn is_sane(&self) -> bool {
        [self.offset, self.address, self.file_size, self.memory_size].iter().all(|value| *value < ADDRESS_LIMIT)
            && (!self.is_load() || (self.alignment <= PAGE_LIMIT && self.file_size <= self.memory_size))
    }

    pub fn is_load(&self) -> bool {
        self.kind == elf::PT_LOAD
    }

    pub fn bytes(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.file_size)
    }

    /// What is added to a file offset to give its address.
    pub fn bias(&self) -> u64 {
        self.address.wrapping_sub(self.offset)
    }

    /// A segment like this one that maps `size` bytes at `offset` to `address`.
    pub fn mapping(self, offset: u64, address: u64, size: u64) -> Self {
        Self { offset, address, file_size: size, memory_size: size, ..self }
    }

    pub fn cut_at(self, end: u64) -> Self {
        self.mapping(self.offset, self.address, end - self.offset)
    }

    /// What is left from the file offset `start` on.
    pub fn cut_before(self, start: u64) -> Self {
        let passed = (start - self.offset).min(self.file_size);
        let rest = self.mapping(start, self.address + passed, self.file_size - passed);
        Self { memory_size: self.memory_size - passed, ..rest }
    }

    pub fn end_address(&self) -> u64 {
        self.address + self.memory_size
    }

    pub fn shifted(self, shift: &Shift) -> Self {
        Self { offset: shift.apply(self.offset), ..self }
    }
}

/// The file offset of the byte that is loaded at `address`.
pub(super) fn file_offset(segments: &[ProgramHeader], address: u64) -> Option<u64> {
    segments.iter().map(Segment::read).filter(Segment::is_load).find_map(|segment| {
        segment.offset.checked_add(address.checked_sub(segment.address).filter(|within| *within < segment.file_size)?)
    })
}
