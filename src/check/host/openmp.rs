//! The host's offload entries against each image, by the rules of LLVM's OpenMP runtime.

use std::collections::{BTreeMap, BTreeSet};

use super::{Target, arguments, find_versions, names};
use crate::{
    Artifact,
    analysis::launch::{OffloadTable, offload_tables},
    check::{Checked, Fault, Rule},
    model::artifact::{Bundle, Container, MachineCode},
    target::OffloadKind,
};

const OLDEST_CODE_OBJECT: u32 = 5;

/// The tables of one artifact.
#[derive(Default)]
pub(super) struct Tables<'a> {
    tables: Vec<OffloadTable<'a>>,
    /// For each bundle's index, the positions of the tables whose images it holds.
    by_bundle: BTreeMap<usize, BTreeSet<usize>>,
}

fn is_openmp(bundle: &Bundle) -> bool {
    bundle.container == Container::OffloadBinary
        && bundle.entries.iter().any(|entry| entry.is_amd() && entry.id.offload_kind() == OffloadKind::OpenMp)
}

impl<'a> Tables<'a> {
    pub(super) fn read(artifact: &'a Artifact, checked: &mut Checked) -> Self {
        let mut read = Self::default();
        let bundles: Vec<&Bundle> = artifact.bundles.iter().filter(|it| is_openmp(it) && it.host.is_some()).collect();
        for bundles in bundles.chunk_by(|one, next| one.host == next.host) {
            let Some(host) = bundles.first().and_then(|bundle| artifact.hosts.get(bundle.host?)) else { continue };
            let holding = |image: &u64| {
                let offset = host.offset + image;
                let bundle = bundles.get(bundles.partition_point(|it| it.offset <= offset).checked_sub(1)?)?;
                (offset < bundle.offset + bundle.size).then_some(bundle.index)
            };
            let tables = offload_tables(&host.data).unwrap_or_else(|error| {
                checked.errors.push(error.in_member(host.member.as_deref()));
                Vec::new()
            });
            for table in tables {
                for index in table.images.iter().filter_map(holding) {
                    read.by_bundle.entry(index).or_default().insert(read.tables.len());
                }
                checked.summary.registered_kernels += table.kernels.len();
                checked.summary.target_regions += table.kernels.len();
                checked.summary.registered_variables += table.variables.len();
                read.tables.push(table);
            }
        }
        let regions = checked.summary.target_regions;
        if regions > 0 {
            checked.summary.leave_unchecked(
                "target region",
                "the arguments that the host passes are not read",
                regions,
            );
        }
        let unread = bundles.iter().filter(|bundle| !read.by_bundle.contains_key(&bundle.index)).count();
        if unread > 0 {
            checked.summary.leave_unchecked("OpenMP bundle", "no linked offload entries to compare with", unread);
        }
        read
    }

    pub(super) fn check_bundle(&self, bundle: &Bundle, devices: &[MachineCode<'_>], faults: &mut Vec<Fault>) {
        let Some(positions) = self.by_bundle.get(&bundle.index) else { return };
        faults.extend(devices.iter().filter_map(check_image));
        let (targets, mut versions) = (Target::all(devices), Vec::new());
        for table in positions.iter().filter_map(|position| self.tables.get(*position)) {
            for &name in &table.kernels {
                faults.extend(targets.iter().filter_map(|target| check_kernel(name, target.device)));
                find_versions(&targets, name, &mut versions);
                faults.extend(arguments::between_targets(&versions, None));
            }
            for variable in &table.variables {
                let found = targets.iter().filter_map(|target| names::check_variable(variable, target.device));
                faults.extend(found.map(|fault| {
                    fault.with_symptom(
                        "The OpenMP runtime reports \"Failed to load symbol\", and does not map the variable to the GPU's copy.",
                    )
                }));
            }
        }
    }
}

fn check_image(device: &MachineCode<'_>) -> Option<Fault> {
    let header = device.object.header();
    if device.is_placeholder() {
        let fault = device.fault(Rule::BadEntry, "the OpenMP image is empty, as no object was compiled for its target");
        let fault =
            fault.with_symptom("On such a GPU the target regions run on the host, or fail if offloading is mandatory.");
        return Some(fault.with_fix("Give the same --offload-arch list when compiling and when linking."));
    }
    if header.relocatable {
        let fault = device.fault(Rule::NotLoadable, "the OpenMP image was not linked");
        return Some(fault.with_symptom("The OpenMP runtime refuses the image."));
    }
    let version = header.version().filter(|version| *version < OLDEST_CODE_OBJECT)?;
    Some(device.fault(Rule::OldOpenMpImage, format!("the OpenMP image is code object v{version}")))
}

/// The runtime asks the loader for the descriptor, and does not go by the metadata's name.
fn check_kernel(name: &str, device: &MachineCode<'_>) -> Option<Fault> {
    if device.symbols.get(&format!("{name}.kd")).is_some_and(|symbol| symbol.global) {
        return None;
    }
    let fault = device.fault(Rule::KernelMissing, "the host has target regions that some targets lack");
    Some(
        fault
            .for_kernel(name)
            .with_symptom("The OpenMP runtime reports \"Failed to load kernel\", and the region cannot run on such a GPU.")
            .with_fix("Keep the function that holds the region out of any #if that differs between the host and device passes."),
    )
}
