//! What code does.

pub mod launch;
