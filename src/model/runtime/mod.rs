//! What the ROCm runtime does with a bundle: which entry it gives to which GPU, in which [`Release`].
//!
//! Every command asks here, so they cannot disagree.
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
mod obstacle;
mod pool;
mod release;
mod tensile_directory;
mod tensile_file;

pub use entry_table::{Delivery, EntryTable, Pick};
pub use library::{Form, Library};
pub use matcher::Matcher;
pub use obstacle::{Obstacle, TABLE_WINDOW, TooOld};
pub use pool::pool;
pub use release::{Neighbours, Release};
pub use tensile_directory::{TensileDirectory, TensileFolder};
pub use tensile_file::TensileFile;

pub use crate::target::Version;
