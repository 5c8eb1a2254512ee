//! The GPUs of a machine, as the runtime would see them: from names, saved `rocminfo` output or sysfs.
//!
//! ```
//! use gfxbin::hardware::Machine;
//!
//! let machine = Machine::named(&["RX 6700 XT"])?;
//! let machine = machine.under(|name| (name == "HSA_OVERRIDE_GFX_VERSION").then(|| "10.3.0".into()))?;
//! assert_eq!(machine.devices[0].hardware.to_string(), "gfx1031");
//! assert_eq!(machine.devices[0].gpu.to_string(), "gfx1030");
//! # Ok::<(), gfxbin::Error>(())
//! ```

mod environment;
mod rocminfo;
mod sysfs;

pub use environment::OVERRIDE;
pub(crate) use environment::OVERRIDE_BY_NODE;

use crate::{
    Error, Result,
    base::words,
    target::{Gpu, NamedGpu, parse_gpus},
};

/// One GPU.
#[derive(Debug, Clone)]
pub struct Device {
    /// The number that `HIP_VISIBLE_DEVICES` knows it by.
    pub index: usize,
    /// Its node in the driver's topology, where CPUs count too.
    pub node: Option<u32>,
    /// The other name that lists of visible devices may give it, such as `GPU-4b2c1a9f8d3e6f70`.
    pub uuid: Option<String>,
    /// The name that it is sold under.
    pub product: Option<String>,
    /// What it is.
    pub hardware: Gpu,
    /// What the runtime takes it for.
    pub gpu: Gpu,
}

/// The GPUs that a process sees, in order.
#[derive(Debug, Clone)]
pub struct Machine {
    /// At least one.
    pub devices: Vec<Device>,
    /// What environment variables changed, a sentence each.
    pub notes: Vec<String>,
    listed: Listed,
}

/// Where a list of GPUs comes from, which decides the variables that apply to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Listed {
    /// It is all that the driver has.
    ByDriver,
    /// A person or a tool wrote it, and may have filtered it already.
    ByPerson,
    /// It is a family, each member in a machine of its own.
    Apart,
}

fn renumber(devices: &mut [Device]) {
    for (index, device) in devices.iter_mut().enumerate() {
        device.index = index;
    }
}

impl Device {
    fn new(gpu: Gpu) -> Self {
        Self { index: 0, node: None, uuid: None, product: None, hardware: gpu.clone(), gpu }
    }
}

impl Machine {
    /// The GPUs that a person names, in order: targets, ISA names from a log, products or families.
    pub fn named(names: &[impl AsRef<str>]) -> Result<Self> {
        let named = parse_gpus(&words::join(names.iter().map(AsRef::as_ref)))?;
        let mut devices = Vec::new();
        for NamedGpu { target, product, .. } in &named {
            if target.version().is_none() {
                return Err(Error::refused(format!("{target} is not one AMD GPU; name a processor, such as gfx1100")));
            }
            devices.push(Device { product: product.map(str::to_owned), ..Device::new(Gpu::new(target)) });
        }
        let listed = if named.iter().any(|gpu| gpu.is_of_family) { Listed::Apart } else { Listed::ByPerson };
        Ok(Self::of(devices, listed))
    }

    fn of(mut devices: Vec<Device>, listed: Listed) -> Self {
        renumber(&mut devices);
        Self { devices, notes: Vec::new(), listed }
    }

    /// Whether the GPUs are in one machine, and so can get in each other's way.
    pub(crate) fn is_shared(&self) -> bool {
        self.listed != Listed::Apart
    }

    /// The GPUs with XNACK on or off. One mode holds for a process, so there are none if any GPU from gfx9 on refuses it.
    pub(crate) fn with_xnack(&self, on: bool) -> Option<Vec<Device>> {
        let switch = |device: &Device| match device.hardware.with_xnack(on) {
            Some(hardware) => Some(Device {
                hardware,
                gpu: device.gpu.with_xnack(on).unwrap_or_else(|| device.gpu.clone()),
                ..device.clone()
            }),
            None => {
                (!on || device.hardware.has_xnack_per_process() || device.hardware.target().version() < Some((9, 0, 0)))
                    .then(|| device.clone())
            }
        };
        self.devices.iter().map(switch).collect()
    }
}
