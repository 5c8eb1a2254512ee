//! Compressing a bundle.

use std::io::{self, Write};

use md5::{Digest, Md5};

use super::{Header, Method, inflate::truncated_hash};
use crate::{Error, Result, base::limits, format::bundle::Pieces};

/// How to compress. The default matches `clang-offload-bundler`, with a header that every ROCm from 6.2 reads.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Options {
    /// The algorithm.
    pub method: Method,
    /// The algorithm's level; `None` for 3 with zstd and 6 with zlib.
    pub level: Option<i32>,
    /// The header version; `None` for 2 if the sizes fit, else 3.
    pub version: Option<u16>,
}

impl Options {
    /// The level that is asked for, or else the algorithm's default.
    pub fn level(&self) -> i32 {
        self.level.unwrap_or(match self.method {
            Method::Zstd => 3,
            Method::Zlib => 6,
        })
    }
}

/// Writes the compressed stream for `bundle` to `stream`, and returns the header that goes in front of it.
pub fn compress(bundle: &Pieces<'_>, options: Options, stream: &mut (dyn Write + Send)) -> Result<Header> {
    let inflated_size = limits::INFLATED_SIZE.check(bundle.size())?;
    version_for(inflated_size, options.version)?;
    let (stream_size, hash) = rayon::join(
        || encode(bundle, options, Counted { out: stream, size: 0 }),
        || truncated_hash(bundle.chunks().fold(Md5::new(), Digest::chain_update)),
    );
    let stream_size = stream_size?.size;
    // What could not be read back is not written.
    limits::inflated_bundles(stream_size).check(inflated_size)?;
    let version = version_for(inflated_size.max(stream_size + 24), options.version)?;
    let header = Header { version, method: options.method, total_size: 0, inflated_size, hash };
    Ok(Header { total_size: header.size() + stream_size, ..header })
}

fn version_for(largest_size: u64, requested: Option<u16>) -> Result<u16> {
    match (requested, u32::try_from(largest_size).is_ok()) {
        (None | Some(2), true) => Ok(2),
        (None | Some(3), _) => Ok(3),
        (Some(2), false) => Err(Error::refused("a version 2 header cannot describe 4 GiB or more; use version 3")),
        (Some(other), _) => Err(Error::invalid("the header version to write", other, "2 or 3")),
    }
}

fn encode<W: Write>(bundle: &Pieces<'_>, options: Options, out: W) -> io::Result<W> {
    match options.method {
        Method::Zstd => {
            let level = options.level();
            let mut encoder = zstd::Encoder::new(out, level)?;
            // The code objects of one bundle resemble each other, megabytes apart.
            encoder.long_distance_matching(true)?;
            if level <= 3 {
                // Half as many candidates for each long match save a tenth of the time, and cost 0.3% in size.
                encoder.set_parameter(zstd::zstd_safe::CParameter::LdmBucketSizeLog(3))?;
            }
            encoder.set_pledged_src_size(Some(bundle.size()))?;
            bundle.write_to(&mut encoder)?;
            encoder.finish()
        }
        Method::Zlib => {
            let level = options.level().clamp(0, 9).unsigned_abs();
            let mut encoder = flate2::write::ZlibEncoder::new(out, flate2::Compression::new(level));
            bundle.write_to(&mut encoder)?;
            encoder.finish()
        }
    }
}

struct Counted<W> {
    out: W,
    size: u64,
}

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|written| self.size += *written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
