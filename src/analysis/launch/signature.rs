//! What the host passes to a kernel, from all the evidence together.

use std::fmt;

use foldhash::{HashMap, HashMapExt};
use schemars::JsonSchema;
use serde::Serialize;

use super::debug::Function;
use super::mangled::ParameterType;

/// The sizes in bytes that the evidence allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct SizeRange {
    /// The least size.
    pub min: u64,
    /// The greatest size, if anything limits it.
    pub max: Option<u64>,
}

impl SizeRange {
    /// Nothing is known.
    pub const ANY: Self = Self { min: 0, max: None };

    /// One size only.
    pub fn exactly(size: u64) -> Self {
        Self { min: size, max: Some(size) }
    }

    /// Whether only one size is allowed.
    pub fn is_exact(self) -> bool {
        self.max == Some(self.min)
    }

    fn intersect(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.into_iter().chain(other.max).min() }
    }

    /// Whether `size` is allowed.
    pub fn contains(self, size: u64) -> bool {
        self.min <= size && self.max.is_none_or(|max| size <= max)
    }
}

impl fmt::Display for SizeRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.min, self.max) {
            (0, None) => f.write_str("unknown"),
            (min, None) => write!(f, "at least {min}"),
            (min, Some(max)) if min == max => write!(f, "{min}"),
            (0, Some(max)) => write!(f, "at most {max}"),
            (min, Some(max)) => write!(f, "{min} to {max}"),
        }
    }
}

/// Where an argument's size comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// The machine code of the launch stub.
    Stub,
    /// The parameter's type in the kernel's mangled name.
    Name,
    /// The frame of a function that launches the kernel.
    LaunchSite,
    /// The launch stubs that pass other arguments of the same type.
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
}

impl Signature {
    /// Combines the stub and the name. They describe one declaration, so where they disagree one of
    /// them was misread, and neither is used.
    pub(super) fn combine(stub: Option<Vec<SizeRange>>, name: Option<Vec<ParameterType>>) -> Self {
        let stub_decoded = stub.is_some();
        let Some(sizes) = stub.or_else(|| Some(vec![SizeRange::ANY; name.as_ref()?.len()])) else {
            return Self::default();
        };
        if name.as_ref().is_some_and(|parameters| parameters.len() != sizes.len()) {
            return Self::default();
        }
        let from_stub = |size| HostArgument { size, evidence: Evidence::Stub, type_identity: None };
        let mut arguments: Vec<_> = sizes.into_iter().map(from_stub).collect();
        for (argument, parameter) in arguments.iter_mut().zip(name.into_iter().flatten()) {
            match parameter.size {
                Some(size) if !argument.size.contains(size) => return Self::default(),
                Some(size) => argument.narrow(SizeRange::exactly(size), Evidence::Name),
                None => argument.type_identity = parameter.identity,
            }
        }
        Self { stub_decoded, arguments: Some(arguments), debug: None }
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

    /// The number of arguments, if nothing limits the size of some of them.
    pub(super) fn count_if_unbounded(&self) -> Option<usize> {
        let arguments = self.arguments.as_ref()?;
        arguments.iter().any(|argument| argument.size.max.is_none()).then_some(arguments.len())
    }

    /// Applies the greatest sizes that one launch site allows, unless they contradict what is known.
    pub(super) fn limit(&mut self, limits: &[Option<u64>]) {
        let Some(arguments) = &mut self.arguments else { return };
        if arguments.iter().zip(limits).any(|(argument, limit)| limit.is_some_and(|it| it < argument.size.min)) {
            return;
        }
        for (argument, &max) in arguments.iter_mut().zip(limits) {
            argument.narrow(SizeRange { min: 0, max }, Evidence::LaunchSite);
        }
    }
}

impl HostArgument {
    fn narrow(&mut self, size: SizeRange, evidence: Evidence) {
        let size = size.intersect(self.size);
        if size != self.size && size.contains(size.min) {
            (self.size, self.evidence) = (size, evidence);
        }
    }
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
