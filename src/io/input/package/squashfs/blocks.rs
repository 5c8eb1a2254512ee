//! The blocks of a squashfs, each compressed on its own.

use std::{
    cell::OnceCell,
    collections::VecDeque,
    io::{self, Cursor, Read},
};

use backhand::{
    BackhandError, DataSize, FilesystemCompressor, Fragment, Squashfs, SquashfsFileReader, SuperBlock,
    compression::{CompressionAction, Compressor},
};
use liblzma::{bufread::XzDecoder, stream::Stream};
use rayon::prelude::*;

use super::{METADATA_BLOCK, WHAT};
use crate::{
    Error, Result,
    base::bytes,
    io::input::{meter::Meter, package::stream::XZ_MEMORY},
};

/// What is inflated at a time, once a file is known to matter.
const BATCH_SIZE: usize = 8 << 20;

/// Inflates one block of at most `most` bytes.
fn inflate(compressor: Compressor, stored: &[u8], most: usize) -> io::Result<Vec<u8>> {
    let mut block = Vec::with_capacity(most + 1);
    let limit = most as u64 + 1;
    match compressor {
        Compressor::Gzip => drop(flate2::bufread::ZlibDecoder::new(stored).take(limit).read_to_end(&mut block)?),
        Compressor::Xz => {
            let decoder = XzDecoder::new_stream(stored, Stream::new_stream_decoder(XZ_MEMORY, 0)?);
            decoder.take(limit).read_to_end(&mut block)?;
        }
        Compressor::Lzma => {
            let decoder = XzDecoder::new_stream(stored, Stream::new_lzma_decoder(XZ_MEMORY)?);
            decoder.take(limit).read_to_end(&mut block)?;
        }
        Compressor::Lzo => {
            block.resize(most, 0);
            let size = lzokay::decompress::decompress(stored, &mut block).map_err(io::Error::other)?;
            block.truncate(size);
        }
        Compressor::Zstd => block = zstd::bulk::decompress(stored, most)?,
        Compressor::Lz4 => {
            block = lz4_flex::decompress(stored, most).map_err(|error| io::Error::other(error.to_string()))?
        }
        other => return Err(io::Error::other(format!("a block is compressed with {other:?}"))),
    }
    if block.len() > most {
        return Err(io::Error::other("a block inflates to more than the block size"));
    }
    Ok(block)
}

/// Gives the crate our decoders, so that it needs none of its own.
pub(super) struct MetadataDecoder;

impl CompressionAction for MetadataDecoder {
    type Error = BackhandError;
    type Compressor = Compressor;
    type FilesystemCompressor = FilesystemCompressor;
    type SuperBlock = SuperBlock;

    fn decompress(&self, stored: &[u8], out: &mut Vec<u8>, compressor: Compressor) -> Result<(), BackhandError> {
        out.extend(inflate(compressor, stored, METADATA_BLOCK)?);
        Ok(())
    }

    fn compress(&self, _: &[u8], _: FilesystemCompressor, _: u32) -> Result<Vec<u8>, BackhandError> {
        Err(io::Error::from(io::ErrorKind::Unsupported).into())
    }
}

/// The data of one file system.
pub(super) struct Blocks<'a> {
    data: &'a [u8],
    compressor: Compressor,
    block_size: usize,
    fragments: &'a [Fragment],
    meter: &'a Meter,
}

impl<'a> Blocks<'a> {
    pub(super) fn new(data: &'a [u8], tables: &'a Squashfs<'_>, meter: &'a Meter) -> Self {
        let SuperBlock { compressor, block_size, .. } = tables.superblock;
        let fragments = tables.fragments.as_deref().unwrap_or_default();
        Self { data, compressor, block_size: block_size as usize, fragments, meter }
    }

    /// The fragment that holds the end of `file`.
    pub(super) fn fragment_of(&self, file: &SquashfsFileReader) -> Option<&'a Fragment> {
        self.fragments.get(file.frag_index())
    }

    fn block(&self, offset: u64, size: DataSize) -> Result<Vec<u8>> {
        let stored = bytes::slice(self.data, offset, size.size().into(), "a block")?;
        let block = match stored {
            // A hole.
            [] => vec![0; self.block_size],
            _ if size.uncompressed() => bytes::head(stored, self.block_size as u64).to_vec(),
            _ => inflate(self.compressor, stored, self.block_size)
                .map_err(|error| Error::damaged(WHAT, error).at(offset))?,
        };
        self.meter.advance(stored.len() as u64);
        self.meter.charge(block.len() as u64)?;
        Ok(block)
    }
}

/// The bytes of one file.
pub(super) struct FileReader<'a> {
    blocks: &'a Blocks<'a>,
    file: &'a SquashfsFileReader,
    /// Its fragment, once any file that shares it has needed it.
    fragment: &'a OnceCell<Vec<u8>>,
    /// The blocks that are not yet inflated, and where the first of them lies.
    sizes: &'a [DataSize],
    offset: u64,
    inflated: VecDeque<Cursor<Vec<u8>>>,
    /// The bytes that are yet to be yielded.
    left: u64,
}

impl<'a> FileReader<'a> {
    pub(super) fn new(blocks: &'a Blocks<'a>, file: &'a SquashfsFileReader, fragment: &'a OnceCell<Vec<u8>>) -> Self {
        let (sizes, offset, left) = (file.block_sizes(), file.blocks_start(), file.file_len() as u64);
        Self { blocks, file, fragment, sizes, offset, inflated: VecDeque::new(), left }
    }

    fn inflate_more(&mut self) -> Result<()> {
        if self.sizes.is_empty() {
            let end = self.end()?;
            self.inflated.push_back(Cursor::new(end));
            return Ok(());
        }
        // The first block decides whether the rest is wanted.
        let is_first = self.sizes.len() == self.file.block_sizes().len();
        let count = if is_first { 1 } else { self.sizes.len().min(BATCH_SIZE / self.blocks.block_size) };
        let (batch, rest) = self.sizes.split_at(count);
        let mut places = Vec::new();
        for size in batch {
            places.push((self.offset, *size));
            self.offset = self.offset.saturating_add(size.size().into());
        }
        self.sizes = rest;
        let blocks = self.blocks;
        for block in places.into_par_iter().map(|(offset, size)| blocks.block(offset, size)).collect::<Vec<_>>() {
            self.inflated.push_back(Cursor::new(block?));
        }
        Ok(())
    }

    fn end(&self) -> Result<Vec<u8>> {
        let place =
            self.blocks.fragment_of(self.file).ok_or_else(|| Error::damaged(WHAT, "a file lacks its last bytes"))?;
        let fragment = match self.fragment.get() {
            Some(fragment) => fragment,
            None => {
                let block = self.blocks.block(place.start, place.size)?;
                self.fragment.get_or_init(|| block)
            }
        };
        self.blocks.meter.charge(self.left)?;
        let end = bytes::slice(fragment, self.file.block_offset().into(), self.left, "the end of the file");
        Ok(end.map_err(Error::in_inflated_data)?.to_vec())
    }
}

impl Read for FileReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left > 0 && !buffer.is_empty() {
            let Some(block) = self.inflated.front_mut() else {
                self.inflate_more()?;
                continue;
            };
            if let size @ 1.. = block.take(self.left).read(buffer)? {
                self.left -= size as u64;
                return Ok(size);
            }
            self.inflated.pop_front();
        }
        Ok(0)
    }
}
