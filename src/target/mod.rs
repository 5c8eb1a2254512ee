//! The vocabulary: processors, target IDs, entry IDs, and which code fits which GPU.

mod entry_id;
mod family;
mod gpu;
mod names;
mod offload_kind;
mod processor;
mod product;
mod row;
mod table;
mod target_id;
mod triple;
mod version;

pub use entry_id::EntryId;
pub use gpu::{Fit, Gpu};
pub use names::{NamedGpu, parse_gpus, parse_targets};
pub use offload_kind::OffloadKind;
pub use processor::{Generation, Processor, Resources, Support, Xnack};
pub use target_id::TargetId;
pub use version::Version;
