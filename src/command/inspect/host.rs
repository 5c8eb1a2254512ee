//! What the host passes to a kernel.

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    analysis::launch::{Evidence, Signature, SizeRange},
    model::artifact::HostSide,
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

/// The signatures by bundle index and kernel name.
pub(super) fn signatures<'a>(sides: &'a [HostSide<'a>]) -> HashMap<(usize, &'a str), &'a Signature> {
    let modules = sides.iter().flat_map(|side| &side.modules).filter_map(|module| Some((module.bundle?.index, module)));
    modules
        .flat_map(|(bundle, module)| module.kernels.iter().map(move |it| ((bundle, it.name), &it.signature)))
        .collect()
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
