//! Rewriting one file or archive member: which bundles may move, and by which format's code.

mod coff;
mod elf;
mod pe;

use std::{collections::BTreeSet, ops::Range};

use object::{BinaryFormat, FileKind, ObjectKind};

use super::{
    edits::Edits,
    plan::{Action, Plan, common_alignment},
    run::{self, Moves},
};
use crate::{
    Artifact, Error, Result,
    analysis::launch::{self, Wrapper},
    base::{bytes, words},
    format::{
        bundle::Pieces,
        host::{HostFile, Section, entry_sections},
    },
    model::artifact::{Bundle, Container, Host},
};

/// A host file's section of bundles, and what replaces it.
struct SectionChange<'a> {
    /// The host file.
    data: &'a [u8],
    /// Where the section lies in it.
    range: Range<u64>,
    run: Pieces<'a>,
    moves: Moves,
    wrappers: Vec<Wrapper>,
}

fn damaged(error: object::Error) -> Error {
    Error::damaged("the host file", error)
}

/// Marks the bundles that may not move. Only those that wrappers point at have references that can all be found.
pub(super) fn pin(artifact: &Artifact, plans: &mut [Plan<'_>]) -> Result<()> {
    for plans in plans.chunk_by_mut(|one, next| one.bundle.host == next.bundle.host) {
        let Some(host) = plans.first().and_then(|plan| artifact.hosts.get(plan.bundle.host?)) else { continue };
        let section = |bundle: &'_ Bundle, is: fn(&Section<'_>) -> bool| {
            bundle.section.as_deref().is_some_and(|name| is(&Section::named(name)))
        };
        let in_fatbin = |bundle: &Bundle| section(bundle, |it| it.is_hip_fatbin());
        let mut fatbin_is_movable = is_resizable(host);
        if fatbin_is_movable && plans.iter().any(|plan| in_fatbin(plan.bundle)) {
            let wrappers = launch::wrappers(&host.data).map_err(|error| error.in_member(host.member.as_deref()))?;
            let pointees: foldhash::HashSet<u64> = wrappers.iter().filter_map(Wrapper::pointee_offset).collect();
            let is_orphan = |bundle: &Bundle| in_fatbin(bundle) && !pointees.contains(&(bundle.offset - host.offset));
            fatbin_is_movable = !plans.iter().any(|plan| is_orphan(plan.bundle));
        }
        for plan in plans {
            let is_for_the_linker =
                plan.bundle.container == Container::Sections || section(plan.bundle, |it| it.is_offloading());
            let is_movable = is_for_the_linker || (fatbin_is_movable && in_fatbin(plan.bundle));
            plan.is_pinned = !is_movable;
        }
    }
    Ok(())
}

fn is_resizable(host: &Host) -> bool {
    match host.description.format {
        BinaryFormat::Elf => elf::parse_header(&host.data).is_ok(),
        BinaryFormat::Pe => FileKind::parse(&*host.data) == Ok(FileKind::Pe64),
        _ => true,
    }
}

/// Rewrites `data`, which is all of `artifact` or one member of it. `plans` are those of its bundles.
pub(super) fn rewrite_file<'a>(artifact: &'a Artifact, data: &'a [u8], plans: &'a [Plan<'_>]) -> Result<Pieces<'a>> {
    let Some(changed) = plans.iter().find(|plan| plan.changes()) else { return Ok(Pieces::of(data)) };
    let Some(host) = changed.bundle.host.and_then(|index| artifact.hosts.get(index)) else {
        let start = bytes::offset_in(&artifact.data, data);
        let (run, _) = lay_out(artifact, start..start + data.len() as u64, &plans.iter().collect::<Vec<_>>())?;
        return Ok(run);
    };
    if plans.iter().any(|plan| plan.changes() && plan.bundle.container == Container::Sections) {
        return edit_entry_sections(host, plans);
    }
    let mut edits = Edits::new(&host.data);
    let (pinned, movable): (Vec<_>, Vec<_>) = plans.iter().partition(|plan| plan.is_pinned);
    for plan in pinned.into_iter().filter(|plan| plan.changes()) {
        let start = plan.bundle.offset - host.offset;
        edits.replace(start..start + plan.bundle.size, in_place(artifact, plan)?);
    }
    if let Some(change) = section_change(artifact, host, &movable)? {
        match host.description.format {
            BinaryFormat::Elf => elf::resize(change, &mut edits)?,
            BinaryFormat::Pe => pe::resize(change, &mut edits)?,
            _ => coff::resize(change, &mut edits)?,
        }
    }
    edits.finish()
}

/// The new bytes of a pinned bundle, as many as it had.
fn in_place<'a>(artifact: &'a Artifact, plan: &'a Plan<'_>) -> Result<Pieces<'a>> {
    let mut bytes = plan.bytes(&artifact.data)?;
    if let Some(excess @ 1..) = bytes.size().checked_sub(plan.bundle.size) {
        return Err(plan.bundle.locate(Error::refused(format!(
            "this bundle would grow by {}, and it cannot move: host code may rely on its address and size",
            words::size(excess)
        ))));
    }
    bytes.pad_to(plan.bundle.size);
    Ok(bytes)
}

/// Bundles stay as aligned as they were among themselves. LLVM allows no gap between OffloadBinaries.
fn lay_out<'a>(artifact: &'a Artifact, range: Range<u64>, plans: &[&'a Plan<'_>]) -> Result<(Pieces<'a>, Moves)> {
    let offset = |plan: &&Plan<'_>| {
        if plan.bundle.container == Container::OffloadBinary { 1 } else { plan.bundle.offset - range.start }
    };
    let alignment = common_alignment(plans.iter().map(offset));
    run::lay_out(&artifact.data, range, plans, alignment.into())
}

/// The one section whose size changes, if there is one.
fn section_change<'a>(
    artifact: &'a Artifact,
    host: &'a Host,
    plans: &[&'a Plan<'_>],
) -> Result<Option<SectionChange<'a>>> {
    let Some(first) = plans.iter().find(|plan| plan.changes()) else { return Ok(None) };
    let holds =
        |section: &Section<'_>, plan: &Plan<'_>| range_of(section).contains(&(plan.bundle.offset - host.offset));
    let section = HostFile::parse(&host.data)?.sections.into_iter().find(|section| holds(section, first));
    let section = section.ok_or_else(|| Error::damaged("the host file", "its sections overlap"))?;
    if section.is_offloading() && host.description.kind != ObjectKind::Relocatable {
        return Err(Error::refused("linked OpenMP images cannot be rewritten; change the objects and link them again"));
    }
    let (inside, outside): (Vec<_>, Vec<_>) = plans.iter().copied().partition(|plan| holds(&section, plan));
    if outside.into_iter().any(Plan::changes) {
        return Err(several_sections());
    }
    let range = range_of(&section);
    let (run, moves) = lay_out(artifact, host.offset + range.start..host.offset + range.end, &inside)?;
    Ok(Some(SectionChange { data: &host.data, range, run, moves, wrappers: launch::wrappers(&host.data)? }))
}

fn range_of(section: &Section<'_>) -> Range<u64> {
    section.offset..section.offset + section.data.len() as u64
}

fn several_sections() -> Error {
    Error::refused("device code would change in several sections, and only one can be rewritten")
}

/// In an object built with `-fgpu-rdc`, each entry is a section of its own.
fn edit_entry_sections<'a>(host: &'a Host, plans: &'a [Plan<'_>]) -> Result<Pieces<'a>> {
    if host.description.kind != ObjectKind::Relocatable {
        return Err(Error::refused("bundle sections can be changed only in an object"));
    }
    let (mut staying, mut leaving, mut added) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for plan in plans {
        if plan.changes() && plan.bundle.container != Container::Sections {
            return Err(several_sections());
        }
        for (entry, action) in plan.entries() {
            let offsets = if matches!(action, Action::Keep) { &mut staying } else { &mut leaving };
            offsets.insert(plan.bundle.offset + entry.offset - host.offset);
        }
        added.extend(plan.new_entries());
    }
    for section in HostFile::parse(&host.data)?.sections {
        let holds_any = |offsets: &BTreeSet<u64>| offsets.range(range_of(&section)).next().is_some();
        if holds_any(&staying) && holds_any(&leaving) {
            return Err(Error::refused(
                "merged objects share a section, and only some of them change; rewrite them before merging",
            ));
        }
    }
    entry_sections::edit(&host.data, |offset| leaving.contains(&offset), &added)
}
