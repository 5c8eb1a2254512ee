//! The plain binary bundle: a magic string, a table of (offset, size, ID), then the payloads.

use super::Pieces;
use crate::{
    Error, Result,
    base::{bytes::Reader, limits},
    target::EntryId,
};

/// The first bytes of a plain bundle.
pub const MAGIC: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";

/// The magic and the entry count.
const HEADER_SIZE: u64 = 32;
/// The offset, the size and the ID's length.
const RECORD_SIZE: u64 = 24;

/// One row of the table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// The entry's name.
    pub id: EntryId,
    /// Where the payload starts, counted from the magic.
    pub offset: u64,
    /// The payload's size.
    pub size: u64,
}

/// The table of a bundle, with every payload known to lie inside the bundle.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    /// The entries, in file order.
    pub entries: Vec<Record>,
    /// The bundle's length. The format stores none: it ends with its last payload.
    pub bundle_size: u64,
}

impl Table {
    /// Reads the bundle that starts `data`. More bytes may follow it.
    pub fn parse(data: &[u8]) -> Result<Self> {
        Self::parse_prefix(data, data.len() as u64)
    }

    /// Reads the table from `prefix`, the start of `available` bytes.
    pub fn parse_prefix(prefix: &[u8], available: u64) -> Result<Self> {
        let mut reader = Reader::new(prefix);
        let magic = reader.array("the bundle's magic")?;
        if magic != *MAGIC {
            return Err(Error::invalid("the bundle's magic", magic.escape_ascii(), MAGIC.escape_ascii()).at(0));
        }
        let count =
            limits::ENTRIES.check(reader.u64("the entry count")?).map_err(|error| error.at(MAGIC.len() as u64))?;
        let entries = (0..count).map(|_| Record::parse(&mut reader, available)).collect::<Result<Vec<_>>>()?;
        let table_size = reader.position();
        if let Some(record) = entries.iter().find(|record| record.size > 0 && record.offset < table_size) {
            let expected = format!("at least {table_size}, where the table ends");
            return Err(Error::invalid("the payload's offset", record.offset, expected).at(0).in_entry(&record.id));
        }
        let bundle_size = entries.iter().map(|record| record.offset + record.size).fold(table_size, u64::max);
        let covered = entries.iter().map(|record| record.size).fold(0, u64::saturating_add);
        limits::PAYLOAD_SHARING.check(covered / bundle_size).map_err(|error| error.at(HEADER_SIZE))?;
        Ok(Self { entries, bundle_size })
    }
}

impl Record {
    fn parse(reader: &mut Reader<'_>, available: u64) -> Result<Self> {
        let start = reader.position();
        let [offset, size, id_length] = [(); 3].map(|()| reader.u64("the entry table"));
        let (offset, size) = (offset?, size?);
        let id_length = limits::ID_LENGTH.check(id_length?).map_err(|error| error.at(start + 16))?;
        let id = EntryId::new(String::from_utf8_lossy(reader.take(id_length, "an entry ID")?));
        if offset > available {
            let expected = format!("at most {available}, where the data ends");
            return Err(Error::invalid("the payload's offset", offset, expected).at(start).in_entry(id));
        }
        if size > available - offset {
            return Err(Error::truncated("the payload", size, available - offset).at(offset).in_entry(id));
        }
        Ok(Self { id, offset, size })
    }
}

/// The size of the header and table of a bundle with these entries.
pub fn table_size<'a>(ids: impl IntoIterator<Item = &'a EntryId>) -> u64 {
    HEADER_SIZE + ids.into_iter().map(|id| RECORD_SIZE + id.as_str().len() as u64).sum::<u64>()
}

/// Lays out a bundle as `clang-offload-bundler` does: each payload, even an empty one, starts at a multiple of `alignment`.
pub fn layout<'a>(entries: &[(&EntryId, &'a [u8])], alignment: u32) -> Result<Pieces<'a>> {
    if alignment == 0 {
        return Err(Error::invalid("the alignment", 0, "1 or more"));
    }
    let mut records = Vec::new();
    let mut end = table_size(entries.iter().map(|(id, _)| *id));
    for (id, payload) in entries {
        let (offset, size) = (end.next_multiple_of(alignment.into()), payload.len() as u64);
        records.push(Record { id: (*id).clone(), offset, size });
        end = offset + size;
    }
    let mut pieces = Pieces::of(table(&records)?);
    for (record, (_, payload)) in records.iter().zip(entries) {
        pieces.pad_to(record.offset);
        pieces.push(*payload);
    }
    Ok(pieces)
}

/// The bytes that start a bundle of these entries.
pub(crate) fn table(records: &[Record]) -> Result<Vec<u8>> {
    let mut table = MAGIC.to_vec();
    table.extend(limits::ENTRIES.check(records.len() as u64)?.to_le_bytes());
    for Record { id, offset, size } in records {
        let id_length = limits::ID_LENGTH.check(id.as_str().len() as u64)?;
        for field in [*offset, *size, id_length] {
            table.extend(field.to_le_bytes());
        }
        table.extend(id.as_str().bytes());
    }
    Ok(table)
}
