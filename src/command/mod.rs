//! One module for each command: the model to a plain result value. No command uses another.

pub mod bundle;
pub mod bundler;
pub mod diff;
pub mod disasm;
pub mod embed;
pub mod explain;
pub mod gpus;
pub mod inspect;
pub mod kernels;
pub mod list;
pub mod prune;
pub mod replace;
pub mod size;
pub mod supports;
pub mod unbundle;
pub mod validate;
