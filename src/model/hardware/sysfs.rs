//! The topology that the Linux driver publishes.

use std::{collections::BTreeMap, fs, io, path::Path};

use super::{Device, Listed, Machine};
use crate::{
    Error, Result,
    target::{Gpu, TargetId},
};

/// Where the nodes lie under `/sys`, or in a copy of part of it.
const NODES: &[&str] = &["class/kfd/kfd/topology/nodes", "devices/virtual/kfd/kfd/topology/nodes", "nodes"];
const SRAMECC_CAPABILITY: u64 = 1 << 26;

impl Machine {
    /// Reads the GPUs from `root`, which is `/sys` or a copy of it.
    pub fn from_sysfs(root: &Path) -> Result<Self> {
        let no_gpu =
            || Error::refused("no AMD GPU was found; name one with --gpu, or give --rocminfo").in_file(root.display());
        let directory = NODES.iter().map(|path| root.join(path)).find(|path| path.is_dir()).ok_or_else(no_gpu)?;
        let entries = fs::read_dir(&directory).map_err(|error| Error::from(error).in_file(directory.display()))?;
        let mut nodes = BTreeMap::new();
        for entry in entries {
            let entry = entry.map_err(|error| Error::from(error).in_file(directory.display()))?;
            if let Ok(number) = entry.file_name().to_string_lossy().parse::<u32>() {
                nodes.insert(number, entry.path().join("properties"));
            }
        }
        let (mut found, mut hidden) = (Vec::new(), 0);
        for (number, path) in nodes {
            let device = match fs::read_to_string(&path) {
                // That is how a container hides a GPU. The runtime numbers the nodes without it.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    hidden += 1;
                    continue;
                }
                read => read.map_err(Error::from).and_then(|text| device_of(&text)),
            };
            if let Some(device) = device.map_err(|error| error.in_file(path.display()))? {
                found.push(Device { node: Some(number - hidden), ..device });
            }
        }
        if found.is_empty() {
            return Err(no_gpu());
        }
        let mut machine = Self::of(found, Listed::ByDriver);
        let noretry = fs::read_to_string(root.join("module/amdgpu/parameters/noretry")).unwrap_or_default();
        let is_on_by_default = machine.devices.iter().all(|it| it.gpu.target().feature("xnack") == Some(true));
        let on = noretry.trim() == "0" || (is_on_by_default && noretry.trim() != "1");
        if let Some(devices) = machine.with_xnack(on).or_else(|| machine.with_xnack(false)) {
            machine.devices = devices;
        }
        Ok(machine)
    }
}

/// `None` for a CPU.
fn device_of(properties: &str) -> Result<Option<Device>> {
    let value = |key: &str| {
        let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
        pairs.find(|(name, _)| *name == key).and_then(|(_, value)| value.trim().parse::<u64>().ok())
    };
    if value("simd_count").ok_or_else(|| Error::damaged("the node", "it has no simd_count"))? == 0 {
        return Ok(None);
    }
    let version = value("gfx_target_version").and_then(|version| u32::try_from(version).ok()).filter(|it| *it > 0);
    let target = version.and_then(|it| TargetId::of_version(it / 10_000, it / 100 % 100, it % 100));
    let target =
        target.ok_or_else(|| Error::refused("the driver does not say which GPU this is; name it with --gpu"))?;
    let has_sramecc = target.processor().is_some_and(|processor| processor.has_feature("sramecc"));
    let sramecc = value("capability").filter(|_| has_sramecc).map(|bits| bits & SRAMECC_CAPABILITY != 0);
    let uuid = value("unique_id").map(|id| format!("GPU-{id:016x}"));
    Ok(Some(Device { uuid, ..Device::new(Gpu::new(&target.with_feature("sramecc", sramecc))) }))
}
