//! Does every bundle have code for the GPUs that are required, and for those that its neighbours serve?

use std::collections::{BTreeMap, BTreeSet};

use super::{Fault, Options, Rule, support};
use crate::{
    Artifact,
    base::words,
    model::runtime::{EntryTable, Form, Library, Obstacle, Release, TooOld},
    target::{Gpu, TargetId},
};

/// More GPUs than there are. It keeps a file with thousands of made-up targets from taking quadratic time.
const MOST_GPUS: usize = 256;

/// The tables of one library that fail some GPUs, by position, and why.
type Gap = (Vec<usize>, Obstacle);

/// `artifact` is the file that `library` was made from, unless it is a directory.
pub(super) fn check(library: &Library, artifact: Option<&Artifact>, options: &Options, faults: &mut Vec<Fault>) {
    let release = Release::of(options.rocm);
    let required: BTreeSet<Gpu> = options.require.iter().flat_map(Gpu::all_released).collect();
    let mut gaps: BTreeMap<(Rule, Gap), Vec<TargetId>> = BTreeMap::new();
    for gpu in required.iter().chain(served_unevenly(library).difference(&required)) {
        let is_required = required.contains(gpu);
        let mut by_obstacle: BTreeMap<Obstacle, Vec<usize>> = BTreeMap::new();
        for (position, table) in library.tables.iter().enumerate() {
            match table.choose(gpu, release) {
                Err(Obstacle::TooOld(too_old)) if is_required => {
                    // With `--rocm`, what no GPU can use is already reported for each file.
                    let is_same = |(_, reason): (_, TooOld)| reason == too_old;
                    if options.rocm.is_none() || !support::unreadable_entries(table, release).any(is_same) {
                        let fault = support::too_old(&too_old, options.rocm);
                        faults.push(Fault { target: Some(gpu.short_name()), ..fault });
                    }
                }
                // A bundle with no entry at all is a fault of another rule.
                Err(Obstacle::NoCode | Obstacle::Features(_)) if !is_required && table.entries.is_empty() => {}
                Err(obstacle) if is_required || matches!(obstacle, Obstacle::NoCode | Obstacle::Features(_)) => {
                    by_obstacle.entry(obstacle).or_default().push(position);
                }
                _ => {}
            }
        }
        let rule = if is_required { Rule::TargetMissing } else { Rule::UnevenCoverage };
        for (obstacle, positions) in by_obstacle {
            gaps.entry((rule, (positions, obstacle))).or_default().push(gpu.short_name());
        }
    }
    let mut kernels = BTreeMap::new();
    for (cause, ((rule, (positions, obstacle)), targets)) in gaps.into_iter().enumerate() {
        let tables: Vec<&EntryTable> = positions.iter().filter_map(|position| library.tables.get(*position)).collect();
        let fault = describe(rule, library, &tables, &obstacle).caused_by(format!("{cause:06}"));
        let Some(artifact) = artifact.filter(|_| tables.len() < library.tables.len()) else {
            faults.extend(targets.iter().map(|target| fault.clone().ending_in(target)));
            continue;
        };
        for bundle in tables.iter().filter_map(|table| artifact.bundles.get(table.index)) {
            let names = kernels.entry(bundle.index).or_insert_with(|| bundle.kernel_names());
            for fault in targets.iter().map(|target| fault.clone().in_bundle(bundle).ending_in(target)) {
                faults.extend(names.iter().map(|name| fault.clone().for_kernel(name)));
                faults.extend(names.is_empty().then_some(fault));
            }
        }
    }
}

/// The GPUs of the targets that some tables have and others lack.
fn served_unevenly(library: &Library) -> BTreeSet<Gpu> {
    let mut offered: BTreeMap<&TargetId, usize> = BTreeMap::new();
    for table in &library.tables {
        let targets: BTreeSet<_> = table.targets().map(|(.., target)| target).collect();
        targets.into_iter().for_each(|target| *offered.entry(target).or_default() += 1);
    }
    offered.retain(|target, count| *count < library.tables.len() && target.name().starts_with("gfx"));
    offered.into_keys().take(MOST_GPUS).flat_map(Gpu::all_released).collect()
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
        _ => fault.with_detail(obstacle.to_string()).with_fix("Put right the entry that the details name."),
    }
}
