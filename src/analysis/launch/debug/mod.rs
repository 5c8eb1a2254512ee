//! Kernel parameters and the layout of their types, from DWARF and PDB files.
//!
//! Clang writes no debug information for a launch stub. So the kernel's parameters are read from the device's DWARF
//! ([`functions`]), and their types are then looked up by name in the host's ([`HostTypes`]).
//! Without the feature `host-code`, whatever would read debug information gives an error.

mod declaration;
#[cfg(feature = "host-code")]
mod dwarf;
mod files;
mod host_types;
#[cfg(feature = "host-code")]
mod pdb;
mod read;

pub use declaration::{Class, Function, Member, Parameter};
pub use files::{DebugLink, debug_link, is_present};
pub(crate) use files::{SplitUnit, build_id, pdb_link};
pub use host_types::HostTypes;
pub use read::functions;
pub(crate) use read::{pdb_guid, split_ids, split_units};
