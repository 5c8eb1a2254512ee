//! The ELF header of a code object: its version and target, from 64 bytes.

use object::{LittleEndian, elf, read::elf::FileHeader};

use super::Elf;
use crate::{
    Error, Result,
    target::{Processor, TargetId},
};

/// The fields of an AMDGPU ELF header.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    /// 64 for HSA, 65 for PAL, 66 for Mesa.
    #[doc(alias = "EI_OSABI")]
    pub os_abi: u8,
    /// For HSA, the code object version less 2.
    #[doc(alias = "EI_ABIVERSION")]
    pub abi_version: u8,
    /// The processor, its features and the generic version.
    #[doc(alias = "e_flags")]
    pub flags: u32,
    /// Whether this is an unlinked object, which no runtime loads.
    pub relocatable: bool,
    section_table_offset: u64,
    section_table_size: u64,
}

impl Header {
    /// The size of an ELF64 header.
    pub const SIZE: u64 = 64;
    const OS_ABI_HSA: u8 = 64;

    /// Reads the header that starts `data`; `None` if that is not an AMDGPU ELF header.
    pub fn parse(data: &[u8]) -> Option<Self> {
        let elf = Elf::parse(data).ok()?;
        let endian: LittleEndian = elf.endian().ok()?;
        (elf.e_machine(endian) == elf::EM_AMDGPU).then(|| Self {
            os_abi: elf.e_ident.os_abi.0,
            abi_version: elf.e_ident.abi_version,
            flags: elf.e_flags(endian).0,
            relocatable: elf.e_type(endian) == elf::ET_REL,
            section_table_offset: elf.e_shoff(endian),
            section_table_size: u64::from(elf.e_shnum(endian)) * u64::from(elf.e_shentsize(endian)),
        })
    }

    /// Fails if a file of `size` bytes has lost its section table, which linkers put last.
    pub fn check_fits(&self, size: u64) -> Result<()> {
        let left = size.saturating_sub(self.section_table_offset);
        if left < self.section_table_size {
            return Err(
                Error::truncated("the ELF section table", self.section_table_size, left).at(self.section_table_offset)
            );
        }
        Ok(())
    }

    /// Where the section table ends, and with it a file as assemblers and linkers write it.
    pub fn end_of_section_table(&self) -> u64 {
        self.section_table_offset.saturating_add(self.section_table_size)
    }

    /// The code object version: 2 to 6 so far. `None` for code that is not for the HSA runtime.
    pub fn version(&self) -> Option<u32> {
        (self.os_abi == Self::OS_ABI_HSA).then(|| u32::from(self.abi_version) + 2)
    }

    /// Why this object's kernels cannot be listed, if they cannot.
    pub fn why_not_decoded(&self) -> Option<&'static str> {
        match self.version() {
            Some(2) => Some("the metadata of code object v2 is not decoded"),
            Some(_) => None,
            None => Some("it is not built for the HSA runtime, so its metadata is not decoded"),
        }
    }

    /// The runtime that the code is for.
    pub fn os_name(&self) -> &'static str {
        match self.os_abi {
            Self::OS_ABI_HSA => "amdhsa",
            65 => "amdpal",
            66 => "mesa3d",
            _ => "unknown",
        }
    }

    /// The processor's number.
    pub fn machine(&self) -> u8 {
        self.flags.to_le_bytes()[0]
    }

    /// The version of the generic target; 0 for a specific processor.
    pub fn generic_version(&self) -> u8 {
        self.flags.to_le_bytes()[3]
    }

    /// The processor's row in the table.
    pub fn processor(&self) -> Option<&'static Processor> {
        Processor::with_machine(self.machine())
    }

    /// Whether the flags can say that a feature is "any". Before version 4 they record that as "on".
    pub fn can_leave_features_open(&self) -> bool {
        self.version().is_some_and(|version| version >= 4)
    }

    /// The target, unless only the notes can tell: see [`CodeObject::target`](super::CodeObject::target).
    pub fn target(&self) -> Option<TargetId> {
        (self.processor().is_some() && self.version() != Some(2)).then(|| self.target_by_flags())
    }

    /// Whether an entry labelled `label` may hold this object, which is `built_for` that target.
    ///
    /// An unknown processor contradicts nothing that is also unknown, and generic code may be labelled with a family member.
    pub fn fits_label(&self, built_for: &TargetId, label: &TargetId) -> bool {
        let both_unknown = self.processor().is_none() && label.processor().is_none() && built_for.version().is_none();
        let same_processor = built_for.name() == label.name() || built_for.is_generic_for(label) || both_unknown;
        same_processor && (built_for.features_agree(label) || !self.can_leave_features_open())
    }

    /// The features that the flags set, whether or not the processor has them.
    pub fn features_set(&self) -> impl Iterator<Item = &'static str> {
        let masks = if self.can_leave_features_open() { [0x800, 0x200] } else { [0x200, 0x100] };
        let flags = self.flags;
        ["sramecc", "xnack"].into_iter().zip(masks).filter(move |(_, mask)| flags & mask != 0).map(|(name, _)| name)
    }

    pub(super) fn target_by_flags(&self) -> TargetId {
        let processor = self.processor();
        let name = processor.map_or_else(|| format!("unknown_{:#04x}", self.machine()), |known| known.name.to_owned());
        let setting = |feature: &str, shift: u32, old_bit: u32| {
            if self.can_leave_features_open() {
                let bits = self.flags >> shift & 3;
                (bits >= 2).then_some(bits == 3)
            } else {
                processor.filter(|known| known.has_feature(feature)).map(|_| self.flags & old_bit != 0)
            }
        };
        TargetId::new(&name)
            .with_feature("xnack", setting("xnack", 8, 0x100))
            .with_feature("sramecc", setting("sramecc", 10, 0x200))
    }
}
