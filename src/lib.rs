//! Read, write, check and explain AMD GPU binaries, with no GPU, ROCm or LLVM.
//!
//! ```
//! let listing = gfxbin::list::list(&["testdata/sample/libsample.so".into()]);
//! let targets: Vec<String> = listing.files[0].targets.iter().map(|summary| summary.target.to_string()).collect();
//! assert_eq!(targets, ["gfx90a", "gfx942", "gfx1100"]);
//! ```
//!
//! # Layers
//!
//! Data flows down this table, and a layer uses only those above it.
//!
//! | Layer | Modules | Job |
//! |---|---|---|
//! | Vocabulary | [`target`], [`demangle`], [`words`], [`limits`] | Processors, target IDs and entry IDs; names and numbers as people read them |
//! | Formats | [`bundle`], [`offload_binary`], [`bitcode`], [`code_object`], [`host`], [`launch`], [`kpack`], [`tensile`], [`aks2`] | Bytes to borrowed views, and back. No policy, printing or file system |
//! | Model | [`artifact`], [`input`], [`output`], [`runtime`], [`hardware`] | Files, directories and packages to one model: artifacts, bundles, entries |
//! | Questions | [`list`], [`kernels`], [`inspect`], [`pack`], [`extract`], [`bundler`], [`embed`], [`diff`], [`size`], [`prune`], [`validate`], [`explain`], [`gpus`] | The model to plain result values, one module for each command |
//! | Views | `report` | Results to tables, JSON and Markdown |
//!
//! `report` and the two programs need the default `cli` feature. A compiler that wants only the rest can depend on the crate with
//! `default-features = false`.
//!
//! Every failure is an [`Error`], which carries its [`Place`] and [`Cause`].

pub mod aks2;
pub mod artifact;
pub mod bitcode;
mod blob;
pub mod bundle;
pub mod bundler;
mod bytes;
pub mod code_object;
pub mod demangle;
pub mod diff;
pub mod embed;
mod error;
pub mod explain;
pub mod extract;
pub mod gpus;
pub mod hardware;
pub mod host;
pub mod input;
pub mod inspect;
pub mod kernels;
pub mod kpack;
pub mod launch;
pub mod limits;
pub mod list;
mod msgpack;
pub mod offload_binary;
pub mod output;
pub mod pack;
pub mod prune;
#[cfg(feature = "cli")]
pub mod report;
pub mod runtime;
pub mod size;
pub mod target;
pub mod tensile;
pub mod validate;
pub mod words;

pub use artifact::Artifact;
pub use blob::{Blob, Spool};
pub use error::{Cause, Error, Place, Result};
