//! Clang offload bundles: the [`plain`] and [`text`] layouts, and the [`compressed`] wrapper around them.
//!
//! ```
//! use gfxbin::{bundle::plain, target::EntryId};
//!
//! let id = EntryId::new("hipv4-amdgcn-amd-amdhsa--gfx942");
//! let bytes = plain::layout(&[(&id, b"code")], 4096)?.to_vec();
//! let table = plain::Table::parse(&bytes)?;
//! assert_eq!((&table.entries[0].id, table.entries[0].offset), (&id, 4096));
//! # Ok::<(), gfxbin::Error>(())
//! ```

pub mod compressed;
mod pieces;
pub mod plain;
pub mod text;

pub use pieces::Pieces;
