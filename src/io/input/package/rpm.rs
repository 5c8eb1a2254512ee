//! RPM packages: a lead, two headers, and a cpio archive that is usually compressed.
//!
//! The `rpm` crate (0.30) panics on a damaged offset and allocates whatever size a header states, so the headers are read here.

use std::collections::HashMap;

use super::cpio;
use crate::{
    Blob, Error, Result,
    base::{
        bytes::{self, Reader as Fields},
        limits,
    },
    io::input::{
        found::Found,
        look::Codec,
        reader::{Origin, Reader},
    },
};

const WHAT: &str = "the RPM header";
const LEAD_SIZE: u64 = 96;

const FILE_MODES: u32 = 1030;
const FILE_FLAGS: u32 = 1037;
const FILE_INODES: u32 = 1096;
const DIRECTORY_INDEXES: u32 = 1116;
const BASE_NAMES: u32 = 1117;
const DIRECTORY_NAMES: u32 = 1118;
const LONG_FILE_SIZES: u32 = 5008;
/// The flag of a file that the package owns and does not hold.
const GHOST: u64 = 1 << 6;

impl Reader<'_> {
    pub(super) fn read_rpm(&self, origin: &Origin, data: &Blob) -> Result<Found> {
        let mut fields = Fields::new(data);
        fields.take(LEAD_SIZE, "the RPM's lead")?;
        let _signatures = Header::parse(&mut fields)?;
        fields.take(fields.position().next_multiple_of(8) - fields.position(), WHAT)?;
        let listed = Header::parse(&mut fields)?.files(self)?;
        let payload = fields.rest();
        let members = match Codec::of(payload) {
            Some(codec) => self.cpio_members(origin, &mut self.meter.inflate(codec, payload)?, &listed),
            None if payload.starts_with(b"0707") => self.cpio_members(origin, &mut self.meter.input(payload), &listed),
            None => {
                let expected = "cpio, plain or compressed with gzip, xz, zstd or bzip2";
                let error =
                    Error::invalid("the start of the payload", bytes::head(payload, 8).escape_ascii(), expected);
                return Err(error.at(fields.position()));
            }
        };
        Ok(self.gather(origin, members))
    }
}

/// A table of tags, and the bytes that their values lie in.
struct Header<'a> {
    rows: &'a [u8],
    values: &'a [u8],
}

impl<'a> Header<'a> {
    fn parse(fields: &mut Fields<'a>) -> Result<Self> {
        let (start, magic) = (fields.position(), fields.array::<8>(WHAT)?);
        if !magic.starts_with(b"\x8e\xad\xe8\x01") {
            return Err(
                Error::invalid("the RPM header's magic", magic.escape_ascii(), "\\x8e\\xad\\xe8\\x01").at(start)
            );
        }
        let (count, size) = (u32::from_be_bytes(fields.array(WHAT)?), u32::from_be_bytes(fields.array(WHAT)?));
        Ok(Self { rows: fields.take(16 * u64::from(count), WHAT)?, values: fields.take(size.into(), WHAT)? })
    }

    /// The bytes from a tag's first value on, and how many values it has.
    fn values(&self, tag: u32) -> (&'a [u8], usize) {
        for row in self.rows.as_chunks::<4>().0.as_chunks().0 {
            let [found, _type, offset, count] = row.map(u32::from_be_bytes);
            if found == tag {
                return (bytes::tail(self.values, offset.into()), count as usize);
            }
        }
        (&[], 0)
    }

    fn numbers(&self, tag: u32, width: usize) -> impl Iterator<Item = u64> {
        let (values, count) = self.values(tag);
        let big_endian = |bytes: &[u8]| bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
        values.chunks_exact(width).take(count).map(big_endian)
    }

    fn strings(&self, tag: u32) -> impl Iterator<Item = &'a [u8]> {
        let (values, count) = self.values(tag);
        values.split(|byte| *byte == 0).take(count)
    }

    /// The files, if the payload leaves their names and sizes to this header. A number past the list is an error there.
    fn files(&self, reader: &Reader<'_>) -> Result<Vec<cpio::Header>> {
        let (mut names, mut indexes) = (self.strings(BASE_NAMES), self.numbers(DIRECTORY_INDEXES, 4));
        let (mut modes, mut flags) = (self.numbers(FILE_MODES, 2), self.numbers(FILE_FLAGS, 4));
        let mut inodes = self.numbers(FILE_INODES, 4);
        let directories: Vec<&[u8]> = self.strings(DIRECTORY_NAMES).collect();
        let mut files: Vec<cpio::Header> = Vec::new();
        let mut last_with_inode = HashMap::new();
        for size in self.numbers(LONG_FILE_SIZES, 8) {
            let directory = indexes.next().and_then(|index| directories.get(usize::try_from(index).ok()?));
            let (Some(directory), Some(name), Some(mode)) = (directory, names.next(), modes.next()) else { break };
            reader.meter.charge(limits::PATH_LENGTH.check((directory.len() + name.len()) as u64)?)?;
            let name = String::from_utf8_lossy(&[directory, name].concat()).into_owned();
            let mut file = cpio::Header { name, mode, size, inode: None, alignment: 4 };
            let (inode, is_ghost) = (inodes.next(), flags.next().is_some_and(|flags| flags & GHOST != 0));
            if !file.is_file() && mode >> 12 != 0o12 {
                file.size = 0;
            }
            // Of the names of one file, only the last comes with its bytes.
            if let Some(inode) = inode.filter(|_| file.is_file() && !is_ghost)
                && let Some(earlier) = last_with_inode.insert(inode, files.len()).and_then(|at| files.get_mut(at))
            {
                (earlier.size, earlier.inode, file.inode) = (0, Some(inode), Some(inode));
            }
            files.push(file);
        }
        Ok(files)
    }
}
