//! The host object: a bundle and its wrapper, in the sections where clang puts them.

use std::{fmt, io, str::FromStr};

use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope, elf,
    write::{Object, Relocation, Symbol, SymbolId, SymbolSection},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, Result, analysis::launch::Wrapper, rewrite::encode};

/// The machine and format of a host object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub enum Host {
    /// x86-64 ELF.
    #[serde(rename = "x86_64-linux")]
    X86Linux,
    /// AArch64 ELF.
    #[serde(rename = "aarch64-linux")]
    AArch64Linux,
    /// x86-64 COFF.
    #[serde(rename = "x86_64-windows")]
    X86Windows,
}

impl Default for Host {
    /// The machine that this runs on or, if that is none of them, x86-64 ELF.
    fn default() -> Self {
        format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS).parse().unwrap_or(Self::X86Linux)
    }
}

impl FromStr for Host {
    type Err = Error;

    /// Reads a target triple, or its architecture and system alone.
    fn from_str(typed: &str) -> Result<Self> {
        let triple = typed.trim().to_ascii_lowercase().replace("x86-64", "x86_64");
        let (architecture, system) = triple.split_once('-').unwrap_or((&triple, "linux"));
        let names = |any: &[&str]| system.split('-').any(|word| any.contains(&word));
        let is_windows = names(&["windows", "mingw32", "coff"]);
        let is_linux = !is_windows && names(&["linux", "elf"]) && !system.ends_with("32");
        match architecture {
            "x86_64" | "amd64" if is_windows => Ok(Self::X86Windows),
            "x86_64" | "amd64" if is_linux => Ok(Self::X86Linux),
            "aarch64" | "arm64" if is_linux => Ok(Self::AArch64Linux),
            _ => Err(Error::refused("expected x86_64-linux, aarch64-linux or x86_64-windows, or a triple of those")),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X86Linux => "x86-64 ELF",
            Self::AArch64Linux => "AArch64 ELF",
            Self::X86Windows => "x86-64 COFF",
        })
    }
}

pub(super) fn wrapper_symbol(symbol: &str) -> String {
    format!("{symbol}_wrapper")
}

/// Writes an object that defines `symbol` at `bundle`, and `symbol` with `_wrapper` at the record that points to it.
///
/// On ELF both are hidden, so that two libraries which chose the same name each keep their own code.
///
/// ```
/// use gfxbin::embed::{Host, write_object};
///
/// let (bundle, mut object) = (std::fs::read("testdata/bundles/plain.hipfb")?, Vec::new());
/// write_object(&bundle, Host::AArch64Linux, "kernels", &mut object)?;
/// assert_eq!(gfxbin::launch::wrappers(&object)?.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write_object(bundle: &[u8], host: Host, symbol: &str, out: &mut dyn io::Write) -> Result<()> {
    if symbol.is_empty() || symbol.contains(|it: char| it.is_control() || it.is_whitespace() || it == '@') {
        return Err(Error::invalid("the symbol", format!("{symbol:?}"), "a name without spaces or @"));
    }
    if host == Host::X86Windows && i32::try_from(bundle.len()).is_err() {
        return Err(Error::refused("a Windows image cannot hold 2 GiB of device code; compress it, or drop targets"));
    }
    let mut object = empty_object(host);
    let alignment = encode::Options::default().alignment.into();
    let bundle = define(&mut object, (".hip_fatbin", SectionKind::ReadOnlyData), symbol, bundle, alignment).0;
    // ELF relocates the pointer when the file is loaded, so its section is writable, as is clang's that it merges with.
    let kind = if host == Host::X86Windows { SectionKind::ReadOnlyData } else { SectionKind::Data };
    let section = define(&mut object, (".hipFatBinSegment", kind), &wrapper_symbol(symbol), &Wrapper::BLANK, 8).1;
    let flags =
        RelocationFlags::Generic { kind: RelocationKind::Absolute, encoding: RelocationEncoding::Generic, size: 64 };
    let pointer = Relocation { offset: Wrapper::POINTER, symbol: bundle, addend: 0, flags };
    object.add_relocation(section, pointer).map_err(|error| Error::refused(error.to_string()))?;
    object.write_stream(out).map_err(|error| match error.downcast::<io::Error>() {
        Ok(error) => Error::from(*error),
        Err(error) => Error::refused(error.to_string()),
    })
}

fn empty_object<'a>(host: Host) -> Object<'a> {
    let (architecture, property, protections) = match host {
        Host::X86Windows => return Object::new(BinaryFormat::Coff, Architecture::X86_64, Endianness::Little),
        Host::X86Linux => (
            Architecture::X86_64,
            elf::GNU_PROPERTY_X86_FEATURE_1_AND,
            elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK,
        ),
        Host::AArch64Linux => (
            Architecture::Aarch64,
            elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
            elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI | elf::GNU_PROPERTY_AARCH64_FEATURE_1_PAC,
        ),
    };
    // One object without these notes costs the whole program its branch protection, and makes its stack executable.
    let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
    object.add_elf_gnu_property_u32(property, protections);
    object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
    object
}

/// Adds a section that holds one symbol.
fn define<'a>(
    object: &mut Object<'a>,
    (section, kind): (&str, SectionKind),
    symbol: &str,
    data: &'a [u8],
    alignment: u64,
) -> (SymbolId, object::write::SectionId) {
    let section = object.add_section(Vec::new(), section.into(), kind);
    object.set_section_data(section, data, alignment);
    let symbol = object.add_symbol(Symbol {
        name: symbol.into(),
        value: 0,
        size: data.len() as u64,
        kind: SymbolKind::Data,
        scope: SymbolScope::Linkage,
        weak: false,
        section: SymbolSection::Section(section),
        flags: SymbolFlags::None,
    });
    (symbol, section)
}
