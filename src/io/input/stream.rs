//! Compressed streams, and the limit on what one input may inflate to.

use std::{
    io::{self, BufRead, Read},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use liblzma::{bufread::XzDecoder, stream::MtStreamBuilder};

use crate::{
    Progress, Result,
    base::{
        limits,
        zstd_frame::{self, Window},
    },
};

/// What the threads of one xz decoder may hold. Past it, fewer are used.
const XZ_THREAD_MEMORY: u64 = 256 << 20;
/// The most that one xz decoder may allocate.
const XZ_MEMORY: u64 = 1 << 30;
/// A decoder is given this much at a time, so that progress follows it.
const STRIDE: usize = 1 << 20;

/// A compression format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Codec {
    Gzip,
    Xz,
    Zstd,
}

impl Codec {
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // `pzstd` starts with a frame that decoders skip.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub(super) fn decoder<'a>(self, input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Xz => Box::new(XzStreams(Some(xz_stream(input)?))),
            Self::Zstd => Box::new(zstd_frame::decoder(input, Window::Package)?),
        })
    }
}

/// Debian compresses in blocks, which can be inflated in parallel.
fn xz_stream<R: BufRead>(input: R) -> io::Result<XzDecoder<R>> {
    let mut builder = MtStreamBuilder::new();
    builder.threads(u32::try_from(rayon::current_num_threads()).unwrap_or(1));
    builder.memlimit_threading(XZ_THREAD_MEMORY).memlimit_stop(XZ_MEMORY);
    Ok(XzDecoder::new_stream(input, builder.decoder()?))
}

/// The parallel decoder stops after one stream, and a file may hold several with zeros between them.
struct XzStreams<R>(Option<XzDecoder<R>>);

impl<R: BufRead> Read for XzStreams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = self.0.as_mut().filter(|_| !buffer.is_empty()) {
            if let read @ 1.. = decoder.read(buffer)? {
                return Ok(read);
            }
            let Some(mut input) = self.0.take().map(XzDecoder::into_inner) else { break };
            while input.fill_buf()?.first() == Some(&0) {
                input.consume(1);
            }
            if !input.fill_buf()?.is_empty() {
                self.0 = Some(xz_stream(input)?);
            }
        }
        Ok(0)
    }
}

/// The account of one file on disk, and of all the packages inside it.
pub(super) struct Meter {
    limit: limits::Limit,
    progress: Progress,
    unpacked: AtomicU64,
    /// Its bytes that [`Progress`] still waits for.
    unread: AtomicU64,
}

impl Meter {
    /// `expected` is the size that was announced to [`Progress`].
    pub(super) fn new(size: u64, expected: u64, progress: Progress) -> Self {
        Self { limit: limits::unpacked_size(size), progress, unpacked: 0.into(), unread: expected.into() }
    }

    /// Fails if `size` more bytes would be too many, so that a false size is refused before any work.
    pub(super) fn expect(&self, size: u64) -> Result<()> {
        self.progress.carry_on()?;
        // Alone first, so that the figure in the error does not depend on how far other threads are.
        self.limit.check(size)?;
        self.limit.check(self.unpacked.load(Relaxed).saturating_add(size)).map(drop)
    }

    pub(super) fn charge(&self, size: u64) -> Result<()> {
        let add = |unpacked: u64| Some(unpacked.saturating_add(size));
        let _ = self.unpacked.fetch_update(Relaxed, Relaxed, add);
        self.expect(0)
    }

    pub(super) fn advance(&self, size: u64) {
        let unread = self.unread.fetch_update(Relaxed, Relaxed, |unread| Some(unread.saturating_sub(size)));
        self.progress.advance(unread.unwrap_or(0).min(size));
    }

    /// Counts what is read of `compressed` as progress.
    pub(super) fn input<'a>(&'a self, compressed: &'a [u8]) -> impl BufRead + 'a {
        Input { meter: self, rest: compressed }
    }

    /// Charges for what `decoder` yields.
    pub(super) fn output<'a>(&'a self, decoder: impl Read + 'a) -> impl Read + 'a {
        Output { meter: self, decoder }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.advance(u64::MAX);
    }
}

struct Input<'a> {
    meter: &'a Meter,
    rest: &'a [u8],
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.rest.read(buffer).inspect(|size| self.meter.advance(*size as u64))
    }
}

impl BufRead for Input<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.rest.get(..STRIDE).unwrap_or(self.rest))
    }

    fn consume(&mut self, size: usize) {
        self.rest.consume(size);
        self.meter.advance(size as u64);
    }
}

struct Output<'a, R> {
    meter: &'a Meter,
    decoder: R,
}

impl<R: Read> Read for Output<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.decoder.read(buffer)?;
        self.meter.charge(size as u64)?;
        Ok(size)
    }
}
