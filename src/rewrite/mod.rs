//! Writing device code: new bundles, and changed copies of the files that hold them.
//!
//! To change a file, give each of its bundles a [`Plan`]. A [`Rewrite`] encodes the bundles, lays those of one section out as a
//! run, edits the host file around that run, and reads the result back before anyone else sees it.

mod archive;
mod checked;
mod edits;
pub mod encode;
mod file;
mod host;
#[cfg(feature = "packages")]
pub mod package;
pub mod part;
mod plan;
mod read_back;
mod run;
pub mod written;

#[cfg(feature = "packages")]
pub use checked::write_checked;
pub use file::Rewrite;
pub use plan::{Action, Packing, Plan};
