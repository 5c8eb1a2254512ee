//! Rewriting one file or archive member: what can be done safely, and by which format's code.

use std::collections::BTreeSet;

use object::{BinaryFormat, ObjectKind};

use super::{
    Plan, coff, elf,
    plan::common_alignment,
    run::{self, Moves},
};
use crate::{
    Artifact, Error, Result,
    analysis::launch::{self, Wrapper},
    base::bytes,
    format::{
        bundle::Pieces,
        host::{HostFile, Section},
    },
    model::artifact::{Container, Host},
};

/// A host file's section of bundles, and what replaces it.
pub(super) struct Job<'a> {
    /// The host file.
    pub data: &'a [u8],
    pub section: Section<'a>,
    pub run: Pieces<'a>,
    pub moves: Moves,
    pub wrappers: Vec<Wrapper>,
}

/// Rewrites `data`, which is all of `artifact` or one member of it. `plans` are those of its bundles.
pub(super) fn rewrite_file<'a>(artifact: &'a Artifact, data: &'a [u8], plans: &'a [Plan<'_>]) -> Result<Pieces<'a>> {
    let Some(changed) = plans.iter().find(|plan| plan.changes()) else { return Ok(Pieces::of(data)) };
    match changed.bundle.host.and_then(|index| artifact.hosts.get(index)) {
        Some(host) if changed.bundle.container == Container::Sections => remove_entry_sections(host, plans),
        Some(host) => rewrite_host(artifact, host, plans),
        None => lay_out(artifact, bytes::offset_in(&artifact.data, data), data, plans).map(|(run, _)| run),
    }
}

/// Bundles stay as aligned as they were among themselves. LLVM allows no gap between OffloadBinaries.
fn lay_out<'a>(artifact: &'a Artifact, start: u64, old: &[u8], plans: &'a [Plan<'_>]) -> Result<(Pieces<'a>, Moves)> {
    let offset = |plan: &Plan<'_>| {
        if plan.bundle.container == Container::OffloadBinary { 1 } else { plan.bundle.offset - start }
    };
    run::lay_out(
        &artifact.data,
        start..start + old.len() as u64,
        plans,
        common_alignment(plans.iter().map(offset)).into(),
    )
}

fn rewrite_host<'a>(artifact: &'a Artifact, host: &'a Host, plans: &'a [Plan<'_>]) -> Result<Pieces<'a>> {
    let rewrite = match (host.description.format, host.description.kind) {
        (BinaryFormat::Elf, _) => elf::rewrite,
        (BinaryFormat::Coff, ObjectKind::Relocatable) => coff::rewrite,
        _ => return Err(Error::refused("a linked PE image cannot be pruned; prune its objects and link them again")),
    };
    let (section, plans) = changing_section(host, plans)?;
    let wrappers = launch::wrappers(&host.data)?;
    let pointees: foldhash::HashSet<u64> = wrappers.iter().filter_map(Wrapper::pointee_offset).collect();
    let is_orphan =
        |plan: &&Plan<'_>| section.is_hip_fatbin() && !pointees.contains(&(plan.bundle.offset - host.offset));
    if let Some(orphan) = plans.iter().find(is_orphan) {
        let reason =
            "no HIP wrapper points at this bundle, so code may rely on its address or size, which would change";
        return Err(orphan.bundle.locate(Error::refused(reason)));
    }
    let (run, moves) = lay_out(artifact, host.offset + section.offset, section.data, plans)?;
    rewrite(Job { data: &host.data, section, run, moves, wrappers })
}

/// The one section whose bundles change, and their plans.
fn changing_section<'a, 'p>(host: &'a Host, plans: &'a [Plan<'p>]) -> Result<(Section<'a>, &'a [Plan<'p>])> {
    let holds = |section: &Section<'_>, plan: &Plan<'_>| {
        (section.offset..section.offset + section.data.len() as u64).contains(&(plan.bundle.offset - host.offset))
    };
    let first = plans.iter().position(Plan::changes).unwrap_or_default();
    let mut sections = HostFile::parse(&host.data)?.sections.into_iter();
    let Some(section) = sections.find(|section| plans.get(first).is_some_and(|plan| holds(section, plan))) else {
        return Err(Error::refused("this file has no section table, so what points at its bundles cannot be found"));
    };
    let is_linked = host.description.kind != ObjectKind::Relocatable;
    if section.is_offloading() && is_linked {
        return Err(Error::refused("linked OpenMP images cannot be pruned; prune the objects and link them again"));
    }
    if !section.is_hip_fatbin() && !section.is_offloading() {
        let name = section.name;
        return Err(Error::refused(format!(
            "the device code in {name} cannot be rewritten: host code may rely on its size"
        )));
    }
    let mut runs =
        plans.chunk_by(|a, b| holds(&section, a) == holds(&section, b)).filter(|run| run.iter().any(Plan::changes));
    match (runs.next(), runs.next()) {
        (Some(inside), None) => Ok((section, inside)),
        _ => Err(several_sections()),
    }
}

fn several_sections() -> Error {
    Error::refused("device code would change in several sections, and only one can be rewritten")
}

fn remove_entry_sections<'a>(host: &'a Host, plans: &[Plan<'_>]) -> Result<Pieces<'a>> {
    if host.description.format != BinaryFormat::Elf || host.description.kind != ObjectKind::Relocatable {
        return Err(Error::refused("bundle sections can be removed only from an ELF object"));
    }
    if plans.iter().any(|plan| plan.changes() && plan.bundle.container != Container::Sections) {
        return Err(several_sections());
    }
    let offsets = |staying: bool| -> BTreeSet<u64> {
        let entries = plans.iter().flat_map(|plan| plan.entries().map(move |(entry, stays)| (plan, entry, stays)));
        let chosen = entries.filter(|(.., stays)| *stays == staying);
        chosen.map(|(plan, entry, _)| plan.bundle.offset + entry.offset - host.offset).collect()
    };
    let (staying, leaving) = (offsets(true), offsets(false));
    for section in HostFile::parse(&host.data)?.sections {
        let range = section.offset..section.offset + section.data.len() as u64;
        if staying.range(range.clone()).next().is_some() && leaving.range(range).next().is_some() {
            return Err(Error::refused(
                "merged objects share a section, and only some need it; prune them before merging",
            ));
        }
    }
    elf::remove_sections(&host.data, &leaving)
}
