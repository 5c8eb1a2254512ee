//! Everything that holds an address in `.hip_fatbin`: symbols, relocations, and pointers that are stored in place.

use object::{
    LittleEndian as LE, elf,
    read::elf::{Rela, SectionHeader, Sym, SymbolTable},
};

use super::{Elf, Header, Section, file_range, segment};
use crate::{
    Error, Result,
    analysis::launch::Wrapper,
    rewrite::{edits::Edits, host::damaged, run::Translation},
};

/// Makes every reference follow its bundle.
pub(super) fn mend<'a>(
    elf: &Elf<'a>,
    wrappers: &[Wrapper],
    translation: &Translation<'_>,
    edits: &mut Edits<'a>,
) -> Result<()> {
    let mut tables = Vec::new();
    for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
        let table = elf.sections.symbols(LE, elf.data, kind).map_err(damaged)?;
        mend_symbols(elf, &table, translation, edits)?;
        tables.push(table);
    }

    let mut slots: Vec<u64> = Vec::new();
    // Tables that overlap must not multiply the work.
    let mut room = elf.data.len() as u64;
    for section in elf.sections.iter().filter(|it| [elf::SHT_RELA, elf::SHT_RELR].contains(&it.sh_type(LE))) {
        let size = file_range(section).map_or(0, |range| range.end - range.start);
        room =
            room.checked_sub(size).ok_or_else(|| Error::damaged("the host file", "its relocation tables overlap"))?;
        let table = tables.iter().find(|table| table.section() == section.link(LE));
        mend_addends(elf, section, table, translation, edits)?;
        let packed = section.relr(LE, elf.data).map_err(damaged)?.into_iter().flatten();
        slots.extend(packed.filter_map(|address| segment::file_offset(elf.segments, address)));
    }
    if elf.is_linked() {
        slots.extend(wrappers.iter().map(Wrapper::pointer_offset));
    }
    translation.mend_pointers(elf.data, slots, edits)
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
            let end = translation.symbol_end(old.wrapping_add(size))?;
            edits.set(&symbol.st_size, end.saturating_sub(new).into());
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
