//! Reading the result back, with the readers that every other command uses, and comparing it with the input.

use std::collections::HashSet;

use object::{BinaryFormat, File, Object, ObjectSection, ObjectSegment, SectionKind, read::archive::ArchiveFile};
use rayon::prelude::*;

use super::{archive, plan::Plan};
use crate::{
    Artifact, Blob, Error, Result,
    analysis::launch,
    format::{bundle::compressed::HashCheck, host::Section},
    model::artifact::{Bundle, Container, Host, Kind, in_order},
};

pub(super) fn compare(input: &Artifact, plans: &[Plan<'_>], written: Blob) -> Result<()> {
    let compare = || {
        let output = Artifact::parse("the result".into(), None, written)?;
        expect(output.bundles.len() == plans.len() && output.hosts.len() == input.hosts.len(), "a bundle is missing")?;
        in_order(plans.par_iter().zip(&output.bundles).map(|(plan, bundle)| compare_bundle(plan, bundle)))?;
        let mut changed: Vec<usize> = plans.iter().filter(|it| it.changes()).filter_map(|it| it.bundle.host).collect();
        changed.dedup();
        let hosts = changed.par_iter().filter_map(|index| input.hosts.get(*index).zip(output.hosts.get(*index)));
        in_order(hosts.map(|(old, new)| {
            expect(pointees(input, old)? == pointees(&output, new)?, "a wrapper points at another bundle")?;
            let pinned = plans.iter().filter(|plan| plan.is_zeroed() && plan.bundle.member == old.member);
            compare_sections(old, new, &pinned.filter_map(|plan| plan.bundle.section.as_deref()).collect())
        }))?;
        expect(input.kind != Kind::StaticArchive || index(input)? == index(&output)?, "the symbol index differs")
    };
    let failed = |error| Error::refused(format!("the result failed its check and was not written: {error}"));
    compare().map_err(|error| failed(error).in_file(&input.path))
}

fn expect(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::refused(otherwise)) }
}

fn compare_bundle(plan: &Plan<'_>, bundle: &Bundle) -> Result<()> {
    let differs = |holds, what| expect(holds, what).map_err(|error| bundle.locate(error));
    let mut planned = plan.outcome(&plan.bundle.open(HashCheck::Skip)?)?;
    let mut found: Vec<_> = bundle.entries.iter().collect();
    // New sections come last, whichever entry they replace.
    if bundle.container == Container::Sections {
        planned.sort_by(|(one, _), (other, _)| one.as_str().cmp(other.as_str()));
        found.sort_by_key(|entry| entry.id.as_str());
    }
    differs(planned.iter().map(|(id, _)| id).eq(found.iter().map(|entry| &entry.id)), "its entries differ")?;
    let contents = bundle.open(HashCheck::Skip)?;
    for ((_, payload), entry) in planned.iter().zip(found) {
        differs(**payload == *contents.payload(entry)?, "a payload differs")?;
    }
    Ok(())
}

/// For each wrapper, the position of the bundle that the loader would find behind it.
fn pointees(artifact: &Artifact, host: &Host) -> Result<Vec<Option<usize>>> {
    let bundle = |wrapper: &launch::Wrapper| {
        let launch::Pointee::File { offset, mapped } = wrapper.pointee else { return None };
        let found = artifact.bundles.binary_search_by_key(&(host.offset + offset), |bundle| bundle.offset).ok()?;
        artifact.bundles.get(found).filter(|bundle| bundle.size <= mapped).map(|bundle| bundle.index)
    };
    Ok(launch::wrappers(&host.data)?.iter().map(bundle).collect())
}

/// Every other section keeps its address and size, is still loaded, and keeps its bytes unless they can hold addresses.
///
/// The sections named in `edited` hold pinned bundles that changed.
fn compare_sections(old: &Host, new: &Host, edited: &HashSet<&str>) -> Result<()> {
    let parse = |data| File::parse(data).map_err(|error| Error::damaged("the host file", error));
    let (old, new) = (parse(&*old.data)?, parse(&*new.data)?);
    for before in old.sections() {
        let name = before.name().unwrap_or_default();
        let named = Section::named(name);
        if named.is_hip_fatbin() || named.is_offloading() || named.bundle_entry().is_some() {
            continue;
        }
        let after = new.section_by_index(before.index()).map_err(|_| Error::refused("a section is missing"))?;
        let (old_bytes, new_bytes) = (before.data().unwrap_or_default(), after.data().unwrap_or_default());
        let may_differ = matches!(before.kind(), SectionKind::Metadata | SectionKind::Data)
            || named.is_hip_wrappers()
            || edited.contains(name)
            // Any section of a Windows file can hold pointers, or the debug directory.
            || (old.format() == BinaryFormat::Pe && before.kind() != SectionKind::Text);
        // A table of names may gain some, and the section before the program headers may take in its padding.
        let is_intact = before.address() == after.address()
            && before.size() <= after.size()
            && (may_differ || new_bytes.starts_with(old_bytes))
            && is_loaded(&old, &before) <= is_loaded(&new, &after);
        expect(is_intact, &format!("section {name} differs"))?;
    }
    Ok(())
}

/// Whether the program headers put the section's own bytes at its address.
fn is_loaded(file: &File<'_>, section: &object::Section<'_, '_>) -> bool {
    let Some((offset, size)) = section.file_range().filter(|(_, size)| *size > 0) else { return false };
    file.segments().any(|segment| {
        let (start, length) = segment.file_range();
        let within = section.address().checked_sub(segment.address());
        within.is_some_and(|within| within.saturating_add(size) <= length && offset.checked_sub(start) == Some(within))
    })
}

/// Each symbol of an archive's index, with the name of the member that it leads to.
fn index(artifact: &Artifact) -> Result<Vec<(&[u8], &[u8])>> {
    let read = || {
        let archive = ArchiveFile::parse(&*artifact.data)?;
        let symbols = archive.symbols()?.into_iter().flatten();
        symbols
            .map(|symbol| symbol.and_then(|it| Ok((it.name(), archive.member(it.offset())?.name()))))
            .collect::<Result<_, _>>()
    };
    read().map_err(archive::damaged)
}
