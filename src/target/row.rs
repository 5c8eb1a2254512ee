//! How a row of the processor table is written: defaults, and a word for each fact that differs from them.

use super::{
    Generation::{self, Gfx90a, Gfx94x},
    Processor, Resources, Support, Version, Xnack,
};

pub(super) const BOTH: &[&str] = &["sramecc", "xnack"];
pub(super) const AFTER_7_0: Support = Support { confirmed: None, ..since(7, 1) };

pub(super) const fn since(major: u32, minor: u32) -> Support {
    Support { earliest: Version(major, minor), confirmed: Some(Version(major, minor)), dropped: None }
}

/// A processor of which only the name and the ELF value are confirmed.
pub(super) const fn announced(machine: u8, name: &'static str) -> Processor {
    Processor {
        name,
        machine,
        aliases: &[],
        features: &[],
        generic: None,
        generation: None,
        resources: None,
        has_agprs: false,
        xnack: Xnack::Off,
        sramecc_is_on: false,
        instruction_set: name,
        decoded_as: name,
        pads_user_sgprs: false,
        runtime: AFTER_7_0,
        generic_code: Support { confirmed: None, ..since(7, 0) },
        architecture: "",
        is_integrated: false,
        code_names: &[],
        cpus: &[],
        products: &[],
    }
}

pub(super) const fn gpu(machine: u8, name: &'static str, generation: Generation, resources: Resources) -> Processor {
    Processor {
        generation: Some(generation),
        resources: Some(resources),
        has_agprs: matches!(generation, Gfx90a | Gfx94x),
        runtime: since(5, 0),
        generic_code: since(6, 4),
        ..announced(machine, name)
    }
}

impl Processor {
    pub(super) const fn alias(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub(super) const fn with(self, features: &'static [&'static str]) -> Self {
        Self { features, ..self }
    }

    pub(super) const fn under(self, generic: &'static str) -> Self {
        Self { generic: Some(generic), ..self }
    }

    pub(super) const fn xnack(self, xnack: Xnack) -> Self {
        Self { xnack, ..self }
    }

    /// An Instinct part from MI100 on.
    pub(super) const fn cdna(self, architecture: &'static str, xnack: Xnack) -> Self {
        Self { architecture, xnack, features: BOTH, sramecc_is_on: true, has_agprs: true, ..self }
    }

    pub(super) const fn of(self, architecture: &'static str) -> Self {
        Self { architecture, ..self }
    }

    pub(super) const fn like(self, instruction_set: &'static str) -> Self {
        Self { instruction_set, ..self }
    }

    pub(super) const fn decoded_as(self, decoded_as: &'static str) -> Self {
        Self { decoded_as, ..self }
    }

    pub(super) const fn padded(self) -> Self {
        Self { pads_user_sgprs: true, ..self }
    }

    pub(super) const fn rocm(self, runtime: Support) -> Self {
        Self { runtime, ..self }
    }

    pub(super) const fn generic_code(self, generic_code: Support) -> Self {
        Self { generic_code, ..self }
    }

    pub(super) const fn chips(self, code_names: &'static [&'static str]) -> Self {
        Self { code_names, ..self }
    }

    pub(super) const fn part_of(self, cpus: &'static [&'static str]) -> Self {
        Self { cpus, is_integrated: true, ..self }
    }

    pub(super) const fn sold_as(self, products: &'static [&'static str]) -> Self {
        Self { products, ..self }
    }
}
