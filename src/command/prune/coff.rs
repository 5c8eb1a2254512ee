//! COFF objects. Nothing merges them before the link, so the section holds one bundle and its address stays.

use object::{
    File, LittleEndian as LE, U32,
    coff::{CoffFile, CoffHeader, Symbol},
    pod,
};

use super::{
    edits::{Edits, Shift},
    host::Job,
};
use crate::{Error, Result, analysis::launch::Wrapper, base::bytes, format::bundle::Pieces};

fn damaged(error: object::Error) -> Error {
    Error::damaged("the host file", error)
}

pub(super) fn rewrite(job: Job<'_>) -> Result<Pieces<'_>> {
    match File::parse(job.data).map_err(damaged)? {
        File::Coff(file) => rewrite_with(&file, &file.coff_header().pointer_to_symbol_table, job),
        File::CoffBig(file) => rewrite_with(&file, &file.coff_header().pointer_to_symbol_table, job),
        _ => Err(Error::refused("this is not a COFF object")),
    }
}

fn rewrite_with<'a, Header: CoffHeader>(
    file: &CoffFile<'a, &'a [u8], Header>,
    symbol_table: &U32<LE>,
    job: Job<'a>,
) -> Result<Pieces<'a>> {
    let hole = job.section.offset..job.section.offset + job.section.data.len() as u64;
    if job.wrappers.iter().filter_map(Wrapper::pointee_offset).any(|at| at != hole.start && hole.contains(&at)) {
        return Err(Error::refused("a COFF object with several bundles in one section cannot be rewritten"));
    }
    let field = |value: u64| {
        u32::try_from(value).map(U32::<LE>::from).map_err(|_| Error::refused("a COFF object cannot reach 4 GiB"))
    };
    let shift = Shift::keeping_congruence(hole, job.moves.new_size, 4);
    let mut edits = Edits::new(job.data);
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
        edits.set(&section.size_of_raw_data, field(job.moves.new_size)?);
        let symbols = file.coff_symbol_table();
        for (at, _) in symbols.iter().filter(|(_, it)| it.has_aux_section() && it.section() == Some(index)) {
            let definition = symbols.aux_section(at).map_err(damaged)?;
            edits.set(&definition.length, field(job.moves.new_size)?);
            // Zero stands for "no checksum". Linkers read it only to fold identical sections.
            edits.overwrite(bytes::offset_in(job.data, pod::bytes_of(&definition.check_sum)), &[0; 4]);
        }
    }
    for offset in offsets {
        edits.set(offset, field(shift.apply(offset.get(LE).into()))?);
    }
    shift.fill(job.run, &mut edits);
    edits.finish()
}
