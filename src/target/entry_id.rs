//! Entry IDs: `<kind>-<triple>[-<target ID>]`, in every spelling that clang has written.

use std::{collections::HashMap, fmt};

use super::{OffloadKind, Processor, TargetId, triple::Triple};

/// The name of one entry of a bundle. Any text is an entry ID; its parts are read tolerantly.
///
/// ```
/// use gfxbin::target::EntryId;
///
/// let id = EntryId::new("hip-amdgcn-amd-amdhsa-gfx10-3-generic");
/// assert_eq!((id.kind(), id.triple()), ("hip", "amdgcn-amd-amdhsa"));
/// assert_eq!(id.canonical().as_str(), "hip-amdgcn-amd-amdhsa--gfx10-3-generic");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct EntryId {
    text: String,
    /// Where the target ID starts in `text`; its length if there is none.
    target_start: usize,
}

impl EntryId {
    /// The ID that clang 22 gives the empty host entry of a fat binary, on every host.
    pub const FAT_BINARY_HOST: &str = "host-x86_64-unknown-linux-gnu-";

    /// Keeps `text` as it is.
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { target_start: Self::find_target(&text).unwrap_or(text.len()), text }
    }

    /// The standard ID for AMD GPU code of this `kind`.
    pub fn for_gpu<'k>(kind: impl Into<OffloadKind<'k>>, target: &TargetId) -> Self {
        let architecture = if target.name() == "amdgcnspirv" { "spirv64" } else { "amdgcn" };
        Self::new(format!("{}-{architecture}-amd-amdhsa--{target}", kind.into()))
    }

    /// The standard ID for code of this `kind` and `triple`. `target` may be empty.
    pub fn of_parts<'k>(kind: impl Into<OffloadKind<'k>>, triple: &str, target: &str) -> Self {
        Self::new(format!("{}-{}-{target}", kind.into(), Triple::new(triple).0.join("-")))
    }

    /// The target at the end of an entry ID, an ISA name or an `amdhsa.target` value.
    pub fn target_in(text: &str) -> Option<TargetId> {
        TargetId::from_file(text.get(Self::find_target(text)?..)?)
    }

    /// Processors and features contain hyphens and triples vary in length, so the target is found by its look.
    fn find_target(text: &str) -> Option<usize> {
        let fields = || text.match_indices('-').filter_map(|(at, _)| Some((at + 1, text.get(at + 1..)?)));
        let names_device = |rest: &str| {
            let name = rest.split([':', '+']).next().unwrap_or_default();
            name.starts_with("gfx") || Self::names_other_device(name) || Processor::named(name).is_some()
        };
        let sixth_field = || fields().nth(4).filter(|(_, rest)| !rest.is_empty() && !text.starts_with("host-"));
        [(0, text)]
            .into_iter()
            .chain(fields())
            .find(|(_, rest)| names_device(rest))
            .or_else(sixth_field)
            .map(|(start, _)| start)
    }

    pub(super) fn names_other_device(name: &str) -> bool {
        name.starts_with("sm_") || matches!(name, "amdgcnspirv" | "generic" | "graniterapids" | "bmg_g21")
    }

    /// The ID as it is stored.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// What comes before the first hyphen.
    pub fn kind(&self) -> &str {
        self.text.split('-').next().unwrap_or_default()
    }

    /// The runtime that its [`kind`](Self::kind) stands for.
    pub fn offload_kind(&self) -> OffloadKind<'_> {
        self.kind().into()
    }

    /// The triple, without trailing empty fields.
    pub fn triple(&self) -> &str {
        self.text.get(self.kind().len() + 1..self.target_start).unwrap_or_default().trim_end_matches('-')
    }

    /// Whether the two triples mean the same, however they are spelt.
    pub fn has_triple_of(&self, other: &Self) -> bool {
        Triple::new(self.triple()).meaning() == Triple::new(other.triple()).meaning()
    }

    /// Whether the triple starts with an architecture that LLVM knows.
    pub fn has_known_architecture(&self) -> bool {
        Triple::new(self.triple()).has_known_architecture()
    }

    /// The target ID as it is spelt; empty if there is none.
    pub fn target_text(&self) -> &str {
        self.text.get(self.target_start..).unwrap_or_default()
    }

    /// The target ID, if there is one.
    pub fn target(&self) -> Option<TargetId> {
        TargetId::from_file(self.target_text())
    }

    /// Whether this is the host's entry.
    pub fn is_host(&self) -> bool {
        self.offload_kind() == OffloadKind::Host
    }

    /// Whether the entry is for an AMD GPU, as machine code, bitcode or SPIR-V.
    pub fn is_amd(&self) -> bool {
        let triple = self.triple();
        ["amdgcn", "amdgpu", "spirv64-amd"].iter().any(|start| triple.starts_with(start))
    }

    /// The positions of pairs among `ids` that compete for one device, or that are both the host's.
    ///
    /// Each ID is paired with the first earlier one that it competes with.
    pub fn rivals(ids: &[&Self]) -> Vec<(usize, usize)> {
        /// More variants of one processor than its features can tell apart.
        const VARIANTS: usize = 16;
        let mut earlier: HashMap<_, Vec<(usize, Option<TargetId>)>> = HashMap::new();
        let mut pairs = Vec::new();
        for (position, id) in ids.iter().enumerate() {
            let target = id.target();
            let runtime = if id.offload_kind().is_for_hip() { OffloadKind::Hip } else { id.offload_kind() };
            let device = target.as_ref().map_or(if id.is_host() { "" } else { id.triple() }, TargetId::name).to_owned();
            let variants = earlier.entry((runtime, device)).or_default();
            let overlaps =
                |other: &Option<TargetId>| other.as_ref().zip(target.as_ref()).is_none_or(|(a, b)| a.overlaps(b));
            match variants.iter().find(|(_, other)| overlaps(other)) {
                Some((first, _)) => pairs.push((*first, position)),
                None if variants.len() < VARIANTS => variants.push((position, target)),
                None => {}
            }
        }
        pairs
    }

    /// The spelling that clang 22 stores: a triple of four fields, then a hyphen, then the target ID as given.
    #[must_use]
    pub fn canonical(&self) -> Self {
        Self::of_parts(self.kind(), self.triple(), self.target_text())
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_its_target() {
        for (id, target) in [
            ("host-x86_64-unknown-linux", None),
            ("host-x86_64-unknown-linux--", None),
            ("host-x86_64-pc-windows-msvc-", None),
            ("hip-amdgcn-amd-amdhsa--", None),
            ("hip-amdgcn-amd-amdhsa-gfx906", Some("gfx906")),
            ("hip-amdgcn-amd-amdhsa-unknown-gfx906", Some("gfx906")),
            ("hcc-amdgcn-amd-amdhsa--gfx906+xnack+sram-ecc", Some("gfx906:sramecc+:xnack+")),
            ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-:sramecc+", Some("gfx90a:sramecc+:xnack-")),
            ("hipv4-amdgcn-amd-amdhsa--gfx9-4-generic:xnack-", Some("gfx9-4-generic:xnack-")),
            ("hipv4-amdgcn-amd-amdhsa--gfx9999:foo+", Some("gfx9999:foo+")),
            ("hipv4-amdgcn-amd-amdhsa--gfx9999-", Some("gfx9999")),
            ("hipv4-amdgcn-amd-amdhsa--fiji-", Some("gfx803")),
            ("hip-amdgpu9.0a-amd-amdhsa--gfx90a", Some("gfx90a")),
            ("hip-spirv64-amd-amdhsa-unknown-amdgcnspirv", Some("amdgcnspirv")),
            ("openmp-nvptx64-nvidia-cuda-unknown-sm_70", Some("sm_70")),
        ] {
            assert_eq!(EntryId::new(id).target().map(|target| target.to_string()).as_deref(), target, "{id}");
        }
    }
}
