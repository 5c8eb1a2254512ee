//! The hosts whose code is read. An architecture is one module here, and a line in [`abi_of`].

#[cfg(feature = "host-code")]
mod aarch64;
#[cfg(feature = "host-code")]
mod x86;

use object::{File, Object};

use super::machine::Abi;

/// The instructions and calling convention of a file, if they can be decoded.
pub(super) fn abi_of(file: &File) -> Option<&'static Abi> {
    match (file.architecture(), file.format()) {
        #[cfg(feature = "host-code")]
        (object::Architecture::X86_64, object::BinaryFormat::Elf) => Some(&x86::SYSTEM_V),
        #[cfg(feature = "host-code")]
        (object::Architecture::X86_64, object::BinaryFormat::Pe | object::BinaryFormat::Coff) => Some(&x86::MICROSOFT),
        #[cfg(feature = "host-code")]
        (object::Architecture::Aarch64, object::BinaryFormat::Elf) if file.is_little_endian() => Some(&aarch64::AAPCS),
        _ => None,
    }
}
