//! AMD GPU code objects (HSACO): the ELF [`Header`], the [`Metadata`] notes, symbols, and each kernel's [`Descriptor`].
//!
//! ```
//! use gfxbin::code_object::CodeObject;
//!
//! let bytes = std::fs::read("testdata/objects/kernels-gfx90a.hsaco")?;
//! let object = CodeObject::parse(&bytes)?;
//! assert_eq!(object.target().to_string(), "gfx90a");
//! for kernel in &object.metadata()?.kernels {
//!     println!("{} uses {:?} VGPRs", kernel.name, kernel.vgpr_count);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod descriptor;
mod extent;
mod fields;
mod header;
mod metadata;
mod notes;
mod occupancy;
mod symbols;

pub use descriptor::Descriptor;
pub(crate) use extent::extent;
pub use fields::Field;
pub use header::Header;
pub use metadata::{Argument, Kernel, Keys, Metadata};
pub use notes::Note;
use object::{
    LittleEndian, elf,
    read::elf::{FileHeader, SectionHeader, SectionTable},
};
pub use occupancy::{Advice, Limiter, Occupancy};
pub use symbols::{Symbol, SymbolKind, Symbols};

use crate::{
    Error, Result,
    base::bytes,
    target::{EntryId, TargetId},
};

pub(crate) type Elf = elf::FileHeader64<LittleEndian>;

/// One section of a code object.
#[derive(Debug, Clone, Copy)]
pub struct Section<'a> {
    /// Such as `.text`.
    pub name: &'a str,
    /// Its address when loaded.
    pub address: u64,
    /// Its bytes in the file; none for `.bss`.
    pub data: &'a [u8],
    /// Whether it holds instructions.
    pub executable: bool,
}

/// A borrowed view of one code object. Notes and symbols are decoded on request.
#[derive(Debug, Clone)]
pub struct CodeObject<'a> {
    data: &'a [u8],
    header: Header,
    elf: &'a Elf,
    sections: SectionTable<'a, Elf>,
}

impl<'a> CodeObject<'a> {
    /// Reads the ELF header and the section table.
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let elf = Elf::parse(bytes::slice(data, 0, Header::SIZE, "the ELF header")?).map_err(damaged_elf)?;
        let header = Header::parse(data).ok_or_else(|| {
            Error::invalid("the ELF header", "for another machine", "a little-endian AMDGPU code object").at(0)
        })?;
        header.check_fits(data.len() as u64)?;
        let sections = elf.sections(LittleEndian, data).map_err(damaged_elf)?;
        Ok(Self { data, header, elf, sections })
    }

    /// The whole file.
    pub fn data(&self) -> &'a [u8] {
        self.data
    }

    /// The ELF header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The target that the code is for.
    ///
    /// The ELF flags decide. Version 2 objects, and processors newer than the table, are named by their notes.
    pub fn target(&self) -> TargetId {
        let from_notes = || match self.header.version() {
            Some(2) => self.version_2_target(),
            _ => EntryId::target_in(self.metadata().ok()?.target?),
        };
        self.header.target().or_else(from_notes).unwrap_or_else(|| self.header.target_by_flags())
    }

    /// Every section but the null one.
    pub fn sections(&self) -> Result<Vec<Section<'a>>> {
        self.sections.iter().skip(1).map(|header| self.section(header)).collect()
    }

    fn section(&self, header: &elf::SectionHeader64<LittleEndian>) -> Result<Section<'a>> {
        let name = self.sections.section_name(LittleEndian, header).map_err(damaged_elf)?;
        let (offset, size) = header.file_range(LittleEndian).unwrap_or_default();
        Ok(Section {
            name: str::from_utf8(name).unwrap_or_default(),
            address: header.sh_addr(LittleEndian),
            data: bytes::slice(self.data, offset, size, "a section")?,
            executable: header.sh_flags(LittleEndian).contains(elf::SHF_EXECINSTR),
        })
    }

    /// What its compiler and linker wrote of themselves, in `.comment`.
    pub fn producers(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let comment =
            self.sections.section_by_name(LittleEndian, b".comment").and_then(|(_, header)| self.section(header).ok());
        comment.map_or(&[][..], |section| section.data).split(|byte| *byte == 0).filter(|text| !text.is_empty())
    }

    /// Whether there is a segment for the loader to load.
    pub fn has_load_segment(&self) -> Result<bool> {
        let segments = self.elf.program_headers(LittleEndian, self.data).map_err(damaged_elf)?;
        Ok(segments.iter().any(|segment| segment.p_type.get(LittleEndian) == elf::PT_LOAD))
    }
}

fn damaged_elf(error: object::Error) -> Error {
    Error::damaged("the code object's ELF structure", error).at(0)
}
