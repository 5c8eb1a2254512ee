//! How much `validate` checked, and what it did not.

use schemars::JsonSchema;
use serde::Serialize;

/// Counts over all inputs.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Summary {
    /// Files that hold or expect AMD device code.
    pub files: usize,
    /// Bundles; a bare code object is none.
    pub bundles: usize,
    /// Code objects.
    pub code_objects: usize,
    /// Kernels, once for each code object.
    pub kernels: usize,
    /// Their reachable instructions that were checked. A callee's count for each kernel that calls it.
    pub instructions: u64,
    /// Kernels that host code registers. Each registration counts once, however many targets there are.
    pub registered_kernels: usize,
    /// Those among them that are OpenMP target regions, and so have no launch stub.
    pub target_regions: usize,
    /// Variables that host code registers.
    pub registered_variables: usize,
    /// Registered kernels whose launch stub was followed to the launch.
    pub stubs_decoded: usize,
    /// The arguments of the registered kernels.
    pub arguments: usize,
    /// Arguments whose size on the device was compared with the host's exact size or upper bound.
    pub arguments_size_checked: usize,
    /// Those among them whose size on the host is known exactly.
    pub arguments_size_exact: usize,
    /// Findings that an exemption took away.
    pub exempted: usize,
    /// Findings that the baseline has too, and that are not reported; null without a baseline.
    pub known: Option<usize>,
    /// Findings of the baseline that are gone; null without a baseline.
    pub fixed: Option<usize>,
    /// What was left unchecked, and why.
    pub unchecked: Vec<Unchecked>,
}

/// Things that were not checked, for one reason.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Unchecked {
    /// What they are, in the singular.
    pub what: &'static str,
    /// Why they were not checked.
    pub reason: String,
    /// How many there are.
    pub count: usize,
}

impl Summary {
    pub(crate) fn leave_unchecked(&mut self, what: &'static str, reason: &str, count: usize) {
        match self.unchecked.iter_mut().find(|known| known.what == what && known.reason == reason) {
            Some(known) => known.count += count,
            None => self.unchecked.push(Unchecked { what, reason: reason.to_owned(), count }),
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.files += other.files;
        self.bundles += other.bundles;
        self.code_objects += other.code_objects;
        self.kernels += other.kernels;
        self.instructions += other.instructions;
        self.registered_kernels += other.registered_kernels;
        self.target_regions += other.target_regions;
        self.registered_variables += other.registered_variables;
        self.stubs_decoded += other.stubs_decoded;
        self.arguments += other.arguments;
        self.arguments_size_checked += other.arguments_size_checked;
        self.arguments_size_exact += other.arguments_size_exact;
        for more in &other.unchecked {
            self.leave_unchecked(more.what, &more.reason, more.count);
        }
    }
}
