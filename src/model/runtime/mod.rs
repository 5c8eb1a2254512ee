//! What the ROCm runtime does with a bundle: which entry it gives to which GPU, in which [`Release`].
//!
//! The gate and `explain` both ask here, so they cannot disagree.
//!
//! ```
//! use gfxbin::{runtime::{EntryTable, Release}, target::Gpu};
//!
//! let artifact = gfxbin::Artifact::open("testdata/sample/libsample.so".as_ref())?;
//! let table = EntryTable::of(&artifact.bundles[0]);
//! let pick = table.choose(&Gpu::new(&"gfx942".parse()?), Release::newest()).unwrap();
//! assert_eq!(pick.entry.label(), "gfx942");
//! assert!(table.choose(&Gpu::new(&"gfx1031".parse()?), Release::newest()).is_err());
//! # Ok::<(), gfxbin::Error>(())
//! ```

mod entry_table;
mod library;
mod matcher;
mod pool;
mod release;

pub use entry_table::{Delivery, EntryTable, Obstacle, Pick, TABLE_WINDOW, TooOld};
pub use library::{Form, Library};
pub use matcher::Matcher;
pub use pool::{Pools, TensileFile, loose_directories};
pub use release::{Neighbours, Release};

pub use crate::target::Version;
