//! Files that are valid, and that a ROCm release cannot read or mishandles.

use super::{Fault, Question, Rule};
use crate::{
    Artifact,
    base::{bytes, words},
    format::bundle::compressed,
    model::{
        artifact::{Bundle, Entry, Storage},
        runtime::{Delivery, EntryTable, Library, Obstacle, Release, TABLE_WINDOW, TooOld, Version},
    },
    target::{EntryId, Gpu, OffloadKind},
};

/// Earlier releases skip standard IDs too, so they count only if the user names one.
const OLDEST_BY_DEFAULT: Version = Version(5, 6);

pub(super) const HOLLOW_ARCHIVE_FIX: &str = "Delete that archive, or use ROCm 10.1 or later, which searches past it.";

pub(super) fn check(artifact: &Artifact, library: &Library, question: &Question<'_>, faults: &mut Vec<Fault>) {
    let rocm = question.options.rocm;
    for table in &library.tables {
        let Some(bundle) = artifact.bundles.get(table.index) else { continue };
        for (entry, reason) in unreadable_entries(table, question.release) {
            if rocm.is_some() {
                faults.push(too_old(&reason, rocm).in_entry(bundle, entry));
            } else if reason.since.is_none() && reason.is_unloadable && question.gpus.is_empty() {
                let message = format!("no known ROCm release reads {}", reason.what);
                faults.push(Fault::new(Rule::UnknownVersion, message).in_entry(bundle, entry));
            }
        }
        if matches!(table.delivery, Delivery::Plain | Delivery::Compressed(_)) {
            let entries = table.targets().map(|(_, entry, _)| entry);
            let entries: Vec<&Entry> = entries.filter(|entry| entry.id.offload_kind() != OffloadKind::OpenMp).collect();
            for entry in &entries {
                faults.extend(spelling(table, entry, rocm).map(|fault| fault.in_entry(bundle, entry)));
            }
            check_rivals(bundle, &entries, faults);
            check_storage(bundle, table, faults);
        }
        if artifact.is_split() {
            check_split(bundle, table, question, faults);
        }
    }
}

/// The GPUs that the release which was asked about does not know, whatever code there is for them.
pub(super) fn unknown_gpus(question: &Question<'_>) -> Vec<Fault> {
    let Some(rocm) = question.options.rocm else { return Vec::new() };
    let mut faults = Vec::new();
    for gpu in &question.gpus {
        let Some(support) = gpu.target().processor().map(|processor| processor.runtime) else { continue };
        if support.is_possible_in(rocm) {
            continue;
        }
        let fix = match support.dropped.filter(|dropped| rocm >= *dropped) {
            Some(dropped) => format!("Use a ROCm release before {dropped}."),
            None => format!("Use ROCm {} or later.", support.confirmed.unwrap_or(Release::newest().since)),
        };
        let fault = Fault::new(Rule::RuntimeTooOld, format!("ROCm {rocm} does not know")).caused_by(&fix).with_fix(fix);
        faults
            .push(fault.with_symptom("The runtime drops the GPU, and reports that there is no device.").ending_in(gpu));
    }
    faults
}

pub(super) fn too_old(too_old: &TooOld, rocm: Option<Version>) -> Fault {
    let TooOld { what, since, avoid, doubt, .. } = too_old;
    let obstacle = Some(Obstacle::TooOld(too_old.clone()));
    let message = match rocm {
        Some(rocm) => format!("ROCm {rocm} cannot read {what}"),
        None => format!("no known ROCm release reads {what}"),
    };
    let newer = since.map(|since| format!(", or ask for ROCm {since} or later")).unwrap_or_default();
    let fault = Fault::new(Rule::RuntimeTooOld, message).with_fix(format!("Build {avoid}{newer}."));
    Fault { detail: doubt.map(|doubt| format!("unconfirmed: {doubt}")), obstacle, ..fault }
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

fn check_storage(bundle: &Bundle, table: &EntryTable, faults: &mut Vec<Fault>) {
    let Storage::Compressed(stored, header) = &bundle.storage else {
        let size = table.table_end(usize::MAX);
        if size > TABLE_WINDOW {
            let message = format!("an entry table is longer than the {TABLE_WINDOW} bytes that HIP reads");
            let detail = format!("{} take {size} bytes", words::count(table.entries.len(), "entry"));
            faults.push(Fault::new(Rule::LongEntryTable, message).with_detail(detail).in_bundle(bundle));
        }
        return;
    };
    if header.version == 1 {
        let message = "a compressed bundle has header v1, which states no length";
        faults.push(Fault::new(Rule::CompressedV1, message).in_bundle(bundle));
    }
    if let Some(at) = memchr::memmem::find(bytes::tail(stored, header.size()), compressed::MAGIC) {
        let fault = Fault::new(Rule::MagicInStream, "a compressed stream happens to hold the bytes CCOB");
        faults.push(
            fault.with_detail(format!("at offset {:#x}", bundle.offset + header.size() + at as u64)).in_bundle(bundle),
        );
    }
}

fn check_split(bundle: &Bundle, table: &EntryTable, question: &Question<'_>, faults: &mut Vec<Fault>) {
    let Some(storage) = bundle.kpack() else { return };
    let disabled =
        question.environment.get("ROCM_KPACK_DISABLE").is_some_and(|value| !value.is_empty() && value != "0");
    if disabled && !question.gpus.is_empty() {
        let fault = Fault::new(
            Rule::KpackArchiveMissing,
            "the device code is in kpack archives, and ROCM_KPACK_DISABLE is set",
        );
        let symptom = "Every launch fails; the log says \"kpack_load_code_object failed with error: 8\".";
        faults.push(fault.with_symptom(symptom).with_fix("Unset ROCM_KPACK_DISABLE.").in_bundle(bundle));
    } else if storage.archives.is_empty() {
        let fault = Fault::new(Rule::KpackArchiveMissing, "the device code is in kpack archives, and none was found");
        faults.push(fault.with_detail(format!("looked for {}", words::join(&*storage.search_paths))).in_bundle(bundle));
    } else if bundle.entries.is_empty() {
        let message = "the kpack archives have no code under the index that the library asks for";
        let detail = format!("{} is not in {}", storage.key, words::join_some(&*storage.archives, 3));
        faults.push(Fault::new(Rule::KpackIndexMissing, message).with_detail(detail).in_bundle(bundle));
    }
    // Where a release is named, this is an error or nothing.
    if question.options.rocm.is_some() {
        return;
    }
    for gpu in table.targets().flat_map(|(.., target)| Gpu::all_released(target)) {
        let chosen = table.choose(&gpu, question.release).ok().and_then(|pick| pick.entry.target.as_ref());
        if let Some(archive) = chosen.and_then(|target| table.hollow_archive_before(target, &gpu)) {
            let fault = Fault::new(
                Rule::KpackArchiveHollow,
                "before ROCm 10.1, the search stops at an archive that lacks the code for",
            );
            faults.push(fault.with_detail(archive).in_bundle(bundle).ending_in(&gpu));
        }
    }
}
