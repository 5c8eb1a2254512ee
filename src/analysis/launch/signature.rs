//! What the host passes to a kernel, from all the evidence together.

use std::fmt;

use foldhash::{HashMap, HashMapExt, HashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::debug::Function;
use super::mangled::ParameterType;
use super::site::SiteArgument;
use super::size::{Passed, SizeRange, Stores};
use super::stated::StatedArgument;
use super::stub::StubArgument;

/// Where an argument's size comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// The machine code of the launch stub.
    Stub,
    /// The parameter's type in the kernel's mangled name.
    Name,
    /// The code that builds the argument for a launch.
    LaunchSite,
    /// The stubs and launches that pass other arguments of the same type.
    SameType,
    /// The parameter's type in the host's DWARF.
    DebugInfo,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Stub => "launch stub",
            Self::Name => "mangled name",
            Self::LaunchSite => "launch site",
            Self::SameType => "type's other uses",
            Self::DebugInfo => "debug information",
        })
    }
}

/// One argument as the host passes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostArgument {
    /// Its size.
    pub size: SizeRange,
    /// The most exact evidence for that size.
    pub evidence: Evidence,
    /// What is stored of it, if the stub shows that, or every launch that was found.
    pub stores: Option<Stores>,
    passed: Passed,
    /// Whether a launch that passes it was read.
    was_launched: bool,
    /// Equal for arguments of one type.
    type_identity: Option<u64>,
}

/// The arguments that the host passes to one kernel.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    /// Whether the launch stub was followed to the launch.
    pub stub_decoded: bool,
    /// The arguments in order, unless nothing tells how many there are.
    pub arguments: Option<Vec<HostArgument>>,
    /// The kernel's declaration with the host's types, and one parameter for each argument.
    pub debug: Option<Function>,
    /// What a launch function that `gfxbin embed` wrote states of its arguments.
    pub stated: Option<Vec<StatedArgument>>,
}

impl Signature {
    /// Combines the stub and the name. They describe one declaration, so where they disagree one of
    /// them was misread, and neither is used.
    pub(super) fn combine(stub: Option<Vec<StubArgument>>, name: Option<Vec<ParameterType>>) -> Self {
        let stub_decoded = stub.is_some();
        let from_stub = match (stub, &name) {
            (Some(stub), Some(parameters)) if stub.len() != parameters.len() => return Self::default(),
            (Some(stub), _) => stub,
            (None, Some(parameters)) => vec![StubArgument::UNKNOWN; parameters.len()],
            (None, None) => return Self::default(),
        };
        let mut arguments = Vec::with_capacity(from_stub.len());
        for StubArgument { size, passed, stores } in from_stub {
            arguments.push(HostArgument {
                size,
                evidence: Evidence::Stub,
                stores,
                passed,
                was_launched: false,
                type_identity: None,
            });
        }
        for (argument, parameter) in arguments.iter_mut().zip(name.into_iter().flatten()) {
            match parameter.size {
                Some(size) if !argument.size.contains(size) => return Self::default(),
                Some(size) => argument.narrow(SizeRange::exactly(size), Evidence::Name),
                None => argument.type_identity = parameter.identity,
            }
        }
        Self { stub_decoded, arguments: Some(arguments), ..Self::default() }
    }

    /// Takes the sizes that a registration states in place of those that were measured.
    pub(super) fn state(&mut self, stated: Vec<StatedArgument>) {
        let exactly = |argument: &StatedArgument| StubArgument {
            size: SizeRange::exactly(argument.size),
            ..StubArgument::UNKNOWN
        };
        self.arguments = Self::combine(Some(stated.iter().map(exactly).collect()), None).arguments;
        self.stated = Some(stated);
    }

    /// Adds the kernel's declaration, as [`HostTypes::translate`](super::debug::HostTypes::translate) gives it.
    /// A type whose size the code contradicts is not the one that is passed, and is dropped.
    pub fn declare(&mut self, mut function: Function) {
        let Some(arguments) = self.arguments.as_mut().filter(|it| it.len() == function.parameters.len()) else {
            return;
        };
        for (argument, parameter) in arguments.iter_mut().zip(&mut function.parameters) {
            match parameter.size() {
                Some(size) if argument.size.contains(size) => {
                    argument.narrow(SizeRange::exactly(size), Evidence::DebugInfo)
                }
                _ => parameter.members = Default::default(),
            }
        }
        self.debug = Some(function);
    }

    /// What is known of each argument before any launch is read.
    pub(super) fn as_passed(&self) -> Vec<(Passed, SizeRange)> {
        self.arguments.iter().flatten().map(|argument| (argument.passed, argument.size)).collect()
    }

    /// Adds what the kernel's launches show. Where they contradict each other or the stub, one was misread, and none is used.
    pub(super) fn add_sites(&mut self, sites: &[Vec<SiteArgument>]) {
        for (index, argument) in self.arguments.iter_mut().flatten().enumerate() {
            let (mut size, mut stores) = (argument.size, Some(Stores { end: 0, is_one_object: true }));
            for seen in sites.iter().filter_map(|site| site.get(index)) {
                size = size.intersect(seen.size);
                stores = stores.zip(seen.stores).map(|(one, other)| one.with(other));
            }
            argument.was_launched |= size.max.is_some();
            if !size.is_empty() {
                argument.narrow(size, Evidence::LaunchSite);
                argument.stores = argument.stores.or(stores);
            }
        }
    }
}

impl HostArgument {
    /// A stub that has copied an argument has shown all that a launch would.
    fn is_measured(&self) -> bool {
        self.was_launched || self.passed == Passed::Copied && self.stores.is_some()
    }

    fn narrow(&mut self, size: SizeRange, evidence: Evidence) {
        let size = size.intersect(self.size);
        if size != self.size && !size.is_empty() {
            (self.size, self.evidence) = (size, evidence);
        }
    }
}

/// The places of the kernels, all from one source file, of which a launch could show more: `most` for each type.
pub(super) fn worth_a_launch(signatures: &[Signature], most: usize) -> Vec<usize> {
    let all = signatures.iter().flat_map(|signature| signature.arguments.iter().flatten());
    let launched: HashSet<u64> = all.filter(|it| it.is_measured()).filter_map(|it| it.type_identity).collect();
    let (mut counts, mut chosen) = (HashMap::<u64, usize>::new(), Vec::new());
    for (index, signature) in signatures.iter().enumerate() {
        let mut is_chosen = false;
        for argument in signature.arguments.iter().flatten() {
            if argument.size.is_exact() || argument.passed == Passed::Copied || argument.is_measured() {
                continue;
            }
            is_chosen |= argument.type_identity.is_none_or(|identity| {
                let count = counts.entry(identity).or_default();
                *count += 1;
                *count <= most && !launched.contains(&identity)
            });
        }
        if is_chosen {
            chosen.push(index);
        }
    }
    chosen
}

/// Narrows each argument by all others of its type. The kernels must come from one source file, since
/// two files can give one name to different types.
pub(super) fn share_between_arguments(signatures: &mut [Signature]) {
    let mut by_type = HashMap::new();
    for argument in signatures.iter().flat_map(|signature| signature.arguments.iter().flatten()) {
        if let Some(identity) = argument.type_identity {
            let size = by_type.entry(identity).or_insert(SizeRange::ANY);
            *size = size.intersect(argument.size);
        }
    }
    for argument in signatures.iter_mut().flat_map(|signature| signature.arguments.iter_mut().flatten()) {
        let shared = argument.type_identity.and_then(|identity| by_type.get(&identity));
        if let Some(&size) = shared {
            argument.narrow(size, Evidence::SameType);
        }
    }
}
