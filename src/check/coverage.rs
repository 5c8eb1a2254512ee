//! Does every bundle have code for the GPUs that are required, and for those that its neighbours serve?

use std::collections::{BTreeMap, BTreeSet};

use super::{Fault, Question, Rule, fault::Grouping, support};
use crate::{
    Artifact,
    base::words,
    model::runtime::{EntryTable, Form, Library, Obstacle, TooOld},
    target::{Gpu, TargetId},
};

/// More GPUs than there are. It keeps a file with thousands of made-up targets from taking quadratic time.
const MOST_GPUS: usize = 256;

/// The tables of one library that fail some GPUs, by position, and why.
type Gap = (Vec<usize>, Obstacle);

/// `artifact` is the file that `library` was made from, unless it is a directory.
pub(super) fn check(library: &Library, artifact: Option<&Artifact>, question: &Question<'_>, faults: &mut Vec<Fault>) {
    let mut gaps: BTreeMap<(Rule, Gap), Vec<Gpu>> = BTreeMap::new();
    let uneven = if question.is_focused() { BTreeSet::new() } else { served_unevenly(library) };
    for gpu in question.gpus.union(&uneven) {
        let is_required = question.gpus.contains(gpu);
        for (obstacle, positions) in obstacles(library, gpu, question) {
            match obstacle {
                Obstacle::TooOld(too_old) if is_required => {
                    report_too_old(library, &positions, &too_old, gpu, question, faults)
                }
                _ if is_required => {
                    gaps.entry((Rule::TargetMissing, (positions, obstacle))).or_default().push(gpu.clone())
                }
                Obstacle::NoCode | Obstacle::Features(_) => {
                    gaps.entry((Rule::UnevenCoverage, (positions, obstacle))).or_default().push(gpu.clone());
                }
                _ => {}
            }
        }
    }
    let mut kernels = BTreeMap::new();
    for (number, ((rule, (positions, obstacle)), gpus)) in gaps.into_iter().enumerate() {
        let tables: Vec<&EntryTable> = positions.iter().filter_map(|position| library.tables.get(*position)).collect();
        let fault = describe(rule, library, &tables, &obstacle);
        let fault = Fault { cause: Some(Grouping::Number(number)), obstacle: Some(obstacle), ..fault };
        let Some(artifact) = artifact.filter(|_| tables.len() < library.tables.len()) else {
            faults.extend(gpus.iter().map(|gpu| fault.clone().ending_in(gpu)));
            continue;
        };
        for bundle in tables.iter().filter_map(|table| artifact.bundles.get(table.index)) {
            let names = kernels.entry(bundle.index).or_insert_with(|| bundle.kernel_names());
            for fault in gpus.iter().map(|gpu| fault.clone().in_bundle(bundle).ending_in(gpu)) {
                faults.extend(names.iter().map(|name| fault.clone().for_kernel(name)));
                if names.is_empty() {
                    faults.push(fault);
                }
            }
        }
    }
}

/// What keeps `gpu` from the code of some tables, each with their positions.
fn obstacles(library: &Library, gpu: &Gpu, question: &Question<'_>) -> BTreeMap<Obstacle, Vec<usize>> {
    let mut obstacles: BTreeMap<Obstacle, Vec<usize>> = BTreeMap::new();
    for (position, table) in library.tables.iter().enumerate() {
        // A bundle that no kpack archive has is a fault of another rule.
        let is_lost = table.entries.is_empty() && library.form == Form::File;
        if !is_lost && let Err(obstacle) = table.choose(gpu, question.release) {
            obstacles.entry(obstacle).or_default().push(position);
        }
    }
    obstacles
}

fn report_too_old(
    library: &Library,
    positions: &[usize],
    too_old: &TooOld,
    gpu: &Gpu,
    question: &Question<'_>,
    faults: &mut Vec<Fault>,
) {
    let rocm = question.options.rocm;
    for table in positions.iter().filter_map(|position| library.tables.get(*position)) {
        // With `--rocm`, what no GPU can use is already reported for each file.
        let mut unreadable = support::unreadable_entries(table, question.release);
        let is_reported = rocm.is_some() && unreadable.any(|(_, reason)| reason == *too_old);
        if !is_reported || (library.form != Form::File && question.is_focused()) {
            let bundle = (positions.len() < library.tables.len()).then_some(table.index);
            faults.push(Fault { bundle, ..support::too_old(too_old, rocm).for_gpu(gpu) });
        }
    }
}

/// The GPUs that some code of `library` is for, as they would run it.
pub(super) fn served(library: &Library) -> BTreeSet<Gpu> {
    let targets = library.targets().into_iter().filter(|target| target.name().starts_with("gfx"));
    targets.take(MOST_GPUS).flat_map(Gpu::all_released).collect()
}

/// The GPUs of the targets that some tables have and others lack.
fn served_unevenly(library: &Library) -> BTreeSet<Gpu> {
    let mut holders: BTreeMap<&TargetId, usize> = BTreeMap::new();
    for table in &library.tables {
        let targets: BTreeSet<_> = table.targets().map(|(.., target)| target).collect();
        for target in targets {
            *holders.entry(target).or_default() += 1;
        }
    }
    holders.retain(|target, count| *count < library.tables.len() && target.name().starts_with("gfx"));
    holders.into_keys().take(MOST_GPUS).flat_map(Gpu::all_released).collect()
}

fn describe(rule: Rule, library: &Library, tables: &[&EntryTable], obstacle: &Obstacle) -> Fault {
    let lack = if *obstacle == Obstacle::NoCode { "no code for" } else { "no usable code for" };
    let subject = match (library.form, tables.len(), library.tables.len()) {
        (Form::Tensile, ..) if *obstacle == Obstacle::NoCode => {
            "the Tensile library has no index with code for".to_owned()
        }
        (Form::Tensile, ..) => format!("the Tensile library has {lack}"),
        (_, odd, all) if odd == all => format!("there is {lack}"),
        (_, 1, all) => format!("1 of {all} bundles has {lack}"),
        (_, odd, all) => format!("{odd} of {all} bundles have {lack}"),
    };
    let fault = Fault::new(rule, if rule == Rule::TargetMissing { format!("{subject} the required") } else { subject });
    let symptom = "On such a GPU, rocBLAS aborts and hipBLASLt fails with \"Cannot read ... TensileLibrary\".";
    let fault = Fault { symptom: (library.form == Form::Tensile).then_some(symptom), ..fault };
    let built: BTreeSet<_> = tables.iter().flat_map(|table| table.targets()).map(|(.., target)| target).collect();
    match obstacle {
        Obstacle::NoCode if built.is_empty() => fault,
        Obstacle::NoCode => fault.with_detail(format!("built for {}", words::join(built))),
        Obstacle::Features(_) => fault
            .with_detail(obstacle.to_string())
            .with_fix("Build for the processor with no feature suffix, which runs under either setting."),
        Obstacle::HollowArchive(_) => fault.with_detail(obstacle.to_string()).with_fix(support::HOLLOW_ARCHIVE_FIX),
        _ => fault.with_detail(obstacle.to_string()).with_fix("Put right the entry that the details name."),
    }
}
