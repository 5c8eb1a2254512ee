//! What the ROCm runtime does with a bundle: which entry it gives to which [`Gpu`], in which [`Release`].
//!
//! The gate and `explain` both ask here, so they cannot disagree.
//!
//! ```
//! use gfxbin::runtime::{Gpu, Offer, Release};
//!
//! let artifact = gfxbin::Artifact::open("testdata/sample/libsample.so".as_ref())?;
//! let offer = Offer::of(&artifact.bundles[0]);
//! let pick = offer.choose(&Gpu::new(&"gfx942".parse()?), Release::newest()).unwrap();
//! assert_eq!(pick.entry.label(), "gfx942");
//! assert!(offer.choose(&Gpu::new(&"gfx1031".parse()?), Release::newest()).is_err());
//! # Ok::<(), gfxbin::Error>(())
//! ```

mod gpu;
mod library;
mod matcher;
mod offer;
mod pool;
mod release;

pub use gpu::{Gpu, parse_targets};
pub use library::{Form, Library};
pub use matcher::Matcher;
pub use offer::{Fit, Obstacle, Offer, Packing, Pick, TABLE_WINDOW, TooOld};
pub use pool::{Pools, loose_directories};
pub use release::{Neighbours, Release, Version};
