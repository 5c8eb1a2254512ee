//! How a binary says where its debug information is.

use object::{File, Object};

/// The separate file that holds a stripped binary's DWARF, as `.gnu_debuglink` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugLink<'data> {
    /// Its file name.
    pub name: &'data str,
    checksum: u32,
}

impl DebugLink<'_> {
    /// Whether `data` is that file, and not one left from another build.
    pub fn matches(&self, data: &[u8]) -> bool {
        let mut checksum = flate2::Crc::new();
        checksum.update(data);
        checksum.sum() == self.checksum
    }
}

/// The separate debug file of a host file, if it names one.
pub fn debug_link(data: &[u8]) -> Option<DebugLink<'_>> {
    let (name, checksum) = File::parse(data).ok()?.gnu_debuglink().ok()??;
    Some(DebugLink { name: str::from_utf8(name).ok()?, checksum })
}

/// Whether an ELF, PE or COFF file holds DWARF.
pub fn is_present(data: &[u8]) -> bool {
    File::parse(data).is_ok_and(|file| file.section_by_name(".debug_info").is_some())
}

/// The ID that an ELF file shares with its separate debug file.
pub(crate) fn build_id(data: &[u8]) -> Option<&[u8]> {
    File::parse(data).ok()?.build_id().ok()?
}

/// The path that a Windows binary's PDB file had when it was linked, and its GUID.
pub(crate) fn pdb_link(data: &[u8]) -> Option<(String, [u8; 16])> {
    let file = File::parse(data).ok()?;
    let link = file.pdb_info().ok()??;
    Some((String::from_utf8_lossy(link.path()).into_owned(), link.guid()))
}

/// A source file whose DWARF the compiler left in a file of its own.
pub(crate) struct SplitUnit {
    pub id: u64,
    /// That file's path, from `directory`.
    pub name: String,
    /// Where the compiler ran.
    pub directory: String,
}
