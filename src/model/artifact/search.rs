//! Searching ordinary data for device code. A magic string is only a candidate: it counts if what it starts parses whole.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use rayon::prelude::*;

use super::{
    Bundle, Embedded,
    alternatives::Joiner,
    walk::{self, embeddable_parser_for},
};
use crate::{
    Blob, Result,
    base::{
        bytes::{self, Reader},
        limits::{self, Limit},
        zstd_frame,
    },
    format::{
        bundle::{
            compressed::{self, Compressed, Method},
            plain,
        },
        code_object::{self, Header},
        offload_binary,
    },
};

/// What one thread takes at a time.
const TASK: u64 = 1 << 20;
/// Below this, starting threads costs more than they save.
const PARALLEL_FROM: u64 = 4 << 20;
/// Candidates are collected for this much, and then tried, so that a large hit is stepped over and not searched.
const WINDOW: u64 = 32 << 20;
/// What setting up a decoder counts as, in bytes read.
const DECODER_COST: u64 = 16 << 10;
/// An OffloadBinary is aligned to this, and so its neighbour may be this far away.
const MOST_PADDING: u64 = 64;

/// One pass for all four is 1.6 times as fast as a pass for each.
static MAGIC: LazyLock<AhoCorasick> = LazyLock::new(|| {
    bytes::searcher(&[&b"\x7fELF\x02\x01"[..], plain::MAGIC, compressed::MAGIC, offload_binary::MAGIC])
});

/// Takes the offset of a candidate and the end of the expected bundle before it, and says whether a bundle must lie
/// there. If so, it is not embedded, and damage to it is an error.
type IsExpected<'a> = &'a dyn Fn(u64, Option<u64>) -> bool;

/// The search of one file.
pub(super) struct Search<'a> {
    file: &'a Blob,
    /// The number that the file's first bundle gets.
    first_number: usize,
    is_expected: IsExpected<'a>,
    /// The bytes that were read for candidates that came to nothing.
    wasted: u64,
    limit: Limit,
}

impl<'a> Search<'a> {
    pub(super) fn new(file: &'a Blob, first_number: usize, is_expected: IsExpected<'a>) -> Self {
        Self { file, first_number, is_expected, wasted: 0, limit: limits::false_leads(file.len() as u64) }
    }

    /// Adds to `found` the device code between `start` and `end`.
    pub(super) fn run(&mut self, start: u64, end: u64, found: &mut Vec<Bundle>) -> Result<()> {
        let data = self.file.share(bytes::head(self.file, end));
        let mut joiner = Joiner::default();
        let (mut position, mut previous_end, mut expected_end) = (start, start, None);
        while position < end {
            let window_end = end.min(position + WINDOW);
            for offset in candidates(&data, position, window_end) {
                if offset < position {
                    continue;
                }
                let rest = data.share(bytes::tail(&data, offset));
                let bundle = if (self.is_expected)(offset, expected_end) {
                    let number = self.first_number + found.len() + usize::from(joiner.is_open());
                    expected(&rest).map_err(|error| error.at(offset).in_bundle(number))?
                } else {
                    self.embedded(&rest).map_err(|error| error.at(offset))?
                };
                let Some(bundle) = bundle else { continue };
                if offset - previous_end >= MOST_PADDING {
                    found.extend(std::mem::take(&mut joiner).finish());
                }
                position = offset + bundle.size;
                previous_end = position;
                expected_end = bundle.embedded.is_none().then_some(position);
                if bundle.embedded.is_none() || bundle.has_amd_code() {
                    found.extend(joiner.push(&data, Bundle { offset, ..bundle }));
                }
            }
            position = position.max(window_end);
        }
        found.extend(joiner.finish());
        Ok(())
    }

    /// What starts `data`, if it parses whole.
    fn embedded(&mut self, data: &Blob) -> Result<Option<Bundle>> {
        let mut cost = 0;
        // Here alone a failure to parse is an answer: other data can start as device code does.
        let bundle = match extent(data, &mut cost) {
            Some(size) => walk::first_container(&data.share(bytes::head(data, size))).ok(),
            None => None,
        };
        let Some(bundle) = bundle else {
            self.wasted = self.limit.check(self.wasted.saturating_add(cost))?;
            return Ok(None);
        };
        Ok(Some(Bundle { embedded: Some(Embedded::default()), ..bundle }))
    }
}

fn expected(data: &Blob) -> Result<Option<Bundle>> {
    let size = Header::parse(data).and_then(|_| code_object::extent(data, &mut 0)).unwrap_or(u64::MAX);
    walk::first_container(&data.share(bytes::head(data, size))).map(Some)
}

/// The offsets from `start` to `end` at which a container might start, in order.
fn candidates(data: &[u8], start: u64, end: u64) -> Vec<u64> {
    if end - start < PARALLEL_FROM {
        return candidates_in_task(data, start, end);
    }
    let search = |task: u64| candidates_in_task(data, start + task * TASK, end.min(start + (task + 1) * TASK));
    (0..(end - start).div_ceil(TASK)).into_par_iter().flat_map_iter(search).collect()
}

fn candidates_in_task(data: &[u8], start: u64, end: u64) -> Vec<u64> {
    let searched = bytes::head(bytes::tail(data, start), end - start + plain::MAGIC.len() as u64);
    let mut offsets = Vec::new();
    for found in MAGIC.find_iter(searched) {
        let offset = start + found.start() as u64;
        if offset < end && embeddable_parser_for(bytes::tail(data, offset)).is_some() {
            offsets.push(offset);
        }
    }
    offsets
}

/// How much of `data` the parser may see; `None` if a quick look rules it out. `cost` gets what the attempt takes, in bytes.
fn extent(data: &[u8], cost: &mut u64) -> Option<u64> {
    if data.starts_with(plain::MAGIC) {
        return has_sound_table(data, cost).then_some(u64::MAX);
    }
    if data.starts_with(compressed::MAGIC) {
        return compressed_extent(data, cost);
    }
    if data.starts_with(offload_binary::MAGIC) {
        *cost += offload_binary::most_table_bytes(data);
        return Some(u64::MAX);
    }
    code_object::extent(data, cost)
}

/// Whether the table has entries, each with a name in plain text.
fn has_sound_table(data: &[u8], cost: &mut u64) -> bool {
    let mut reader = Reader::new(bytes::tail(data, plain::MAGIC.len() as u64));
    let mut read = || {
        let count = limits::ENTRIES.check(reader.u64("")?)?;
        for _ in 0..count {
            reader.take(16, "")?;
            let length = limits::ID_LENGTH.check(reader.u64("")?)?;
            let id = reader.take(length, "")?;
            if id.is_empty() || !id.iter().all(u8::is_ascii_graphic) {
                return Ok(false);
            }
        }
        Ok::<_, crate::Error>(count > 0)
    };
    let is_sound = read().unwrap_or(false);
    *cost += reader.position();
    is_sound
}

fn compressed_extent(data: &[u8], cost: &mut u64) -> Option<u64> {
    let &[version @ 1..=3, 0, method, 0, ..] = bytes::tail(data, 4) else { return None };
    let blank =
        compressed::Header { version: version.into(), method: Method::Zstd, total_size: 0, inflated_size: 0, hash: 0 };
    let stream = bytes::tail(data, blank.size());
    if method == Method::Zstd as u8 {
        zstd_frame::check_blocks(stream, cost)?;
    } else if !matches!(stream, [0x78, ..]) {
        return None;
    } else if version == 1 {
        // It states no size, so parsing it inflates the whole stream.
        *cost += stream.len() as u64;
    }
    let header = Compressed::parse(data).ok()?.header;
    let stream = bytes::head(stream, header.total_size - header.size());
    let is_whole =
        header.method == Method::Zlib || zstd::zstd_safe::find_frame_compressed_size(stream) == Ok(stream.len());
    *cost += if is_whole { DECODER_COST } else { 0 };
    is_whole.then_some(header.total_size)
}
