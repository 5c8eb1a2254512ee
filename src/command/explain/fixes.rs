//! What to try. A change of environment is suggested only if choosing again under it gives a better result.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::case::{Case, CaseLibrary};
use crate::{
    base::{demangle, words},
    check::{Finding, Rule},
    format::kpack::PLACEHOLDER,
    model::{
        hardware::{Device, OVERRIDE, OVERRIDE_BY_NODE},
        runtime::{Obstacle, Release},
    },
    target::TargetId,
};

/// One thing to try.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Fix {
    /// What sort of change it is.
    pub kind: FixKind,
    /// The change, in words.
    pub message: String,
    /// Options and variables to copy.
    pub settings: Vec<String>,
    /// The Python distributions that it helps.
    pub helps: BTreeSet<String>,
}

/// What sort of change a [`Fix`] is, in the order of suggestion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FixKind {
    /// Stop overriding the processor.
    UnsetOverride,
    /// Install or remove files.
    Install,
    /// Use a later ROCm release.
    Upgrade,
    /// Build again.
    Rebuild,
    /// Switch XNACK.
    Xnack,
    /// Hide a GPU.
    Hide,
    /// Pose as a processor with the same instructions.
    Override,
}

impl Fix {
    pub(super) fn new(kind: FixKind, message: impl Into<String>, settings: impl IntoIterator<Item = String>) -> Self {
        Self { kind, message: message.into(), settings: settings.into_iter().collect(), helps: BTreeSet::new() }
    }

    fn helping<'a, 'b: 'a>(self, libraries: impl IntoIterator<Item = &'a CaseLibrary<'b>>) -> Self {
        Self { helps: libraries.into_iter().filter_map(|library| library.distribution.clone()).collect(), ..self }
    }
}

/// `all` and the changes of environment that help, each once, and a note on each override that looks right and is not.
pub(super) fn suggest(case: &Case<'_>, mut all: Vec<Fix>) -> (Vec<Fix>, Vec<String>) {
    let (examination, devices) = (case.examination, &case.machine.devices);
    if case.libraries.is_empty() && examination.inputs.errors.is_empty() && !examination.is_open_ended() {
        all.push(rebuild(devices));
    }
    all.extend(unset_override(case));
    all.extend(xnack(case));
    all.extend(hide(case));
    let mut ruled_out = Vec::new();
    for device in devices {
        all.extend(pose(case, device, &mut ruled_out));
    }
    ruled_out.dedup();
    all.sort_by_key(|fix| fix.kind);
    let mut fixes: Vec<Fix> = Vec::new();
    for fix in all {
        match fixes.iter_mut().find(|known| (&known.message, &known.settings) == (&fix.message, &fix.settings)) {
            Some(known) => known.helps.extend(fix.helps),
            None => fixes.push(fix),
        }
    }
    (fixes, ruled_out)
}

pub(super) fn for_obstacle(
    case: &Case<'_>,
    library: &CaseLibrary<'_>,
    device: &Device,
    obstacle: &Obstacle,
) -> Vec<Fix> {
    let upgrade = |least| {
        let is_enough = |release: &Release| {
            release.since > case.release.since && library.examined.library.covers(&device.gpu, release)
        };
        Release::first(is_enough)
            .or(least)
            .map(|version| Fix::new(FixKind::Upgrade, format!("Use ROCm {version} or later."), []))
    };
    let mut fixes = Vec::new();
    match obstacle {
        Obstacle::NoCode | Obstacle::Features(_) => {
            fixes.extend(install(library, device));
            fixes.push(rebuild(&case.machine.devices));
        }
        Obstacle::TooOld(too_old) => {
            fixes.extend(upgrade(too_old.since));
            fixes.push(Fix::new(FixKind::Rebuild, format!("Build {}.", too_old.avoid), []));
        }
        Obstacle::HollowArchive(archive) => {
            fixes.push(Fix::new(FixKind::Install, "Delete the archive that stops the search:", [archive.clone()]));
            fixes.extend(upgrade(None));
        }
        Obstacle::TableTooLong => fixes.push(Fix::new(FixKind::Rebuild, Rule::LongEntryTable.description().fix, [])),
        Obstacle::Spelling(_) => fixes.push(Fix::new(FixKind::Rebuild, Rule::IdSpelling.description().fix, [])),
        Obstacle::Mislabelled(_) => {
            fixes.push(Fix::new(FixKind::Rebuild, Rule::TargetMislabelled.description().fix, []))
        }
    }
    fixes.into_iter().map(|fix| fix.helping([library])).collect()
}

pub(super) fn for_finding(finding: &Finding, library: Option<&CaseLibrary<'_>>, device: &Device) -> Fix {
    let is_absent = finding.rule == Rule::KpackArchiveMissing && finding.fix == finding.rule.description().fix;
    let kind = match finding.rule {
        Rule::RuntimeTooOld => FixKind::Upgrade,
        Rule::KpackArchiveMissing
        | Rule::KpackIndexMissing
        | Rule::TensileDirectoryMissing
        | Rule::TensileFileMissing => FixKind::Install,
        _ => FixKind::Rebuild,
    };
    let device_package = library.filter(|_| is_absent).and_then(|library| install(library, device));
    device_package.unwrap_or_else(|| Fix::new(kind, &finding.fix, [])).helping(library)
}

fn install(library: &CaseLibrary<'_>, device: &Device) -> Option<Fix> {
    let (name, paths) = (device.gpu.target().name(), &library.examined.search_paths);
    let message =
        format!("Install the device package for {name}. The library looks for it here, from its own directory:");
    (!paths.is_empty())
        .then(|| Fix::new(FixKind::Install, message, paths.iter().map(|it| it.replace(PLACEHOLDER, name))))
}

fn rebuild(devices: &[Device]) -> Fix {
    let targets: BTreeSet<_> = devices.iter().map(|device| TargetId::new(device.hardware.target().name())).collect();
    let names: Vec<&str> = targets.iter().map(TargetId::name).collect();
    let list = if let [one] = names.as_slice() { (*one).to_owned() } else { format!("\"{}\"", names.join(";")) };
    let settings = [
        format!("--offload-arch={}", names.join(",")),
        format!("-DCMAKE_HIP_ARCHITECTURES={list}"),
        format!("PYTORCH_ROCM_ARCH={list}"),
    ];
    Fix::new(FixKind::Rebuild, format!("Install a build for {}, or build with one of:", words::join(names)), settings)
}

/// For each library, what works in it for `devices`.
fn coverage(case: &Case<'_>, devices: &[Device]) -> Vec<Vec<bool>> {
    let of_library =
        |library| (0..devices.len()).flat_map(|position| case.coverage(library, devices, position)).collect();
    case.libraries.iter().map(of_library).collect()
}

/// The libraries in which more works `after` than `before`; `None` if there is none, or anything stops working.
fn gains<'c, 'a>(case: &'c Case<'a>, before: &[Vec<bool>], after: &[Vec<bool>]) -> Option<Vec<&'c CaseLibrary<'a>>> {
    let mut helped = Vec::new();
    for ((library, before), after) in case.libraries.iter().zip(before).zip(after) {
        if before.iter().zip(after).any(|(before, after)| after < before) {
            return None;
        }
        if before != after {
            helped.push(library);
        }
    }
    (!helped.is_empty()).then_some(helped)
}

fn unposed(device: &Device) -> Device {
    Device { gpu: device.hardware.clone(), ..device.clone() }
}

fn unset_override(case: &Case<'_>) -> Option<Fix> {
    let devices = &case.machine.devices;
    if devices.iter().all(|device| device.gpu == device.hardware) {
        return None;
    }
    let is_harmful = |device: &Device| {
        !device.hardware.may_run_code_of(&device.gpu) || case.libraries.iter().any(|it| !it.risks(device).is_empty())
    };
    let real: Vec<Device> = devices.iter().map(unposed).collect();
    let helped = gains(case, &coverage(case, devices), &coverage(case, &real));
    let fix = Fix::new(FixKind::UnsetOverride, "Stop overriding the processor:", [format!("unset {OVERRIDE}")]);
    (helped.is_some() || devices.iter().any(is_harmful)).then(|| fix.helping(helped.unwrap_or_default()))
}

fn xnack(case: &Case<'_>) -> Option<Fix> {
    let now = coverage(case, &case.machine.devices);
    let helps = |on| Some((on, gains(case, &now, &coverage(case, &case.machine.with_xnack(on)?))?));
    let (on, helped) = helps(false).or_else(|| helps(true))?;
    let message = match on {
        false => "Turn XNACK off:",
        true if case.machine.devices.iter().all(|device| device.hardware.has_xnack_per_process()) => "Turn XNACK on:",
        true => "Turn XNACK on. This GPU also needs the kernel parameter amdgpu.noretry=0:",
    };
    Some(Fix::new(FixKind::Xnack, message, [format!("HSA_XNACK={}", u8::from(on))]).helping(helped))
}

/// Keeps the model of GPU that does best alone, and any other that can join it with no loss.
fn hide(case: &Case<'_>) -> Option<Fix> {
    let devices = &case.machine.devices;
    if devices.len() == 1 || !case.machine.is_shared() {
        return None;
    }
    let working = |devices: &[Device]| coverage(case, devices).concat().into_iter().filter(|works| *works).count();
    let alone: Vec<usize> = devices.iter().map(|device| working(std::slice::from_ref(device))).collect();
    let best = alone.iter().copied().max().filter(|best| *best > 0)?;
    let mut kept: Vec<Device> = Vec::new();
    for (device, _) in devices.iter().zip(alone).filter(|(_, count)| *count == best) {
        kept.push(device.clone());
        if working(&kept) < best * kept.len() {
            kept.pop();
        }
    }
    let indexes: Vec<String> = kept.iter().map(|device| device.index.to_string()).collect();
    let message = format!("Use only GPU {}:", indexes.join(", "));
    let outcomes = case.libraries.iter().zip(coverage(case, devices)).zip(coverage(case, &kept));
    let helped =
        outcomes.filter(|((_, now), then)| now.contains(&false) && !then.contains(&false)).map(|((it, _), _)| it);
    let fix = Fix::new(FixKind::Hide, message, [format!("HIP_VISIBLE_DEVICES={}", indexes.join(","))]);
    (kept.len() < devices.len()).then(|| fix.helping(helped))
}

fn pose(case: &Case<'_>, device: &Device, ruled_out: &mut Vec<String>) -> Option<Fix> {
    let real = device.hardware.target().name();
    let [now, without] = [device.clone(), unposed(device)].map(|device| coverage(case, &[device]));
    let mut candidates = Vec::new();
    for other in device.hardware.stand_ins() {
        let posing = Device { gpu: device.hardware.posing_as(other), ..device.clone() };
        let then = coverage(case, std::slice::from_ref(&posing));
        let Some(helped) = gains(case, &without, &then).and(gains(case, &now, &then)) else { continue };
        let risks: Vec<_> = case.libraries.iter().flat_map(|library| library.risks(&posing)).collect();
        if let Some((lack, _)) = risks.first() {
            let kernels: Vec<&String> =
                risks.iter().filter(|(its, _)| its == lack).flat_map(|(_, names)| names).collect();
            let templates: BTreeSet<String> = kernels.iter().map(|name| demangle::template(name)).collect();
            let (count, names) = (words::count(kernels.len(), "kernel"), words::join_some(templates, 3));
            ruled_out.push(format!("Posing as {} is not safe: {real} lacks {lack} for {count} ({names}).", other.name));
        } else {
            candidates.push((then.concat().into_iter().filter(|works| !works).count(), posing.gpu, helped));
        }
    }
    let (left, posed, helped) = candidates.into_iter().min_by_key(|(left, posed, _)| (*left, posed.clone()))?;
    let version = posed.target().override_version()?;
    let suits_all =
        !case.machine.is_shared() || case.machine.devices.iter().all(|other| other.hardware.target().name() == real);
    let setting = match device.node.filter(|_| case.rocm.is_none_or(|rocm| rocm >= OVERRIDE_BY_NODE)) {
        _ if suits_all => format!("{OVERRIDE}={version}"),
        Some(node) => format!("{OVERRIDE}_{node}={version}"),
        None => format!("{OVERRIDE}={version} HIP_VISIBLE_DEVICES={}", device.index),
    };
    let extent = if left == 0 { "" } else { ", though not all of the code is built for it" };
    let message = format!("Let {real} pose as {}, whose instructions it has{extent}:", posed.target().name());
    Some(Fix::new(FixKind::Override, message, [setting]).helping(helped))
}
