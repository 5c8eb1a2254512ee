//! A GPU as the runtime sees it: a processor, and the state of its features.

use std::fmt;

use crate::{
    Error, Result,
    base::words,
    target::{Processor, TargetId},
};

/// The processors on which the driver turns XNACK on unless told otherwise.
const XNACK_BY_DEFAULT: &[&str] = &["gfx801", "gfx810", "gfx902", "gfx904", "gfx909", "gfx90c"];
/// The processors whose products all have SRAM ECC on. Those of gfx906 differ.
const SRAMECC_BY_DEFAULT: &[&str] = &["gfx908", "gfx90a", "gfx940", "gfx941", "gfx942", "gfx950"];
/// The processors on which a process can turn XNACK on without a kernel parameter.
const XNACK_PER_PROCESS: &[&str] = &["gfx90a", "gfx940", "gfx941", "gfx942", "gfx950"];
/// Processors that have the same instructions, though perhaps not as many registers.
const SAME_INSTRUCTIONS: &[&[&str]] = &[
    &["gfx900", "gfx902", "gfx909", "gfx90c"],
    &["gfx1011", "gfx1012"],
    &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"],
    &["gfx1100", "gfx1101", "gfx1102", "gfx1103"],
    &["gfx1150", "gfx1151", "gfx1152", "gfx1153"],
    &["gfx1200", "gfx1201"],
];
/// No more processors will be added up to this major version, so an unknown name there is a typing mistake.
const LAST_CLOSED_MAJOR: u32 = 10;

/// How code fits a GPU, best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fit {
    /// It is for this processor.
    Exact,
    /// It is for the processor's family.
    Generic,
    /// It is SPIR-V, compiled when it is loaded.
    SpirV,
}

/// A processor with its features set. One that is left open is unknown, and code for either setting fits.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gpu(TargetId);

impl Gpu {
    /// The GPU that `target` names, as it runs by default wherever `target` leaves a feature open.
    pub fn new(target: &TargetId) -> Self {
        let has_xnack = target.processor().is_some_and(|processor| processor.has_feature("xnack"));
        let xnack = has_xnack.then(|| XNACK_BY_DEFAULT.contains(&target.name()));
        let sramecc = SRAMECC_BY_DEFAULT.contains(&target.name()).then_some(true);
        let with_default =
            |gpu: TargetId, (feature, default)| gpu.with_feature(feature, target.feature(feature).or(default));
        Self([("xnack", xnack), ("sramecc", sramecc)].into_iter().fold(target.clone(), with_default))
    }

    /// The GPUs that `target` stands for: itself, or each member of a generic target.
    pub fn all_of(target: &TargetId) -> Vec<Self> {
        Self::targets_under(target).iter().map(Self::new).collect()
    }

    /// Each member of a generic target, with the features that it names; otherwise the target itself.
    pub(crate) fn targets_under(target: &TargetId) -> Vec<TargetId> {
        let members = Processor::all().iter().filter(|processor| processor.generic == Some(target.name()));
        let members: Vec<_> = members.map(|member| Self(target.clone()).posing_as(member).0).collect();
        if members.is_empty() { vec![target.clone()] } else { members }
    }

    /// As [`Gpu::all_of`], without the members of a generic target that are known only by name.
    pub fn all_released(target: &TargetId) -> Vec<Self> {
        let is_released = |gpu: &Self| gpu.0.processor().is_some_and(|processor| processor.generation.is_some());
        let (released, others): (Vec<_>, Vec<_>) = Self::all_of(target).into_iter().partition(is_released);
        if released.is_empty() { others } else { released }
    }

    /// The GPU that `target` names, under each combination of the features that it leaves open.
    pub fn every_setting(target: &TargetId) -> Vec<Self> {
        let features = target.processor().map_or(&[][..], |processor| processor.features);
        let open = features.iter().filter(|feature| target.feature(feature).is_none());
        open.fold(vec![Self(target.clone())], |partial, feature| {
            let both = |gpu: Self| [false, true].map(|on| Self(gpu.0.clone().with_feature(feature, Some(on))));
            partial.into_iter().flat_map(both).collect()
        })
    }

    /// The processor and the features that are known.
    pub fn target(&self) -> &TargetId {
        &self.0
    }

    /// The shortest target ID that names this GPU: without the features that are at their defaults.
    pub fn short_name(&self) -> TargetId {
        let bare = TargetId::new(self.0.name());
        let default = Self::new(&bare);
        let unusual = self.0.features().filter(|(feature, on)| default.0.feature(feature) != Some(*on));
        unusual.fold(bare, |target, (feature, on)| target.with_feature(feature, Some(on)))
    }

    /// This GPU under another processor's name, with the features that the other has.
    #[must_use]
    pub fn posing_as(&self, processor: &Processor) -> Self {
        let features = processor.features.iter();
        Self(features.fold(TargetId::new(processor.name), |gpu, name| gpu.with_feature(name, self.0.feature(name))))
    }

    /// The other processors that have this one's instructions.
    pub fn twins(&self) -> impl Iterator<Item = &'static Processor> {
        let names = SAME_INSTRUCTIONS.iter().filter(|set| set.contains(&self.0.name())).copied().flatten();
        names.filter(|name| **name != self.0.name()).filter_map(|name| Processor::named(name))
    }

    /// Whether code for `other` has a chance here: it is for this processor, a twin, or an earlier one of the same family.
    pub fn may_run_code_of(&self, other: &Self) -> bool {
        let family = |gpu: &Self| gpu.0.processor()?.generic;
        let is_earlier =
            family(self).is_some() && family(self) == family(other) && other.0.version() < self.0.version();
        is_earlier || self.0.name() == other.0.name() || self.twins().any(|twin| twin.name == other.0.name())
    }

    /// Whether `HSA_XNACK=1` works without a kernel parameter.
    pub fn has_xnack_per_process(&self) -> bool {
        [XNACK_PER_PROCESS, XNACK_BY_DEFAULT].iter().any(|names| names.contains(&self.0.name()))
    }

    /// This GPU with XNACK on or off; `None` if `HSA_XNACK` cannot make it so.
    pub fn with_xnack(&self, on: bool) -> Option<Self> {
        let switchable = self.0.feature("xnack").is_some() && (!on || self.0.version()?.0 == 9);
        switchable.then(|| Self(self.0.clone().with_feature("xnack", Some(on))))
    }
}

impl Gpu {
    /// How code for `target` fits this GPU, whatever the release.
    pub fn fit(&self, target: &TargetId) -> Option<Fit> {
        self.processor_fit(target).filter(|_| target.features_agree(self.target()))
    }

    pub(crate) fn processor_fit(&self, target: &TargetId) -> Option<Fit> {
        match target.name() {
            name if name == self.target().name() => Some(Fit::Exact),
            _ if target.is_spirv() => Some(Fit::SpirV),
            _ => (target.is_generic() && target.is_generic_for(self.target())).then_some(Fit::Generic),
        }
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Reads a list of targets that must be AMD GPUs: known ones, or ones that may yet be released.
pub fn parse_targets(text: &str) -> Result<Vec<TargetId>> {
    let targets = TargetId::parse_list(text)?;
    let is_mistake = |target: &&TargetId| {
        let may_be_new = target.version().is_some_and(|(major, ..)| major > LAST_CLOSED_MAJOR);
        target.processor().is_none() && !may_be_new && !target.is_spirv()
    };
    if let Some(target) = targets.iter().find(is_mistake) {
        let hint = words::suggestion(target.name(), Processor::all().iter().map(|known| known.name));
        return Err(Error::refused(format!("\"{target}\" is not an AMD GPU target{hint}")));
    }
    // An empty list is usually a variable that was never set.
    if targets.is_empty() { Err(Error::refused("the list of targets is empty")) } else { Ok(targets) }
}
