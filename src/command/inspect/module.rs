//! What `inspect` tells of LLVM bitcode.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::text;
use crate::{
    Result,
    format::bitcode::{Module, Symbol, SymbolKind},
    model::artifact::KernelFilter,
    target::TargetId,
};

/// One module of LLVM bitcode. Names are mangled.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct InspectedModule {
    /// The LLVM that wrote it. An older one may not read it.
    pub producer: String,
    /// Its target triple.
    pub triple: String,
    /// The `target-cpu` of its functions; empty if it suits any processor.
    pub target_cpus: Vec<TargetId>,
    /// Each target feature that is switched on, and how many functions need it.
    pub target_features: BTreeMap<String, usize>,
    /// The code object version that it asks for; null if it suits any.
    pub code_object_version: Option<u64>,
    /// How many functions it defines, kernels included.
    pub functions: usize,
    /// The chosen kernels.
    pub kernels: Vec<String>,
    /// The variables that other modules can link to.
    pub variables: Vec<String>,
    /// The names that it needs and does not define.
    pub undefined_symbols: Vec<String>,
    /// The AMD GPU intrinsics that it declares.
    pub intrinsics: Vec<String>,
}

impl InspectedModule {
    pub(super) fn of(module: &Module<'_>, filter: &KernelFilter) -> Result<Self> {
        let names = |keep: fn(&Symbol<'_>) -> bool| {
            let mut names: Vec<_> = module.symbols.iter().filter(|it| keep(it)).map(|it| text(it.name)).collect();
            names.sort();
            names
        };
        let is_function = |symbol: &&Symbol<'_>| matches!(symbol.kind, SymbolKind::Kernel | SymbolKind::Function);
        Ok(Self {
            producer: module.producer.clone(),
            triple: module.triple.clone(),
            target_cpus: module.requirements.targets.keys().cloned().collect(),
            target_features: module.requirements.features.clone(),
            code_object_version: module.code_object_version()?,
            functions: module.symbols.iter().filter(is_function).filter(|symbol| symbol.defined).count(),
            kernels: module
                .kernels()
                .map(|kernel| String::from_utf8_lossy(kernel.name).into_owned())
                .filter(|name| filter.keeps(name))
                .collect(),
            variables: names(|symbol| symbol.kind == SymbolKind::Variable && symbol.is_exported()),
            undefined_symbols: names(|symbol| symbol.is_needed()),
            intrinsics: names(|symbol| symbol.name.starts_with(b"llvm.amdgcn.")),
        })
    }
}
