//! Compressing one zip member on every core. One library is often most of a wheel, and the `zip` crate gives it one thread.

use std::io::{self, Read, Write};

use flate2::{Compress, Compression, Crc, write::ZlibEncoder};
use rayon::prelude::*;

use crate::{Blob, Error, Result, Spool};

/// The blocks do not depend on the number of threads, so neither does the output.
const BLOCK_SIZE: usize = 1 << 20;
const BLOCKS_AT_ONCE: usize = 128;
/// How far back deflate can refer.
const WINDOW_SIZE: usize = 32 << 10;
/// An empty block that is marked as the last.
const END_OF_STREAM: [u8; 2] = [3, 0];

/// A zip member that is ready to be copied: its local header, and its deflated bytes.
pub(super) struct Deflated {
    header: Vec<u8>,
    stream: Blob,
}

impl Deflated {
    pub fn new(name: &str, data: &Blob) -> Result<Self> {
        let (mut spool, mut crc) = (Spool::new(data.budget()), Crc::new());
        let starts: Vec<usize> = (0..data.len()).step_by(BLOCK_SIZE).collect();
        for batch in starts.chunks(BLOCKS_AT_ONCE) {
            let blocks = batch.par_iter().map(|start| deflate_block(data, *start));
            for (block, block_crc) in blocks.collect::<io::Result<Vec<_>>>()? {
                spool.write_all(&block)?;
                crc.combine(&block_crc);
            }
        }
        spool.write_all(&END_OF_STREAM)?;
        let stream = spool.finish()?;
        Ok(Self { header: local_header(name, crc.sum(), [data.len() as u64, stream.len() as u64])?, stream })
    }

    pub fn reader(&self) -> impl Read {
        self.header.as_slice().chain(&*self.stream)
    }
}

/// The block of `data` at `start`. It may refer to the bytes before it, and ends on a whole byte, so blocks can be joined.
fn deflate_block(data: &[u8], start: usize) -> io::Result<(Vec<u8>, Crc)> {
    let (before, rest) = data.split_at(start);
    let block = rest.get(..BLOCK_SIZE).unwrap_or(rest);
    let mut raw = Compress::new(Compression::default(), false);
    raw.set_dictionary(before.split_at(start.saturating_sub(WINDOW_SIZE)).1)?;
    let mut encoder = ZlibEncoder::new_with_compress(Vec::new(), raw);
    encoder.write_all(block)?;
    encoder.flush()?;
    let mut crc = Crc::new();
    crc.update(block);
    Ok((std::mem::take(encoder.get_mut()), crc))
}

/// The crate takes compressed bytes only from another zip file. It reads this header, and writes its own.
fn local_header(name: &str, crc: u32, sizes: [u64; 2]) -> Result<Vec<u8>> {
    const UNIX_AND_ZIP64: u16 = 3 << 8 | 45;
    const UTF_8_NAME: u16 = 1 << 11;
    const DEFLATE: u16 = 8;
    const ZIP64_FIELD: u16 = 1;

    let name_size = u16::try_from(name.len()).map_err(|_| Error::refused("the name is too long for a zip file"))?;
    let flags = if name.is_ascii() { 0 } else { UTF_8_NAME };
    let (time, date) = (0, 0);
    let mut header = b"PK\x03\x04".to_vec();
    header.extend([UNIX_AND_ZIP64, flags, DEFLATE, time, date].map(u16::to_le_bytes).as_flattened());
    // The sizes are in the ZIP64 field, which takes 4 and 16 bytes.
    header.extend([crc, u32::MAX, u32::MAX].map(u32::to_le_bytes).as_flattened());
    header.extend([name_size, 4 + 16].map(u16::to_le_bytes).as_flattened());
    header.extend(name.as_bytes());
    header.extend([ZIP64_FIELD, 16].map(u16::to_le_bytes).as_flattened());
    header.extend(sizes.map(u64::to_le_bytes).as_flattened());
    Ok(header)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_join_into_one_stream() -> Result<()> {
        for size in [0, 1, BLOCK_SIZE, 2 * BLOCK_SIZE + 7] {
            let data: Vec<u8> = (0..size).flat_map(|count| (count * count / 4096).to_le_bytes()).take(size).collect();
            let deflated = Deflated::new("k", &data.clone().into())?;
            let (mut reader, mut inflated) = (deflated.reader(), Vec::new());
            if let Some(mut file) = zip::read::read_zipfile_from_stream(&mut reader).map_err(io::Error::from)? {
                file.read_to_end(&mut inflated)?;
            }
            assert!(inflated == data, "{size}");
        }
        Ok(())
    }
}
