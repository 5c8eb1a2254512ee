//! Chooses the reader for a file's debug information, if the build has one.

use std::collections::{HashMap, HashSet};

use super::{
    declaration::{Definitions, Function},
    files::{self, SplitUnit},
};
use crate::Result;

/// Calls a reader, or says that it was not built.
macro_rules! read_with {
    ($format:ident::$reader:ident($($argument:expr),*)) => {{
        #[cfg(feature = "host-code")]
        let result = super::$format::$reader($($argument),*);
        #[cfg(not(feature = "host-code"))]
        let result = {
            let _ = ($($argument,)*);
            let format = stringify!($format).to_uppercase();
            Err(crate::Error::refused(format!("{format} is not read: the cargo feature host-code is off")))
        };
        result
    }};
}

/// Reads the functions that start at `addresses`. A file without DWARF has none.
pub fn functions(data: &[u8], addresses: &HashSet<u64>) -> Result<HashMap<u64, Function>> {
    if !files::is_present(data) {
        return Ok(HashMap::new());
    }
    read_with!(dwarf::functions(data, addresses))
}

/// The definitions of the types with the `wanted` qualified names.
pub(super) fn definitions(data: &[u8], wanted: &HashSet<&str>) -> Result<Definitions> {
    if data.starts_with(b"Microsoft C/C++ MSF") {
        read_with!(pdb::definitions(data, wanted))
    } else {
        read_with!(dwarf::definitions(data, wanted))
    }
}

/// The units of a file's DWARF whose entries are in other files.
pub(crate) fn split_units(data: &[u8]) -> Result<Vec<SplitUnit>> {
    read_with!(dwarf::split_units(data))
}

/// The IDs of the units in a `.dwo` or `.dwp` file.
pub(crate) fn split_ids(data: &[u8]) -> Result<HashSet<u64>> {
    read_with!(dwarf::split_ids(data))
}

/// The GUID that ties a PDB file to the build of one binary.
pub(crate) fn pdb_guid(data: &[u8]) -> Result<[u8; 16]> {
    read_with!(pdb::guid(data))
}
