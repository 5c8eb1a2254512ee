//! Paths, bytes and packages to artifacts, and files that are written whole or not at all.

pub(crate) mod identity;
pub mod input;
pub mod output;
