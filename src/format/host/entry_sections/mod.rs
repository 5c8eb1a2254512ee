//! The `__CLANG_OFFLOAD_BUNDLE__*` sections of an object built with `-fgpu-rdc`: finding, adding and removing them.
//!
//! No section is ever renumbered, so symbols, relocations and groups are copied as they are. An entry's section is dropped if
//! it is among the last and no symbol is in it; otherwise it stays, empty and without its name.

mod coff;
mod elf;

use object::{File, Object, ObjectSection, ObjectSymbol};

use super::ENTRY_SECTION_PREFIX;
use crate::{
    Error, Result,
    base::{bytes, limits},
    format::bundle::{Pieces, plain::Record},
    target::EntryId,
};

/// What to change in an object.
#[derive(Default)]
struct Edit<'a> {
    /// The name and bytes of each new section.
    add: Vec<(String, &'a [u8])>,
    /// The indices of the sections to remove, in order.
    remove: Vec<usize>,
    /// The highest index that a remaining section or a symbol uses.
    last_kept: usize,
}

impl Edit<'_> {
    fn removes(&self, index: usize) -> bool {
        self.remove.binary_search(&index).is_ok()
    }
}

fn damaged(error: object::Error) -> Error {
    Error::damaged("the host file", error).at(0)
}

fn entry_id<'a>(section: &impl ObjectSection<'a>) -> Option<EntryId> {
    section.name().ok()?.strip_prefix(ENTRY_SECTION_PREFIX).map(EntryId::new)
}

/// The entries in the sections of `object`, in the order of the section table. Offsets count in the file.
pub fn find(object: &[u8]) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for section in File::parse(object).map_err(damaged)?.sections() {
        let Some(id) = entry_id(&section) else { continue };
        limits::ID_LENGTH.check(id.as_str().len() as u64)?;
        let (offset, size) = section.file_range().unwrap_or_default();
        bytes::slice(object, offset, size, "a section").map_err(|error| error.in_entry(&id))?;
        records.push(Record { id, offset, size });
    }
    limits::ENTRIES.check(records.len() as u64)?;
    Ok(records)
}

/// `object` with a section for each entry. The host's entry is the object itself, so its section holds one zero.
pub fn add<'a>(object: &'a [u8], entries: &[(&EntryId, &'a [u8])]) -> Result<Pieces<'a>> {
    edit(object, |_| false, entries)
}

/// `object` without the sections of its entries.
pub fn remove(object: &[u8]) -> Result<Pieces<'_>> {
    edit(object, |_| true, &[])
}

/// `object` with a section for each of `added`, and without the entries' sections whose file offset `leaves`.
pub(crate) fn edit<'a>(
    object: &'a [u8],
    leaves: impl Fn(u64) -> bool,
    added: &[(&EntryId, &'a [u8])],
) -> Result<Pieces<'a>> {
    let file = File::parse(object).map_err(damaged)?;
    let mut edit = Edit::default();
    for section in file.sections() {
        let (offset, _) = section.file_range().unwrap_or_default();
        if entry_id(&section).is_some() && leaves(offset) {
            edit.remove.push(section.index().0);
        } else {
            edit.last_kept = section.index().0;
        }
    }
    if !edit.remove.is_empty() {
        for index in file.symbols().filter_map(|symbol| symbol.section_index()) {
            edit.last_kept = edit.last_kept.max(index.0);
        }
    }
    for (id, payload) in added {
        edit.add.push((format!("{ENTRY_SECTION_PREFIX}{id}"), if id.is_host() { &[0] } else { payload }));
    }
    match &file {
        File::Elf32(file) => elf::apply(object, file, &edit),
        File::Elf64(file) => elf::apply(object, file, &edit),
        File::Coff(file) => coff::apply(object, file.coff_header(), &edit),
        File::CoffBig(file) => coff::apply(object, file.coff_header(), &edit),
        _ => Err(Error::refused("only ELF files and COFF objects can hold bundle sections")),
    }
}

fn too_large() -> Error {
    Error::refused("the object would be larger than its format allows")
}
