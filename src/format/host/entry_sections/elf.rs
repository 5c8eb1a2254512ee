//! ELF: the sections are laid out again, in their order, behind whatever the program headers pin in place.

use object::{
    Endianness, elf,
    read::elf::{ElfFile, FileHeader, ProgramHeader, SectionHeader as _},
    write::elf::{self as encode, Encoder, FileHeaderLayout, SectionHeader},
};

use super::{Edit, damaged, too_large};
use crate::{
    Error, Result,
    base::{bytes, limits},
    format::bundle::Pieces,
};

/// A larger alignment matters only to the address, which the linker chooses.
const MOST_ALIGNMENT: u64 = 1 << 16;
/// The offset of a section that is not yet placed, so that new sections come last.
const NEW: u64 = u64::MAX;

struct Section<'a> {
    header: SectionHeader,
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
    let mut sections = edited_sections(data, file, edit)?;
    let stored: u64 = sections.iter().filter(|it| it.header.sh_offset != NEW).map(|it| it.data.len() as u64).sum();
    limits::PAYLOAD_SHARING.check(stored / data.len() as u64)?;

    let (header_size, pinned) = (size_of::<Elf>() as u64, pinned_size(file));
    let mut body = Pieces::of(bytes::tail(bytes::slice(data, 0, pinned, "a segment")?, header_size));
    let align = |body: &mut Pieces<'_>, alignment| {
        let offset = (header_size + body.size()).next_multiple_of(alignment);
        body.pad_to(offset - header_size);
        offset
    };
    let mut in_file_order: Vec<_> = sections.iter_mut().skip(1).collect();
    in_file_order.sort_by_key(|section| section.header.sh_offset);
    for Section { header, data, more } in in_file_order {
        if header.sh_offset < pinned && more.is_empty() {
            continue;
        }
        // An offset needs no more alignment than it had.
        let had = 1 << header.sh_offset.trailing_zeros().min(MOST_ALIGNMENT.ilog2());
        header.sh_offset = align(&mut body, header.sh_addralign.clamp(1, had));
        body.push(*data);
        body.push(std::mem::take(more));
    }

    let layout = FileHeaderLayout {
        e_shoff: align(&mut body, 8),
        section_num: sections.len().try_into().map_err(|_| too_large())?,
        ..FileHeaderLayout::from_raw(endian, header, data).map_err(damaged)?
    };
    if !header.is_class_64() && layout.e_shoff > u32::MAX.into() {
        return Err(too_large());
    }
    let encoder = Encoder::new(endian, header.is_class_64(), header.e_machine(endian));
    let (mut new_header, mut table) = (Vec::new(), Vec::new());
    let identity = encode::FileHeader::from_raw(endian, header);
    encoder.file_header(&mut new_header, &identity, &layout).map_err(|_| too_large())?;
    encoder.null_section_header(&mut table, &layout);
    for section in sections.iter().skip(1) {
        encoder.section_header(&mut table, &section.header);
    }
    let mut object = Pieces::of(new_header);
    object.append(body);
    object.push(table);
    Ok(object)
}

/// The bytes at the start of the file that hold its header, its program headers and its segments.
fn pinned_size<Elf: FileHeader<Endian = Endianness>>(file: &ElfFile<'_, Elf>) -> u64 {
    let (endian, segments) = (file.endian(), file.elf_program_headers());
    let table_start: u64 = file.elf_header().e_phoff(endian).into();
    let mut end = table_start.saturating_add(size_of_val(segments) as u64).max(size_of::<Elf>() as u64);
    for segment in segments {
        let (offset, size) = segment.file_range(endian);
        end = end.max(offset.saturating_add(size));
    }
    end
}

fn edited_sections<'a, Elf: FileHeader<Endian = Endianness>>(
    data: &'a [u8],
    file: &ElfFile<'a, Elf>,
    edit: &Edit<'a>,
) -> Result<Vec<Section<'a>>> {
    let endian = file.endian();
    let mut sections = Vec::new();
    for (index, old) in file.elf_section_table().iter().enumerate().take(edit.last_kept.saturating_add(1)) {
        let mut section = Section { header: SectionHeader::from_raw(endian, old), data: &[], more: Vec::new() };
        if edit.removes(index) {
            (section.header.sh_name, section.header.sh_size) = (0, 0);
        } else if index > 0 {
            section.data = old.data(endian, data).map_err(damaged)?;
        }
        sections.push(section);
    }
    let names_index = file.elf_header().section_strings_index(endian, data).map_err(damaged)?.0;
    let names =
        sections.get_mut(names_index).ok_or_else(|| Error::refused("the file has no table of section names"))?;
    let mut added = Vec::new();
    for (name, payload) in &edit.add {
        let header = SectionHeader {
            sh_name: (names.data.len() + names.more.len()).try_into().map_err(|_| too_large())?,
            sh_type: elf::SHT_PROGBITS,
            sh_flags: elf::SHF_EXCLUDE,
            sh_offset: NEW,
            sh_size: payload.len() as u64,
            sh_addralign: 1,
            ..SectionHeader::default()
        };
        names.more.extend(name.bytes().chain([0]));
        added.push(Section { header, data: payload, more: Vec::new() });
    }
    names.header.sh_size = (names.data.len() + names.more.len()) as u64;
    sections.extend(added);
    Ok(sections)
}
