//! ELF: the sections are laid out again, in their order, behind whatever the program headers pin in place.

use object::{
    Endian, Endianness, elf, pod,
    read::elf::{ElfFile, FileHeader, ProgramHeader, SectionHeader},
};

use super::{Edit, damaged, too_large};
use crate::{
    Error, Result,
    base::{bytes, limits},
    format::bundle::Pieces,
};

/// A larger alignment matters only to the address, which the linker chooses.
const MOST_ALIGNMENT: u64 = 1 << 16;

/// A field of a header: its offset and width in ELF32, then in ELF64.
type Field = [(usize, usize); 2];

const E_SHOFF: Field = [(32, 4), (40, 8)];
const E_SHNUM: Field = [(48, 2), (60, 2)];
const SH_NAME: Field = [(0, 4), (0, 4)];
const SH_TYPE: Field = [(4, 4), (4, 4)];
const SH_FLAGS: Field = [(8, 4), (8, 8)];
const SH_OFFSET: Field = [(16, 4), (24, 8)];
const SH_SIZE: Field = [(20, 4), (32, 8)];
const SH_ADDRALIGN: Field = [(32, 4), (48, 8)];

/// The class and byte order of a file.
#[derive(Clone, Copy)]
struct Encoding {
    is_64: bool,
    endian: Endianness,
}

impl Encoding {
    fn set(self, header: &mut Vec<u8>, [narrow, wide]: Field, value: u64) -> Result<()> {
        let (offset, width) = if self.is_64 { wide } else { narrow };
        let mut bytes = value.to_le_bytes().to_vec();
        if bytes.split_off(width).iter().any(|byte| *byte != 0) {
            return Err(too_large());
        }
        if self.endian.is_big_endian() {
            bytes.reverse();
        }
        header.splice(offset..offset + width, bytes);
        Ok(())
    }
}

struct Section<'a> {
    header: Vec<u8>,
    /// Where it was; new sections come last.
    offset: u64,
    alignment: u64,
    data: &'a [u8],
    /// Bytes that follow `data`.
    more: Vec<u8>,
}

pub(super) fn apply<'a, Elf: FileHeader<Endian = Endianness>>(
    data: &'a [u8],
    file: &ElfFile<'a, Elf>,
    edit: &Edit<'a>,
) -> Result<Pieces<'a>> {
    let (header, endian) = (file.elf_header(), file.endian());
    let encoding = Encoding { is_64: header.is_class_64(), endian };
    let mut sections = edited_sections(data, file, edit, encoding)?;
    let stored: u64 = sections.iter().filter(|it| it.offset != u64::MAX).map(|it| it.data.len() as u64).sum();
    limits::PAYLOAD_SHARING.check(stored / data.len() as u64)?;

    let segments = file.elf_program_headers();
    let ends = segments.iter().map(|segment| segment.file_range(endian));
    let ends =
        ends.chain([(0, size_of::<Elf>() as u64), (header.e_phoff(endian).into(), size_of_val(segments) as u64)]);
    let pinned = ends.map(|(offset, size)| offset.saturating_add(size)).max().unwrap_or_default();
    let (header_size, mut body) = (size_of::<Elf>() as u64, Pieces::default());
    body.push(bytes::tail(bytes::slice(data, 0, pinned, "a segment")?, header_size));
    let align = |body: &mut Pieces<'_>, alignment| {
        let offset = (header_size + body.size()).next_multiple_of(alignment);
        body.pad_to(offset - header_size);
        offset
    };
    let mut in_file_order: Vec<_> = sections.iter_mut().skip(1).collect();
    in_file_order.sort_by_key(|section| section.offset);
    for section in in_file_order.into_iter().filter(|section| section.offset >= pinned || !section.more.is_empty()) {
        // An offset needs no more alignment than it had.
        let had = 1 << section.offset.trailing_zeros().min(MOST_ALIGNMENT.ilog2());
        encoding.set(&mut section.header, SH_OFFSET, align(&mut body, section.alignment.clamp(1, had)))?;
        body.push(section.data);
        body.push(std::mem::take(&mut section.more));
    }

    // A count that is too large for the file header goes in the first section's.
    let count = sections.len() as u64;
    let (in_header, in_first) = if count < elf::SHN_LORESERVE.into() { (count, 0) } else { (0, count) };
    let mut new_header = pod::bytes_of(header).to_vec();
    encoding.set(&mut new_header, E_SHOFF, align(&mut body, 8))?;
    encoding.set(&mut new_header, E_SHNUM, in_header)?;
    sections.iter_mut().take(1).try_for_each(|first| encoding.set(&mut first.header, SH_SIZE, in_first))?;
    body.push(sections.into_iter().flat_map(|section| section.header).collect::<Vec<_>>());
    let mut object = Pieces::default();
    object.push(new_header);
    object.append(body);
    Ok(object)
}

fn edited_sections<'a, Elf: FileHeader<Endian = Endianness>>(
    data: &'a [u8],
    file: &ElfFile<'a, Elf>,
    edit: &Edit<'a>,
    encoding: Encoding,
) -> Result<Vec<Section<'a>>> {
    let endian = encoding.endian;
    let mut sections = Vec::new();
    for (index, old) in file.elf_section_table().iter().enumerate().take(edit.last_kept.saturating_add(1)) {
        let mut section = Section {
            header: pod::bytes_of(old).to_vec(),
            offset: old.sh_offset(endian).into(),
            alignment: old.sh_addralign(endian).into(),
            data: if index == 0 || edit.removes(index) { &[] } else { old.data(endian, data).map_err(damaged)? },
            more: Vec::new(),
        };
        if edit.removes(index) {
            [SH_NAME, SH_SIZE].into_iter().try_for_each(|field| encoding.set(&mut section.header, field, 0))?;
        }
        sections.push(section);
    }
    let names_index = file.elf_header().section_strings_index(endian, data).map_err(damaged)?.0;
    let names =
        sections.get_mut(names_index).ok_or_else(|| Error::refused("the file has no table of section names"))?;
    let mut added = Vec::new();
    for (name, payload) in &edit.add {
        let mut header = vec![0; size_of::<Elf::SectionHeader>()];
        for (field, value) in [
            (SH_NAME, (names.data.len() + names.more.len()) as u64),
            (SH_TYPE, elf::SHT_PROGBITS.0.into()),
            (SH_FLAGS, elf::SHF_EXCLUDE.0),
            (SH_SIZE, payload.len() as u64),
            (SH_ADDRALIGN, 1),
        ] {
            encoding.set(&mut header, field, value)?;
        }
        names.more.extend(name.bytes().chain([0]));
        added.push(Section { header, offset: u64::MAX, alignment: 1, data: payload, more: Vec::new() });
    }
    encoding.set(&mut names.header, SH_SIZE, (names.data.len() + names.more.len()) as u64)?;
    sections.extend(added);
    Ok(sections)
}
