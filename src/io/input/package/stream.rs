//! Compressed streams, with what goes in counted as progress and what comes out charged to the limit.

use std::io::{self, BufRead, Read};

use liblzma::{bufread::XzDecoder, stream::MtStreamBuilder};

use crate::{
    base::zstd_frame::{self, Window},
    io::input::{look::Codec, meter::Meter},
};

/// What the threads of one xz decoder may hold. Past it, fewer are used.
const XZ_THREAD_MEMORY: u64 = 256 << 20;
/// The most that one xz decoder may allocate.
pub(super) const XZ_MEMORY: u64 = 1 << 30;
/// A decoder is given this much at a time, so that progress follows it.
const STRIDE: usize = 1 << 20;

impl Codec {
    pub(crate) fn decoder<'a>(self, input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Xz => Box::new(XzStreams(Some(xz_stream(input)?))),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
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

impl Meter {
    /// Counts what is read of `compressed` as progress.
    pub(super) fn input<'a>(&'a self, compressed: &'a [u8]) -> impl BufRead + 'a {
        Input { meter: self, rest: compressed }
    }

    /// Charges for what `decoder` yields.
    pub(super) fn output<'a>(&'a self, decoder: impl Read + 'a) -> impl Read + 'a {
        Output { meter: self, decoder }
    }

    /// What `compressed` inflates to.
    pub(crate) fn inflate<'a>(&'a self, codec: Codec, compressed: &'a [u8]) -> io::Result<impl Read + 'a> {
        Ok(self.output(codec.decoder(self.input(compressed))?))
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
