//! LLVM's OffloadBinary, versions 1 and 2: how OpenMP and clang's new driver embed device code in `.llvm.offloading`.

use crate::{
    Error, Result,
    base::{
        bytes::{self, Reader},
        limits,
    },
    format::bundle::plain::Record,
    target::EntryId,
};

/// The first bytes of an OffloadBinary.
pub const MAGIC: &[u8; 4] = b"\x10\xff\x10\xad";

const HEADER: &str = "the OffloadBinary's header";
const ENTRY: &str = "an OffloadBinary entry";
const ENTRY_SIZE: u64 = 40;
/// In version 2, marks an entry that has strings and no image.
const NO_IMAGE: u32 = 1;

/// One OffloadBinary. Version 1 holds one image, so a build for several GPUs has several in a row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OffloadBinary {
    /// 1 or 2.
    pub version: u32,
    /// Its length in bytes.
    pub size: u64,
    /// Its images. Each is given the ID that its kind, triple and `arch` would have in a bundle.
    pub images: Vec<Record>,
}

impl OffloadBinary {
    /// Reads the OffloadBinary that starts `data`. More bytes may follow it.
    pub fn parse(data: &[u8]) -> Result<Self> {
        let mut header = Reader::new(data);
        let magic = header.array(HEADER)?;
        if magic != *MAGIC {
            return Err(Error::invalid("the OffloadBinary's magic", magic.escape_ascii(), MAGIC.escape_ascii()).at(0));
        }
        let version = match header.u32(HEADER)? {
            version @ 1..=2 => version,
            other => return Err(Error::invalid("the OffloadBinary's version", other, "1 or 2").at(4)),
        };
        let (size, table, count) = (header.u64(HEADER)?, header.u64(HEADER)?, header.u64(HEADER)?);
        if size < header.position() {
            return Err(Error::invalid("the OffloadBinary's size", size, "at least that of its header").at(8));
        }
        let data = bytes::slice(data, 0, size, "the OffloadBinary")?;
        // Version 1 has the size of its one entry where version 2 has the count.
        let count = if version == 1 { 1 } else { limits::ENTRIES.check(count).map_err(|error| error.at(24))? };
        let mut entries = Reader::new(bytes::slice(data, table, count * ENTRY_SIZE, ENTRY)?);
        let images = (0..count).filter_map(|_| image(data, &mut entries, version).transpose());
        let images: Vec<Record> = images.collect::<Result<_>>()?;
        limits::PAYLOAD_SHARING.check(images.iter().map(|image| image.size).sum::<u64>() / size)?;
        Ok(Self { version, size, images })
    }
}

/// About what parsing the OffloadBinary at the start of `data` can read of its tables. One image is too little to count.
pub(crate) fn most_table_bytes(data: &[u8]) -> u64 {
    let field = |offset| Reader::new(bytes::tail(data, offset)).u64(HEADER).unwrap_or_default();
    let count = match bytes::tail(data, 4) {
        _ if field(8) > data.len() as u64 || field(16) > field(8) => 0,
        [2, 0, 0, 0, ..] if field(24) <= limits::ENTRIES.most => field(24).saturating_sub(1),
        _ => 0,
    };
    count * (ENTRY_SIZE + 4 * limits::IMAGE_STRINGS.most)
}

fn image(data: &[u8], entry: &mut Reader<'_>, version: u32) -> Result<Option<Record>> {
    let (_image_kind, offload_kind, flags) = (entry.u16(ENTRY)?, entry.u16(ENTRY)?, entry.u32(ENTRY)?);
    let (strings, count, offset, size) = (entry.u64(ENTRY)?, entry.u64(ENTRY)?, entry.u64(ENTRY)?, entry.u64(ENTRY)?);
    if version == 2 && flags & NO_IMAGE != 0 {
        return Ok(None);
    }
    let count = limits::IMAGE_STRINGS.check(count).map_err(|error| error.at(strings))?;
    let record_size = if version == 1 { 16 } else { 24 };
    let mut records = Reader::new(bytes::slice(data, strings, count * record_size, "the image's strings")?);
    let (mut triple, mut arch) = Default::default();
    for _ in 0..count {
        let (key, value) = (records.u64(ENTRY)?, records.u64(ENTRY)?);
        let length = (version == 2).then(|| records.u64(ENTRY)).transpose()?;
        match bytes::tail(data, key) {
            key if key.starts_with(b"triple\0") => triple = string(data, value, length)?,
            key if key.starts_with(b"arch\0") => arch = string(data, value, length)?,
            _ => {}
        }
    }
    let id = EntryId::of_parts(kind_name(offload_kind).as_str(), &triple, &arch);
    bytes::slice(data, offset, size, "the image").map_err(|error| error.in_entry(&id))?;
    Ok(Some(Record { id, offset, size }))
}

fn string(data: &[u8], offset: u64, length: Option<u64>) -> Result<String> {
    let rest = bytes::head(bytes::tail(data, offset), limits::ID_LENGTH.most + 1);
    let length = length.unwrap_or_else(|| memchr::memchr(0, rest).unwrap_or(rest.len() + 1) as u64);
    let length = limits::ID_LENGTH.check(length).map_err(|error| error.at(offset))?;
    Ok(String::from_utf8_lossy(bytes::slice(data, offset, length, "the image's triple or arch")?).into_owned())
}

fn kind_name(kind: u16) -> String {
    match kind {
        0 => "none".into(),
        1 => "openmp".into(),
        2 => "cuda".into(),
        // LLVM renumbered HIP without changing the version.
        3 | 4 => "hip".into(),
        8 => "sycl".into(),
        16 => "openacc".into(),
        other => format!("kind{other}"),
    }
}
