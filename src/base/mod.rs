//! What every layer needs: errors, checked reading, shared bytes, limits, locations and words.

pub mod blob;
pub mod bytes;
pub mod demangle;
pub mod error;
pub mod json;
pub mod limits;
pub mod location;
pub mod memo;
pub mod memory;
pub mod msgpack;
pub mod progress;
pub mod spool;
pub mod stable;
pub mod words;
pub mod zstd_frame;
