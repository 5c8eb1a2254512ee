//! Everything that holds an address in `.hip_fatbin`: symbols, relocations, and pointers that are stored in place.

use std::{collections::BTreeMap, ops::Range};

use object::{
    LittleEndian as LE, elf,
    read::elf::{Rela, SectionHeader, Sym, SymbolTable},
};

use super::{Elf, Header, Section, damaged, file_range, segments};
use crate::{
    Error, Result,
    analysis::launch::Wrapper,
    base::bytes::{self, Reader},
    command::prune::{edits::Edits, run::Moves},
};

/// Old addresses to new ones.
struct Translation<'a> {
    old: Range<u64>,
    new_start: u64,
    moves: &'a Moves,
}

impl Translation<'_> {
    fn pointer(&self, old: u64) -> Result<u64> {
        let within = old.wrapping_sub(self.old.start);
        self.moves.start(within).map(|new| self.new_start + new).ok_or_else(|| inside("a pointer", within))
    }

    fn symbol(&self, old: u64) -> Result<u64> {
        let within = old.wrapping_sub(self.old.start);
        self.moves.boundary(within).map(|new| self.new_start + new).ok_or_else(|| inside("a symbol", within))
    }
}

fn inside(what: &str, within: u64) -> Error {
    Error::refused(format!(
        "{what} refers to offset {within:#x} of .hip_fatbin, which is not the start of a bundle, so it cannot follow the move"
    ))
}

/// Makes every reference follow its bundle into the section that now starts at `new_start`.
pub(super) fn mend<'a>(
    elf: &Elf<'a>,
    wrappers: &[Wrapper],
    moves: &Moves,
    new_start: u64,
    edits: &mut Edits<'a>,
) -> Result<()> {
    let translation = Translation { old: elf.addresses(), new_start, moves };
    let tables = [elf::SHT_SYMTAB, elf::SHT_DYNSYM].map(|kind| elf.sections.symbols(LE, elf.data, kind));
    let tables = tables.into_iter().collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    tables.iter().try_for_each(|table| mend_symbols(elf, table, &translation, edits))?;

    let mut slots: Vec<u64> = Vec::new();
    // Tables that overlap must not multiply the work.
    let mut room = elf.data.len() as u64;
    for section in elf.sections.iter().filter(|it| [elf::SHT_RELA, elf::SHT_RELR].contains(&it.sh_type(LE))) {
        let size = file_range(section).map_or(0, |range| range.end - range.start);
        room =
            room.checked_sub(size).ok_or_else(|| Error::damaged("the host file", "its relocation tables overlap"))?;
        let table = tables.iter().find(|table| table.section() == section.link(LE));
        mend_addends(elf, section, table, &translation, edits)?;
        let packed = section.relr(LE, elf.data).map_err(damaged)?.into_iter().flatten();
        slots.extend(packed.filter_map(|address| segments::file_offset(elf.segments, address)));
    }
    if elf.is_linked() {
        slots.extend(wrappers.iter().map(Wrapper::pointer_offset));
    }
    let mut pointers = BTreeMap::new();
    for slot in slots {
        let old = Reader::new(bytes::tail(elf.data, slot)).u64("a pointer").map_err(|error| error.at(slot))?;
        if translation.old.contains(&old) {
            pointers.insert(slot, translation.pointer(old)?);
        }
    }
    pointers.into_iter().for_each(|(slot, new)| edits.overwrite(slot, &new.to_le_bytes()));
    Ok(())
}

fn mend_symbols<'a>(
    elf: &Elf<'a>,
    table: &SymbolTable<'a, Header>,
    translation: &Translation<'_>,
    edits: &mut Edits<'a>,
) -> Result<()> {
    for (index, symbol) in table.enumerate() {
        if table.symbol_section(LE, symbol, index).map_err(damaged)? != Some(elf.fatbin_index) {
            continue;
        }
        let (old, size) = (symbol.st_value(LE), symbol.st_size(LE));
        let new = translation.symbol(old)?;
        edits.set(&symbol.st_value, new.into());
        if size > 0 {
            let within = old.wrapping_add(size).wrapping_sub(translation.old.start);
            let end = translation.moves.end(within).ok_or_else(|| inside("the end of a symbol", within))?;
            edits.set(&symbol.st_size, (translation.new_start + end).saturating_sub(new).into());
        }
    }
    Ok(())
}

fn mend_addends<'a>(
    elf: &Elf<'a>,
    section: &'a Section,
    table: Option<&SymbolTable<'a, Header>>,
    translation: &Translation<'_>,
    edits: &mut Edits<'a>,
) -> Result<()> {
    let Some((relocations, _)) = section.rela(LE, elf.data).map_err(damaged)? else { return Ok(()) };
    for relocation in relocations {
        let addend = relocation.r_addend(LE).cast_unsigned();
        let new = match relocation.symbol(LE, false).zip(table) {
            None if elf.is_linked() && translation.old.contains(&addend) => translation.pointer(addend)?,
            None => continue,
            Some((index, table)) => {
                let symbol = table.symbol(index).map_err(damaged)?;
                if addend == 0 || table.symbol_section(LE, symbol, index).map_err(damaged)? != Some(elf.fatbin_index) {
                    continue;
                }
                let base = symbol.st_value(LE);
                translation.pointer(base.wrapping_add(addend))?.wrapping_sub(translation.symbol(base)?)
            }
        };
        edits.set(&relocation.r_addend, new.cast_signed().into());
    }
    Ok(())
}
