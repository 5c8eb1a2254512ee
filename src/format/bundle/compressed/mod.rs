//! The compressed bundle (`CCOB`): a header, then one zstd frame or zlib stream that holds a whole bundle.

mod deflate;
mod inflate;

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::{
    deflate::{Options, compress},
    inflate::HashCheck,
};
use crate::{
    Error, Result,
    base::{
        bytes::{self, Reader},
        limits,
    },
};

/// The first bytes of a compressed bundle.
pub const MAGIC: &[u8; 4] = b"CCOB";

const WHAT: &str = "the compressed bundle's header";

/// The compression algorithm.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// RFC 1950.
    Zlib = 0,
    /// One Zstandard frame.
    #[default]
    Zstd = 1,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Zlib => "zlib",
            Self::Zstd => "zstd",
        })
    }
}

/// The header of a compressed bundle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "Compression")]
pub struct Header {
    /// 1 has no total size, 2 has 32-bit sizes, 3 has 64-bit sizes.
    pub version: u16,
    /// The compression algorithm.
    pub method: Method,
    /// The size of the header and the stream together.
    pub total_size: u64,
    /// The size of the bundle inside.
    pub inflated_size: u64,
    /// The first 8 bytes of the MD5 digest of the bundle inside, as a little-endian number.
    #[serde(skip)]
    pub hash: u64,
}

impl Header {
    /// The size of the header itself.
    pub fn size(&self) -> u64 {
        match self.version {
            1 => 20,
            2 => 24,
            _ => 32,
        }
    }

    /// The header as it is stored.
    pub fn to_bytes(&self) -> Vec<u8> {
        let width = if self.version == 3 { 8 } else { 4 };
        let sizes = [self.total_size, self.inflated_size].into_iter().skip(usize::from(self.version == 1));
        let mut bytes = MAGIC.to_vec();
        bytes.extend([self.version, self.method as u16].into_iter().flat_map(u16::to_le_bytes));
        bytes.extend(sizes.flat_map(|size| size.to_le_bytes().into_iter().take(width)));
        bytes.extend(self.hash.to_le_bytes());
        bytes
    }
}

/// A compressed bundle, not yet inflated.
#[derive(Debug, Clone, Copy)]
pub struct Compressed<'a> {
    /// Its header. For version 1, `total_size` is measured from the stream.
    pub header: Header,
    pub(super) stream: &'a [u8],
}

impl<'a> Compressed<'a> {
    /// Reads the compressed bundle that starts `data`. More bytes may follow it.
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let mut reader = Reader::new(data);
        let magic = reader.array(WHAT)?;
        if magic != *MAGIC {
            return Err(Error::invalid("the compressed bundle's magic", magic.escape_ascii(), "CCOB").at(0));
        }
        let version = match reader.u16(WHAT)? {
            version @ 1..=3 => version,
            other => return Err(Error::invalid("the compressed bundle's version", other, "1, 2 or 3").at(4)),
        };
        let method = match reader.u16(WHAT)? {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => return Err(Error::invalid("the compression method", other, "0 (zlib) or 1 (zstd)").at(6)),
        };
        let mut size = || if version == 3 { reader.u64(WHAT) } else { reader.u32(WHAT).map(u64::from) };
        let stated_total = (version > 1).then(&mut size).transpose()?;
        let inflated_size = limits::INFLATED_SIZE.check(size()?).map_err(|error| error.at(8))?;
        let header = Header { version, method, total_size: 0, inflated_size, hash: reader.u64(WHAT)? };

        let unbounded = Self { header, stream: reader.rest() };
        unbounded.check_frame_size()?;
        let total_size =
            stated_total.map_or_else(|| Ok::<_, Error>(header.size() + unbounded.measure_stream()?), Ok)?;
        if total_size <= header.size() {
            return Err(Error::invalid("the compressed bundle's total size", total_size, "more than its header").at(8));
        }
        let stream = bytes::tail(bytes::slice(data, 0, total_size, "the compressed bundle")?, header.size());
        Ok(Self { header: Header { total_size, ..header }, stream })
    }

    /// A zstd frame repeats the inflated size, which exposes a false one without inflating anything.
    fn check_frame_size(&self) -> Result<()> {
        match zstd::zstd_safe::get_frame_content_size(self.stream) {
            Ok(Some(size)) if self.header.method == Method::Zstd && size != self.header.inflated_size => {
                Err(self.false_size(format!("{size}, the size of what the stream holds")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn false_size(&self, expected: String) -> Error {
        let field_offset = 4 + 4 * u64::from(self.header.version);
        Error::invalid("the stated inflated size", self.header.inflated_size, expected).at(field_offset)
    }
}
