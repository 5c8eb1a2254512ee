//! A GPU as the runtime sees it: a processor, and the state of its features.

use std::fmt;

use super::{Processor, TargetId, Version, Xnack};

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
        let Some(processor) = target.processor() else { return Self(target.clone()) };
        let is_on_by_default = matches!(processor.xnack, Xnack::On | Xnack::OnUntil(_));
        let xnack = match processor.xnack {
            Xnack::Always => None,
            _ => target.feature("xnack").or(processor.has_feature("xnack").then_some(is_on_by_default)),
        };
        let sramecc = target.feature("sramecc").or(processor.sramecc_is_on.then_some(true));
        Self(target.clone().with_feature("xnack", xnack).with_feature("sramecc", sramecc))
    }

    /// This GPU as the runtime of `release` sees it.
    #[must_use]
    pub fn seen_by(&self, release: Version) -> Self {
        match self.xnack() {
            Xnack::OnUntil(end) if release >= end => Self(self.0.clone().with_feature("xnack", Some(false))),
            _ => self.clone(),
        }
    }

    fn xnack(&self) -> Xnack {
        self.0.processor().map_or(Xnack::Off, |processor| processor.xnack)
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
        let Some(processor) = target.processor() else { return vec![Self(target.clone())] };
        let mut gpus = vec![Self(target.clone())];
        for feature in processor.features {
            let is_fixed = *feature == "xnack" && processor.xnack == Xnack::Always;
            if target.feature(feature).is_none() && !is_fixed {
                let both = |gpu: &Self| [false, true].map(|on| Self(gpu.0.clone().with_feature(feature, Some(on))));
                gpus = gpus.iter().flat_map(both).collect();
            }
        }
        gpus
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

    /// The other processors whose code is known to be safe on this GPU, if it has the registers for it.
    pub fn stand_ins(&self) -> Vec<&'static Processor> {
        let Some(own) = self.0.processor() else { return Vec::new() };
        let is_safe = |other: &&Processor| {
            other.instruction_set == own.instruction_set && (other.pads_user_sgprs || !own.pads_user_sgprs)
        };
        Processor::all().iter().filter(|other| other.name != own.name).filter(is_safe).collect()
    }

    /// Whether code for `other` has a chance here: it has the same instructions, or is for an earlier processor of the family.
    pub fn may_run_code_of(&self, other: &Self) -> bool {
        let (Some(own), Some(theirs)) = (self.0.processor(), other.0.processor()) else {
            return self.0.name() == other.0.name();
        };
        let is_earlier = own.generic.is_some() && own.generic == theirs.generic && other.0.version() < self.0.version();
        is_earlier || own.instruction_set == theirs.instruction_set
    }

    /// Whether `HSA_XNACK=1` works without a kernel parameter.
    pub fn has_xnack_per_process(&self) -> bool {
        !matches!(self.xnack(), Xnack::Off | Xnack::ByKernelParameter)
    }

    /// This GPU with XNACK on or off; `None` if no setting makes it so.
    pub fn with_xnack(&self, on: bool) -> Option<Self> {
        let is_switchable = self.0.feature("xnack").is_some() && (!on || self.xnack() != Xnack::Off);
        is_switchable.then(|| Self(self.0.clone().with_feature("xnack", Some(on))))
    }

    /// How code for `target` fits this GPU, whatever the release. This is the one rule for which code serves which GPU.
    pub fn fit(&self, target: &TargetId) -> Option<Fit> {
        self.processor_fit(target).filter(|_| target.features_agree(self.target()))
    }

    /// As [`Gpu::fit`], whatever the features.
    pub(crate) fn processor_fit(&self, target: &TargetId) -> Option<Fit> {
        match target.name() {
            name if name == self.target().name() => Some(Fit::Exact),
            _ if target.is_spirv() => Some(Fit::SpirV),
            _ => (target.is_generic() && target.is_generic_for(self.target())).then_some(Fit::Generic),
        }
    }

    /// Those among `items` whose `target` fits this GPU best.
    pub fn best_fits<'a, T: Copy>(&self, items: &[T], target: impl Fn(T) -> Option<&'a TargetId>) -> Vec<T> {
        let fit = |item: &T| self.fit(target(*item)?);
        let Some(best) = items.iter().filter_map(fit).min() else { return Vec::new() };
        items.iter().copied().filter(|item| fit(item) == Some(best)).collect()
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
