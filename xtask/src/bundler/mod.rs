//! `gfxbin-bundler` against the tool that it replaces, and under the drivers that call it.

pub mod differential;
pub mod drivers;
mod random;
