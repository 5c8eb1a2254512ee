//! Putting into words why something does not run, and what the user sees of that.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Survey,
    serve::{Block, Case},
};
use crate::{
    base::demangle,
    model::{
        artifact::Content,
        hardware::Device,
        runtime::{Delivery, EntryTable, Form, Obstacle, Pick},
    },
    target::{Fit, OffloadKind, TargetId},
};

/// One reason why something does not run.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Reason {
    /// What sort of reason it is.
    pub kind: ReasonKind,
    /// The reason, in words.
    pub message: String,
    /// Where it applies.
    pub libraries: Vec<Affected>,
}

/// What sort of reason a [`Reason`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReasonKind {
    /// No kpack archive has the code.
    ArchiveMissing,
    /// There is no code for the processor.
    TargetMissing,
    /// The code needs XNACK or SRAM ECC set the other way.
    Features,
    /// The ROCm release cannot read the code.
    RuntimeTooOld,
    /// The entry is there, but the runtime does not find it or cannot load it.
    BadEntry,
    /// Another GPU of the machine gets in the way.
    OtherGpu,
    /// An override gets the GPU code that it cannot run.
    Override,
    /// The code lacks kernels that the host registers.
    KernelMissing,
}

/// A file or directory that a [`Reason`] applies to.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Affected {
    /// Where it is.
    pub path: String,
    /// The positions of the bundles affected; empty if all are, or if only kernels are.
    pub bundles: Vec<usize>,
    /// What those bundles are built for, where that is the trouble.
    pub targets: BTreeSet<TargetId>,
    /// The mangled names of the kernels affected; empty if all are.
    pub kernels: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Diagnosis {
    pub(super) causes: Vec<Reason>,
    pub(super) symptoms: Vec<String>,
    pub(super) doubts: Vec<String>,
    /// Each message with each of its paths.
    said: BTreeSet<(String, String)>,
}

pub(super) fn diagnose(case: &Case<'_>) -> Diagnosis {
    let mut diagnosis = Diagnosis::default();
    let devices = &case.machine.devices;
    for (position, device) in devices.iter().enumerate() {
        for survey in case.surveys {
            let mut blocked: BTreeMap<Block, Vec<&EntryTable>> = BTreeMap::new();
            for (table, served) in survey.library.tables.iter().zip(case.served(survey, devices, position)) {
                match served {
                    Ok(pick) => diagnosis.doubt(doubt_about(&pick, device)),
                    Err(block) => blocked.entry(block).or_default().push(table),
                }
            }
            if blocked.values().map(Vec::len).sum::<usize>() < survey.library.tables.len() {
                diagnosis.add_shortfalls(survey, device);
            }
            blocked.iter().for_each(|(block, tables)| diagnosis.add_block(case, survey, device, block, tables));
        }
    }
    diagnosis.causes.sort_by_key(|cause| cause.kind);
    diagnosis
}

fn doubt_about(pick: &Pick<'_>, device: &Device) -> Option<String> {
    let (real, posed) = (device.hardware.target().name(), device.gpu.target().name());
    Some(match pick.entry.content {
        _ if real != posed
            && pick.fit != Fit::Generic
            && !device.hardware.stand_ins().into_iter().any(|twin| twin.name == posed) =>
        {
            format!("{real} and {posed} differ in some instructions, so the override may fail or give wrong results.")
        }
        _ if pick.fit == Fit::SpirV => {
            "SPIR-V is compiled when it is first used; whether it compiles is not checked.".into()
        }
        Content::Bitcode | Content::Text => {
            "Some of the code is not linked yet; the verdict is for the program built from it.".into()
        }
        _ => format!("Unconfirmed: {}.", pick.doubt?),
    })
}

impl Diagnosis {
    fn doubt(&mut self, doubt: Option<String>) {
        self.doubts.extend(doubt.filter(|doubt| !self.doubts.contains(doubt)));
    }

    fn add(&mut self, kind: ReasonKind, message: String, symptom: &str, affected: Affected) {
        if !self.symptoms.iter().any(|known| known == symptom) {
            self.symptoms.push(symptom.to_owned());
        }
        // GPUs of one model have the same troubles.
        if !self.said.insert((message.clone(), affected.path.clone())) {
            return;
        }
        match self.causes.iter_mut().find(|cause| cause.message == message) {
            Some(cause) => cause.libraries.push(affected),
            None => self.causes.push(Reason { kind, message, libraries: vec![affected] }),
        }
    }

    fn add_shortfalls(&mut self, survey: &Survey, device: &Device) {
        let affected = |kernels: &BTreeSet<String>| Affected {
            path: survey.library.path.to_string(),
            bundles: Vec::new(),
            targets: BTreeSet::new(),
            kernels: kernels.clone(),
        };
        let (real, posed) = (device.hardware.target().name(), device.gpu.target().name());
        if let Some(kernels) = survey.shortfalls.absent.get(&device.gpu) {
            let message = format!("The code for {posed} lacks kernels that the host registers");
            let symptom = "an abort with \"Cannot find Symbol with name\", but only if such a kernel is launched";
            self.add(ReasonKind::KernelMissing, message, symptom, affected(kernels));
        }
        if let Some(kernels) = survey.shortfalls.oversized_on(device) {
            let message =
                format!("Some kernels for {posed} need more registers than {real} has, at the largest block size");
            self.add(ReasonKind::Override, message, "HSA_STATUS_ERROR_INVALID_ISA", affected(kernels));
        }
        self.doubt(
            survey
                .is_host_unread
                .then(|| "Some host code cannot be decoded, so missing kernels would not be noticed.".into()),
        );
    }

    fn add_block(&mut self, case: &Case<'_>, survey: &Survey, device: &Device, block: &Block, tables: &[&EntryTable]) {
        let (kind, message) = describe(block, survey.library.form, device);
        match block {
            Block::SharedObject(_) => {
                self.doubt(Some("Unconfirmed: that kpack archives serve only one model of GPU at a time.".into()))
            }
            Block::Own(Obstacle::TooOld(too_old)) => {
                self.doubt(too_old.doubt.map(|doubt| format!("Unconfirmed: {doubt}.")))
            }
            _ => {}
        }
        let some = tables.iter().filter(|_| tables.len() < survey.library.tables.len());
        let built = tables.iter().filter(|_| kind == ReasonKind::TargetMissing).flat_map(|table| table.targets());
        let affected = Affected {
            path: survey.library.path.to_string(),
            bundles: some.clone().map(|table| table.index).collect(),
            targets: built.map(|(.., target)| target.clone()).collect(),
            kernels: some.filter_map(|table| survey.odd_kernels.get(&table.index)).flatten().cloned().collect(),
        };
        self.add(kind, message, symptom(case, survey, block, tables), affected);
    }
}

fn describe(block: &Block, form: Form, device: &Device) -> (ReasonKind, String) {
    let (gpu, name) = (&device.gpu, device.gpu.target().name());
    match block {
        Block::NoArchive => (ReasonKind::ArchiveMissing, "No kpack archive with the device code was found".into()),
        Block::Own(Obstacle::NoCode) if form == Form::Tensile => {
            (ReasonKind::TargetMissing, format!("There is no Tensile index with code for {name}"))
        }
        Block::Own(Obstacle::NoCode) => (ReasonKind::TargetMissing, format!("There is no code for {name}")),
        Block::Own(Obstacle::Features(built)) => {
            (ReasonKind::Features, format!("The code is for {built}, and the GPU runs as {gpu}"))
        }
        Block::Own(obstacle @ Obstacle::TooOld(_)) => {
            (ReasonKind::RuntimeTooOld, format!("The code for {name} cannot be read: {obstacle}"))
        }
        Block::Own(obstacle) => (ReasonKind::BadEntry, format!("The code for {name} cannot be used: {obstacle}")),
        Block::NotCode => (ReasonKind::BadEntry, format!("The entry for {name} holds no device code")),
        Block::Undefined(symbol) => (
            ReasonKind::BadEntry,
            format!("The code for {name} cannot be loaded: nothing defines {}", demangle::name(symbol)),
        ),
        Block::Neighbour(other) => (
            ReasonKind::OtherGpu,
            format!("There is code for {name}, but the runtime gives up when it finds none for GPU {other}"),
        ),
        Block::SharedObject(other) => {
            (ReasonKind::OtherGpu, format!("There is code for {name}, but every GPU is given that of GPU {other}"))
        }
        Block::Foreign => (
            ReasonKind::Override,
            format!("The override loads code for {name}, which {} cannot run", device.hardware.target().name()),
        ),
    }
}

fn symptom(case: &Case<'_>, survey: &Survey, block: &Block, tables: &[&EntryTable]) -> &'static str {
    let is_openmp = tables
        .iter()
        .flat_map(|table| table.targets())
        .any(|(_, entry, _)| entry.id.offload_kind() == OffloadKind::OpenMp);
    let is_split = tables.iter().any(|table| table.delivery == Delivery::Kpack) && case.release.kpack;
    match (block, survey.library.form) {
        (Block::Foreign, _) => "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION, a memory fault or a hang",
        (Block::Undefined(_), _) if is_openmp => "an image that fails to load at the first target region",
        (Block::NotCode | Block::Undefined(_) | Block::SharedObject(_) | Block::Own(Obstacle::Mislabelled(_)), _) => {
            case.release.unloadable_error
        }
        (_, Form::Tensile) => {
            "\"rocBLAS error: Cannot read ... TensileLibrary.dat\" and an abort, or \"rocblaslt error: Cannot read\""
        }
        _ if is_split => {
            "\"device kernel image is invalid\" (hipErrorInvalidImage); the log says \"kpack_load_code_object failed\""
        }
        _ if is_openmp => "target regions that run on the CPU, or fail if OMP_TARGET_OFFLOAD=MANDATORY",
        (_, Form::PerProcessor) => "an error from hipModuleLoad, or from the library that picks these files",
        (Block::Own(Obstacle::TooOld(too_old)), _) if too_old.is_unloadable => case.release.unloadable_error,
        _ => case.release.no_entry_error,
    }
}
