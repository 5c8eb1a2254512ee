//! The rules that compare what the host registers and passes with what the device code holds and expects.

mod arguments;
mod coverage;
mod layout;
pub(super) mod linking;
mod names;
mod openmp;
mod twin;
mod unset;
mod wrappers;

use std::{cell::OnceCell, sync::OnceLock};

use foldhash::{HashMap, HashMapExt, HashSet};

use super::{Checked, Question, Rule};
use crate::{
    Artifact, Cause,
    format::{code_object::Kernel, host::HostFile},
    model::artifact::{Bundle, HostModule, HostSide, MachineCode},
};

/// The host side of one artifact.
pub(super) struct Hosts<'a> {
    sides: Vec<HostSide<'a>>,
    /// For each bundle's index, the positions of the sides and modules that point at it.
    by_bundle: HashMap<usize, Vec<(usize, usize)>>,
    /// The strings of the hosts whose code cannot be decoded, sorted by their ends.
    strings: OnceLock<Vec<&'a [u8]>>,
    openmp: openmp::Tables<'a>,
    question: &'a Question<'a>,
}

/// One code object, with its kernels by name.
struct Target<'a> {
    device: &'a MachineCode<'a>,
    /// The place of each in the metadata.
    places: OnceCell<HashMap<&'a str, usize>>,
}

impl<'a> Target<'a> {
    /// Those of `devices` whose metadata is decoded.
    fn all(devices: &'a [MachineCode<'a>]) -> Vec<Self> {
        (devices.iter().filter(|device| device.object.header().why_not_decoded().is_none()))
            .map(|device| Self { device, places: OnceCell::new() })
            .collect()
    }

    fn kernels(&self) -> &'a [Kernel<'a>] {
        &self.device.metadata.kernels
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        let places = self.places.get_or_init(|| self.kernels().iter().map(|it| it.name).zip(0..).collect());
        places.get(name).copied()
    }

    fn kernel(&self, name: &str) -> Option<&'a Kernel<'a>> {
        self.kernels().get(self.place_of(name)?)
    }
}

/// The code objects that have one kernel, each with its version of it.
type Versions<'a> = [(&'a MachineCode<'a>, &'a Kernel<'a>)];

impl<'a> Hosts<'a> {
    /// Reads the host code, and checks what needs no code object.
    pub(super) fn read(artifact: &'a Artifact, question: &'a Question<'a>, checked: &mut Checked) -> Self {
        let openmp = openmp::Tables::read(artifact, checked);
        let mut hosts =
            Self { sides: Vec::new(), by_bundle: HashMap::new(), strings: OnceLock::new(), openmp, question };
        for side in artifact.host_sides() {
            match side {
                Ok(side) => hosts.sides.push(side),
                Err(error) if matches!(error.cause(), Cause::Invalid { .. }) => {
                    checked.summary.leave_unchecked("host file", &error.cause().to_string(), 1);
                }
                Err(error) => checked.errors.push(error),
            }
        }
        for (side_index, side) in hosts.sides.iter().enumerate() {
            coverage::count_host(side, &mut checked.summary);
            for (module_index, module) in side.modules.iter().enumerate() {
                checked.faults.extend(wrappers::check(side.host, module));
                match module.bundle {
                    Some(bundle) => hosts.by_bundle.entry(bundle.index).or_default().push((side_index, module_index)),
                    None => {
                        module.kernels.iter().for_each(|it| coverage::count_arguments(it, &[], &mut checked.summary))
                    }
                }
            }
        }
        hosts
    }

    /// Checks the code objects of one bundle against the modules that point at it.
    pub(super) fn check_bundle(&self, bundle: &Bundle, devices: &[MachineCode<'_>], checked: &mut Checked) {
        self.openmp.check_bundle(bundle, devices, &mut checked.faults);
        let Some(positions) = self.by_bundle.get(&bundle.index) else { return };
        let modules: Vec<&HostModule> =
            positions.iter().filter_map(|&(side, module)| self.sides.get(side)?.modules.get(module)).collect();
        let targets = Target::all(devices);
        names::check_has_code(bundle, &modules, &mut checked.faults);

        let mut versions = Vec::new();
        let mut absent = Vec::new();
        for kernel in modules.iter().flat_map(|module| &module.kernels) {
            find_versions(&targets, kernel.name, &mut versions);
            coverage::count_arguments(kernel, &versions, &mut checked.summary);
            if !kernel.shadowed {
                if versions.len() < targets.len() {
                    absent.push(kernel.name);
                }
                arguments::check(kernel, &versions, &mut checked.faults);
            }
        }
        names::check_absent_kernels(&absent, &self.question.launched, &modules, &targets, &mut checked.faults);
        names::check_variables(&modules, &targets, &mut checked.faults);
        layout::check(&modules, &targets, checked);
        if self.question.options.policy.severity(Rule::ArgUnset).is_some() {
            unset::check(&modules, &targets, checked);
        }
        if positions.iter().filter_map(|(side, _)| self.sides.get(*side)).any(|side| !side.decodable) {
            self.check_without_registrations(&targets, checked);
        }
    }

    /// A kernel with two layouts is a fault only if the host can launch it. Where the registrations cannot be
    /// read, the kernel's name among the host's strings shows that.
    fn check_without_registrations(&self, targets: &[Target<'_>], checked: &mut Checked) {
        let mut versions = Vec::new();
        let mut seen = HashSet::default();
        for kernel in targets.iter().flat_map(Target::kernels).filter(|it| seen.insert(it.name)) {
            find_versions(targets, kernel.name, &mut versions);
            let faults = arguments::between_targets(&versions, None);
            if !faults.is_empty() && self.mentions(kernel.name.as_bytes()) {
                checked.faults.extend(faults);
            }
        }
    }

    /// A string may follow other data with no zero between them, so only its end is certain.
    fn mentions(&self, name: &[u8]) -> bool {
        let strings = self.strings.get_or_init(|| self.read_strings());
        let first = strings.partition_point(|string| string.iter().rev().lt(name.iter().rev()));
        strings.get(first).is_some_and(|string| string.ends_with(name))
    }

    fn read_strings(&self) -> Vec<&'a [u8]> {
        let files =
            self.sides.iter().filter(|side| !side.decodable).filter_map(|side| HostFile::parse(&side.host.data).ok());
        let constants = files
            .flat_map(|file| file.sections)
            .filter(|it| [".rodata", ".rdata", ".data"].iter().any(|name| it.name.starts_with(name)));
        let strings = constants.flat_map(|section| section.data.split(|byte| *byte == 0));
        let mut strings: Vec<_> = strings.filter(|string| !string.is_empty()).collect();
        strings.sort_unstable_by(|one, other| one.iter().rev().cmp(other.iter().rev()));
        strings
    }
}

fn find_versions<'a>(targets: &[Target<'a>], name: &str, versions: &mut Vec<(&'a MachineCode<'a>, &'a Kernel<'a>)>) {
    versions.clear();
    // Targets mostly have their kernels in one order, which spares hashing every long name of each.
    let mut place = 0;
    for target in targets {
        if target.kernels().get(place).is_none_or(|kernel| kernel.name != name) {
            let Some(found) = target.place_of(name) else { continue };
            place = found;
        }
        versions.extend(target.kernels().get(place).map(|kernel| (target.device, kernel)));
    }
}
