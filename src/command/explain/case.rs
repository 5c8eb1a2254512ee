//! What a machine adds to the findings: GPUs that get in each other's way, and overrides.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Distributions, Log};
use crate::{
    Inputs,
    check::{self, Examination, Examined, Focus, Level, Options, Pose, Question, Rule, RuleSelector},
    model::{
        hardware::{Device, Machine},
        runtime::{Delivery, EntryTable, Form, Neighbours, Obstacle, Release, Version},
    },
    target::Gpu,
};

/// Everything that the answer depends on.
pub(super) struct Case<'a> {
    pub(super) examination: &'a Examination,
    pub(super) libraries: Vec<CaseLibrary<'a>>,
    pub(super) machine: &'a Machine,
    pub(super) rocm: Option<Version>,
    pub(super) release: &'static Release,
}

/// One library of the case.
pub(super) struct CaseLibrary<'a> {
    pub(super) examined: &'a Examined,
    pub(super) distribution: Option<String>,
    /// For each GPU that was examined, whether no error touches it, and which tables it can use.
    service: HashMap<Gpu, (bool, Vec<bool>)>,
}

/// Why a GPU cannot use a bundle that has sound code for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Interference {
    /// The GPU with this index has no code, and the runtime gives up there.
    Neighbour(usize),
    /// The GPU with this index chooses the one object that all GPUs are given.
    SharedObject(usize),
    /// An override gets it code of another instruction set.
    ForeignCode,
}

/// The machine as the release sees it, and the faults of `inputs` for its GPUs and for all that a setting could make of them.
pub(super) fn examine_for(
    inputs: &Inputs,
    machine: &Machine,
    rocm: Option<Version>,
    log: Option<&Log>,
) -> (Machine, Examination) {
    let (mut machine, release) = (machine.clone(), Release::of(rocm).since);
    for device in &mut machine.devices {
        device.hardware = device.hardware.seen_by(release);
        device.gpu =
            device.gpu.target().processor().map_or(device.gpu.clone(), |posed| device.hardware.posing_as(posed));
    }
    let mut options = Options { rocm, ..Options::default() };
    options.policy.levels.insert(RuleSelector::Rule(Rule::StubKernel), Level::Warn);
    let mut question = Question::new(inputs, &options, Focus::TheirCode);
    let real: BTreeSet<Gpu> = machine.devices.iter().map(|device| device.gpu.clone()).collect();
    question.gpus = variants(&machine);
    question.imagined = question.gpus.difference(&real).cloned().collect();
    question.launched = log.map(|log| log.kernels.clone()).unwrap_or_default();
    for device in &machine.devices {
        let Some(processor) = device.hardware.target().processor() else { continue };
        let stand_ins = device.hardware.stand_ins().into_iter().map(|other| device.hardware.posing_as(other));
        for posed in stand_ins.chain([device.gpu.clone()]).filter(|posed| *posed != device.hardware) {
            let pose = Pose { real: processor, posed };
            if !question.poses.contains(&pose) {
                question.poses.push(pose);
            }
        }
    }
    let examination = check::examine(inputs, &question);
    (machine, examination)
}

/// The GPUs of `machine` as they are, without their overrides, with safe ones, and with XNACK switched.
fn variants(machine: &Machine) -> BTreeSet<Gpu> {
    let mut gpus = BTreeSet::new();
    for Device { hardware, gpu, .. } in &machine.devices {
        gpus.extend([hardware.clone(), gpu.clone()]);
        gpus.extend(hardware.stand_ins().into_iter().map(|other| hardware.posing_as(other)));
        gpus.extend([false, true].into_iter().filter_map(|on| gpu.with_xnack(on)));
    }
    gpus
}

impl CaseLibrary<'_> {
    /// The kernels that would fail because `device` poses as another processor, by what it lacks.
    pub(super) fn risks(&self, device: &Device) -> BTreeMap<&'static str, BTreeSet<String>> {
        let mut kernels: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
        for risk in &self.examined.risks {
            if risk.pose.posed == device.gpu && risk.pose.real.name == device.hardware.target().name() {
                kernels.entry(risk.lack).or_default().insert(risk.kernel.clone());
            }
        }
        kernels
    }
}

impl<'a> Case<'a> {
    pub(super) fn new(
        examination: &'a Examination,
        machine: &'a Machine,
        rocm: Option<Version>,
        distributions: &mut Distributions,
    ) -> Self {
        let gpus = variants(machine);
        let library = |examined: &'a Examined| {
            let service =
                |gpu: &Gpu| (gpu.clone(), (examined.errors(gpu).next().is_none(), examined.usable_tables(gpu)));
            CaseLibrary {
                examined,
                distribution: distributions.of(&examined.library.path),
                service: gpus.iter().map(service).collect(),
            }
        };
        // An error still counts, as it does for `validate`.
        let matters = |it: &&Examined| !it.is_passed_over || gpus.iter().any(|gpu| it.errors(gpu).next().is_some());
        Self {
            examination,
            libraries: examination.judged().filter(matters).map(library).collect(),
            machine,
            rocm,
            release: Release::of(rocm),
        }
    }

    /// For each table of `library`, whether the device at `position` among `devices` can launch any of its kernels.
    pub(super) fn usable(&self, library: &CaseLibrary<'_>, devices: &[Device], position: usize) -> Vec<bool> {
        let tables = &library.examined.library.tables;
        let known = devices.get(position).filter(|device| self.knows(&device.gpu));
        let Some((_, usable)) = known.and_then(|device| library.service.get(&device.gpu)) else {
            return vec![false; tables.len()];
        };
        let is_free = |table| self.interference(library, table, devices, position).is_none();
        tables.iter().zip(usable).map(|(table, is_usable)| *is_usable && is_free(table)).collect()
    }

    /// What works in `library` for the device at `position`: each table, and then the library as a whole.
    pub(super) fn coverage(&self, library: &CaseLibrary<'_>, devices: &[Device], position: usize) -> Vec<bool> {
        let mut coverage = self.usable(library, devices, position);
        let service = devices.get(position).and_then(|device| library.service.get(&device.gpu));
        coverage.push(!coverage.contains(&false) && service.is_some_and(|(is_sound, _)| *is_sound));
        coverage
    }

    /// The runtime drops a GPU that it does not know, which is then in nobody's way.
    fn knows(&self, gpu: &Gpu) -> bool {
        gpu.target().processor().zip(self.rocm).is_none_or(|(processor, rocm)| processor.runtime.is_possible_in(rocm))
    }

    /// What keeps the device at `position` from the code that `table` has for it.
    pub(super) fn interference(
        &self,
        library: &CaseLibrary<'_>,
        table: &EntryTable,
        devices: &[Device],
        position: usize,
    ) -> Option<Interference> {
        let device = devices.get(position)?;
        if !device.hardware.may_run_code_of(&device.gpu) {
            return table.choose(&device.gpu, self.release).is_ok().then_some(Interference::ForeignCode);
        }
        // Files for one processor each are loaded for one GPU at a time.
        if devices.len() == 1 || library.examined.library.form != Form::File || !self.machine.is_shared() {
            return None;
        }
        let deciding = match (table.delivery, self.release.neighbours) {
            (Delivery::Kpack, _) if !self.release.kpack_searches_on => {
                return self.shared_object(table, devices, device);
            }
            (Delivery::Kpack | Delivery::Other, _) | (_, Neighbours::Unaffected) => return None,
            (Delivery::Compressed(_), Neighbours::LaterFailIfPlain) => return None,
            (_, Neighbours::AllFail) => devices.len(),
            _ => position,
        };
        table.choose(&device.gpu, self.release).ok()?;
        let finds_nothing = |other: &&Device| {
            self.knows(&other.gpu)
                && table.choose(&other.gpu, self.release).is_err_and(|it| !matches!(it, Obstacle::Mislabelled(_)))
        };
        devices.iter().take(deciding).find(finds_nothing).map(|other| Interference::Neighbour(other.index))
    }

    fn shared_object(&self, table: &EntryTable, devices: &[Device], device: &Device) -> Option<Interference> {
        table.choose(&device.gpu, self.release).ok()?;
        let (first, pick) = devices.iter().find_map(|it| Some((it, table.choose(&it.gpu, self.release).ok()?)))?;
        let fits = pick.entry.target.as_ref().is_some_and(|target| device.gpu.fit(target).is_some());
        (!fits).then_some(Interference::SharedObject(first.index))
    }
}
