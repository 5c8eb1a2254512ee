//! Host files (ELF, PE and COFF, for any architecture): the sections that can carry device code.

mod archive_writer;
pub mod entry_sections;
mod functions;
mod needs;
mod role;
mod symbols;

use std::fmt;

pub use archive_writer::write_archive;
pub(crate) use functions::function_runs;
pub(crate) use needs::{Needs, System};
use object::{FileKind, Object, ObjectKind, ObjectSection, ObjectSegment, read::archive::ArchiveFile};
pub use role::HostRole;
pub(crate) use symbols::symbols_at;

use crate::{Error, Result, base::bytes, target::EntryId};

/// The name of a section that holds one bundle entry is this, then the entry's ID.
pub const ENTRY_SECTION_PREFIX: &str = "__CLANG_OFFLOAD_BUNDLE__";

/// One section with bytes in the file.
#[derive(Debug, Clone, Copy)]
pub struct Section<'a> {
    /// Its name. PE images cut names to eight bytes.
    pub name: &'a str,
    /// Where it starts in the file.
    pub offset: u64,
    /// Its bytes.
    pub data: &'a [u8],
}

impl<'a> Section<'a> {
    /// A section with no bytes, to ask what a name means.
    pub fn named(name: &'a str) -> Self {
        Self { name, offset: 0, data: &[] }
    }

    /// Whether this is where clang puts HIP bundles.
    pub fn is_hip_fatbin(&self) -> bool {
        matches!(self.name, ".hip_fatbin" | ".hip_fat")
    }

    /// Whether this is where OpenMP and clang's new driver put OffloadBinaries.
    pub fn is_offloading(&self) -> bool {
        self.name.starts_with(".llvm.offloading") || self.name == ".llvm.of"
    }

    /// The ID of the entry, if this is one of the sections of an object built with `-fgpu-rdc`.
    pub fn bundle_entry(&self) -> Option<EntryId> {
        self.name.strip_prefix(ENTRY_SECTION_PREFIX).map(EntryId::new)
    }

    /// Whether this holds the records that point the runtime at each bundle.
    pub fn is_hip_wrappers(&self) -> bool {
        matches!(self.name, ".hipFatBinSegment" | ".hipFatB")
    }

    /// Whether this says that the device code was moved to kpack archives.
    pub fn is_kpack_marker(&self) -> bool {
        matches!(self.name, ".rocm_kpack_ref" | ".kpackrf")
    }

    /// Whether this is where compilers put any constant, variable or function.
    pub fn is_general_purpose(&self) -> bool {
        let prefixes = [".rodata", ".lrodata", ".rdata", ".data", ".ldata", ".tdata", ".text", ENTRY_SECTION_PREFIX];
        prefixes.iter().any(|prefix| self.name.starts_with(prefix))
    }

    /// Whether this is made by the toolchain for its own use, so that a program cannot have put device code in it.
    pub fn holds_only_tables(&self) -> bool {
        let names = [
            ".shstrtab",
            ".symtab",
            ".strtab",
            ".dynsym",
            ".dynstr",
            ".hash",
            ".gnu.hash",
            ".pdata",
            ".xdata",
            ".reloc",
        ];
        let prefixes = [".rela.", ".rel.", ".debug", ".zdebug", ".eh_frame", ".gcc_except_table"];
        names.contains(&self.name)
            || prefixes.iter().any(|prefix| self.name.starts_with(prefix))
            || self.is_cuda_fatbin()
    }

    /// Whether this holds NVIDIA device code.
    pub fn is_cuda_fatbin(&self) -> bool {
        matches!(self.name, ".nv_fatbin" | ".nv_fatb" | "__nv_relfatbin" | "__nv_rel")
    }
}

/// What sort of host file this is, such as "x86-64 ELF shared library".
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Description {
    /// The processor that the host code is for.
    pub architecture: object::Architecture,
    /// ELF, PE or COFF.
    pub format: object::BinaryFormat,
    /// Object, program or library.
    pub kind: ObjectKind,
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.architecture {
            object::Architecture::X86_64 => f.write_str("x86-64 ")?,
            object::Architecture::Aarch64 => f.write_str("AArch64 ")?,
            object::Architecture::PowerPc64 => f.write_str("ppc64 ")?,
            object::Architecture::Unknown => {}
            other => write!(f, "{other:?} ")?,
        }
        let kind = match self.kind {
            ObjectKind::Relocatable => "object",
            ObjectKind::Executable => "program",
            ObjectKind::Dynamic => "shared library",
            _ => "file",
        };
        write!(f, "{} {kind}", format!("{:?}", self.format).to_uppercase())
    }
}

/// The sections of one host file.
#[derive(Debug, Clone)]
pub struct HostFile<'a> {
    /// What sort of file it is.
    pub description: Description,
    /// The sections that have bytes in the file, in the order of the section table.
    pub sections: Vec<Section<'a>>,
}

impl<'a> HostFile<'a> {
    /// Whether `data` starts as a host file does. A COFF object has no magic, so it must also parse.
    pub fn is_host_file(data: &[u8]) -> bool {
        data.starts_with(&object::elf::ELFMAG)
            || match FileKind::parse(data) {
                Ok(FileKind::Pe32 | FileKind::Pe64 | FileKind::CoffBig) => true,
                Ok(FileKind::Coff) => object::File::parse(data).is_ok(),
                _ => false,
            }
    }

    /// Reads the section table.
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let damaged = |error| Error::damaged("the host file", error).at(0);
        check_section_table(data)?;
        let file = object::File::parse(data).map_err(damaged)?;
        let mut sections = Vec::new();
        for section in file.sections() {
            let Some((offset, size)) = section.file_range().filter(|(_, size)| *size > 0) else { continue };
            let name = str::from_utf8(section.name_bytes().map_err(damaged)?).unwrap_or_default();
            sections.push(Section { name, offset, data: bytes::slice(data, offset, size, "a section")? });
        }
        // Neither is ever blank, and in a PE file, whose section table comes first, nothing else shows a lost end.
        let is_blank = |section: &&Section<'_>| {
            (section.is_hip_wrappers() || (section.name == ".reloc" && file.format() == object::BinaryFormat::Pe))
                && bytes::leading_zeros(section.data) == section.data.len() as u64
        };
        if let Some(section) = sections.iter().find(is_blank) {
            let reason = format!("its section {} is all zeros, as after an interrupted copy or download", section.name);
            return Err(Error::damaged("the host file", reason).at(section.offset));
        }
        // With no section table at its end, only the segments show that a file was cut short.
        if sections.is_empty() && file.kind() != ObjectKind::Core {
            for (offset, size) in file.segments().map(|segment| segment.file_range()).filter(|(_, size)| *size > 0) {
                bytes::slice(data, offset, size, "a segment")?;
            }
        }
        let kind = match &file {
            // A position-independent program differs from a library only in asking for an interpreter.
            _ if sections.iter().any(|section| section.name == ".interp") => ObjectKind::Executable,
            file => file.kind(),
        };
        Ok(Self {
            description: Description { architecture: file.architecture(), format: file.format(), kind },
            sections,
        })
    }
}

/// The usual damage is an interrupted copy, which cuts off the section table or leaves zeros in its place.
pub(crate) fn check_section_table(data: &[u8]) -> Result<()> {
    use object::read::elf::FileHeader;
    let Ok(header) = object::elf::FileHeader64::<object::Endianness>::parse(data) else { return Ok(()) };
    let Ok(endian) = header.endian() else { return Ok(()) };
    let (offset, count) = (header.e_shoff(endian), u64::from(header.e_shnum(endian)));
    if offset == 0 || count < 2 {
        return Ok(());
    }
    let row_size = u64::from(header.e_shentsize(endian));
    let table = bytes::slice(data, offset, count * row_size, "the ELF section table")?;
    let last_row = bytes::tail(table, (count - 1) * row_size);
    if last_row.iter().all(|byte| *byte == 0) {
        let reason = "it ends in zeros, as after an interrupted copy or download";
        return Err(Error::damaged("the ELF section table", reason).at(offset));
    }
    Ok(())
}

/// One member of an `ar` archive.
#[derive(Debug, Clone)]
pub struct Member<'a> {
    /// Its file name; in a thin archive, its path.
    pub name: String,
    /// Its bytes; `None` in a thin archive, which only names its members.
    pub data: Option<&'a [u8]>,
}

/// Whether `data` starts as an `ar` archive does.
pub fn is_archive(data: &[u8]) -> bool {
    data.starts_with(&object::archive::MAGIC) || data.starts_with(&object::archive::THIN_MAGIC)
}

/// The members of an `ar` archive, without its symbol index.
pub fn archive_members(data: &[u8]) -> Result<Vec<Member<'_>>> {
    let mut position = 0;
    let damaged = |error, position| Error::damaged("the archive", error).at(position);
    let mut members = Vec::new();
    for member in ArchiveFile::parse(data).map_err(|error| damaged(error, 0))?.members() {
        let member = member.map_err(|error| damaged(error, position))?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let (offset, size) = member.file_range();
        let bytes = (!member.is_thin()).then(|| bytes::slice(data, offset, size, "the member"));
        members.push(Member { data: bytes.transpose().map_err(|error| error.in_member(Some(&name)))?, name });
        position = offset.saturating_add(size);
    }
    Ok(members)
}
