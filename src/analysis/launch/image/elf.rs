//! Linked ELF files: executables and shared libraries.

use std::borrow::Cow;

use gimli::{BaseAddresses, EhFrameHdr, EndianSlice, LittleEndian, ParsedEhFrameHdr, UnwindSection};
use object::elf::{PF_X, PT_LOAD, Rela64, SHF_ALLOC};
use object::read::elf::{ProgramHeader, Rela, SectionHeader, Sym};
use object::{Endianness, File, Object, ObjectSection};

use super::{Image, Pointer, Region, damaged, known_import, present, unsupported};
use crate::Result;

/// The file offset of the addend of relocation `index` in the table at `table`.
pub(super) fn addend_offset(table: u64, index: usize) -> u64 {
    let record = size_of::<Rela64<Endianness>>();
    table + (index * record + std::mem::offset_of!(Rela64<Endianness>, r_addend)) as u64
}

/// The table that says which function an address is in.
pub(in crate::analysis::launch) struct UnwindIndex<'data> {
    header: ParsedEhFrameHdr<EndianSlice<'data, LittleEndian>>,
    frames: gimli::EhFrame<EndianSlice<'data, LittleEndian>>,
    bases: BaseAddresses,
}

impl UnwindIndex<'_> {
    pub fn start_of(&self, address: u64) -> Option<u64> {
        let function =
            self.header.table()?.fde_for_address(&self.frames, &self.bases, address, gimli::EhFrame::cie_from_offset);
        Some(function.ok()?.initial_address())
    }
}

impl<'data> Image<'data> {
    pub(in crate::analysis::launch) fn unwind_index(&self) -> Option<UnwindIndex<'data>> {
        let (header, frames) = (self.file.section_by_name(".eh_frame_hdr")?, self.file.section_by_name(".eh_frame")?);
        let bases = BaseAddresses::default().set_eh_frame_hdr(header.address()).set_eh_frame(frames.address());
        Some(UnwindIndex {
            header: EhFrameHdr::new(header.data().ok()?, LittleEndian).parse(&bases, 8).ok()?,
            frames: gimli::EhFrame::new(frames.data().ok()?, LittleEndian),
            bases,
        })
    }

    /// Maps the file at address 0. RELR relocations then change nothing, as they keep their addend in place.
    pub(super) fn load_elf(&mut self) -> Result<()> {
        let File::Elf64(elf) = &self.file else { return Err(unsupported()) };
        let endian = elf.endian();
        for segment in elf.elf_program_headers().iter().filter(|it| it.p_type(endian) == PT_LOAD) {
            let (file_offset, file_size) = segment.file_range(endian);
            self.regions.push(Region {
                address: segment.p_vaddr(endian),
                size: segment.p_memsz(endian),
                file_offset,
                bytes: Cow::Borrowed(present(self.data, file_offset, file_size)),
                executable: segment.p_flags(endian).contains(PF_X),
            });
        }

        let symbols = elf.elf_dynamic_symbol_table();
        // More relocations than the file has room for can only come from tables that overlap.
        let mut room = self.data.len() / size_of::<Rela64<Endianness>>();
        for section in elf.elf_section_table().iter().filter(|it| it.sh_flags(endian).contains(SHF_ALLOC)) {
            let Some((table, _)) = section.rela(endian, self.data).map_err(damaged)? else { continue };
            for (index, relocation) in table.iter().enumerate().take(room) {
                // On every architecture, the dynamic relocations that make pointers are symbol plus addend.
                let base = match relocation.symbol(endian, false) {
                    None => 0,
                    Some(symbol) => {
                        let symbol = symbols.symbol(symbol).map_err(damaged)?;
                        let name = symbols.symbol_name(endian, symbol).map_err(damaged)?;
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
                    addend_offset: Some(addend_offset(section.sh_offset(endian), index)),
                });
            }
            room = room.saturating_sub(table.len());
        }
        Ok(())
    }
}
