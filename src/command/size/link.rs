//! How large the link of some object files would be. Host code reaches its data with 32-bit offsets, and linkers put the
//! device code in between, so a link of 2 GiB fails with "relocation out of range".

use object::{File, Object, ObjectKind, ObjectSection, SectionFlags, elf};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Artifact, Error, Result,
    format::host::Section,
    model::artifact::{Container, Host},
};

/// An estimate of one link of all the object files that hold device code.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Link {
    /// The object files, archive members included.
    pub objects: usize,
    /// Their bundles, each padded as the linker pads it.
    pub device: u64,
    /// Their other loaded sections, before the linker merges inline functions.
    pub host: u64,
    /// The objects whose device code is compiled at link time (`-fgpu-rdc`), and so is not in `device`.
    pub not_yet_compiled: usize,
    /// The distance that a 32-bit relocation can span.
    pub limit: u64,
}

impl Default for Link {
    fn default() -> Self {
        Self { objects: 0, device: 0, host: 0, not_yet_compiled: 0, limit: 1 << 31 }
    }
}

impl Link {
    /// The estimated size of the loaded image.
    pub fn size(&self) -> u64 {
        self.device.saturating_add(self.host)
    }

    pub(super) fn add(&mut self, other: Self) {
        self.objects += other.objects;
        self.device = self.device.saturating_add(other.device);
        self.host = self.host.saturating_add(other.host);
        self.not_yet_compiled += other.not_yet_compiled;
    }

    /// What `artifact` brings to a link; `None` if it holds no object file.
    pub(super) fn share_of(artifact: &Artifact) -> Result<Option<Self>> {
        let mut link = Self::default();
        for host in artifact.hosts.iter().filter(|host| host.description.kind == ObjectKind::Relocatable) {
            link.add(Self::of_object(host)?);
        }
        let separable =
            artifact.bundles.iter().filter(|it| matches!(it.container, Container::Sections | Container::OffloadBinary));
        link.not_yet_compiled = separable.filter_map(|bundle| bundle.host).collect::<foldhash::HashSet<_>>().len();
        Ok((link.objects > 0).then_some(link))
    }

    fn of_object(host: &Host) -> Result<Self> {
        let file = File::parse(&*host.data).map_err(|error| Error::damaged("the host file", error))?;
        let mut link = Self { objects: 1, ..Self::default() };
        for section in file.sections() {
            let named = Section::named(section.name().unwrap_or_default());
            let is_loaded = match section.flags() {
                SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(elf::SHF_ALLOC),
                _ => !named.name.starts_with(".debug") && !named.is_offloading() && named.bundle_entry().is_none(),
            };
            let padded = section.size().checked_next_multiple_of(section.align()).unwrap_or(section.size());
            let total = if named.is_hip_fatbin() { &mut link.device } else { &mut link.host };
            *total = total.saturating_add(if is_loaded { padded } else { 0 });
        }
        Ok(link)
    }
}
