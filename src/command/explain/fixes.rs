//! What to try. A change of environment is suggested only if choosing again under it gives a better result.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::serve::{Block, Case};
use crate::{
    base::words,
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
}

/// What sort of change a [`Fix`] is, in the order of suggestion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FixKind {
    /// Stop overriding the processor.
    UnsetOverride,
    /// Install the missing kpack archive.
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
    /// Look closer with `validate`.
    Validate,
}

impl Fix {
    fn new(kind: FixKind, message: impl Into<String>, settings: impl IntoIterator<Item = String>) -> Self {
        Self { kind, message: message.into(), settings: settings.into_iter().collect() }
    }
}

/// The fixes, and a note on each override that looks right and is not.
pub(super) fn suggest(case: &Case<'_>, all_were_read: bool) -> (Vec<Fix>, Vec<String>) {
    let mut ruled_out = Vec::new();
    let mut all = for_blocks(case);
    all.extend((case.surveys.is_empty() && all_were_read).then(|| rebuild(&case.machine.devices)));
    all.extend(unset_override(case).into_iter().chain(xnack(case)).chain(hide(case)));
    all.extend(case.machine.devices.iter().filter_map(|device| pose(case, device, &mut ruled_out)));
    if case.surveys.iter().any(|survey| !survey.shortfalls.absent.is_empty()) {
        let message = "Libraries often leave kernels out on purpose. `gfxbin validate` tells those from mistakes.";
        all.push(Fix::new(FixKind::Validate, message, []));
    }
    all.sort_by_key(|fix| fix.kind);
    let mut fixes = Vec::new();
    all.into_iter().for_each(|fix| fixes.extend(Some(fix).filter(|fix| !fixes.contains(fix))));
    ruled_out.dedup();
    (fixes, ruled_out)
}

/// What changes the files or the runtime.
fn for_blocks(case: &Case<'_>) -> Vec<Fix> {
    let devices = &case.machine.devices;
    let mut fixes = Vec::new();
    for (survey, (position, device)) in
        case.surveys.iter().flat_map(|it| devices.iter().enumerate().map(move |device| (it, device)))
    {
        let blocks: BTreeSet<Block> = case.served(survey, devices, position).filter_map(Result::err).collect();
        for block in blocks {
            let name = device.gpu.target().name();
            if matches!(block, Block::NoArchive | Block::Own(Obstacle::NoCode)) && !survey.search_paths.is_empty() {
                let message = format!(
                    "Install the device package for {name}. The library looks for it here, from its own directory:"
                );
                fixes.push(Fix::new(
                    FixKind::Install,
                    message,
                    survey.search_paths.iter().map(|it| it.replace(PLACEHOLDER, name)),
                ));
            }
            match block {
                Block::Own(Obstacle::NoCode | Obstacle::Features(_)) => fixes.push(rebuild(devices)),
                Block::Own(Obstacle::TooOld(too_old)) => {
                    let reads_all = |release: &Release| {
                        survey.library.tables.iter().all(|it| it.choose(&device.gpu, release).is_ok())
                    };
                    let enough = Release::first(|release| release.since > case.release.since && reads_all(release));
                    fixes.extend(
                        enough
                            .or(too_old.since)
                            .map(|it| Fix::new(FixKind::Upgrade, format!("Use ROCm {it} or later."), [])),
                    );
                    fixes.push(Fix::new(FixKind::Rebuild, format!("Build {}.", too_old.avoid), []));
                }
                Block::Own(_) | Block::NotCode => {
                    fixes.push(Fix::new(
                        FixKind::Rebuild,
                        "Bundle the code again. `gfxbin validate` shows what is wrong with the entry.",
                        [],
                    ));
                }
                Block::Undefined(_) => {
                    let message = "Link what the device code needs. `gfxbin validate` lists the undefined symbols.";
                    fixes.push(Fix::new(FixKind::Rebuild, message, []));
                }
                _ => {}
            }
        }
    }
    fixes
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

/// Whether `after` covers something more than `before`, and nothing less.
fn improves(before: &[bool], after: &[bool]) -> bool {
    before != after && before.iter().zip(after).all(|(before, after)| after >= before)
}

fn whole_coverage(case: &Case<'_>, devices: &[Device]) -> Vec<bool> {
    (0..devices.len()).flat_map(|position| case.coverage(devices, position)).collect()
}

fn unset_override(case: &Case<'_>) -> Option<Fix> {
    let devices = &case.machine.devices;
    let real: Vec<_> = devices.iter().map(|it| Device { gpu: it.hardware.clone(), ..it.clone() }).collect();
    let is_harmful = |device: &Device| {
        let is_oversized = case.surveys.iter().any(|survey| survey.shortfalls.oversized_on(device).is_some());
        is_oversized || !device.hardware.may_run_code_of(&device.gpu)
    };
    let helps =
        devices.iter().any(is_harmful) || improves(&whole_coverage(case, devices), &whole_coverage(case, &real));
    helps.then(|| Fix::new(FixKind::UnsetOverride, "Stop overriding the processor:", [format!("unset {OVERRIDE}")]))
}

fn xnack(case: &Case<'_>) -> Option<Fix> {
    let now = whole_coverage(case, &case.machine.devices);
    let helps = |on: &bool| case.machine.with_xnack(*on).is_some_and(|it| improves(&now, &whole_coverage(case, &it)));
    let on = [false, true].into_iter().find(helps)?;
    let message = match on {
        false => "Turn XNACK off:",
        true if case.machine.devices.iter().all(|device| device.hardware.has_xnack_per_process()) => "Turn XNACK on:",
        true => "Turn XNACK on. This GPU also needs the kernel parameter amdgpu.noretry=0:",
    };
    Some(Fix::new(FixKind::Xnack, message, [format!("HSA_XNACK={}", u8::from(on))]))
}

/// Keeps the model of GPU that does best alone, and any other that can join it with no loss.
fn hide(case: &Case<'_>) -> Option<Fix> {
    let devices = &case.machine.devices;
    let covered = |devices: &[Device], position| case.coverage(devices, position).into_iter().filter(|it| *it).count();
    let alone: Vec<usize> = devices.iter().map(|device| covered(std::slice::from_ref(device), 0)).collect();
    let best = alone.iter().copied().max().filter(|best| *best > 0)?;
    let mut kept: Vec<Device> = Vec::new();
    for (device, _) in devices.iter().zip(alone).filter(|(_, count)| *count == best) {
        kept.push(device.clone());
        if (0..kept.len()).any(|position| covered(&kept, position) < best) {
            kept.pop();
        }
    }
    let indexes: Vec<String> = kept.iter().map(|device| device.index.to_string()).collect();
    let message = format!("Use only GPU {}:", indexes.join(", "));
    (kept.len() < devices.len())
        .then(|| Fix::new(FixKind::Hide, message, [format!("HIP_VISIBLE_DEVICES={}", indexes.join(","))]))
}

fn pose(case: &Case<'_>, device: &Device, ruled_out: &mut Vec<String>) -> Option<Fix> {
    let real = Device { gpu: device.hardware.clone(), ..device.clone() };
    let [now, unposed] = [device, &real].map(|device| case.coverage(std::slice::from_ref(device), 0));
    let mut candidates = Vec::new();
    for twin in device.hardware.stand_ins().into_iter() {
        let posing = [Device { gpu: device.hardware.posing_as(twin), ..device.clone() }];
        let coverage = case.coverage(&posing, 0);
        if !improves(&now, &coverage) || !improves(&unposed, &coverage) {
            continue;
        }
        let [posing] = posing;
        let oversized = case.surveys.iter().filter_map(|survey| survey.shortfalls.oversized_on(&posing));
        if let count @ 1.. = oversized.map(BTreeSet::len).sum() {
            let (real, posed, kernels) = (device.hardware.target().name(), twin.name, words::count(count, "kernel"));
            ruled_out.push(format!(
                "Posing as {posed} is not safe: {real} lacks the registers for {kernels} at the largest block size."
            ));
        } else {
            candidates.push((coverage.into_iter().filter(|covered| !covered).count(), posing.gpu));
        }
    }
    let (left, posed) = candidates.into_iter().min()?;
    let version = posed.target().override_version()?;
    let suits_all =
        case.machine.devices.iter().all(|other| other.hardware.target().name() == device.hardware.target().name());
    let setting = match device.node.filter(|_| case.rocm.is_none_or(|rocm| rocm >= OVERRIDE_BY_NODE)) {
        _ if suits_all => format!("{OVERRIDE}={version}"),
        Some(node) => format!("{OVERRIDE}_{node}={version}"),
        None => format!("{OVERRIDE}={version} HIP_VISIBLE_DEVICES={}", device.index),
    };
    let extent = if left == 0 { "" } else { ", though not all of the code is built for it" };
    let (real, posed) = (device.hardware.target().name(), posed.target().name());
    let message = format!("Let {real} pose as {posed}, whose instructions it has{extent}:");
    Some(Fix::new(FixKind::Override, message, [setting]))
}
