//! Read, write, check and explain AMD GPU binaries, with no GPU, ROCm or LLVM.
//!
//! ```
//! let listing = gfxbin::list::list(&["testdata/sample/libsample.so".into()]);
//! let targets: Vec<String> = listing.files[0].targets.iter().map(|summary| summary.target.to_string()).collect();
//! assert_eq!(targets, ["gfx90a", "gfx942", "gfx1100"]);
//! ```
//!
//! Every question takes paths, or [`Inputs`] for bytes in memory, progress, cancellation, environment variables and a limit on memory.
//!
//! | For | Modules |
//! |---|---|
//! | Questions, one for each command | [`list`], [`kernels`], [`inspect`], [`disasm`], [`validate`], [`explain`], [`supports`], [`gpus`], [`diff`], [`size`] |
//! | Writing files | [`pack`], [`extract`], [`embed`], [`prune`], [`replace`], [`bundler`] |
//! | The model: artifacts, bundles and entries; ROCm releases; a machine's GPUs | [`artifact`], [`input`], [`runtime`], [`hardware`] |
//! | Formats: bytes to borrowed views, and back | [`bundle`], [`offload_binary`], [`code_object`], [`bitcode`], [`host`], [`kpack`], [`tensile`], [`aks2`] |
//! | What code does: GPU instructions, and host launches | [`isa`], [`launch`] |
//! | Processors, IDs and names | [`target`], [`demangle`], [`limits`] |
//! | Views of a result | [`json`], `report` |
//!
//! Every failure is an [`Error`], which carries its [`Place`] and [`Cause`].

mod analysis;
mod base;
mod check;
mod command;
mod format;
mod io;
mod model;
#[cfg(feature = "cli")]
pub mod report;
mod rewrite;
pub mod target;

pub use analysis::{isa, launch};
pub use base::{
    blob::Blob,
    demangle,
    error::{Cause, Error, Place, Result},
    json, limits,
    location::Location,
    memory::MemoryBudget,
    progress::Progress,
    spool::Spool,
};
pub use command::{
    bundle as pack, bundler, diff, disasm, embed, explain, gpus, inspect, kernels, list, prune, replace, size,
    supports, unbundle as extract, validate,
};
pub use format::{aks2, bitcode, bundle, code_object, host, kpack, offload_binary, tensile};
pub use io::input::{self, Inputs};
pub use model::{
    artifact::{self, Artifact},
    hardware, runtime,
};
// For the two programs.
#[doc(hidden)]
pub use {base::words, io::output};
