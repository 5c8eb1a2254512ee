//! Linked ELF files: executables and shared libraries.

use std::{borrow::Cow, ops::Range};

use object::{
    Endianness, File,
    elf::{self, Dyn64, Rela64, Sym64},
    pod,
    read::{
        StringTable,
        elf::{Dyn, ElfFile64, ProgramHeader, Rela, SectionHeader, Sym},
    },
};

use super::{Image, Pointer, Region, damaged, known_import, present, unsupported};
use crate::{Result, base::bytes};

/// The file offset of the addend of relocation `index` in the table at `table`.
pub(super) fn addend_offset(table: u64, index: usize) -> u64 {
    let record = size_of::<Rela64<Endianness>>();
    table + (index * record + std::mem::offset_of!(Rela64<Endianness>, r_addend)) as u64
}

/// The addresses and bytes of the segments that a linked 64-bit ELF file loads for writing.
pub(super) fn writable_segments<'data>(file: &File<'data>) -> Vec<(u64, &'data [u8])> {
    let File::Elf64(file) = file else { return Vec::new() };
    let (endian, mut segments) = (file.endian(), Vec::new());
    // Segments can hold no more bytes than the file has, however their headers overlap.
    let mut room = file.data().len() as u64;
    for segment in file.elf_program_headers() {
        if segment.p_type(endian) == elf::PT_LOAD && segment.p_flags(endian).contains(elf::PF_W) {
            let (offset, size) = segment.file_range(endian);
            let bytes = present(file.data(), offset, size.min(room));
            room -= bytes.len() as u64;
            segments.push((segment.p_vaddr(endian), bytes));
        }
    }
    segments
}

/// What the loader needs to fill in a file's pointers.
#[derive(Default)]
struct Relocations<'data> {
    tables: Vec<&'data [Rela64<Endianness>]>,
    symbols: &'data [Sym64<Endianness>],
    names: StringTable<'data>,
}

impl<'data> Relocations<'data> {
    fn from_sections(file: &ElfFile64<'data>) -> Result<Self> {
        let (endian, symbols) = (file.endian(), file.elf_dynamic_symbol_table());
        let mut tables = Vec::new();
        for section in file.elf_section_table().iter().filter(|it| it.sh_flags(endian).contains(elf::SHF_ALLOC)) {
            tables.extend(section.rela(endian, file.data()).map_err(damaged)?.map(|(table, _)| table));
        }
        Ok(Self { tables, symbols: symbols.symbols(), names: symbols.strings() })
    }
}

/// As many records as `bytes` has room for.
fn records<T: pod::Pod>(bytes: &[u8]) -> Result<&[T]> {
    let (records, _) = pod::slice_from_bytes(bytes, bytes.len() / size_of::<T>())
        .map_err(|()| damaged("a table of its dynamic section cannot be read"))?;
    Ok(records)
}

impl<'data> Image<'data> {
    /// Maps the file at address 0. RELR relocations then change nothing, as they keep their addend in place.
    pub(super) fn load_elf(&mut self) -> Result<()> {
        let File::Elf64(file) = &self.file else { return Err(unsupported()) };
        let (endian, mut dynamic) = (file.endian(), &[][..]);
        let has_sections = !file.elf_section_table().is_empty();
        for segment in file.elf_program_headers() {
            let (address, (file_offset, file_size)) = (segment.p_vaddr(endian), segment.file_range(endian));
            match segment.p_type(endian) {
                elf::PT_LOAD => self.regions.push(Region {
                    address,
                    size: segment.p_memsz(endian),
                    file_offset,
                    bytes: Cow::Borrowed(present(self.data, file_offset, file_size)),
                    executable: segment.p_flags(endian).contains(elf::PF_X),
                }),
                elf::PT_GNU_EH_FRAME => self.unwind_header = Some(address),
                elf::PT_DYNAMIC if !has_sections => {
                    dynamic = segment.dynamic(endian, self.data).map_err(damaged)?.unwrap_or_default();
                }
                _ => {}
            }
        }
        self.regions.sort_by_key(|region| region.address);
        let relocations =
            if has_sections { Relocations::from_sections(file)? } else { self.read_dynamic_section(dynamic, endian)? };
        self.relocate(&relocations, endian)
    }

    /// Finds the constructors, the code and the relocations as the loader does, with no section table.
    fn read_dynamic_section(
        &mut self,
        entries: &[Dyn64<Endianness>],
        endian: Endianness,
    ) -> Result<Relocations<'data>> {
        let entries = entries.iter().take_while(|entry| entry.d_tag(endian) != elf::DT_NULL);
        let value = |tag| entries.clone().find(|entry| entry.d_tag(endian) == tag).map(|entry| entry.d_val(endian));
        // A table with no size of its own, as that of the symbols, may reach to the end of its segment.
        let table = |start, size: Option<u64>| -> Result<(Range<u64>, &'data [u8])> {
            let Some(start) = value(start) else { return Ok((0..0, &[])) };
            let mapped = self.mapped_length(start);
            let size = size.unwrap_or(mapped);
            if size > mapped {
                return Err(damaged(format!("no program header maps its dynamic table at address {start:#x}")));
            }
            Ok((start..start.saturating_add(size), present(self.data, self.file_offset(start).unwrap_or(0), size)))
        };
        let (_, names) = table(elf::DT_STRTAB, value(elf::DT_STRSZ))?;
        let relocations = Relocations {
            tables: vec![
                records(table(elf::DT_RELA, value(elf::DT_RELASZ))?.1)?,
                records(table(elf::DT_JMPREL, value(elf::DT_PLTRELSZ))?.1)?,
            ],
            symbols: records(table(elf::DT_SYMTAB, None)?.1)?,
            names: StringTable::new(names),
        };
        let (constructors, _) = table(elf::DT_INIT_ARRAY, value(elf::DT_INIT_ARRAYSZ))?;
        self.constructor_tables.push(constructors);
        let mut room = self.data.len() as u64;
        for region in self.regions.iter().filter(|region| region.executable) {
            let size = room.min(region.bytes.len() as u64);
            room -= size;
            self.code_sections.push(region.address..region.address.saturating_add(size));
        }
        Ok(relocations)
    }

    fn relocate(&mut self, relocations: &Relocations<'data>, endian: Endianness) -> Result<()> {
        // More relocations than the file has room for can only come from tables that overlap.
        let mut room = self.data.len() / size_of::<Rela64<Endianness>>();
        for table in relocations.tables.iter().filter(|table| !table.is_empty()) {
            let table_offset = bytes::offset_in(self.data, pod::bytes_of_slice(table));
            for (index, relocation) in table.iter().enumerate().take(room) {
                // On every architecture, the dynamic relocations that make pointers are symbol plus addend.
                let base = match relocation.symbol(endian, false) {
                    None => 0,
                    Some(symbol) => {
                        let symbol = relocations.symbols.get(symbol.0);
                        let symbol = symbol.ok_or_else(|| damaged("a relocation names a symbol that it lacks"))?;
                        let name = symbol.name(endian, relocations.names).map_err(damaged)?;
                        if symbol.is_undefined(endian) || known_import(name).is_some() {
                            self.import_address(name)
                        } else {
                            symbol.st_value(endian)
                        }
                    }
                };
                self.pointers.push(Pointer {
                    at: relocation.r_offset(endian),
                    value: base.wrapping_add_signed(relocation.r_addend(endian)),
                    addend_offset: Some(addend_offset(table_offset, index)),
                });
            }
            room = room.saturating_sub(table.len());
        }
        Ok(())
    }
}
