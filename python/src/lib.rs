//! The Python module: arguments, one library call, a dictionary. `gfxbin/_native.pyi` has the types.
#![cfg(feature = "wheel")]
#![expect(clippy::too_many_arguments, reason = "each is a keyword in Python")]

mod arguments;
mod call;
mod questions;
mod writing;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::{
        call::Error,
        questions::{diff, disasm, explain, inspect, kernels, list, supports, validate},
        writing::{bundle, unbundle},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
