//! Walking a run of bundles by their lengths, because their payloads can contain magic strings.

use super::{Bundle, Container, Content, Entry, Storage, alternatives::Joiner};
use crate::{
    Blob, Error, Result,
    base::bytes,
    format::{
        bitcode::{self, Module},
        bundle::{
            compressed::{self, Compressed, HashCheck},
            plain::{self, Record, Table},
            text::{self, Comment},
        },
        code_object::{CodeObject, Header},
        offload_binary::{self, OffloadBinary},
    },
    target::{EntryId, OffloadKind, TargetId},
};

/// Reads the container that starts a blob. More bytes may follow it.
type Parser = fn(&Blob) -> Result<Bundle>;

/// The dispatcher: one line for each container that can stand alone or in a run.
fn parser_for(data: &[u8]) -> Option<Parser> {
    match data {
        _ if Comment::of(data).is_some() => Some(text_bundle),
        _ if bitcode::is_bitcode(data) => Some(bare_bitcode),
        _ if Content::of(data) == Content::SpirV => Some(bare_spirv),
        _ => embeddable_parser_for(data),
    }
}

/// The containers that are also searched for among data, where bitcode or SPIR-V would be the host's own affair.
pub(super) fn embeddable_parser_for(data: &[u8]) -> Option<Parser> {
    match data {
        _ if data.starts_with(plain::MAGIC) => Some(plain_bundle),
        // Text can start with the same four letters, but not with a version after them.
        [_, _, _, _, _, 0, ..] if data.starts_with(compressed::MAGIC) => Some(compressed_bundle),
        _ if data.starts_with(offload_binary::MAGIC) => Some(offload_binary),
        _ if Header::parse(data).is_some() => Some(code_object),
        _ => None,
    }
}

pub(crate) fn starts_a_container(data: &[u8]) -> bool {
    parser_for(data).is_some()
}

/// Reads the container that starts `data`.
pub(super) fn first_container(data: &Blob) -> Result<Bundle> {
    match parser_for(data) {
        Some(parse) => parse(data),
        None => Err(Error::invalid("the data here", bytes::head(data, 24).escape_ascii(), "a bundle, or zeros").at(0)),
    }
}

/// Calls `found` with each bundle of `data`, its offset set. Zeros may lie between bundles.
pub(super) fn walk(data: &Blob, mut found: impl FnMut(Bundle)) -> Result<()> {
    let mut joiner = Joiner::default();
    let mut offset = bytes::leading_zeros(data);
    let mut walked = Ok(());
    while offset < data.len() as u64 {
        match first_container(&data.share(bytes::tail(data, offset))) {
            Ok(bundle) => {
                let end = offset + bundle.size;
                if let Some(complete) = joiner.push(data, Bundle { offset, ..bundle }) {
                    found(complete);
                }
                offset = end + bytes::leading_zeros(bytes::tail(data, end));
            }
            Err(error) => {
                walked = Err(error.at(offset));
                break;
            }
        }
    }
    if let Some(last) = joiner.finish() {
        found(last);
    }
    walked
}

/// Says which bundle of the run `data` failed, unless the run is bare code, which has no number.
pub(super) fn number_error(error: Error, data: &[u8], number: usize) -> Error {
    if matches!(Content::of(data), Content::CodeObject(_) | Content::Bitcode) { error } else { error.in_bundle(number) }
}

fn uncompressed(container: Container, data: Blob, records: Vec<Record>) -> Result<Bundle> {
    let entries = records.into_iter().map(|record| Entry::stored_in(&data, record)).collect::<Result<_>>()?;
    Ok(Bundle::new(container, Storage::Plain(data), entries))
}

fn plain_bundle(data: &Blob) -> Result<Bundle> {
    let table = Table::parse(data)?;
    uncompressed(Container::Bundle, data.slice(0, table.bundle_size, "the bundle")?, table.entries)
}

fn offload_binary(data: &Blob) -> Result<Bundle> {
    let binary = OffloadBinary::parse(data)?;
    uncompressed(Container::OffloadBinary, data.slice(0, binary.size, "the OffloadBinary")?, binary.images)
}

/// Text has no stated end, so it takes all of `data`.
fn text_bundle(data: &Blob) -> Result<Bundle> {
    let records = Comment::of(data).map(|comment| text::parse(data, comment)).transpose()?;
    uncompressed(Container::TextBundle, data.clone(), records.unwrap_or_default())
}

/// A text bundle has no table, so all of it is inflated to find its entries.
fn compressed_text_bundle(data: &Blob, compressed: &Compressed<'_>) -> Result<Bundle> {
    let stored = data.slice(0, compressed.header.total_size, "the compressed bundle")?;
    let entries =
        text_bundle(&compressed.inflate(HashCheck::Skip, data.budget())?).map_err(Error::in_inflated_data)?.entries;
    Ok(Bundle::new(Container::TextBundle, Storage::Compressed(stored, compressed.header), entries))
}

fn compressed_bundle(data: &Blob) -> Result<Bundle> {
    let compressed = Compressed::parse(data)?;
    let (table, prefix) = match compressed.table() {
        Err(_) if Comment::of(&compressed.prefix(64)?).is_some() => return compressed_text_bundle(data, &compressed),
        table => table?,
    };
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
    EntryId::for_gpu(
        if object.header().can_leave_features_open() { OffloadKind::HipV4 } else { OffloadKind::Hip },
        &object.target(),
    )
}

fn bare_bitcode(data: &Blob) -> Result<Bundle> {
    let (module, size) = (Module::parse(data)?, bitcode::length(data)?);
    let target = module.target().map(ToString::to_string).unwrap_or_default();
    let mut id = EntryId::of_parts(OffloadKind::Hip, &module.triple, &target);
    if module.triple.starts_with("spirv64-amd") {
        id = EntryId::of_parts(OffloadKind::Hip, &module.triple, "amdgcnspirv");
    } else if module.sections.iter().any(|name| name == ".hip_fatbin" || name.starts_with(".llvm.offloading")) {
        let reason =
            "this is host bitcode (-flto) with device code in its constants, which are not read; give the linked file";
        return Err(Error::refused(reason));
    } else if !id.is_amd() {
        id = EntryId::of_parts(OffloadKind::Host, &module.triple, "");
    }
    uncompressed(Container::Bitcode, data.slice(0, size, "the bitcode")?, vec![Record { id, offset: 0, size }])
}

/// SPIR-V does not state its length, so it takes all of `data`.
fn bare_spirv(data: &Blob) -> Result<Bundle> {
    // LLVM marks the AMD flavour in the low half of the header's generator word.
    let id = match bytes::slice(data, 0, 20, "the SPIR-V header")? {
        [0x03, _, _, _, _, _, _, _, 0xff, 0xff, ..] => {
            EntryId::for_gpu(OffloadKind::Hip, &TargetId::new("amdgcnspirv"))
        }
        _ => EntryId::of_parts(OffloadKind::Host, "spirv64", ""),
    };
    uncompressed(Container::SpirV, data.clone(), vec![Record { id, offset: 0, size: data.len() as u64 }])
}
