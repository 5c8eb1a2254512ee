//! The bytes of one bundle.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::{
    BundleSize, Bytes,
    anatomy::Anatomy,
    duplicates::Instance,
    ledger::{self, Breakdowns},
};
use crate::{
    Result,
    base::demangle,
    format::bundle::{compressed::HashCheck, plain},
    model::artifact::{Bundle, Container, Entry, in_order},
};

pub(super) struct Measured {
    pub size: BundleSize,
    pub breakdowns: Breakdowns,
    pub kernels: Vec<Instance>,
}

/// The entries that have bytes of their own. Those of a clang bundle may share a payload, which is there only once.
fn distinct(bundle: &Bundle) -> Vec<&Entry> {
    let mut entries: Vec<&Entry> = bundle.entries.iter().filter(|entry| entry.size > 0).collect();
    if matches!(bundle.container, Container::Bundle | Container::OffloadBinary) {
        entries.sort_by_key(|entry| entry.offset);
        entries.dedup_by(|next, kept| next.offset < kept.offset + kept.size);
    }
    entries
}

pub(super) fn measure(bundle: &Bundle, path: &Arc<str>) -> Result<Measured> {
    let contents = bundle.open(HashCheck::Skip)?;
    let (host, device): (Vec<_>, Vec<_>) = distinct(bundle).into_iter().partition(|entry| entry.id.is_host());
    let payloads = in_order(device.par_iter().map(|entry| contents.payload(entry)))?;
    let anatomies =
        in_order(device.par_iter().zip(&payloads).map(|(entry, payload)| Anatomy::of(bundle, entry, payload)))?;

    let mut breakdowns = Breakdowns::default();
    let mut by_name: HashMap<&[u8], Vec<(Arc<str>, u64)>> = HashMap::default();
    for (entry, anatomy) in device.iter().zip(&anatomies) {
        let target: Arc<str> = entry.label().into();
        for (kind, size) in &anatomy.kinds {
            breakdowns.kinds.add(kind, Bytes::plain(*size));
            breakdowns.targets.add(&target, Bytes::plain(*size));
        }
        for (name, size) in &anatomy.kernels {
            by_name.entry(name).or_default().push((Arc::clone(&target), *size));
        }
    }
    let instance =
        |(name, sizes)| Instance { name: String::from_utf8_lossy(name).into_owned(), path: Arc::clone(path), sizes };
    let kernels: Vec<Instance> = by_name.into_iter().map(instance).collect();
    let templates: Vec<String> =
        kernels.par_iter().with_min_len(32).map(|kernel| demangle::template(&kernel.name)).collect();
    for (kernel, template) in kernels.iter().zip(&templates) {
        breakdowns.templates.add(template, Bytes::plain(kernel.sizes.iter().map(|(_, size)| size).sum()));
    }
    let largest_template = breakdowns.templates.largest().map(str::to_owned);
    let outside_kernels = breakdowns.targets.inflated() - breakdowns.templates.inflated();
    breakdowns.templates.add(ledger::OUTSIDE_KERNELS, Bytes::plain(outside_kernels));
    breakdowns.add_outside_code(ledger::HOST, "host", Bytes::plain(host.iter().map(|entry| entry.size).sum()));

    let bytes = account_for_packaging(bundle, &mut breakdowns);
    let size = BundleSize { index: bundle.index, member: bundle.member.clone(), bytes, largest_template };
    Ok(Measured { size, breakdowns, kernels })
}

/// Given the payloads in `breakdowns`, settles what they take in the file, adds the rest, and returns the total.
fn account_for_packaging(bundle: &Bundle, breakdowns: &mut Breakdowns) -> Bytes {
    let payloads = breakdowns.targets.inflated();
    let inflated = bundle.compression().map_or(bundle.size, |header| header.inflated_size).max(payloads);
    // Padding compresses to nothing, so the stream is all put down to the payloads.
    let stored_payloads = match bundle.compression() {
        Some(header) if payloads > 0 => bundle.size - header.size(),
        _ => payloads.min(bundle.size),
    };
    breakdowns.share(stored_payloads);
    let rest = Bytes { stored: bundle.size - stored_payloads, inflated: inflated - payloads };
    let table = match bundle.container {
        Container::Bundle => plain::table_size(bundle.entries.iter().map(|entry| &entry.id)).min(rest.inflated),
        _ => rest.inflated,
    };
    let headers = Bytes { stored: if bundle.compression().is_some() { rest.stored } else { table }, inflated: table };
    let padding = Bytes { stored: rest.stored - headers.stored, inflated: rest.inflated - table };
    breakdowns.add_outside_code(ledger::PACKAGING, "headers", headers);
    breakdowns.add_outside_code(ledger::PACKAGING, "padding", padding);
    Bytes { stored: bundle.size, inflated }
}
