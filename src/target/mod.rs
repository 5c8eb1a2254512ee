//! The vocabulary: processors, target IDs, entry IDs, and which code fits which GPU.

mod entry_id;
mod gpu;
mod offload_kind;
mod processor;
mod product;
mod table;
mod target_id;
mod triple;

pub use entry_id::EntryId;
pub use gpu::{Fit, Gpu, parse_targets};
pub use offload_kind::OffloadKind;
pub use processor::{Generation, Processor, Resources};
pub use target_id::TargetId;
