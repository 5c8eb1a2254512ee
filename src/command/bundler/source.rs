//! Reading an input as the `-type` says. Payloads are opaque here, and a file that is no bundle has no entries.

use std::{io, path::Path, time::Instant};

use super::{Format, Notice, Notify, Request};
use crate::{
    Blob, Cause, Error, Result,
    base::bytes,
    format::{
        bundle::{
            compressed::{self, Compressed, HashCheck},
            plain::{self, Record, Table},
            text,
        },
        host::{HostFile, entry_sections},
    },
    model::artifact::{Bundle, Container, Content, Entry, Storage},
};

/// One input file, or one member of an archive.
pub(super) struct Source {
    pub(super) data: Blob,
    /// More than one if bundles were concatenated.
    pub(super) bundles: Vec<Bundle>,
}

impl Source {
    pub(super) fn open(path: &Path, request: &Request, notify: Notify<'_>) -> Result<Self> {
        let (data, format) = (Blob::open(path)?, request.format()?);
        Self::read(data, format, request, notify).map_err(|error| blame(error, path))
    }

    pub(super) fn read(data: Blob, format: Format, request: &Request, notify: Notify<'_>) -> Result<Self> {
        if request.verbose {
            describe_compression(&data, notify)?;
        }
        let (mut bundles, mut position) = (Vec::new(), 0);
        loop {
            let rest = data.share(bytes::tail(&data, position));
            let read = match rest.starts_with(compressed::MAGIC) {
                true => read_compressed(&rest, format, request.hash_check),
                false if position == 0 || rest.starts_with(plain::MAGIC) => read_plain(&rest, format),
                false => return Ok(Self { data, bundles }),
            };
            let bundle = Bundle { index: bundles.len(), offset: position, ..read.map_err(|error| error.at(position))? };
            position += bundle.size.max(1);
            position += bytes::tail(&data, position).iter().take_while(|byte| **byte == 0).count() as u64;
            bundles.push(bundle);
        }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&Bundle, &Entry)> {
        self.bundles.iter().flat_map(|bundle| bundle.entries.iter().map(move |entry| (bundle, entry)))
    }
}

/// The object, if `entry` is only the zeros that stand in for it in its own sections.
pub(super) fn host_object<'a>(bundle: &'a Bundle, entry: &Entry) -> Option<&'a Blob> {
    let Storage::Plain(file) = &bundle.storage else { return None };
    let stands_in = || bytes::head(bytes::tail(file, entry.offset), entry.size).iter().all(|byte| *byte == 0);
    (bundle.container == Container::Sections && entry.id.is_host() && stands_in()).then_some(file)
}

/// Names the input in an error that was met in it, and leads with LLVM's words for one about compression.
pub(super) fn blame(error: Error, input: &Path) -> Error {
    let summary = match error.cause() {
        Cause::Invalid { what: "the compression method", .. } => "Unknown compressing method",
        Cause::Invalid { what: "the compressed bundle's version", .. }
        | Cause::Truncated { what: "the compressed bundle's header", .. } => "Compressed bundle header size too small",
        Cause::Invalid { what, .. } | Cause::Truncated { what, .. } | Cause::Damaged { what, .. }
            if !what.contains("compressed") && !what.contains("inflated") =>
        {
            return error.in_file(input.display());
        }
        Cause::Io(_) | Cause::Refused(_) | Cause::Limit { .. } => return error.in_file(input.display()),
        _ => "Could not decompress embedded file contents",
    };
    Error::refused(format!("Failed to decompress input: {summary}: {}", error.in_file(input.display())))
}

fn bundle_of(container: Container, storage: Storage, records: Vec<Record>) -> Bundle {
    let entry = |Record { id, offset, size }| Entry::new(id, offset, size, Content::Unread);
    Bundle::new(container, storage, records.into_iter().map(entry).collect())
}

fn read_plain(data: &Blob, format: Format) -> Result<Bundle> {
    let (container, data, records) = match format {
        Format::Text(comment) => (Container::TextBundle, data.clone(), text::parse(data, comment)?),
        _ if data.starts_with(plain::MAGIC) => {
            let table = Table::parse(data)?;
            (Container::Bundle, data.slice(0, table.bundle_size, "the bundle")?, table.entries)
        }
        Format::Object | Format::Archive if HostFile::is_host_file(data) => {
            (Container::Sections, data.clone(), entry_sections::find(data)?)
        }
        _ => (Container::Bundle, data.clone(), Vec::new()),
    };
    Ok(bundle_of(container, Storage::Plain(data), records))
}

fn read_compressed(data: &Blob, format: Format, check: HashCheck) -> Result<Bundle> {
    let compressed = Compressed::parse(data)?;
    let size = compressed.header.total_size;
    // A binary bundle is inflated only as far as its table. Anything else has to be read whole.
    let records = match compressed.table() {
        Ok((table, _)) if !matches!(format, Format::Text(_)) => table.entries,
        _ => {
            return Ok(Bundle {
                size,
                ..read_plain(&compressed.inflate(check, data.budget())?, format).map_err(Error::in_inflated_data)?
            });
        }
    };
    let storage = Storage::Compressed(data.slice(0, size, "the compressed bundle")?, compressed.header);
    Ok(bundle_of(Container::Bundle, storage, records))
}

fn describe_compression(data: &[u8], notify: Notify<'_>) -> Result<()> {
    if !data.starts_with(compressed::MAGIC) {
        notify(Notice::Uncompressed);
        return Ok(());
    }
    let (compressed, start) = (Compressed::parse(data)?, Instant::now());
    let hash = compressed.inflate_to(&mut io::sink(), HashCheck::Verify).map(|()| compressed.header.hash);
    let hash = hash.or_else(|error| match error.cause() {
        Cause::HashMismatch { computed, .. } => Ok(*computed),
        _ => Err(error),
    })?;
    notify(Notice::Inflated(compressed.header, start.elapsed(), hash));
    Ok(())
}
