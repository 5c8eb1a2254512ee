//! Kernels that several source files instantiate. The linker merges their host stubs, but never their device code.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

/// One kernel of one bundle.
pub(super) struct Instance {
    pub name: String,
    pub path: Arc<str>,
    /// Its bytes of instructions for each target.
    pub sizes: Vec<(Arc<str>, u64)>,
}

/// One kernel that is in several bundles, with the same name and size.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Duplicate {
    /// The mangled name.
    pub name: String,
    /// The files that hold it.
    pub paths: BTreeSet<Arc<str>>,
    /// The number of bundles that hold it.
    pub copies: usize,
    /// The inflated bytes of instructions, for all targets, in every copy but one.
    pub wasted: u64,
}

pub(super) fn find(kernels: &[Instance]) -> Vec<Duplicate> {
    let mut by_name: HashMap<&str, Vec<&Instance>> = HashMap::default();
    for kernel in kernels {
        by_name.entry(&kernel.name).or_default().push(kernel);
    }
    let duplicate = |(name, copies): (&str, Vec<&Instance>)| {
        // Static kernels of different source files can share a name; their sizes tell them apart.
        let mut sizes: Vec<_> = copies.iter().flat_map(|copy| &copy.sizes).collect();
        sizes.sort_unstable();
        let same = || sizes.chunk_by(PartialEq::eq);
        let wasted = same().flat_map(|same| same.iter().skip(1)).map(|(_, size)| size).sum();
        (wasted > 0).then(|| Duplicate {
            name: name.to_owned(),
            paths: copies.iter().map(|copy| Arc::clone(&copy.path)).collect(),
            copies: same().map(<[_]>::len).max().unwrap_or_default(),
            wasted,
        })
    };
    by_name.into_iter().filter(|(_, copies)| copies.len() > 1).filter_map(duplicate).collect()
}
