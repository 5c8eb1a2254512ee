//! Bytes to borrowed views, and back. Nothing here judges, prints or looks at a directory.

pub mod aks2;
pub mod bitcode;
pub mod bundle;
pub mod code_object;
pub mod host;
pub mod iree;
pub mod kpack;
pub mod offload_binary;
pub mod tensile;
