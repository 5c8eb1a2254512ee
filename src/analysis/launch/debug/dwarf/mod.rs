//! Reads DWARF: whole, split into `.dwo` files, or packed into a `.dwp`.

mod entry;
mod sections;
mod types;

use std::{
    collections::{HashMap, HashSet},
    sync::OnceLock,
};

use entry::{Entry, NAMED_TYPES, Reader, Unit, Units, damaged};
use gimli::{DwTag, Dwarf, DwarfFileType, DwarfPackage, LittleEndian, SectionId};
use rayon::prelude::*;
use sections::Sections;
use types::Types;

use super::{
    declaration::{Definition, Definitions, Function},
    files::SplitUnit,
};
use crate::Result;

pub(super) fn functions(data: &[u8], addresses: &HashSet<u64>) -> Result<HashMap<u64, Function>> {
    let sections = Sections::load(data, |id| Some(id.name()))?;
    let (functions, _) = search(&sections.dwarf(), &[gimli::DW_TAG_subprogram], |entry, types| {
        let address = entry.address().filter(|address| addresses.contains(address))?;
        Some((address, types.function(entry)?))
    })?;
    Ok(functions.into_iter().collect())
}

/// The definitions of the types with the `wanted` qualified names.
pub(super) fn definitions(data: &[u8], wanted: &HashSet<&str>) -> Result<Definitions> {
    // Most types can be passed over by their own name, without working out their scopes.
    let mut endings = wanted.clone();
    for name in wanted {
        endings.extend(name.match_indices("::").filter_map(|(at, _)| name.get(at + 2..)));
    }
    let read = |ty: &Entry, types: &mut Types| {
        if !endings.contains(ty.own_name()?.as_str()) {
            return None;
        }
        let name = ty.qualified_name().filter(|name| wanted.contains(name.as_str()))?;
        let members = Some(types.members(ty)).filter(|members| !members.is_empty())?;
        Some((name, Definition { unit: ty.unit_name(), source: ty.source(), members }))
    };
    let (own, split) = (Sections::load(data, |id| Some(id.name()))?, Sections::load(data, SectionId::dwo_name)?);
    let mut found = Definitions::default();
    for dwarf in [own.dwarf()].into_iter().chain(split_parts(&split)?) {
        let (types, units) = search(&dwarf, &NAMED_TYPES, read)?;
        found.types.extend(types);
        found.units += units;
    }
    Ok(found)
}

/// The units whose entries are in other files.
pub(super) fn split_units(data: &[u8]) -> Result<Vec<SplitUnit>> {
    let sections = Sections::load(data, |id| Some(id.name()))?;
    let (dwarf, mut found) = (sections.dwarf(), Vec::new());
    for unit in roots(&dwarf)? {
        let (Some(id), Some(name)) = (unit.dwo_id, unit.dwo_name().map_err(damaged)?) else { continue };
        let name = dwarf.attr_string(&unit, name).map_err(damaged)?.to_string_lossy().into_owned();
        let directory = unit.comp_dir.map(|it| it.to_string_lossy().into_owned()).unwrap_or_default();
        found.push(SplitUnit { id: id.0, name, directory });
    }
    Ok(found)
}

/// The IDs of the units in a `.dwo` or `.dwp` file.
pub(super) fn split_ids(data: &[u8]) -> Result<HashSet<u64>> {
    let sections = Sections::load(data, SectionId::dwo_name)?;
    let mut ids = HashSet::new();
    for dwarf in split_parts(&sections)? {
        ids.extend(roots(&dwarf)?.iter().filter_map(|unit| Some(unit.dwo_id?.0)));
    }
    Ok(ids)
}

/// A `.dwo` file has one part, and a package one for each source file.
fn split_parts<'a>(sections: &'a Sections) -> Result<Vec<Dwarf<Reader<'a>>>> {
    let mut whole = sections.dwarf();
    if sections.get(SectionId::DebugCuIndex).is_empty() {
        whole.file_type = DwarfFileType::Dwo;
        return Ok(vec![whole]);
    }
    let section = |id| Ok::<_, gimli::Error>(sections.get(id));
    let package = DwarfPackage::load(section, Reader::new(&[], LittleEndian)).map_err(damaged)?;
    (1..=package.cu_index.unit_count()).map(|index| package.cu_sections(index, &whole).map_err(damaged)).collect()
}

fn roots<'a>(dwarf: &Dwarf<Reader<'a>>) -> Result<Vec<gimli::Unit<Reader<'a>>>> {
    let headers: Vec<_> = dwarf.units().collect::<Result<_, _>>().map_err(damaged)?;
    in_order(headers.into_par_iter().map(|header| dwarf.unit(header)))
}

/// Gives the first error in the file, whichever thread meets it.
fn in_order<T: Send>(results: impl ParallelIterator<Item = gimli::Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect::<Result<_, _>>().map_err(damaged)
}

/// Calls `read` on each function, namespace or named type whose tag is in `tags`, in parallel over the units.
/// Gives the answers in file order, and the number of units that hold their own entries.
fn search<T: Send>(
    dwarf: &Dwarf<Reader>,
    tags: &[DwTag],
    read: impl Fn(&Entry, &mut Types) -> Option<T> + Sync,
) -> Result<(Vec<T>, usize)> {
    let units = in_order(roots(dwarf)?.into_par_iter().map(Unit::index))?;
    let error = OnceLock::new();
    let file = Units { dwarf, units: &units, error: &error };
    let search_unit = |unit| {
        let mut types = Types::new(Unit::length(unit));
        file.scopes(unit, tags).filter_map(|entry| read(&entry, &mut types)).collect::<Vec<_>>()
    };
    let answers = units.par_iter().flat_map_iter(search_unit).collect();
    if let Some(error) = error.get() {
        return Err(damaged(*error));
    }
    let is_whole = |unit: &&Unit| dwarf.file_type == DwarfFileType::Dwo || !unit.is_split();
    Ok((answers, units.iter().filter(is_whole).count()))
}
