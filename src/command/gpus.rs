//! Which target is this product, which products does this target cover, and what should a build for them all ask for?
//!
//! ```
//! let answer = gfxbin::gpus::gpus(&["RX 7900 XTX", "RX 7600", "MI300X"], None)?;
//! assert_eq!(gfxbin::words::join(answer.offload_arch), "gfx942, gfx11-generic");
//! # Ok::<(), gfxbin::Error>(())
//! ```

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Result,
    model::runtime::{Release, Version},
    target::{Gpu, Processor, TargetId, parse_targets},
};

/// The answer of [`gpus`].
#[derive(Debug, Serialize, JsonSchema)]
pub struct Gpus {
    /// The processors that were asked about, or all of them.
    pub gpus: Vec<KnownGpu>,
    /// The shortest list of targets that covers them. Empty without a query.
    pub offload_arch: BTreeSet<TargetId>,
}

/// One processor.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KnownGpu {
    /// Its name.
    pub target: TargetId,
    /// The generic target whose code it runs.
    pub generic: Option<&'static str>,
    /// The features that a target ID may set.
    pub features: &'static [&'static str],
    /// Examples of products.
    pub products: &'static [&'static str],
}

/// Looks up products and targets. A generic target stands for its members. `rocm` limits the generic targets that are suggested.
pub fn gpus(queries: &[impl AsRef<str>], rocm: Option<Version>) -> Result<Gpus> {
    if queries.is_empty() {
        let all = Processor::all().iter().map(|processor| TargetId::new(processor.name)).filter(|it| !it.is_generic());
        return Ok(Gpus { gpus: all.map(known).collect(), offload_arch: BTreeSet::new() });
    }
    // One product may be typed without quotes.
    let [apart, together] = [",", " "].map(|glue| queries.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(glue));
    let named = parse_targets(&together).or_else(|error| match parse_targets(&apart) {
        Err(_) if queries.iter().all(|query| parse_targets(query.as_ref()).is_err()) => Err(error),
        one_by_one => one_by_one,
    })?;
    let members = named.iter().flat_map(Gpu::all_released);
    let asked: BTreeSet<TargetId> = members.map(|gpu| TargetId::new(gpu.target().name())).collect();

    let release = Release::of(rocm);
    let generic = |target: &TargetId| {
        target.processor()?.generic.filter(|_| target.processor().is_some_and(|it| release.is_sure_of_generic(it)))
    };
    let shortest = |target: &TargetId| match generic(target) {
        Some(family) if asked.iter().any(|other| other != target && generic(other) == Some(family)) => {
            TargetId::new(family)
        }
        _ => target.clone(),
    };
    Ok(Gpus { offload_arch: asked.iter().map(shortest).collect(), gpus: asked.iter().cloned().map(known).collect() })
}

fn known(target: TargetId) -> KnownGpu {
    let processor = target.processor();
    KnownGpu {
        generic: processor.and_then(|it| it.generic),
        features: processor.map_or(&[], |it| it.features),
        products: processor.map_or(&[], |it| it.products),
        target,
    }
}
