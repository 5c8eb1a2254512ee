//! Writing a GNU `ar` archive, with the symbol index that `llvm-ar` would give it.
//!
//! `ar` writes no index. `ar_archive_writer` needs an output that seeks and a second, older `object`, and reads no bitcode.

use object::{Object, ObjectSymbol};

use crate::{
    Result,
    format::{
        bitcode::{self, Module},
        bundle::Pieces,
    },
};

const HEADER_SIZE: u64 = size_of::<object::archive::Header>() as u64;

/// An archive of these names and contents, with no dates or owners.
pub fn write_archive<'a>(members: &[(&str, &'a [u8])]) -> Result<Pieces<'a>> {
    let (mut long_names, mut body) = (String::new(), Pieces::default());
    // For each symbol, its name and where its member starts in `body`.
    let mut symbols: Option<Vec<(&[u8], u64)>> = None;
    for (name, data) in members {
        if let Some(names) = defined_symbols(data).map_err(|error| error.in_member(Some(name)))? {
            symbols.get_or_insert_default().extend(names.into_iter().map(|name| (name, body.size())));
        }
        push_member(&mut body, &format!("/{}", long_names.len()), "644", *data);
        long_names += &format!("{name}/\n");
    }
    let mut names = Pieces::default();
    if !long_names.is_empty() {
        push_member(&mut names, "//", "", padded(long_names.into_bytes(), b'\n'));
    }
    let mut archive = Pieces::default();
    archive.push(&object::archive::MAGIC);
    if let Some(symbols) = symbols {
        let first_member = |width| archive.size() + HEADER_SIZE + index(&symbols, width, 0).len() as u64 + names.size();
        let is_small = u32::try_from(first_member(4) + body.size()).is_ok();
        let (name, width) = if is_small { ("/", 4) } else { ("/SYM64/", 8) };
        let index = index(&symbols, width, first_member(width));
        push_member(&mut archive, name, "0", index);
    }
    archive.append(names);
    archive.append(body);
    Ok(archive)
}

/// A count, the offset of each symbol's member, and the names. Numbers take `width` bytes, the highest first.
fn index(symbols: &[(&[u8], u64)], width: usize, first_member: u64) -> Vec<u8> {
    let mut index = Vec::new();
    let mut push_number = |number: u64| index.extend(number.to_be_bytes().split_at(8 - width).1);
    push_number(symbols.len() as u64);
    for (_, offset) in symbols {
        push_number(first_member + offset);
    }
    for (name, _) in symbols {
        index.extend(*name);
        index.push(0);
    }
    padded(index, 0)
}

fn padded(mut bytes: Vec<u8>, filler: u8) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(2), filler);
    bytes
}

fn push_member<'a>(archive: &mut Pieces<'a>, name: &str, mode: &str, data: impl Into<std::borrow::Cow<'a, [u8]>>) {
    let (data, zero) = (data.into(), if mode.is_empty() { "" } else { "0" });
    let size = data.len();
    archive.push(format!("{name:16}{zero:12}{zero:6}{zero:6}{mode:8}{size:<10}`\n").into_bytes());
    archive.push(data);
    archive.push(vec![b'\n'; size % 2]);
}

/// What a linker can find in a member; `None` if it is neither bitcode nor an object.
fn defined_symbols(data: &[u8]) -> Result<Option<Vec<&[u8]>>> {
    if bitcode::is_bitcode(data) {
        let mut symbols = Module::parse(data)?.symbols;
        symbols.retain(bitcode::Symbol::is_exported);
        // Functions come first, as LLVM lists them.
        symbols
            .sort_by_key(|symbol| matches!(symbol.kind, bitcode::SymbolKind::Variable | bitcode::SymbolKind::Shared));
        return Ok(Some(symbols.iter().map(|symbol| symbol.name).collect()));
    }
    Ok(object::File::parse(data).ok().map(|file| {
        let defined = file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
        defined.filter_map(|symbol| symbol.name_bytes().ok()).collect()
    }))
}
