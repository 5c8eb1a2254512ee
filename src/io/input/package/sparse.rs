//! Sparse members in pax form, which GNU tar and bsdtar write and which the `tar` crate does not expand.

use std::io::{self, Read};

use tar::Entry;

use crate::{Error, Result, base::limits};

const WHAT: &str = "the map of a sparse member";
const BLOCK: u64 = 512;

/// What the pax header says of a sparse member.
#[derive(Default)]
pub(super) struct Sparse {
    /// The member's own header may hold a made-up name.
    pub(super) name: Option<Vec<u8>>,
    /// Its size with the holes.
    pub(super) size: u64,
    /// The offset and the length of each stored piece, in turn. Version 1.0 has them at the start of the data.
    map: Vec<u64>,
    is_map_in_data: bool,
}

impl Sparse {
    /// `None` for a member that is not sparse.
    pub(super) fn of<R: Read>(entry: &mut Entry<'_, R>) -> Result<Option<Self>> {
        if entry.header().entry_type().is_pax_global_extensions() {
            return Ok(None);
        }
        let Some(extensions) = entry.pax_extensions()? else { return Ok(None) };
        let mut sparse: Option<Self> = None;
        // The crate cannot split a record with a line break in its value, as attributes have. No key of ours has one.
        for extension in extensions.filter_map(Result::ok) {
            let Some(key) = extension.key_bytes().strip_prefix(b"GNU.sparse.") else { continue };
            let (sparse, value) = (sparse.get_or_insert_default(), extension.value_bytes());
            match key {
                b"name" => sparse.name = Some(value.to_vec()),
                b"size" | b"realsize" => sparse.size = number(value)?,
                b"major" => sparse.is_map_in_data = number(value)? > 0,
                b"offset" | b"numbytes" => sparse.map.push(number(value)?),
                b"map" => sparse.map = value.split(|byte| *byte == b',').map(number).collect::<Result<_>>()?,
                _ => {}
            }
        }
        Ok(sparse)
    }

    /// The member with its holes filled, from its `stored` bytes.
    pub(super) fn expand<R: Read>(mut self, mut stored: R) -> Result<Expanded<R>> {
        if self.is_map_in_data {
            self.map = read_map(&mut stored)?;
        }
        let mut end = 0;
        let mut runs = Vec::new();
        for &[offset, length] in self.map.as_chunks().0.iter().chain([&[self.size, 0]]) {
            let hole =
                offset.checked_sub(end).ok_or_else(|| Error::damaged(WHAT, "its pieces overlap, or pass its end"))?;
            runs.push(Run { hole, stored: length });
            end = offset.saturating_add(length);
        }
        runs.reverse();
        Ok(Expanded { stored, runs })
    }
}

fn number(digits: &[u8]) -> Result<u64> {
    String::from_utf8_lossy(digits).parse().map_err(|error| Error::damaged(WHAT, error))
}

/// The count of pieces and then the map, one number to a line, padded to a whole block.
fn read_map(stored: &mut dyn Read) -> Result<Vec<u64>> {
    let mut position = 0;
    let mut next = || {
        let (mut digits, mut byte) = (Vec::new(), [0]);
        while digits.len() <= 20 {
            stored.read_exact(&mut byte)?;
            position += 1;
            if byte == *b"\n" {
                break;
            }
            digits.extend(byte);
        }
        number(&digits)
    };
    let count = limits::SPARSE_PIECES.check(next()?)?;
    let map = (0..2 * count).map(|_| next()).collect::<Result<_>>()?;
    io::copy(&mut stored.take(u64::next_multiple_of(position, BLOCK) - position), &mut io::sink())?;
    Ok(map)
}

/// Some zeros, then some stored bytes.
struct Run {
    hole: u64,
    stored: u64,
}

pub(super) struct Expanded<R> {
    stored: R,
    /// The next is last.
    runs: Vec<Run>,
}

impl<R: Read> Read for Expanded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(run) = self.runs.last_mut() {
            if run.hole > 0 {
                let size = io::repeat(0).take(run.hole).read(buffer)?;
                run.hole -= size as u64;
                return Ok(size);
            }
            if run.stored > 0 {
                let size = self.stored.by_ref().take(run.stored).read(buffer)?;
                run.stored -= size as u64;
                return Ok(size);
            }
            self.runs.pop();
        }
        Ok(0)
    }
}
