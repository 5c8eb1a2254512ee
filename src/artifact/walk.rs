//! Walking a run of bundles by their lengths. Magic strings are never searched for, because payloads can contain them.

use super::{Bundle, Container, Content, Entry, Storage};
use crate::{
    Blob, Error, Result,
    bundle::{
        compressed::{self, Compressed},
        plain::{self, Record, Table},
    },
    bytes,
    code_object::{CodeObject, Header},
    target::EntryId,
};

/// Reads the container that starts a blob. More bytes may follow it.
type Parser = fn(&Blob) -> Result<Bundle>;

/// The dispatcher: one line for each container that can stand alone or in a run.
pub(super) fn parser_for(data: &[u8]) -> Option<Parser> {
    match data {
        _ if data.starts_with(plain::MAGIC) => Some(plain_bundle),
        // Text can start with the same four letters, but not with a version after them.
        [_, _, _, _, _, 0, ..] if data.starts_with(compressed::MAGIC) => Some(compressed_bundle),
        _ if Header::parse(data).is_some() => Some(code_object),
        _ => None,
    }
}

pub(crate) fn starts_a_container(data: &[u8]) -> bool {
    parser_for(data).is_some()
}

/// Calls `found` with each bundle of `data`, its offset set. Zeros may lie between bundles.
pub(super) fn walk(data: &Blob, mut found: impl FnMut(Bundle)) -> Result<()> {
    let mut position = 0;
    while let Some(zeros) = bytes::tail(data, position).iter().position(|byte| *byte != 0) {
        position += zeros as u64;
        let rest = data.share(bytes::tail(data, position));
        let unknown =
            || Error::invalid("the data here", bytes::head(&rest, 24).escape_ascii(), "a bundle, or zeros").at(0);
        let parsed = parser_for(&rest).ok_or_else(unknown).and_then(|parse| parse(&rest));
        let bundle = Bundle { offset: position, ..parsed.map_err(|error| error.at(position))? };
        position += bundle.size;
        found(bundle);
    }
    Ok(())
}

fn plain_bundle(data: &Blob) -> Result<Bundle> {
    let table = Table::parse(data)?;
    let data = data.slice(0, table.bundle_size, "the bundle")?;
    let entry = |Record { id, offset, size }| {
        let content = Content::of(data.slice(offset, size, "the payload")?.peek(&mut [0; 64]));
        if let Some(header) = content.header() {
            header.check_fits(size).map_err(|error| error.at(offset).in_entry(&id))?;
        }
        Ok(Entry::new(id, offset, size, content))
    };
    let entries = table.entries.into_iter().map(entry).collect::<Result<_>>()?;
    Ok(Bundle::new(Container::Bundle, Storage::Plain(data), entries))
}

fn compressed_bundle(data: &Blob) -> Result<Bundle> {
    let compressed = Compressed::parse(data)?;
    let (table, prefix) = compressed.table()?;
    let entry = |Record { id, offset, size }| {
        let start = bytes::slice(&prefix, offset, size.min(Header::SIZE), "the payload");
        Entry::new(
            id,
            offset,
            size,
            if size == 0 { Content::Empty } else { start.map_or(Content::Unread, Content::of) },
        )
    };
    let stored = data.slice(0, compressed.header.total_size, "the compressed bundle")?;
    let entries = table.entries.into_iter().map(entry).collect();
    Ok(Bundle::new(Container::Bundle, Storage::Compressed(stored, compressed.header), entries))
}

/// An ELF file does not state its length, so it takes all of `data`.
fn code_object(data: &Blob) -> Result<Bundle> {
    let object = CodeObject::parse(data)?;
    let entry = Entry::new(standard_id(&object), 0, data.len() as u64, Content::CodeObject(*object.header()));
    Ok(Bundle::new(Container::CodeObject, Storage::Plain(data.clone()), vec![entry]))
}

/// The ID that clang gives this code object in a fat binary.
fn standard_id(object: &CodeObject<'_>) -> EntryId {
    EntryId::for_gpu(if object.header().can_leave_features_open() { "hipv4" } else { "hip" }, &object.target())
}
