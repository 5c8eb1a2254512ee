//! COFF objects. Nothing merges them before the link, so the section holds one bundle and its address stays.

use object::{
    File, LittleEndian as LE, U32,
    coff::{CoffFile, CoffHeader, Symbol},
    pod,
};

use super::{SectionChange, damaged};
use crate::{
    Error, Result,
    analysis::launch::Wrapper,
    base::bytes,
    rewrite::edits::{Edits, Shift},
};

pub(super) fn resize<'a>(change: SectionChange<'a>, edits: &mut Edits<'a>) -> Result<()> {
    match File::parse(change.data).map_err(damaged)? {
        File::Coff(file) => resize_with(&file, &file.coff_header().pointer_to_symbol_table, change, edits),
        File::CoffBig(file) => resize_with(&file, &file.coff_header().pointer_to_symbol_table, change, edits),
        _ => Err(Error::refused("this is not a COFF object")),
    }
}

fn resize_with<'a, Header: CoffHeader>(
    file: &CoffFile<'a, &'a [u8], Header>,
    symbol_table: &U32<LE>,
    change: SectionChange<'a>,
    edits: &mut Edits<'a>,
) -> Result<()> {
    let (hole, size) = (change.range, change.run.size());
    if change.wrappers.iter().filter_map(Wrapper::pointee_offset).any(|at| at != hole.start && hole.contains(&at)) {
        return Err(Error::refused("a COFF object with several bundles in one section cannot be rewritten"));
    }
    let field = |value: u64| {
        u32::try_from(value).map(U32::<LE>::from).map_err(|_| Error::refused("a COFF object cannot reach 4 GiB"))
    };
    let shift = Shift::keeping_congruence(hole, size, 4);
    let mut offsets = vec![symbol_table];
    for (index, section) in file.coff_section_table().enumerate() {
        offsets.extend([
            &section.pointer_to_raw_data,
            &section.pointer_to_relocations,
            &section.pointer_to_linenumbers,
        ]);
        if section.coff_file_range().is_none_or(|(at, size)| size == 0 || u64::from(at) != shift.hole.start) {
            continue;
        }
        edits.set(&section.size_of_raw_data, field(size)?);
        let symbols = file.coff_symbol_table();
        for (at, _) in symbols.iter().filter(|(_, it)| it.has_aux_section() && it.section() == Some(index)) {
            let definition = symbols.aux_section(at).map_err(damaged)?;
            edits.set(&definition.length, field(size)?);
            // Zero stands for "no checksum". Linkers read it only to fold identical sections.
            edits.overwrite(bytes::offset_in(change.data, pod::bytes_of(&definition.check_sum)), &[0; 4]);
        }
    }
    for offset in offsets {
        edits.set(offset, field(shift.apply(offset.get(LE).into()))?);
    }
    shift.fill(change.run, edits);
    Ok(())
}
