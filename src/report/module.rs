//! The view of LLVM bitcode in `inspect`.

use super::Page;
use crate::{
    base::{demangle, words},
    command::inspect::InspectedModule,
};

pub(super) fn fields(module: &InspectedModule, page: &Page<'_>) -> Vec<(String, String)> {
    let shown = page.at_most(12);
    let names = |names: &[String]| words::join_some(names.iter().map(|name| demangle::signature(name)), shown);
    let or = |text: String, otherwise: &str| if text.is_empty() { otherwise.to_owned() } else { text };
    let features = |wanted: fn(usize, usize) -> bool| {
        module.target_features.iter().filter(move |(_, functions)| wanted(**functions, module.functions))
    };
    let of_some = features(|users, all| users < all).map(|(name, users)| format!("{name} ({users})"));
    let version = module.code_object_version.map(|version| format!("v{version}"));
    let fields = [
        ("bitcode", format!("{}, {}", module.producer, module.triple)),
        ("target-cpu", or(words::join(&module.target_cpus), "any")),
        ("code object", version.unwrap_or_else(|| "any version".to_owned())),
        ("functions", words::number(module.functions as u64)),
        ("all need", words::join(features(|users, all| users >= all).map(|(name, _)| name))),
        ("some need", words::join(of_some)),
        ("intrinsics", names(&module.intrinsics)),
        ("variables", names(&module.variables)),
        ("undefined", or(names(&module.undefined_symbols), "none")),
        ("kernels", or(names(&module.kernels), "none")),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value)).collect()
}
