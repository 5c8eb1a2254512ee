//! Fat binary wrappers: the records through which a host file hands each bundle to the HIP runtime.

use object::File;

use super::image::{Image, WRAPPER_SIZE, damaged};
use crate::{Error, Result};

const BUNDLE_MAGIC: u64 = 0x4849_5046;
const KPACK_MAGIC: u64 = 0x4b50_4948;

/// One record of `.hipFatBinSegment`. A compiler writes one per source file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(alias = "__hip_fatbin_wrapper")]
pub struct Wrapper {
    /// The file offset of the record.
    pub offset: u64,
    /// The record's address. In an unlinked object, addresses are made up.
    pub address: u64,
    /// What the record's magic says it points at.
    pub kind: WrapperKind,
    /// The runtime accepts only 1.
    pub version: u32,
    /// The address that it points at.
    pub pointer: u64,
    /// Where that address leads.
    pub pointee: Pointee,
    /// The file offset of the 8-byte addend of the ELF relocation that makes the pointer. Without one
    /// (PE, COFF, RELR, a fixed-address executable), the field at [`Wrapper::pointer_offset`] alone holds it.
    pub addend_offset: Option<u64>,
}

/// The meaning of a wrapper's magic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WrapperKind {
    /// `HIPF`: it points at a bundle.
    Bundle,
    /// `HIPK`: it points at the `.rocm_kpack_ref` marker, and its code is in a kpack archive.
    Kpack {
        /// Which of this binary's bundles to ask the archive for.
        index: u32,
    },
    /// Any other magic, which the runtime refuses.
    Unknown(u32),
}

/// What a wrapper points at once the file is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointee {
    /// Bytes of this file.
    File {
        /// Their file offset, by the program headers.
        offset: u64,
        /// How many bytes are mapped from there on.
        mapped: u64,
    },
    /// A symbol that another file defines, as in an object built with `-fgpu-rdc`.
    External,
    /// Nothing that comes from the file.
    Unmapped,
}

impl Wrapper {
    /// The size of a record in bytes.
    pub const SIZE: u64 = WRAPPER_SIZE;
    /// Where in a record its pointer is.
    pub(crate) const POINTER: u64 = 8;
    /// A little-endian record of a bundle, with its pointer left for the linker.
    pub(crate) const BLANK: [u8; 24] = *b"FPIH\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";

    /// The file offset of the record's own pointer field. Some linkers fill it in beside the addend.
    pub fn pointer_offset(&self) -> u64 {
        self.offset + Self::POINTER
    }

    /// The file offset of the bytes that the runtime would find behind the pointer.
    pub fn pointee_offset(&self) -> Option<u64> {
        match self.pointee {
            Pointee::File { offset, .. } => Some(offset),
            Pointee::External | Pointee::Unmapped => None,
        }
    }
}

/// Reads the wrappers of one ELF, PE or COFF file of any architecture, in order, decoding no instruction.
pub fn wrappers(data: &[u8]) -> Result<Vec<Wrapper>> {
    let file = File::parse(data).map_err(damaged)?;
    Image::with_wrappers(file, data, None)?.map_or(Ok(Vec::new()), |image| read(&image))
}

pub(super) fn read(image: &Image) -> Result<Vec<Wrapper>> {
    let mut wrappers = Vec::new();
    for section in &image.wrapper_sections {
        let mut address = section.start;
        while section.end.saturating_sub(address) >= Wrapper::SIZE {
            // Linkers and sanitizers may pad between records.
            if image.integer(address, 8) == Some(0) {
                address += 8;
                continue;
            }
            wrappers.push(read_one(image, address).ok_or_else(|| unmapped(address))?);
            address += Wrapper::SIZE;
        }
    }
    Ok(wrappers)
}

fn unmapped(address: u64) -> Error {
    Error::damaged("the host file", format!("no program header maps the fat binary wrapper at {address:#x}"))
}

pub(super) fn read_one(image: &Image, address: u64) -> Option<Wrapper> {
    let word = |offset| u32::try_from(image.integer(address + offset, 4)?).ok();
    let pointer = image.integer(address + Wrapper::POINTER, 8)?;
    let magic = word(0)?;
    Some(Wrapper {
        offset: image.file_offset(address)?,
        address,
        kind: match magic.into() {
            BUNDLE_MAGIC => WrapperKind::Bundle,
            KPACK_MAGIC => WrapperKind::Kpack { index: word(16)? },
            _ => WrapperKind::Unknown(magic),
        },
        version: word(4)?,
        pointer,
        pointee: match image.file_offset(pointer) {
            Some(offset) => Pointee::File { offset, mapped: image.mapped_length(pointer) },
            None if image.import_at(pointer).is_some() => Pointee::External,
            None => Pointee::Unmapped,
        },
        addend_offset: image.addend_offset(address + Wrapper::POINTER),
    })
}
