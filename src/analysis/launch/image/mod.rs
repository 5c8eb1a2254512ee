//! A host file as the loader would lay it out in memory, whatever its format.
//!
//! Everything is an address. An imported symbol gets a made-up one, and an unlinked object is linked
//! at made-up addresses, so that the code that runs over an image knows nothing of relocations.

mod elf;
#[cfg(feature = "host-code")]
mod functions;
mod import;
mod pe;
mod relocatable;

use std::borrow::Cow;
use std::ops::Range;

pub use import::Import;
use import::{IMPORTS, known_import};
use object::{BinaryFormat, File, Object, ObjectKind, ObjectSection, ObjectSymbol, SectionKind};
#[cfg_attr(not(feature = "host-code"), allow(unused_imports))]
pub use relocatable::{Fixup, Layout, Patch, write_field};

use crate::{Error, Result, base::bytes};

/// Where a linked file's imports are placed: above anything that it can map.
const LINKED_IMPORTS: u64 = 0xffff_0000_0000_0000;
/// Room for each import, so that a small offset from one is not mistaken for the next.
const IMPORT_STRIDE: u64 = 16;
/// The longest symbol name that is read. Heavy templates reach a few kilobytes.
const MAX_NAME: usize = 1 << 16;

/// How a wrapper starts, in either byte order: one of its two magics, and version 1.
const WRAPPER_STARTS: [&[u8; 8]; 4] = [b"FPIH\x01\0\0\0", b"HIPK\x01\0\0\0", b"HIPF\0\0\0\x01", b"KPIH\0\0\0\x01"];
pub const WRAPPER_SIZE: u64 = 24;

/// Gives the addresses of the function that an address is in.
pub type Functions<'a> = Box<dyn Fn(u64) -> Option<Range<u64>> + Sync + 'a>;

/// A run of addresses. Those past its bytes read as zero.
struct Region<'data> {
    address: u64,
    size: u64,
    file_offset: u64,
    bytes: Cow<'data, [u8]>,
    executable: bool,
}

/// Eight bytes that the loader or the linker fills in.
#[derive(Clone, Copy)]
struct Pointer {
    at: u64,
    value: u64,
    /// The file offset of the relocation's own addend field, if it has one.
    addend_offset: Option<u64>,
}

pub struct Image<'data> {
    pub file: File<'data>,
    /// The addresses of the section that holds the fat binary wrappers.
    pub wrapper_sections: Vec<Range<u64>>,
    data: &'data [u8],
    /// Sorted by address.
    regions: Vec<Region<'data>>,
    /// Sorted by place.
    pointers: Vec<Pointer>,
    imports: u64,
    /// Runtime functions that are linked in rather than imported.
    linked_in: Vec<(u64, Import)>,
    /// The addresses of the tables of constructors.
    constructor_tables: Vec<Range<u64>>,
    code_sections: Vec<Range<u64>>,
    /// The address of an ELF file's index of its functions.
    unwind_header: Option<u64>,
}

fn holds_wrappers<'data>(section: &impl ObjectSection<'data>) -> bool {
    // PE images cut section names to eight bytes.
    matches!(section.name_bytes(), Ok(b".hipFatBinSegment" | b".hipFatB"))
}

fn holds_constructors<'data>(section: &impl ObjectSection<'data>) -> bool {
    let name = section.name_bytes().unwrap_or_default();
    [".init_array", ".ctors", ".CRT$XC"].iter().any(|table| name.starts_with(table.as_bytes()))
}

impl<'data> Image<'data> {
    /// Lays out `file`, which was parsed from `data`, or gives `None` if it has no fat binary wrappers.
    pub fn with_wrappers(file: File<'data>, data: &'data [u8], patch: Option<Patch>) -> Result<Option<Self>> {
        if file.sections().any(|section| holds_wrappers(&section)) {
            return Self::load(file, data, patch).map(Some);
        }
        if file.sections().next().is_some() {
            return Ok(None);
        }
        // With no section table, only their bytes show the wrappers. The loader writes their pointers.
        let mut wrappers = Vec::new();
        for (address, bytes) in elf::writable_segments(&file) {
            for start in WRAPPER_STARTS {
                let found = memchr::memmem::find_iter(bytes, start).map(|at| address.wrapping_add(at as u64));
                wrappers.extend(found.filter(|at| at % 8 == 0).map(|at| at..at.saturating_add(WRAPPER_SIZE)));
            }
        }
        if wrappers.is_empty() {
            return Ok(None);
        }
        wrappers.sort_unstable_by_key(|wrapper| wrapper.start);
        Ok(Some(Self { wrapper_sections: wrappers, ..Self::load(file, data, patch)? }))
    }

    /// Lays out `file`, which was parsed from `data`. Without `patch`, the code of an object is left unlinked.
    pub fn load(file: File<'data>, data: &'data [u8], patch: Option<Patch>) -> Result<Self> {
        if file.architecture().address_size().is_some_and(|size| size.bytes() != 8) {
            return Err(unsupported());
        }
        let mut image = Self {
            file,
            wrapper_sections: Vec::new(),
            data,
            regions: Vec::new(),
            pointers: Vec::new(),
            imports: LINKED_IMPORTS,
            linked_in: Vec::new(),
            constructor_tables: Vec::new(),
            code_sections: Vec::new(),
            unwind_header: None,
        };
        if image.file.kind() == ObjectKind::Relocatable {
            image.link(patch)?;
        } else {
            image.note_tables(|section| Some(section.address()));
            match image.file.format() {
                BinaryFormat::Pe => image.load_pe()?,
                _ => image.load_elf()?,
            }
        }
        image.regions.sort_by_key(|region| region.address);
        image.pointers.sort_by_key(|pointer| pointer.at);
        Ok(image)
    }

    fn note_tables(&mut self, address_of: impl Fn(&object::Section) -> Option<u64>) {
        // Tables can claim no more bytes than the file has, however their headers overlap.
        let mut room = self.data.len() as u64;
        for section in self.file.sections() {
            let tables = if holds_wrappers(&section) {
                &mut self.wrapper_sections
            } else if holds_constructors(&section) {
                &mut self.constructor_tables
            } else if section.kind() == SectionKind::Text {
                &mut self.code_sections
            } else {
                continue;
            };
            if let (Some(start), Some((_, size))) = (address_of(&section), section.file_range()) {
                let size = size.min(room);
                room -= size;
                tables.push(start..start.saturating_add(size));
            }
        }
    }

    /// Finds the runtime's functions in a file that links it statically and keeps its symbols.
    pub fn find_linked_in_runtime(&mut self) {
        let registration = self.import_address(b"__hipRegisterFatBinary");
        if self.file.kind() == ObjectKind::Relocatable || self.pointers.iter().any(|it| it.value == registration) {
            return;
        }
        let functions = self.file.symbols().filter(|symbol| symbol.is_definition() && symbol.is_global());
        self.linked_in = functions
            .filter_map(|symbol| Some((symbol.address(), IMPORTS.get(known_import(symbol.name_bytes().ok()?)?)?.1)))
            .take(IMPORTS.len())
            .collect();
    }

    pub fn has_sections(&self) -> bool {
        self.file.sections().next().is_some()
    }

    /// Whether its code may hold addresses as they are, and not as distances.
    pub fn has_fixed_address(&self) -> bool {
        self.file.format() == BinaryFormat::Elf && self.file.kind() != ObjectKind::Dynamic
    }

    #[inline]
    pub fn is_windows(&self) -> bool {
        self.file.format() != BinaryFormat::Elf
    }

    fn import_address(&self, name: &[u8]) -> u64 {
        self.imports + IMPORT_STRIDE * known_import(name).unwrap_or(IMPORTS.len()) as u64
    }

    /// The import that `address` stands for.
    #[inline]
    pub fn import_at(&self, address: u64) -> Option<Import> {
        match usize::try_from(address.wrapping_sub(self.imports) / IMPORT_STRIDE) {
            Ok(index) if index <= IMPORTS.len() => Some(IMPORTS.get(index).map_or(Import::Other, |known| known.1)),
            _ => self.linked_in.iter().find(|(at, _)| *at == address).map(|(_, import)| *import),
        }
    }

    #[inline]
    fn region(&self, address: u64) -> Option<(&Region<'data>, usize)> {
        let after = self.regions.partition_point(|region| region.address <= address);
        let region = self.regions.get(after.checked_sub(1)?)?;
        let within = address - region.address;
        (within < region.size).then_some((region, usize::try_from(within).ok()?))
    }

    fn pointer(&self, address: u64) -> Option<&Pointer> {
        self.pointers.get(self.pointers.binary_search_by_key(&address, |pointer| pointer.at).ok()?)
    }

    /// The place and value of each pointer in constant data whose value is `wanted`.
    pub fn pointers_to(&self, wanted: impl Fn(u64) -> bool) -> Vec<(u64, u64)> {
        let mut found: Vec<_> =
            self.pointers.iter().filter(|it| wanted(it.value)).map(|it| (it.at, it.value)).collect();
        // Where the address is fixed or the relocations are packed, only the bytes show a pointer.
        let constants = [".data.rel.ro", ".rodata"].into_iter().filter_map(|name| self.file.section_by_name(name));
        if !found.is_empty() {
            return found;
        }
        for section in constants {
            let (start, size) = (section.address(), section.size().min(self.mapped_length(section.address())));
            let places = (start & !7..start.saturating_add(size)).step_by(8);
            found.extend(places.filter_map(|at| Some((at, self.integer(at, 8).filter(|value| wanted(*value))?))));
        }
        found
    }

    /// The file offset of the byte that is mapped at `address`.
    pub fn file_offset(&self, address: u64) -> Option<u64> {
        let (region, within) = self.region(address)?;
        (within < region.bytes.len()).then(|| region.file_offset + within as u64)
    }

    /// How many bytes of the file are mapped from `address` on without a break.
    pub fn mapped_length(&self, address: u64) -> u64 {
        self.region(address).map_or(0, |(region, within)| region.bytes.len().saturating_sub(within) as u64)
    }

    /// The file offset that the section table gives `address`. The loader goes by the program headers.
    pub fn section_offset(&self, address: u64) -> Option<u64> {
        if self.file.kind() == ObjectKind::Relocatable {
            return self.file_offset(address);
        }
        self.file.sections().filter(|section| section.address() != 0).find_map(|section| {
            let (offset, size) = section.file_range()?;
            offset.checked_add(address.checked_sub(section.address()).filter(|within| *within < size)?)
        })
    }

    /// The file offset of the addend of the relocation at `address`.
    pub fn addend_offset(&self, address: u64) -> Option<u64> {
        self.pointer(address)?.addend_offset
    }

    /// The integer of `width` bytes (at most 8) at `address`, once relocated.
    pub fn integer(&self, address: u64, width: u8) -> Option<u64> {
        if let Some(pointer) = self.pointer(address) {
            return (width == 8).then_some(pointer.value);
        }
        let (region, within) = self.region(address)?;
        let stored = region.bytes.get(within..).unwrap_or_default();
        let (bytes, append) = (stored.iter().take(width.into()), |value, byte: &u8| value << 8 | u64::from(*byte));
        Some(if self.file.is_little_endian() { bytes.rev().fold(0, append) } else { bytes.fold(0, append) })
    }

    /// The bytes from `address` to the end of its region.
    fn bytes(&self, address: u64) -> Option<&[u8]> {
        let (region, within) = self.region(address)?;
        region.bytes.get(within..)
    }

    /// The machine code from `address` to the end of its region.
    #[inline]
    pub fn code(&self, address: u64) -> Option<&[u8]> {
        let (region, within) = self.region(address).filter(|(region, _)| region.executable)?;
        region.bytes.get(within..)
    }

    /// The address and bytes of each section of code.
    pub fn code_sections(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.code_sections
            .iter()
            .filter_map(|range| Some((range.start, bytes::head(self.code(range.start)?, range.end - range.start))))
    }

    /// The NUL-terminated name at `address`.
    pub fn name(&self, address: u64) -> Option<&'data str> {
        let rest = self.data.get(usize::try_from(self.file_offset(address)?).ok()?..)?;
        let length = memchr::memchr(0, rest.get(..MAX_NAME).unwrap_or(rest))?;
        std::str::from_utf8(rest.get(..length)?).ok()
    }

    /// The functions that are run when the file is loaded. In a PE file the linker leaves no trace of their table.
    pub fn constructors(&self) -> Option<Vec<u64>> {
        let slots = self.constructor_tables.iter().flat_map(|table| table.clone().step_by(8));
        (self.file.format() != BinaryFormat::Pe).then(|| slots.filter_map(|slot| self.integer(slot, 8)).collect())
    }

    /// No code is decoded in this build, so none is looked for.
    #[cfg(not(feature = "host-code"))]
    pub fn functions(&self) -> Functions<'_> {
        Box::new(|_| None)
    }
}

/// The part of `size` bytes at `offset` that a file, perhaps cut short, really has.
fn present(data: &[u8], offset: u64, size: u64) -> &[u8] {
    bytes::head(bytes::tail(data, offset), size)
}

pub(super) fn damaged(reason: impl std::fmt::Display) -> Error {
    Error::damaged("the host file", reason)
}

fn unsupported() -> Error {
    Error::invalid("the host file", "32-bit", "64-bit, as HIP requires")
}
