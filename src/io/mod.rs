//! Paths, bytes and packages to artifacts, and files that are written whole or not at all.

mod identity;
pub mod input;
pub mod output;
