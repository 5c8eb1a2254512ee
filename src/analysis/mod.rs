//! What code does.

pub mod isa;
pub mod launch;
