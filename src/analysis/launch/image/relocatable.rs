//! Unlinked ELF and COFF objects, linked here at made-up addresses.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use object::read::elf::SectionHeader;
use object::{
    File, Object, ObjectSection, ObjectSymbol, Relocation, RelocationKind, RelocationTarget, Section, SectionFlags,
    SectionIndex, SectionKind, SymbolIndex, SymbolKind, elf,
};

use super::{Image, Pointer, Region, damaged, present};
use crate::{Error, Result};

/// Imports come first, then the table of addresses, then the sections: all within reach of a call.
const IMPORTS: u64 = 0x1000;
const ADDRESS_TABLE: u64 = 0x2000;

/// Applies a relocation to the instruction that the bytes start with.
pub type Patch = fn(&mut [u8], Fixup);

/// A relocation in code, with its symbol resolved.
pub struct Fixup<'a> {
    /// The address of the field.
    pub at: u64,
    pub relocation: &'a Relocation,
    /// Symbol plus addend.
    pub value: u64,
    /// Makes a slot that holds the symbol's address, and gives the slot's address plus the addend.
    pub slot: &'a mut dyn FnMut() -> u64,
}

/// The address of each section that would be loaded.
pub struct Layout(HashMap<SectionIndex, u64>);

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
pub fn write_field(place: &mut [u8], bits: u8, value: u64) {
    for (to, from) in place.iter_mut().zip(value.to_le_bytes()).take(usize::from(bits / 8)) {
        *to = from;
    }
}

impl Image<'_> {
    pub(super) fn link(&mut self, patch: Option<Patch>) -> Result<()> {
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
                    let Some(patch) = patch else { continue };
                    let target = value.wrapping_add_signed(addend.wrapping_neg());
                    let slot = &mut || address_slot(symbol, target, &mut pointers).wrapping_add_signed(addend);
                    let place = bytes.to_mut().get_mut(within..).unwrap_or_default();
                    patch(place, Fixup { at, relocation: &relocation, value, slot });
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

    /// COFF gives symbols no size, so there a function ends with its section, or where the next one starts.
    pub(super) fn functions_by_symbol(&self) -> Vec<Range<u64>> {
        let layout = Layout::of(&self.file);
        let mut functions = Vec::new();
        for symbol in self.file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
            let Some(section) = symbol.section_index().and_then(|index| layout.0.get(&index)) else { continue };
            let start = section.wrapping_add(symbol.address());
            let size = if symbol.size() > 0 { symbol.size() } else { self.mapped_length(start) };
            functions.push(start..start.saturating_add(size));
        }
        functions.sort_unstable_by_key(|function| function.start);
        functions.dedup_by_key(|function| function.start);
        let mut next = u64::MAX;
        for function in functions.iter_mut().rev() {
            (function.end, next) = (function.end.min(next), function.start);
        }
        functions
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
