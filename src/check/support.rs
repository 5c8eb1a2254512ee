//! Files that are valid, and that a ROCm release cannot read or mishandles.

use super::{Fault, Options, Rule};
use crate::{
    Artifact,
    base::{bytes, words},
    format::bundle::compressed,
    model::{
        artifact::{Bundle, Entry, Storage},
        runtime::{Delivery, EntryTable, Library, Release, TABLE_WINDOW, TooOld, Version},
    },
    target::{EntryId, OffloadKind},
};

/// Earlier releases skip standard IDs too, so they count only if the user names one.
const OLDEST_BY_DEFAULT: Version = Version(5, 6);

pub(super) fn check(artifact: &Artifact, library: &Library, options: &Options, faults: &mut Vec<Fault>) {
    for (table, bundle) in library.tables.iter().filter_map(|it| Some((it, artifact.bundles.get(it.index)?))) {
        if options.rocm.is_some() {
            let unreadable = unreadable_entries(table, Release::of(options.rocm));
            faults.extend(unreadable.map(|(entry, reason)| too_old(&reason, options.rocm).in_entry(bundle, entry)));
        }
        if matches!(table.delivery, Delivery::Plain | Delivery::Compressed(_)) {
            let entries = table
                .targets()
                .map(|(_, entry, _)| entry)
                .filter(|entry| entry.id.offload_kind() != OffloadKind::OpenMp);
            let entries: Vec<&Entry> = entries.collect();
            faults.extend(
                entries.iter().filter_map(|entry| Some(spelling(table, entry, options.rocm)?.in_entry(bundle, entry))),
            );
            check_rivals(bundle, &entries, faults);
            faults.extend(delivery(bundle, table).into_iter().flatten().map(|fault| fault.in_bundle(bundle)));
        }
        faults.extend(lost_in_split(artifact, bundle));
    }
}

pub(super) fn too_old(too_old: &TooOld, rocm: Option<Version>) -> Fault {
    let TooOld { what, since, avoid, doubt, .. } = too_old;
    let message = match rocm {
        Some(rocm) => format!("ROCm {rocm} cannot read {what}"),
        None => format!("no known ROCm release reads {what}"),
    };
    let newer = since.map(|since| format!(", or ask for ROCm {since} or later")).unwrap_or_default();
    let fault = Fault::new(Rule::RuntimeTooOld, message).with_fix(format!("Build {avoid}{newer}."));
    Fault { detail: doubt.map(|doubt| format!("unconfirmed: {doubt}")), ..fault }
}

/// SPIR-V beside machine code is not among them: it is a fallback, which an older runtime passes over.
pub(super) fn unreadable_entries<'a>(
    table: &'a EntryTable,
    release: &'a Release,
) -> impl Iterator<Item = (&'a Entry, TooOld)> {
    let has_machine_code = table.targets().any(|(.., target)| !target.is_spirv());
    let needed = table.targets().filter(move |(.., target)| !has_machine_code || !target.is_spirv());
    needed.filter_map(|(_, entry, _)| Some((entry, table.too_new(entry, release)?)))
}

fn spelling(table: &EntryTable, entry: &Entry, rocm: Option<Version>) -> Option<Fault> {
    let standard = EntryTable::standard_id(entry).filter(|standard| *standard != entry.id)?;
    let readers = Release::since(rocm.unwrap_or(OLDEST_BY_DEFAULT)).filter(|it| table.too_new(entry, it).is_none());
    let mut failing = readers.filter(|release| table.matcher(release).is_some_and(|matcher| !matcher.reads(entry)));
    let first = failing.next()?.since;
    let last = failing.last().map_or(first, |release| release.since);
    let releases = match Release::first(|release| release.since > last) {
        Some(next) => format!("ROCm from {first} until {next}"),
        None => format!("ROCm from {first} on"),
    };
    let fault = Fault::new(Rule::IdSpelling, format!("{releases} does not match the spelling of some entry IDs"));
    Some(fault.with_detail(format!("{} should be {standard}", entry.id)))
}

fn check_rivals(bundle: &Bundle, entries: &[&Entry], faults: &mut Vec<Fault>) {
    for (first, second) in EntryId::rivals(&entries.iter().map(|entry| &entry.id).collect::<Vec<_>>()) {
        let Some((first, second)) = entries.get(first).zip(entries.get(second)) else { continue };
        let message = format!("the entries for {} and {} both fit one GPU", first.label(), second.label());
        faults.push(Fault::new(Rule::AmbiguousEntries, message).in_entry(bundle, second));
    }
}

fn delivery(bundle: &Bundle, table: &EntryTable) -> [Option<Fault>; 2] {
    let Storage::Compressed(stored, header) = &bundle.storage else {
        let size = table.table_end(usize::MAX);
        let too_long = || {
            Fault::new(
                Rule::LongEntryTable,
                format!("an entry table is longer than the {TABLE_WINDOW} bytes that HIP reads"),
            )
            .with_detail(format!("{} take {size} bytes", words::count(table.entries.len(), "entry")))
        };
        return [(size > TABLE_WINDOW).then(too_long), None];
    };
    let in_stream = |at: usize| {
        Fault::new(Rule::MagicInStream, "a compressed stream happens to hold the bytes CCOB")
            .with_detail(format!("at offset {:#x}", bundle.offset + header.size() + at as u64))
    };
    [
        (header.version == 1)
            .then(|| Fault::new(Rule::CompressedV1, "a compressed bundle has header v1, which states no length")),
        memchr::memmem::find(bytes::tail(stored, header.size()), compressed::MAGIC).map(in_stream),
    ]
}

fn lost_in_split(artifact: &Artifact, bundle: &Bundle) -> Option<Fault> {
    let packed = bundle.kpack().filter(|_| bundle.entries.is_empty() && artifact.is_split())?;
    let fault = if packed.archives.is_empty() {
        Fault::new(Rule::KpackArchiveMissing, "the device code is in kpack archives, and none was found")
            .with_detail(format!("looked for {}", words::join(&*packed.search_paths)))
    } else {
        Fault::new(Rule::KpackIndexMissing, "the kpack archives have no code under the index that the library asks for")
            .with_detail(format!("{} is not in {}", packed.key, words::join_some(&*packed.archives, 3)))
    };
    Some(fault.in_bundle(bundle))
}
