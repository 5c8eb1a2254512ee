//! Read, write, check and explain AMD GPU binaries, with no GPU, ROCm or LLVM.
pub mod bundle;
mod bytes;
pub mod code_object;
pub mod demangle;
mod error;
pub mod launch;
pub mod limits;
mod msgpack;
pub mod target;
pub mod words;
pub use error::{Cause, Error, Place, Result};
