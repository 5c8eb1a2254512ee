//! What a program or library asks of the dynamic linker. As the linker does, this goes by program headers and not by sections.

use object::{
    Endianness, elf,
    read::elf::{Dyn, FileHeader, ProgramHeader},
};

use crate::base::bytes;

/// What must be alike in a program and its libraries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum System {
    /// 64-bit ELF, for this `e_machine`.
    Elf(elf::Machine),
    Windows,
    /// 32-bit ELF, for which there is no ROCm.
    #[default]
    Other,
}

impl System {
    /// The processor, as paths name it.
    pub(crate) fn processor(self) -> &'static str {
        match self {
            Self::Elf(elf::EM_AARCH64) => "aarch64",
            Self::Elf(elf::EM_PPC64) => "powerpc64le",
            Self::Elf(elf::EM_RISCV) => "riscv64",
            _ => "x86_64",
        }
    }

    /// The subdirectories of `glibc-hwcaps`, in the order of preference.
    pub(crate) fn levels(self) -> &'static [&'static str] {
        match self {
            Self::Elf(elf::EM_X86_64) => &["x86-64-v4", "x86-64-v3", "x86-64-v2"],
            Self::Elf(elf::EM_PPC64) => &["power10", "power9"],
            _ => &[],
        }
    }
}

/// The libraries that one file needs, and where it says to look for them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Needs {
    pub(crate) system: System,
    pub(crate) is_program: bool,
    pub(crate) soname: Option<String>,
    pub(crate) names: Vec<String>,
    pub(crate) rpath: Option<String>,
    pub(crate) runpath: Option<String>,
    /// False if it was linked with `-z nodefaultlib`.
    pub(crate) uses_default_directories: bool,
}

impl Needs {
    /// `None` unless `data` is an ELF or PE file whose tables can be read.
    pub(crate) fn of(data: &[u8]) -> Option<Self> {
        match data {
            [b'M', b'Z', ..] => {
                let file = goblin::pe::PE::parse(data).ok()?;
                let names = file.libraries.iter().map(|name| (*name).to_owned()).collect();
                Some(Self { system: System::Windows, is_program: !file.is_lib, names, ..Self::default() })
            }
            [0x7f, b'E', b'L', b'F', 1, ..] => Some(Self::default()),
            _ => Self::of_elf(data),
        }
    }

    fn of_elf(data: &[u8]) -> Option<Self> {
        let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, data).ok()?;
        let mut needs = Self {
            system: System::Elf(header.e_machine(endian)),
            is_program: segments.iter().any(|segment| segment.p_type(endian) == elf::PT_INTERP),
            uses_default_directories: true,
            ..Self::default()
        };
        let Some(dynamic) = segments.iter().find(|segment| segment.p_type(endian) == elf::PT_DYNAMIC) else {
            return Some(needs);
        };
        let rows = dynamic.dynamic(endian, data).ok()??;
        let rows = || rows.iter().take_while(|row| row.d_tag(endian) != elf::DT_NULL);
        let address = rows().find(|row| row.d_tag(endian) == elf::DT_STRTAB)?.d_val(endian);
        let strings = segments.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD).find_map(|segment| {
            let mapped = bytes::tail(segment.data(endian, data).ok()?, address.checked_sub(segment.p_vaddr(endian))?);
            (!mapped.is_empty()).then_some(mapped)
        })?;
        for row in rows() {
            let text = || {
                let start = bytes::head(bytes::tail(strings, row.d_val(endian)), 1 << 16);
                Some(std::ffi::CStr::from_bytes_until_nul(start).ok()?.to_string_lossy().into_owned())
            };
            match row.d_tag(endian) {
                elf::DT_NEEDED => needs.names.push(text()?),
                elf::DT_SONAME => needs.soname = Some(text()?),
                elf::DT_RPATH => needs.rpath = Some(text()?),
                elf::DT_RUNPATH => needs.runpath = Some(text()?),
                elf::DT_FLAGS_1 => needs.uses_default_directories = row.d_val(endian) & DF_1_NODEFLIB == 0,
                _ => {}
            }
        }
        Some(needs)
    }
}

const DF_1_NODEFLIB: u64 = 0x800;
