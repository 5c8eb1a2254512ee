//! What a host file has to do with ROCm, besides any device code that it holds.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use object::{Object, ObjectSymbol};
use schemars::JsonSchema;
use serde::Serialize;

use super::HostFile;
use crate::{Result, base::bytes};

/// Entry points that only the HSA and HIP runtimes define.
const ENTRY_POINTS: [&[u8]; 2] = [b"hsa_executable_freeze", b"hipModuleLoadData"];
const RUNTIMES: [&[u8]; 2] = [b"hsa-runtime64", b"amdhip64"];
/// The last is a directive of LLVM's assembler for AMD GPUs.
const COMPILERS: [&[u8]; 3] = [b"hiprtc", b"amd_comgr", b".amdhsa_kernel"];

static NAMES: LazyLock<AhoCorasick> =
    LazyLock::new(|| bytes::searcher(&[&ENTRY_POINTS[..], &RUNTIMES, &COMPILERS].concat()));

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
        let mut role = Self::default();
        let mut has_entry_point = false;
        for section in HostFile::parse(data)?.sections {
            if !matches!(section.name, ".dynstr" | ".idata" | ".edata" | ".rdata")
                && !section.name.starts_with(".rodata")
            {
                continue;
            }
            for found in NAMES.find_iter(section.data) {
                let name = section.data.get(found.range()).unwrap_or_default();
                has_entry_point |= ENTRY_POINTS.contains(&name);
                role.uses_runtime |= RUNTIMES.contains(&name);
                role.compiles |= COMPILERS.contains(&name);
            }
        }
        role.is_runtime = has_entry_point && exports_entry_point(data);
        Ok(role)
    }
}

fn exports_entry_point(data: &[u8]) -> bool {
    let is_entry_point = |name: &[u8]| ENTRY_POINTS.contains(&name);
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
