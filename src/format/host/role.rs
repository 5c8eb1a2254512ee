//! What a host file has to do with ROCm, besides any device code that it holds.

use memchr::memmem;
use object::{Object, ObjectSymbol};
use schemars::JsonSchema;
use serde::Serialize;

use super::HostFile;
use crate::Result;

/// The entry points that only the HSA and HIP runtimes define.
const RUNTIME_ENTRY_POINTS: [&str; 2] = ["hsa_executable_freeze", "hipModuleLoadData"];

/// What a host file's symbols and strings say about it. Each is evidence, and none is proof.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct HostRole {
    /// It exports the entry points of the HSA or HIP runtime, so the code objects among its data are that runtime's helpers.
    pub is_runtime: bool,
    /// It needs the HSA or HIP runtime, or names it to load it later.
    pub uses_runtime: bool,
    /// It needs, names or contains a compiler for AMD GPUs: hiprtc, comgr or LLVM's back end.
    pub compiles: bool,
}

impl HostRole {
    /// Reads the exports and the constants of `data`.
    pub fn of(data: &[u8]) -> Result<Self> {
        let sections = HostFile::parse(data)?.sections;
        let mut role = Self::default();
        let mut has_entry_point = false;
        for section in sections {
            let is_names = matches!(section.name, ".dynstr" | ".idata" | ".edata");
            if !is_names && !section.name.starts_with(".rodata") && section.name != ".rdata" {
                continue;
            }
            let has = |text: &str| memmem::find(section.data, text.as_bytes()).is_some();
            for found in memmem::find_iter(section.data, b"amd") {
                let rest = section.data.split_at(found).1;
                role.uses_runtime |= rest.starts_with(b"amdhip64");
                role.compiles |= rest.starts_with(b"amd_comgr") || rest.starts_with(b"amdhsa_kernel");
            }
            role.compiles = role.compiles || has("hiprtc");
            if section.name != ".rodata" || role.compiles {
                role.uses_runtime = role.uses_runtime || has("hsa-runtime64");
                has_entry_point = has_entry_point || RUNTIME_ENTRY_POINTS.into_iter().any(has);
            }
        }
        role.is_runtime = has_entry_point && exports_entry_point(data);
        Ok(role)
    }
}

fn exports_entry_point(data: &[u8]) -> bool {
    let is_entry_point = |name: &[u8]| RUNTIME_ENTRY_POINTS.iter().any(|known| known.as_bytes() == name);
    match object::File::parse(data) {
        Ok(object::File::Pe64(file)) => {
            let Ok(Some(table)) = file.export_table() else { return false };
            table.name_iter().any(|(pointer, _)| table.name_from_pointer(pointer).is_ok_and(is_entry_point))
        }
        Ok(file) => {
            file.dynamic_symbols().any(|symbol| symbol.is_definition() && symbol.name_bytes().is_ok_and(is_entry_point))
        }
        Err(_) => false,
    }
}
