//! The environment variables that change which GPUs the runtime sees, and what it takes them for.

use super::Machine;
use crate::{
    Error, Result,
    target::{Processor, TargetId},
};

/// The variable that makes the runtime take a GPU for another processor.
pub const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

impl Machine {
    /// This machine, for a process whose environment has these `variables`.
    pub fn under(mut self, variables: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let set = |name: &str| variables(name).filter(|value| !value.is_empty()).map(|value| (name.to_owned(), value));
        if let Some((name, value)) = set("ROCR_VISIBLE_DEVICES").filter(|_| self.is_whole) {
            self.keep_visible(&name, &value)?;
            self.devices.iter_mut().enumerate().for_each(|(index, device)| device.index = index);
        }
        if let Some((name, value)) = set("HSA_XNACK") {
            let switched = matches!(&*value, "0" | "1").then(|| self.with_xnack(value == "1"));
            let effect = match switched {
                Some(Some(devices)) => {
                    self.devices = devices;
                    "was applied"
                }
                Some(None) => "has no effect, because a GPU here cannot turn XNACK on",
                None => "has no effect; only 0 and 1 count",
            };
            self.notes.push(format!("{name}={value} {effect}."));
        }
        // A GPU that was named alone is the one that is asked about, whatever this shell hides.
        if let Some((name, value)) = set("HIP_VISIBLE_DEVICES").filter(|_| self.is_whole || self.devices.len() > 1) {
            self.keep_visible(&name, &value)?;
        }
        for device in &mut self.devices {
            let for_node = device.node.and_then(|node| set(&format!("{OVERRIDE}_{node}")));
            let Some((name, value)) = for_node.or_else(|| set(OVERRIDE)) else { continue };
            let processor = overriding(&name, &value)?;
            device.gpu = device.hardware.posing_as(processor);
            let note = format!(
                "{name}={value} makes the runtime take {} for {}.",
                device.hardware.target().name(),
                processor.name
            );
            if device.gpu != device.hardware && !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        Ok(self)
    }

    fn keep_visible(&mut self, name: &str, value: &str) -> Result<()> {
        let Ok(indexes) = value.split(',').map(|item| item.trim().parse::<isize>()).collect::<Result<Vec<_>, _>>()
        else {
            self.notes.push(format!("{name}={value} was not applied: only lists of numbers are understood."));
            return Ok(());
        };
        // The runtime stops at the first number that is not a GPU's.
        let visible = indexes.into_iter().map_while(|index| self.devices.get(usize::try_from(index).ok()?).cloned());
        self.devices = visible.collect();
        if self.devices.is_empty() {
            return Err(Error::refused(format!("{name}={value} hides every GPU; unset it")));
        }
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
