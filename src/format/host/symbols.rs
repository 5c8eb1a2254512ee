//! The symbols that name places in a host file.

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

/// For each of `offsets`, which are in order, the symbol that starts there or holds it.
///
/// A name is only a label, so a symbol that cannot be read is none.
pub(crate) fn symbols_at(data: &[u8], offsets: &[u64]) -> Vec<Option<String>> {
    let Ok(file) = object::File::parse(data) else { return vec![None; offsets.len()] };
    let mut places = Vec::new();
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let Some(Ok(section)) = symbol.section_index().map(|index| file.section_by_index(index)) else { continue };
        let Some((section_offset, _)) = section.file_range() else { continue };
        let Ok(name) = symbol.name() else { continue };
        // `$d` marks data for Arm's disassemblers, and `_end` follows the file before this one.
        if symbol.kind() != SymbolKind::Section && !name.is_empty() && !name.starts_with('$') {
            let start = section_offset.wrapping_add(symbol.address().wrapping_sub(section.address()));
            places.push((start, symbol.size(), !name.ends_with("_end"), name));
        }
    }
    places.sort_unstable();
    let name_of = |offset: &u64| {
        let (start, size, _, name) =
            places.get(places.partition_point(|(start, ..)| start <= offset).checked_sub(1)?)?;
        (start == offset || offset - start < *size).then(|| (*name).to_owned())
    };
    offsets.iter().map(name_of).collect()
}
