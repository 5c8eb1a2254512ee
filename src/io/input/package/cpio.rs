//! cpio archives: the format of RPM's payloads, and the two older ones that `cpio -o` still writes.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read},
};

use super::{
    MEMBER_COST, damaged,
    members::{Content, Member, Members, member_name},
};
use crate::{
    Error, Result,
    base::limits,
    io::input::reader::{Origin, Reader},
};

const WHAT: &str = "the cpio archive";
const TRAILER: &str = "TRAILER!!!";

/// What a header says of one member.
#[derive(Clone, Default)]
pub(super) struct Header {
    pub(super) name: String,
    pub(super) mode: u64,
    /// The bytes that are stored.
    pub(super) size: u64,
    /// For a file with several names, what they have in common. Its bytes may be stored under the last of them alone.
    pub(super) inode: Option<u64>,
    /// Its bytes are padded to a multiple of this.
    pub(super) alignment: u64,
}

impl Reader<'_> {
    /// `listed` are the files in an RPM's header, which its payload may name by number.
    pub(super) fn cpio_members(&self, origin: &Origin, stream: &mut dyn Read, listed: &[Header]) -> Members {
        let mut stream = BufReader::with_capacity(1 << 17, stream);
        self.in_order(origin, |deliver| {
            let mut read = || {
                // Archives may be joined, as in an initramfs. Reading on also checks the stream's checksum.
                loop {
                    self.cpio_archive(origin, &mut stream, listed, deliver)?;
                    while stream.fill_buf()?.first() == Some(&0) {
                        let zeros = stream.buffer().iter().take_while(|byte| **byte == 0).count();
                        stream.consume(zeros);
                    }
                    if stream.buffer().is_empty() {
                        return Ok(());
                    }
                }
            };
            read().map_err(|error| damaged(WHAT, error))
        })
    }

    fn cpio_archive(
        &self,
        origin: &Origin,
        stream: &mut dyn Read,
        listed: &[Header],
        deliver: &mut dyn FnMut(Member),
    ) -> Result<()> {
        let mut waiting: HashMap<u64, Vec<String>> = HashMap::new();
        loop {
            let header = read_header(stream, listed)?;
            if header.name == TRAILER {
                break;
            }
            self.meter.charge(MEMBER_COST)?;
            let name = member_name(header.name.as_bytes())?;
            let in_member = |error| damaged(WHAT, error).in_file(origin.path.member(&name));
            let content = self.cpio_content(origin, &name, &header, stream).map_err(in_member)?;
            match header.inode {
                Some(inode) if header.size == 0 && header.is_file() => waiting.entry(inode).or_default().push(name),
                inode => {
                    let others = inode.and_then(|inode| waiting.remove(&inode)).unwrap_or_default();
                    deliver(Member { name: name.clone(), content });
                    for other in others {
                        deliver(Member { name: other, content: Content::HardLink(name.clone()) });
                    }
                }
            }
        }
        let mut empty: Vec<String> = waiting.into_values().flatten().collect();
        empty.sort();
        for name in empty {
            deliver(Member { content: self.look_at(origin, &name, 0, &mut io::empty())?, name });
        }
        Ok(())
    }

    fn cpio_content(&self, origin: &Origin, name: &str, header: &Header, stream: &mut dyn Read) -> Result<Content> {
        self.meter.expect(header.size)?;
        let mut data = stream.take(header.size);
        let content = match header.mode >> 12 {
            _ if header.is_file() => self.look_at(origin, name, header.size, &mut data)?,
            0o12 => Content::link(&read_bytes(&mut data, limits::PATH_LENGTH.check(header.size)?)?)?,
            0o04 => Content::Directory,
            _ => Content::Read(None),
        };
        io::copy(&mut data, &mut io::sink())?;
        if data.limit() > 0 {
            return Err(Error::truncated("the member", header.size, header.size - data.limit()));
        }
        read_bytes(stream, header.size.next_multiple_of(header.alignment) - header.size)?;
        Ok(content)
    }
}

impl Header {
    pub(super) fn is_file(&self) -> bool {
        self.mode >> 12 == 0o10
    }
}

fn read_bytes(stream: &mut dyn Read, size: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if (stream.take(size).read_to_end(&mut bytes)? as u64) < size {
        return Err(Error::damaged(WHAT, "it ends before its trailer, so it was cut short"));
    }
    Ok(bytes)
}

fn read_header(stream: &mut dyn Read, listed: &[Header]) -> Result<Header> {
    let magic = read_bytes(stream, 6)?;
    match &magic[..] {
        b"070701" | b"070702" => {
            // The crate reads a name of any length, and the limit on a path bounds it.
            let header = magic.chain(stream).take(110 + limits::PATH_LENGTH.most + 4);
            let reader = cpio::NewcReader::new(header)?;
            let entry = reader.entry();
            let inode = (entry.nlink() > 1).then(|| u64::from(entry.dev_minor()) << 32 | u64::from(entry.ino()));
            let (mode, size) = (entry.mode().into(), entry.file_size().into());
            Ok(Header { name: entry.name().to_owned(), mode, size, inode, alignment: 4 })
        }
        // RPM's own form, for files of 4 GiB and more, and for every file from format 6 on.
        b"07070X" => {
            let index = number(read_bytes(stream, 10)?.get(..8), 16)?;
            let header = usize::try_from(index).ok().and_then(|index| listed.get(index));
            header.cloned().ok_or_else(|| Error::invalid("a file's number", index, "one that the RPM's header lists"))
        }
        b"070707" => {
            let fields = read_bytes(stream, 70)?;
            let (mode, size) = (number(fields.get(12..18), 8)?, number(fields.get(59..70), 8)?);
            let name = read_name(stream, number(fields.get(53..59), 8)?)?;
            Ok(Header { name, mode, size, inode: None, alignment: 1 })
        }
        [0xc7, 0x71, ..] => {
            let fields = read_bytes(stream, 20)?;
            let word =
                |index: usize| fields.as_chunks().0.get(index).map_or(0, |word| u16::from_le_bytes(*word).into());
            let name = read_name(stream, u64::next_multiple_of(word(7), 2))?;
            Ok(Header { name, mode: word(0), size: word(8) << 16 | word(9), inode: None, alignment: 2 })
        }
        other => Err(Error::invalid("the start of a cpio header", other.escape_ascii(), "070701, 070702 or 070707")),
    }
}

fn read_name(stream: &mut dyn Read, size: u64) -> Result<String> {
    let name = read_bytes(stream, limits::PATH_LENGTH.check(size)?)?;
    Ok(String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned())
}

fn number(digits: Option<&[u8]>, radix: u32) -> Result<u64> {
    let digits = String::from_utf8_lossy(digits.unwrap_or_default());
    u64::from_str_radix(&digits, radix).map_err(|error| Error::damaged(WHAT, error))
}
