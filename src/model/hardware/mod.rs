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

use crate::{
    Error, Result,
    base::words,
    target::{Gpu, Processor, TargetId, parse_targets},
};

/// One GPU.
#[derive(Debug, Clone)]
pub struct Device {
    /// The number that `HIP_VISIBLE_DEVICES` knows it by.
    pub index: usize,
    /// Its node in the driver's topology, where CPUs count too.
    pub node: Option<u32>,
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
    /// Whether the devices are all that the driver has, and not a list that a person or a tool has already filtered.
    is_whole: bool,
}

/// The targets that `typed` names, each with its product if it was named by one.
///
/// Products have spaces in their names, so only commas and semicolons separate them.
pub fn parse_gpus(typed: &str) -> Result<Vec<(TargetId, Option<&'static str>)>> {
    let one = |item: &str| match parse_targets(item) {
        Ok(targets) => Ok(targets.into_iter().map(|target| (target, None)).collect()),
        Err(as_target) => match Processor::of_products(item) {
            Ok(products) => Ok(vec![one_processor(item, &products)?]),
            Err(as_product) => Err(if item.to_ascii_lowercase().contains("gfx") { as_target } else { as_product }),
        },
    };
    let items = typed.split([',', ';']).map(str::trim).filter(|item| !item.is_empty());
    let found = items.map(one).collect::<Result<Vec<Vec<_>>>>()?.concat();
    if found.is_empty() { Err(Error::refused("the list of GPUs is empty")) } else { Ok(found) }
}

/// The processor that all `products` share, and the product if there is only one.
fn one_processor(typed: &str, products: &[(&Processor, &'static str)]) -> Result<(TargetId, Option<&'static str>)> {
    match products {
        [(first, name), rest @ ..] if rest.iter().all(|(other, _)| other == first) => {
            Ok((TargetId::new(first.name), rest.is_empty().then_some(*name)))
        }
        _ => {
            let meanings = products.iter().map(|(processor, name)| format!("{name} ({})", processor.name));
            Err(Error::refused(format!("\"{typed}\" can mean {}", words::join(meanings))))
        }
    }
}

impl Machine {
    /// The GPUs that a person names, in order: targets, ISA names from a log, or products.
    pub fn named(names: &[impl AsRef<str>]) -> Result<Self> {
        let mut found = Vec::new();
        for (target, product) in parse_gpus(&words::join(names.iter().map(AsRef::as_ref)))? {
            if target.version().is_none() {
                return Err(Error::refused(format!("{target} is not one AMD GPU; name a processor, such as gfx1100")));
            }
            found.push((Gpu::new(&target), product.map(str::to_owned), None));
        }
        Ok(Self::of(found, false))
    }

    fn of(found: Vec<(Gpu, Option<String>, Option<u32>)>, is_whole: bool) -> Self {
        let device = |(index, (gpu, product, node)): (usize, (Gpu, _, _))| Device {
            index,
            node,
            product,
            hardware: gpu.clone(),
            gpu,
        };
        Self { devices: found.into_iter().enumerate().map(device).collect(), notes: Vec::new(), is_whole }
    }

    /// The GPUs with XNACK on or off. One mode holds for a process, so there are none if any GPU from gfx9 on refuses it.
    pub(crate) fn with_xnack(&self, on: bool) -> Option<Vec<Device>> {
        let switch = |device: &Device| match device.hardware.with_xnack(on) {
            Some(hardware) => Some(Device {
                hardware,
                gpu: device.gpu.with_xnack(on).unwrap_or_else(|| device.gpu.clone()),
                ..device.clone()
            }),
            None => (!on || device.hardware.target().version() < Some((9, 0, 0))).then(|| device.clone()),
        };
        self.devices.iter().map(switch).collect()
    }
}
