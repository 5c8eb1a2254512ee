//! The vocabulary: processors, target IDs, entry IDs, and which code fits which GPU.

mod entry_id;
mod processor;
mod product;
mod table;
mod target_id;
mod triple;

pub use entry_id::EntryId;
pub use processor::{Generation, Processor, Resources};
pub use target_id::TargetId;
