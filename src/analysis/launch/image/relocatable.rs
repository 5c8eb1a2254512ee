//! Unlinked ELF and COFF objects, linked here at made-up addresses.

use std::borrow::Cow;
use std::collections::HashMap;

use object::read::elf::SectionHeader;
use object::{
    Architecture, File, Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationKind,
    RelocationTarget, Section, SectionFlags, SectionIndex, SectionKind, SymbolIndex, elf,
};

use super::{Image, Pointer, Region, damaged, present};
use crate::{Error, Result};

/// Imports come first, then the table of addresses, then the sections: all within reach of a call.
const IMPORTS: u64 = 0x1000;
const ADDRESS_TABLE: u64 = 0x2000;
const PAGE: u64 = 0x1000;

/// The address of each section that would be loaded.
pub(in crate::analysis::launch) struct Layout(HashMap<SectionIndex, u64>);

fn is_loaded(section: &Section) -> bool {
    match section.flags() {
        SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(elf::SHF_ALLOC),
        _ => !section.name_bytes().is_ok_and(|name| name.starts_with(b".debug")),
    }
}

impl Layout {
    pub fn of(file: &File) -> Self {
        let mut sections: Vec<_> = file.sections().filter(is_loaded).collect();
        // Small sections first, so that a huge fat binary pushes nothing out of the code's reach.
        sections.sort_by_key(|section| (section.kind() != SectionKind::Text, section.size()));
        let symbols = file.symbols().last().map_or(0, |symbol| symbol.index().0 as u64 + 1);
        let mut next = ADDRESS_TABLE + 8 * symbols;
        let mut place = |section: &Section| {
            let address = next.checked_next_multiple_of(64)?;
            next = address.checked_add(section.size())?;
            Some((section.index(), address))
        };
        Self(sections.iter().map_while(&mut place).collect())
    }

    /// Symbol plus addend, or `None` for a symbol defined elsewhere. `place` starts at the relocated field.
    /// Sections that are not loaded sit at 0, which makes a reference to one an offset.
    pub fn resolve(&self, file: &File, relocation: &Relocation, place: &[u8]) -> Option<u64> {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { return None };
        let symbol = file.symbol_by_index(symbol).ok()?;
        let section = self.0.get(&symbol.section_index()?).copied().unwrap_or(0);
        Some(section.wrapping_add(symbol.address()).wrapping_add_signed(addend(relocation, place)))
    }
}

fn addend(relocation: &Relocation, place: &[u8]) -> i64 {
    let implicit = match relocation.size() {
        _ if !relocation.has_implicit_addend() => None,
        32 => place.first_chunk().map(|field| i32::from_le_bytes(*field).into()),
        64 => place.first_chunk().map(|field| i64::from_le_bytes(*field)),
        _ => None,
    };
    relocation.addend().wrapping_add(implicit.unwrap_or(0))
}

/// Writes the low `bits` bits of `value` at the start of `place`.
pub(in crate::analysis::launch) fn write_field(place: &mut [u8], bits: u8, value: u64) {
    for (to, from) in place.iter_mut().zip(value.to_le_bytes()).take(usize::from(bits / 8)) {
        *to = from;
    }
}

impl Image<'_> {
    pub(super) fn link(&mut self) -> Result<()> {
        self.imports = IMPORTS;
        let layout = Layout::of(&self.file);
        self.note_tables(|section| layout.0.get(&section.index()).copied());
        let mut pointers = Vec::new();
        // Code is copied to be patched, and sections that overlap must not multiply it.
        let mut room = self.data.len() as u64;
        for section in self.file.sections() {
            let Some(&address) = layout.0.get(&section.index()) else { continue };
            let (file_offset, file_size) = section.file_range().unwrap_or_default();
            room = room.checked_sub(file_size).ok_or_else(overlap)?;
            let mut bytes = Cow::Borrowed(present(self.data, file_offset, file_size));
            let executable = section.kind() == SectionKind::Text;
            let table = self.relocation_table(&section);
            for (index, (offset, relocation)) in section.relocations().enumerate() {
                room = room.checked_sub(1).ok_or_else(overlap)?;
                let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
                let Some(within) = usize::try_from(offset).ok().filter(|it| *it < bytes.len()) else { continue };
                let place = bytes.get(within..).unwrap_or_default();
                let addend = addend(&relocation, place);
                let at = address.wrapping_add(offset);
                let value = match layout.resolve(&self.file, &relocation, place) {
                    Some(value) => value,
                    None => self.undefined(symbol, &mut pointers)?.wrapping_add_signed(addend),
                };
                if executable {
                    let mut slot =
                        || address_slot(symbol, value.wrapping_add_signed(addend.wrapping_neg()), &mut pointers);
                    let place = bytes.to_mut().get_mut(within..).unwrap_or_default();
                    let slot = || slot().wrapping_add_signed(addend);
                    match self.file.architecture() {
                        Architecture::X86_64 => patch_x86(place, at, &relocation, value, slot),
                        Architecture::Aarch64 => patch_aarch64(place, at, &relocation, value, slot),
                        _ => {}
                    }
                } else if relocation.kind() == RelocationKind::Absolute && relocation.size() == 64 {
                    let addend_offset = table.map(|table| super::elf::addend_offset(table, index));
                    pointers.push(Pointer { at, value, addend_offset });
                }
            }
            if section.size() > 0 {
                self.regions.push(Region { address, size: section.size(), file_offset, bytes, executable });
            }
        }
        self.pointers = pointers;
        Ok(())
    }

    /// The file offset of an ELF section's table of relocations with addends.
    fn relocation_table(&self, section: &Section) -> Option<u64> {
        let File::Elf64(file) = &self.file else { return None };
        let table = file.section_by_index(section.index()).ok()?.elf_relocation_section().ok()??;
        (table.sh_type(file.endian()) == elf::SHT_RELA).then(|| table.sh_offset(file.endian()))
    }

    fn undefined(&self, symbol: SymbolIndex, pointers: &mut Vec<Pointer>) -> Result<u64> {
        let name = self.file.symbol_by_index(symbol).and_then(|symbol| symbol.name_bytes()).map_err(damaged)?;
        Ok(match name.strip_prefix(b"__imp_") {
            Some(imported) => address_slot(symbol, self.import_address(imported), pointers),
            None => self.import_address(name),
        })
    }
}

fn overlap() -> Error {
    damaged("its sections hold more bytes than the file")
}

/// Makes the slot that holds a symbol's address, as the linker's global offset table would.
fn address_slot(symbol: SymbolIndex, value: u64, pointers: &mut Vec<Pointer>) -> u64 {
    let at = ADDRESS_TABLE + 8 * symbol.0 as u64;
    pointers.push(Pointer { at, value, addend_offset: None });
    at
}

fn patch_x86(place: &mut [u8], at: u64, relocation: &Relocation, value: u64, slot: impl FnOnce() -> u64) {
    let through_slot = matches!(
        relocation.flags(),
        RelocationFlags::Elf { r_type: elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX }
    );
    match relocation.kind() {
        _ if through_slot => write_field(place, 32, slot().wrapping_sub(at)),
        RelocationKind::Absolute => write_field(place, relocation.size(), value),
        RelocationKind::Relative | RelocationKind::PltRelative => {
            write_field(place, relocation.size(), value.wrapping_sub(at));
        }
        _ => {}
    }
}

fn patch_aarch64(place: &mut [u8], at: u64, relocation: &Relocation, value: u64, slot: impl FnOnce() -> u64) {
    let (RelocationFlags::Elf { r_type }, Some(word)) = (relocation.flags(), place.first_chunk()) else { return };
    let split = |distance: u64| (distance & 3) << 29 | (distance >> 2 & 0x7ffff) << 5;
    let page = |target: u64| split((target / PAGE).wrapping_sub(at / PAGE));
    let in_page = |target: u64, scale: u64| (target % PAGE / scale) << 10;
    let field = match r_type {
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => value.wrapping_sub(at) >> 2 & 0x3ff_ffff,
        elf::R_AARCH64_ADR_PREL_LO21 => split(value.wrapping_sub(at)),
        elf::R_AARCH64_ADR_PREL_PG_HI21 => page(value),
        elf::R_AARCH64_ADR_GOT_PAGE => page(slot()),
        elf::R_AARCH64_LD64_GOT_LO12_NC => in_page(slot(), 8),
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => in_page(value, 1),
        elf::R_AARCH64_LDST16_ABS_LO12_NC => in_page(value, 2),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => in_page(value, 4),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => in_page(value, 8),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => in_page(value, 16),
        _ => return,
    };
    let word = u64::from(u32::from_le_bytes(*word));
    write_field(place, 32, word | field);
}
