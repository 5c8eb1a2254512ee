//! Where a code object ends when other data follows it. ELF states no length, so its own tables must tell.

use object::{
    LittleEndian, elf,
    read::elf::{FileHeader, ProgramHeader, SectionHeader},
};

use super::Elf;

/// The length of the code object that starts `data`; `None` unless its tables are sound and all that they name is there.
///
/// The bytes of table that were read are added to `cost`.
pub(crate) fn extent(data: &[u8], cost: &mut u64) -> Option<u64> {
    let header = Elf::parse(data).ok()?;
    if usize::from(header.e_ehsize(LittleEndian)) != size_of::<Elf>() {
        return None;
    }
    let segments = header.program_headers(LittleEndian, data).ok()?;
    let sections = header.section_headers(LittleEndian, data).ok()?;
    let mut end = size_of::<Elf>() as u64;
    let mut include = |(offset, size): (u64, u64), table_bytes: usize| {
        *cost += table_bytes as u64;
        if size > 0 {
            end = end.max(offset.checked_add(size)?);
        }
        (end <= data.len() as u64).then_some(())
    };
    include((header.e_phoff(LittleEndian), size_of_val(segments) as u64), 0)?;
    include((header.e_shoff(LittleEndian), size_of_val(sections) as u64), 0)?;
    if let Some(first) = sections.first() {
        let names = sections.get(header.shstrndx(LittleEndian, data).ok()? as usize)?;
        if first.sh_type(LittleEndian) != elf::SHT_NULL || names.sh_type(LittleEndian) != elf::SHT_STRTAB {
            return None;
        }
    }
    for section in sections.iter().skip(1) {
        include(section.file_range(LittleEndian).unwrap_or_default(), size_of_val(section))?;
    }
    for segment in segments {
        include(segment.file_range(LittleEndian), size_of_val(segment))?;
    }
    let is_loadable = segments.iter().any(|segment| segment.p_type(LittleEndian) == elf::PT_LOAD);
    (is_loadable || !sections.is_empty()).then_some(end)
}
