//! The environment variables that change which GPUs the runtime sees, and what it takes them for.

use super::{Device, Listed, Machine, renumber};
use crate::{
    Error, Result,
    target::{Gpu, Processor, TargetId, Version},
};

/// The variable that makes the runtime take a GPU for another processor.
pub const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// The first release with an override for a single GPU.
pub const OVERRIDE_BY_NODE: Version = Version(6, 3);

impl Machine {
    /// This machine, for a process whose environment has these `variables`, under the newest ROCm.
    pub fn under(self, variables: impl Fn(&str) -> Option<String>) -> Result<Self> {
        self.under_release(None, variables)
    }

    /// As [`Machine::under`], for the release `rocm`.
    pub fn under_release(mut self, rocm: Option<Version>, variables: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let set = |name: &str| variables(name).map(|value| (name.to_owned(), value));
        if let Some((name, value)) = set("ROCR_VISIBLE_DEVICES").filter(|_| self.listed == Listed::ByDriver) {
            self.keep_visible(&name, &value)?;
            renumber(&mut self.devices);
        }
        if let Some(value) = variables("HSA_XNACK").filter(|value| !value.is_empty()) {
            let effect = self.switch_xnack(&value);
            self.notes.push(format!("HSA_XNACK={value} {effect}."));
        }
        if let Some(value) = variables("HSA_ENABLE_SRAMECC").filter(|value| matches!(&**value, "0" | "1")) {
            self.force_sramecc(value == "1");
            self.notes.push(format!("HSA_ENABLE_SRAMECC={value} was applied."));
        }
        // A GPU that was named alone is the one that is asked about, whatever this shell hides.
        let is_filtered = self.listed == Listed::ByDriver || (self.is_shared() && self.devices.len() > 1);
        if is_filtered && let Some((name, value)) = set("HIP_VISIBLE_DEVICES").or_else(|| set("CUDA_VISIBLE_DEVICES")) {
            self.keep_visible(&name, &value)?;
        }
        for device in &mut self.devices {
            let node = device.node.filter(|_| rocm.is_none_or(|rocm| rocm >= OVERRIDE_BY_NODE));
            let for_node = node.and_then(|node| set(&format!("{OVERRIDE}_{node}")));
            let Some((name, value)) = for_node.or_else(|| set(OVERRIDE)) else { continue };
            let processor = overriding(&name, &value)?;
            device.gpu = device.hardware.posing_as(processor);
            let real = device.hardware.target().name();
            let note = format!("{name}={value} makes the runtime take {real} for {}.", processor.name);
            if device.gpu != device.hardware && !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        Ok(self)
    }

    /// Applies a value of `HSA_XNACK`, and says with what effect.
    fn switch_xnack(&mut self, value: &str) -> &'static str {
        if !matches!(value, "0" | "1") {
            return "has no effect; only 0 and 1 count";
        }
        let Some(switched) = self.with_xnack(value == "1") else {
            return "has no effect, because a GPU here cannot turn XNACK on";
        };
        let needs_the_kernel =
            |(now, then): (&Device, &Device)| now.hardware != then.hardware && !now.hardware.has_xnack_per_process();
        if value == "1" && self.devices.iter().zip(&switched).any(needs_the_kernel) {
            return "has no effect without the kernel parameter amdgpu.noretry=0";
        }
        self.devices = switched;
        "was applied"
    }

    fn force_sramecc(&mut self, on: bool) {
        for device in &mut self.devices {
            if device.hardware.target().processor().is_some_and(|processor| processor.has_feature("sramecc")) {
                device.hardware = Gpu::new(&device.hardware.target().clone().with_feature("sramecc", Some(on)));
                device.gpu = device.hardware.clone();
            }
        }
    }

    fn keep_visible(&mut self, name: &str, value: &str) -> Result<()> {
        let mut visible: Vec<Device> = Vec::new();
        for item in value.split(',').map(|item| item.trim().to_ascii_lowercase()) {
            let device = if item.starts_with("gpu-") {
                if self.devices.iter().all(|device| device.uuid.is_none()) {
                    self.notes.push(format!("{name}={value} was not applied, as the UUIDs of the GPUs are not known."));
                    return Ok(());
                }
                let has_uuid = |device: &&Device| {
                    device.uuid.as_ref().is_some_and(|it| it.to_ascii_lowercase().starts_with(&item))
                };
                self.devices.iter().find(has_uuid)
            } else {
                item.parse::<usize>().ok().and_then(|index| self.devices.get(index))
            };
            // The runtime stops at the first item that names no further GPU.
            match device {
                Some(device) if visible.iter().all(|known| known.index != device.index) => visible.push(device.clone()),
                _ => break,
            }
        }
        if visible.is_empty() {
            return Err(Error::refused(format!("{name}={value} hides every GPU; unset it")));
        }
        self.devices = visible;
        self.notes.push(format!("{name}={value} was applied."));
        Ok(())
    }
}

fn overriding(name: &str, value: &str) -> Result<&'static Processor> {
    let numbers: Option<Vec<u32>> = value.trim().split('.').map(|part| part.parse().ok()).collect();
    let Some(&[major, minor, stepping]) = numbers.as_deref() else {
        let meant = value.parse::<TargetId>().ok().and_then(|target| target.override_version());
        let example = meant.unwrap_or_else(|| "10.3.0".into());
        return Err(Error::refused(format!(
            "{name}={value} keeps the runtime from finding any GPU: it takes three decimal numbers, such as {example}"
        )));
    };
    TargetId::of_version(major, minor, stepping).and_then(|target| target.processor()).ok_or_else(|| {
        Error::refused(format!("{name}={value} names no known processor, so the runtime drops the GPU; unset it"))
    })
}
