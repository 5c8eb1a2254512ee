//! Inflating a compressed bundle, in bounded memory.

use std::{
    io::{self, Read, Write},
    sync::mpsc,
    thread,
};

use md5::{Digest, Md5};

use super::{Compressed, Header, Method};
use crate::{
    Blob, Cause, Error, MemoryBudget, Result, Spool,
    base::{
        bytes,
        zstd_frame::{self, Window},
    },
    format::bundle::plain::Table,
};

const CHUNK_SIZE: u64 = 512 << 10;
/// Below this, starting threads costs more than they save.
const PIPELINE_FROM: u64 = 2 << 20;
const CHUNKS_IN_FLIGHT: usize = 16;
/// Enough for an ordinary table and the header of the first code object, at offset 4096.
const FIRST_LOOK: u64 = 8 << 10;

/// Whether to compare inflated bytes with the hash in the header.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum HashCheck {
    /// Fail with [`Cause::HashMismatch`] if they differ.
    #[default]
    Verify,
    /// Do not hash. MD5 is several times slower than inflating.
    Skip,
}

pub(super) fn truncated_hash(hasher: Md5) -> u64 {
    hasher.finalize().iter().take(8).rev().fold(0, |hash, byte| hash << 8 | u64::from(*byte))
}

impl Header {
    /// Fails with [`Cause::HashMismatch`] unless `inflated` has the stored hash.
    pub fn check_hash(&self, inflated: &[u8]) -> Result<()> {
        self.compare_hash(Md5::new_with_prefix(inflated))
    }

    fn compare_hash(&self, hasher: Md5) -> Result<()> {
        let (stored, computed) = (self.hash, truncated_hash(hasher));
        if stored != computed {
            return Err(Error::from(Cause::HashMismatch { stored, computed }).at(self.size() - 8));
        }
        Ok(())
    }
}

impl<'a> Compressed<'a> {
    fn decoder(&self) -> Result<Box<dyn Read + Send + 'a>> {
        Ok(match self.header.method {
            Method::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(self.stream)),
            Method::Zstd => Box::new(zstd_frame::decoder(self.stream, Window::Payload)?.single_frame()),
        })
    }

    fn damaged(&self, reason: impl std::fmt::Display) -> Error {
        Error::damaged("the compressed stream", reason).at(self.header.size())
    }

    /// The length of the stream, for version 1 headers, which do not state it.
    pub(super) fn measure_stream(&self) -> Result<u64> {
        match self.header.method {
            Method::Zstd => zstd::zstd_safe::find_frame_compressed_size(self.stream)
                .map(|size| size as u64)
                .map_err(|code| self.damaged(zstd::zstd_safe::get_error_name(code))),
            Method::Zlib => {
                let mut decoder = flate2::bufread::ZlibDecoder::new(self.stream);
                self.each_chunk(&mut decoder, |_| Ok(()))?;
                Ok(decoder.total_in())
            }
        }
    }

    /// The first `size` inflated bytes, or all of them if there are fewer.
    pub fn prefix(&self, size: u64) -> Result<Vec<u8>> {
        let mut prefix = Vec::new();
        let wanted = size.min(self.header.inflated_size);
        self.decoder()?.take(wanted).read_to_end(&mut prefix).map_err(|error| self.damaged(error))?;
        if (prefix.len() as u64) < wanted {
            return Err(self.false_size(format!("{}, the size of what the stream holds", prefix.len())));
        }
        Ok(prefix)
    }

    /// The table of the plain bundle inside, and the few bytes that were inflated to reach its end.
    pub fn table(&self) -> Result<(Table, Vec<u8>)> {
        let available = self.header.inflated_size;
        let mut look = FIRST_LOOK;
        loop {
            let prefix = self.prefix(look)?;
            match Table::parse_prefix(&prefix, available) {
                // Up to a page of padding may follow the last payload.
                Ok(table) if available - table.bundle_size >= 4096 => {
                    return Err(self.false_size(format!("{}, where the last entry ends", table.bundle_size)));
                }
                Ok(table) => return Ok((table, prefix)),
                Err(error) if look < available && ends_in_table(&error) => look *= 8,
                Err(error) => return Err(error.in_inflated_data()),
            }
        }
    }

    /// The whole inflated bundle.
    pub fn inflate(&self, check: HashCheck, budget: &MemoryBudget) -> Result<Blob> {
        let mut spool = Spool::expecting(self.header.inflated_size, budget)?;
        // The streaming decoder hashes as it goes, and says what is wrong with a damaged stream.
        if check == HashCheck::Verify || !spool.fill_in_memory(|memory| self.inflate_at_once(memory)) {
            self.inflate_to(&mut spool, check)?;
        }
        spool.finish()
    }

    /// With all of its output at hand, zstd needs no window and copies nothing, which halves its time.
    fn inflate_at_once(&self, memory: &mut Vec<u8>) -> bool {
        let frame = if self.header.method == Method::Zstd { self.measure_stream().ok() } else { None };
        let size = frame.and_then(|size| zstd::zstd_safe::decompress(memory, bytes::head(self.stream, size)).ok());
        size.is_some_and(|size| size as u64 == self.header.inflated_size)
    }

    /// Writes the whole inflated bundle to `out`. After an error, discard what was written.
    pub fn inflate_to(&self, out: &mut dyn Write, check: HashCheck) -> Result<()> {
        let mut decoder = self.decoder()?;
        let mut hasher = Md5::new();
        let mut hash = |chunk: &[u8]| {
            if check == HashCheck::Verify {
                hasher.update(chunk);
            }
        };
        if self.header.inflated_size < PIPELINE_FROM {
            self.each_chunk(&mut decoder, |chunk| {
                hash(&chunk);
                Ok(out.write_all(&chunk)?)
            })?;
        } else {
            self.inflate_beside(&mut decoder, out, hash)?;
        }
        if check == HashCheck::Verify { self.header.compare_hash(hasher) } else { Ok(()) }
    }

    /// Inflates, writes and hashes on three threads, so that the slowest of the three sets the time.
    fn inflate_beside(
        &self,
        decoder: &mut (dyn Read + Send),
        out: &mut dyn Write,
        mut hash: impl FnMut(&[u8]) + Send,
    ) -> Result<()> {
        let (to_writer, inflated) = mpsc::sync_channel(CHUNKS_IN_FLIGHT);
        let (to_hasher, written) = mpsc::sync_channel::<Vec<u8>>(CHUNKS_IN_FLIGHT);
        thread::scope(|scope| {
            scope.spawn(move || {
                let send = |chunk| to_writer.send(chunk).map_err(|_| Error::refused("the writer has stopped"));
                self.each_chunk(decoder, |chunk| send(Ok(chunk))).or_else(|error| send(Err(error)))
            });
            scope.spawn(move || written.into_iter().for_each(|chunk| hash(&chunk)));
            inflated.into_iter().try_for_each(move |chunk: Result<Vec<u8>>| {
                let chunk = chunk?;
                out.write_all(&chunk)?;
                to_hasher.send(chunk).map_err(|_| Error::refused("the hasher has stopped"))
            })
        })
    }

    /// Passes on exactly the stated number of bytes, and fails if the stream holds any other number.
    fn each_chunk(&self, decoder: &mut dyn Read, mut consume: impl FnMut(Vec<u8>) -> Result<()>) -> Result<()> {
        let mut left = self.header.inflated_size;
        while left > 0 {
            let size = left.min(CHUNK_SIZE);
            let mut chunk = vec![0; usize::try_from(size).unwrap_or_default()];
            decoder.read_exact(&mut chunk).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => self.false_size("less: the stream ends before that".into()),
                _ => self.damaged(error),
            })?;
            consume(chunk)?;
            left -= size;
        }
        match decoder.read(&mut [0]).map_err(|error| self.damaged(error))? {
            0 => Ok(()),
            _ => Err(self.false_size("more: the stream goes on past that".into())),
        }
    }
}

/// Whether more inflated bytes could mend the error. An error about a payload names its entry.
fn ends_in_table(error: &Error) -> bool {
    matches!(error.cause(), Cause::Truncated { .. }) && error.place().entry.is_none()
}
