//! The one model that every command works on, and what ROCm makes of it.

pub mod artifact;
pub mod hardware;
pub mod runtime;
