//! What the host passes to a kernel.

use foldhash::HashMap;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    analysis::launch::{Evidence, Signature, SizeRange},
    model::artifact::{Artifact, KernelFilter},
};

/// The host's side of one kernel.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct InspectedHost {
    /// Whether the launch stub was followed to the launch.
    pub stub_decoded: bool,
    /// Where the kernel is declared, if there is debug information.
    pub source: Option<String>,
    /// The arguments that it passes; null if nothing tells how many there are.
    pub arguments: Option<Vec<HostArgument>>,
}

/// One argument as the host passes it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct HostArgument {
    /// The sizes that the evidence allows.
    pub size: SizeRange,
    /// The most exact evidence.
    pub evidence: Evidence,
    /// Its name, if there is debug information.
    pub name: Option<String>,
    /// Its type, if there is debug information.
    pub type_name: Option<String>,
}

/// What the host passes to each chosen kernel, by bundle index and name.
pub(super) fn read(artifact: &Artifact, filter: &KernelFilter) -> HashMap<usize, HashMap<String, InspectedHost>> {
    let mut hosts: HashMap<usize, HashMap<_, _>> = HashMap::default();
    for side in artifact.host_sides_for(&|name| filter.keeps(name)).into_iter().flatten() {
        for module in &side.modules {
            let Some(bundle) = module.bundle else { continue };
            let chosen = module.kernels.par_iter().filter(|kernel| filter.keeps(kernel.name));
            let chosen: Vec<_> =
                chosen.map(|kernel| (kernel.name.to_owned(), InspectedHost::of(&kernel.signature))).collect();
            hosts.entry(bundle.index).or_default().extend(chosen);
        }
    }
    hosts
}

impl InspectedHost {
    pub(super) fn of(signature: &Signature) -> Self {
        let debug = signature.debug.as_ref();
        let arguments = signature.arguments.as_ref().map(|arguments| {
            let arguments = arguments.iter().enumerate().map(|(index, argument)| {
                let parameter = debug.and_then(|function| function.parameters.get(index));
                HostArgument {
                    size: argument.size,
                    evidence: argument.evidence,
                    name: parameter.and_then(|it| it.name.clone()),
                    type_name: parameter.and_then(|it| Some(it.members.first()?.type_name.clone())),
                }
            });
            arguments.collect()
        });
        Self { stub_decoded: signature.stub_decoded, source: debug.and_then(|it| it.source.clone()), arguments }
    }
}
