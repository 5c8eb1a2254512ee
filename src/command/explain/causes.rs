//! Putting into words why something does not run, and what the user sees of that.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    Affected, Fix, Reason, ReasonKind,
    case::{Case, CaseLibrary, Interference},
    fixes,
};
use crate::{
    check::{Fault, FileFaults, Finding, Policy, Rule, Severity},
    model::{
        artifact::Content,
        hardware::Device,
        runtime::{Delivery, EntryTable, Form, Library, Obstacle, Pick},
    },
    target::{Fit, OffloadKind},
};

#[derive(Default)]
pub(super) struct Diagnosis {
    pub(super) causes: Vec<Reason>,
    pub(super) caveats: Vec<Reason>,
    pub(super) symptoms: Vec<String>,
    pub(super) doubts: Vec<String>,
    /// What would change the files or the runtime.
    pub(super) fixes: Vec<Fix>,
    /// For each message, its position among the causes or caveats, and its paths.
    said: HashMap<String, (usize, BTreeSet<String>)>,
}

pub(super) fn diagnose(case: &Case<'_>) -> Diagnosis {
    let mut diagnosis = Diagnosis::default();
    for (position, device) in case.machine.devices.iter().enumerate() {
        for file in &case.examination.general {
            diagnosis.add_findings(file, device, None);
        }
        for library in &case.libraries {
            diagnosis.add_obstacles(case, library, device);
            diagnosis.add_interference(case, library, position, device);
            for file in &library.examined.files {
                diagnosis.add_findings(file, device, Some(library));
            }
            diagnosis.add_risks(library, device);
        }
    }
    diagnosis.causes.sort_by_key(|cause| cause.kind);
    diagnosis
}

impl CaseLibrary<'_> {
    fn affected(&self) -> Affected {
        Affected {
            path: self.examined.library.path.to_string(),
            distribution: self.distribution.clone(),
            ..Affected::default()
        }
    }
}

fn push_new(list: &mut Vec<String>, text: &str) {
    if !list.iter().any(|known| known == text) {
        list.push(text.to_owned());
    }
}

impl Diagnosis {
    /// A caveat that is about no library.
    pub(super) fn caution(&mut self, kind: ReasonKind, message: String) {
        if self.caveats.iter().all(|known| known.message != message) {
            self.caveats.push(Reason { kind, rule: None, message, libraries: Vec::new() });
        }
    }

    /// A cause has a `symptom`, and a caveat has none.
    fn add(
        &mut self,
        (kind, rule, message): (ReasonKind, Option<Rule>, String),
        symptom: Option<&str>,
        affected: Affected,
    ) {
        let reasons = if symptom.is_some() { &mut self.causes } else { &mut self.caveats };
        let (position, paths) = self.said.entry(message.clone()).or_insert_with(|| {
            reasons.push(Reason { kind, rule, message, libraries: Vec::new() });
            (reasons.len() - 1, BTreeSet::new())
        });
        if let Some(reason) = reasons.get_mut(*position) {
            // GPUs of one model have the same troubles.
            if paths.insert(affected.path.clone()) {
                reason.libraries.push(affected);
            } else if let Some(known) = reason.libraries.last_mut().filter(|known| known.path == affected.path) {
                known.kernels.extend(affected.kernels);
            }
        }
        if let Some(symptom) = symptom {
            push_new(&mut self.symptoms, symptom);
        }
    }

    /// The errors that keep `device` from whole bundles.
    fn add_obstacles(&mut self, case: &Case<'_>, library: &CaseLibrary<'_>, device: &Device) {
        let mut by_obstacle: BTreeMap<&Obstacle, Vec<&Fault>> = BTreeMap::new();
        for (_, fault) in library.examined.errors(&device.gpu) {
            if let Some(obstacle) = &fault.obstacle {
                by_obstacle.entry(obstacle).or_default().push(fault);
            }
        }
        let all = &library.examined.library;
        for (obstacle, faults) in by_obstacle {
            let bundles: BTreeSet<usize> = faults.iter().filter_map(|fault| fault.bundle).collect();
            let mut tables: Vec<&EntryTable> = bundles.iter().filter_map(|bundle| all.table(*bundle)).collect();
            if tables.is_empty() {
                tables = all.tables.iter().collect();
            }
            let built = tables.iter().flat_map(|table| table.targets()).map(|(.., target)| target.clone());
            let affected = Affected {
                bundles: if tables.len() < all.tables.len() { bundles.into_iter().collect() } else { Vec::new() },
                targets: if *obstacle == Obstacle::NoCode { built.collect() } else { BTreeSet::new() },
                kernels: faults.iter().filter_map(|fault| fault.kernel.clone()).collect(),
                ..library.affected()
            };
            let (kind, message) = describe(obstacle, all.form, device);
            let rule = faults.first().map(|fault| fault.rule);
            self.add((kind, rule, message), Some(symptom(case, all, obstacle, &tables)), affected);
            if let Obstacle::TooOld(too_old) = obstacle
                && let Some(doubt) = too_old.doubt
            {
                push_new(&mut self.doubts, &format!("Unconfirmed: {doubt}."));
            }
            self.fixes.extend(fixes::for_obstacle(case, library, device, obstacle));
        }
    }

    /// What the other GPUs and an override do to `device`, and what is doubtful about the code that it gets.
    fn add_interference(&mut self, case: &Case<'_>, library: &CaseLibrary<'_>, position: usize, device: &Device) {
        let tables = &library.examined.library.tables;
        let (name, real) = (device.gpu.target().name(), device.hardware.target().name());
        let mut blocked: BTreeMap<Interference, Vec<usize>> = BTreeMap::new();
        for table in tables {
            if let Some(interference) = case.interference(library, table, &case.machine.devices, position) {
                blocked.entry(interference).or_default().push(table.index);
            } else if let Ok(pick) = table.choose(&device.gpu, case.release) {
                self.add_doubts(&pick, device);
            }
        }
        for (interference, mut bundles) in blocked {
            let (kind, message, symptom) = match interference {
                Interference::Neighbour(other) => (
                    ReasonKind::OtherGpu,
                    format!("There is code for {name}, but the runtime gives up when it finds none for GPU {other}"),
                    case.release.no_entry_error,
                ),
                Interference::SharedObject(other) => (
                    ReasonKind::OtherGpu,
                    format!("There is code for {name}, but every GPU is given that of GPU {other}"),
                    case.release.unloadable_error,
                ),
                Interference::ForeignCode => (
                    ReasonKind::Override,
                    format!("The override loads code for {name}, which {real} cannot run"),
                    "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION, a memory fault or a hang",
                ),
            };
            if bundles.len() == tables.len() {
                bundles.clear();
            }
            self.add((kind, None, message), Some(symptom), Affected { bundles, ..library.affected() });
        }
    }

    fn add_doubts(&mut self, pick: &Pick<'_>, device: &Device) {
        let (real, posed) = (device.hardware.target().name(), device.gpu.target().name());
        let is_safe = real == posed || device.hardware.stand_ins().iter().any(|other| other.name == posed);
        if !is_safe && pick.fit != Fit::Generic {
            let message = format!(
                "Code for {posed} is not known to be safe on {real}, so the override may fail or give wrong results"
            );
            self.caution(ReasonKind::Override, message);
        }
        if pick.fit == Fit::SpirV {
            push_new(&mut self.doubts, "SPIR-V is compiled when it is first used; whether it compiles is not checked.");
        } else if matches!(pick.entry.content, Content::Bitcode | Content::Text) {
            push_new(
                &mut self.doubts,
                "Some of the code is not linked yet; the verdict is for the program built from it.",
            );
        }
        if let Some(doubt) = pick.doubt {
            push_new(&mut self.doubts, &format!("Unconfirmed: {doubt}."));
        }
    }

    /// Each other error that touches `device` is a cause, and each warning a caveat.
    fn add_findings(&mut self, file: &FileFaults, device: &Device, library: Option<&CaseLibrary<'_>>) {
        let faults =
            file.touching(&device.gpu).filter(|fault| fault.obstacle.is_none() && fault.rule != Rule::NoDeviceCode);
        let policy = Policy { show_notes: true, ..Policy::default() };
        let name = device.gpu.target().name();
        for finding in Finding::group(&file.path, faults.cloned(), &policy) {
            let (kind, message) = match finding.rule {
                Rule::KernelMissing => (
                    ReasonKind::KernelMissing,
                    format!(
                        "The code for {name} lacks kernels that the host registers. Launching one of them aborts the process"
                    ),
                ),
                Rule::KernelLaunched => (ReasonKind::KernelMissing, sentence(&finding.message)),
                Rule::KpackArchiveMissing | Rule::KpackIndexMissing => {
                    (ReasonKind::ArchiveMissing, sentence(&finding.message))
                }
                Rule::RuntimeTooOld => (ReasonKind::RuntimeTooOld, sentence(&finding.message)),
                Rule::BadEntry | Rule::UndefinedSymbol | Rule::NotLoadable => {
                    (ReasonKind::BadEntry, sentence(&finding.message))
                }
                _ => (ReasonKind::Faulty, sentence(&finding.message)),
            };
            let is_error = finding.severity == Severity::Error;
            if is_error {
                self.fixes.push(fixes::for_finding(&finding, library, device));
            }
            let affected = Affected {
                path: finding.path.to_string(),
                distribution: library.and_then(|library| library.distribution.clone()),
                kernels: finding.kernels,
                details: finding.details,
                ..Affected::default()
            };
            self.add((kind, Some(finding.rule), message), is_error.then_some(finding.symptom.as_str()), affected);
        }
    }

    fn add_risks(&mut self, library: &CaseLibrary<'_>, device: &Device) {
        let (real, posed) = (device.hardware.target().name(), device.gpu.target().name());
        for (lack, kernels) in library.risks(device) {
            let message = format!("{real} lacks {lack} for some kernels that are built for {posed}");
            let symptom = Some("HSA_STATUS_ERROR_INVALID_ISA or HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION");
            self.add((ReasonKind::Override, None, message), symptom, Affected { kernels, ..library.affected() });
        }
    }
}

/// Names of kernels and targets keep their letter case.
fn sentence(message: &str) -> String {
    let is_word = message.split(' ').next().is_some_and(|first| first.chars().all(|it| it.is_ascii_lowercase()));
    match message.split_at_checked(1) {
        Some((first, rest)) if is_word => first.to_ascii_uppercase() + rest,
        _ => message.to_owned(),
    }
}

fn describe(obstacle: &Obstacle, form: Form, device: &Device) -> (ReasonKind, String) {
    let (gpu, name) = (&device.gpu, device.gpu.target().name());
    match obstacle {
        Obstacle::NoCode if form == Form::Tensile => {
            (ReasonKind::TargetMissing, format!("There is no Tensile index with code for {name}"))
        }
        Obstacle::NoCode => (ReasonKind::TargetMissing, format!("There is no code for {name}")),
        Obstacle::Features(built) => {
            (ReasonKind::Features, format!("The code is for {built}, and the GPU runs as {gpu}"))
        }
        Obstacle::TooOld(_) => (ReasonKind::RuntimeTooOld, format!("The code for {name} cannot be read: {obstacle}")),
        _ => (ReasonKind::BadEntry, format!("The code for {name} cannot be used: {obstacle}")),
    }
}

fn symptom(case: &Case<'_>, library: &Library, obstacle: &Obstacle, tables: &[&EntryTable]) -> &'static str {
    let mut entries = tables.iter().flat_map(|table| table.targets());
    let is_openmp = entries.any(|(_, entry, _)| entry.id.offload_kind() == OffloadKind::OpenMp);
    let is_split = tables.iter().any(|table| table.delivery == Delivery::Kpack) && case.release.kpack;
    match (obstacle, library.form) {
        (Obstacle::Mislabelled(_), _) => case.release.unloadable_error,
        (_, Form::Tensile) => {
            "\"rocBLAS error: Cannot read ... TensileLibrary.dat\" and an abort, or \"rocblaslt error: Cannot read\""
        }
        _ if is_split => {
            "\"device kernel image is invalid\" (hipErrorInvalidImage); the log says \"kpack_load_code_object failed\""
        }
        _ if is_openmp => "target regions that run on the CPU, or fail if OMP_TARGET_OFFLOAD=MANDATORY",
        (_, Form::PerProcessor) => "an error from hipModuleLoad, or from the library that picks these files",
        (Obstacle::TooOld(too_old), _) if too_old.is_unloadable => case.release.unloadable_error,
        _ => case.release.no_entry_error,
    }
}
