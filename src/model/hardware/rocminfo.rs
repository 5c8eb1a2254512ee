//! Saved output of `rocminfo`.

use std::path::Path;

use super::{Device, Listed, Machine};
use crate::{
    Blob, Error, Result,
    target::{Gpu, TargetId},
};

#[derive(Default)]
struct Agent {
    /// The first `Name` is the processor, and the second is the full ISA name. A third is the generic target.
    names: Vec<String>,
    product: Option<String>,
    node: Option<u32>,
    uuid: Option<String>,
}

impl Machine {
    /// Reads a file that holds the output of `rocminfo`; `-` is standard input.
    pub fn from_rocminfo_file(path: &Path) -> Result<Self> {
        let read = || Self::from_rocminfo(&encoding_rs::UTF_8.decode(&Blob::open(path)?).0);
        read().map_err(|error| error.in_file(path.display()))
    }

    /// Reads the output of `rocminfo`. Indentation does not matter, because pasting into a report often loses it.
    pub fn from_rocminfo(text: &str) -> Result<Self> {
        let mut agents = vec![Agent::default()];
        for line in text.split(['\n', '\r']).map(|line| line.trim().trim_start_matches(['>', ' '])) {
            let (key, value) = line.split_once(':').map_or((line, ""), |(key, value)| (key.trim(), value.trim()));
            let key = key.to_ascii_lowercase();
            let is_processor = key == "name" && value.to_ascii_lowercase().starts_with("gfx");
            // Output that went through `grep gfx` has lost its headings.
            let follows_a_gpu = agents.last().is_some_and(|agent| !agent.names.is_empty());
            if key.starts_with("agent ") || (is_processor && follows_a_gpu) {
                agents.push(Agent::default());
            }
            let Some(agent) = agents.last_mut() else { continue };
            match key.as_str() {
                "name" if value.to_ascii_lowercase().contains("gfx") => agent.names.push(value.to_owned()),
                "marketing name" if !value.is_empty() => agent.product = Some(value.to_owned()),
                "uuid" => agent.uuid = Some(value.to_owned()),
                "node" => agent.node = value.parse().ok(),
                _ => {}
            }
        }
        let mut found = Vec::new();
        for Agent { names, product, node, uuid } in agents {
            let targets = names.iter().map(|name| name.parse()).collect::<Result<Vec<TargetId>>>()?;
            let fullest = targets.iter().filter(|it| it.version().is_some()).max_by_key(|it| it.features().count());
            found.extend(fullest.map(|target| Device { product, node, uuid, ..Device::new(Gpu::new(target)) }));
        }
        if found.is_empty() {
            return Err(Error::refused(
                "no AMD GPU is listed; expected the output of rocminfo, with a line such as \"Name: gfx90a\"",
            ));
        }
        Ok(Self::of(found, Listed::ByPerson))
    }
}
