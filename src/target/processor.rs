//! What is known about one processor.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::{Version, table::PROCESSORS};

/// A group of processors that encode their kernel descriptors alike, oldest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    /// gfx60x.
    Gfx6,
    /// gfx70x.
    Gfx7,
    /// gfx8xx.
    Gfx8,
    /// gfx900 to gfx90c, except gfx90a.
    Gfx9,
    /// gfx90a, where VGPRs and AGPRs share one file.
    Gfx90a,
    /// gfx94x and gfx950: as gfx90a, with architected flat scratch.
    Gfx94x,
    /// gfx10xx.
    Gfx10,
    /// gfx11xx.
    Gfx11,
    /// gfx120x.
    Gfx12,
    /// gfx125x.
    Gfx125x,
}

impl Generation {
    /// Whether VGPRs and AGPRs share one register file.
    pub fn has_unified_registers(self) -> bool {
        matches!(self, Self::Gfx90a | Self::Gfx94x)
    }

    /// Whether two compute units can work as one work-group processor.
    pub fn has_wgp_mode(self) -> bool {
        (Self::Gfx10..=Self::Gfx12).contains(&self)
    }

    /// Whether waves of this many work-items exist.
    pub fn has_wave_size(self, size: u64) -> bool {
        (size == 32 && self >= Self::Gfx10) || (size == 64 && self != Self::Gfx125x)
    }

    /// Whether the hardware sets up scratch addressing, so that kernels must not ask for it in user SGPRs.
    pub fn has_architected_scratch(self) -> bool {
        self == Self::Gfx94x || self >= Self::Gfx11
    }

    /// The most scalar registers that a wave is given, special ones included.
    pub fn sgprs_per_wave(self) -> u64 {
        if self < Self::Gfx10 { 112 } else { 128 }
    }

    /// The most scalar registers that can be filled before the first instruction.
    pub fn user_sgprs(self) -> u64 {
        if self == Self::Gfx125x { 32 } else { 16 }
    }

    /// Whether arguments can be preloaded into SGPRs.
    pub fn has_kernarg_preload(self) -> bool {
        self.has_unified_registers() || self == Self::Gfx125x
    }
}

/// The registers and memory of one SIMD, in the compiler's model.
///
/// VGPR figures are for wave64. Wave32 doubles the file and the granule.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Resources {
    /// The most waves that one SIMD holds.
    pub waves: u64,
    /// The size of the VGPR file.
    pub vgpr_file: u64,
    /// VGPRs are allocated in multiples of this.
    pub vgpr_granule: u64,
    /// The most VGPRs that one wave can have, at either wave size.
    pub vgprs_per_wave: u64,
    /// The most LDS bytes that one work-group can have.
    pub lds_per_group: u64,
    /// LDS is allocated in multiples of this.
    pub lds_granule: u64,
}

/// How XNACK, the retry of page faults, is set on a processor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Xnack {
    /// Off, and nothing turns it on.
    Off,
    /// Off, unless the kernel has the parameter `amdgpu.noretry=0`.
    ByKernelParameter,
    /// Off, unless the process sets `HSA_XNACK=1`.
    ByProcess,
    /// On, unless the process turns it off.
    On,
    /// As [`Xnack::On`] before this release, whose runtime forces it off.
    OnUntil(Version),
    /// Always on, so that the runtime leaves it out of every name.
    Always,
}

/// The ROCm releases that have some ability.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Support {
    /// Earlier releases lack it.
    pub earliest: Version,
    /// The first release that was seen to have it.
    pub confirmed: Option<Version>,
    /// The first release that has lost it.
    pub dropped: Option<Version>,
}

impl Support {
    /// Whether `release` may have it.
    pub fn is_possible_in(self, release: Version) -> bool {
        self.earliest <= release && self.dropped.is_none_or(|dropped| release < dropped)
    }

    /// Whether `release` is known to have it.
    pub fn is_confirmed_in(self, release: Version) -> bool {
        self.is_possible_in(release) && self.confirmed.is_some_and(|confirmed| confirmed <= release)
    }
}

/// One row of the processor table.
///
/// ```
/// let processor = gfxbin::target::Processor::named("gfx1031").unwrap();
/// assert_eq!(processor.generic, Some("gfx10-3-generic"));
/// ```
#[derive(Debug, PartialEq, Eq)]
pub struct Processor {
    /// The name that `--offload-arch` takes.
    pub name: &'static str,
    /// The low byte of the ELF flags.
    #[doc(alias = "EF_AMDGPU_MACH")]
    pub machine: u8,
    /// Older names.
    pub aliases: &'static [&'static str],
    /// The features that a target ID may set.
    pub features: &'static [&'static str],
    /// The generic target whose code this processor runs.
    pub generic: Option<&'static str>,
    /// `None` where the descriptor's encoding is unconfirmed.
    pub generation: Option<Generation>,
    /// `None` where the limits are unconfirmed.
    pub resources: Option<Resources>,
    /// Whether it has accumulation registers.
    pub has_agprs: bool,
    /// How XNACK is set, if it has that feature.
    pub xnack: Xnack,
    /// Whether all of its products have SRAM ECC on.
    pub sramecc_is_on: bool,
    /// The first of the processors that have the same instructions, though perhaps not as many registers.
    pub instruction_set: &'static str,
    /// The processor whose instruction tables serve it: itself, unless LLVM has dropped it.
    pub decoded_as: &'static str,
    /// Whether its user SGPRs must be padded, so that code for a processor which does not pad them is unsafe on it.
    pub pads_user_sgprs: bool,
    /// The releases whose runtime knows it. The others drop such a GPU without a word.
    pub runtime: Support,
    /// The releases that give it the code of its generic target.
    pub generic_code: Support,
    /// The architecture that it is sold under, such as `RDNA3`; empty if none is known.
    pub architecture: &'static str,
    /// Whether it is part of a CPU.
    pub is_integrated: bool,
    /// The code names of its chips, such as `Navi 31`.
    pub code_names: &'static [&'static str],
    /// The CPUs that it is part of, besides those among its products.
    pub cpus: &'static [&'static str],
    /// Examples of products.
    pub products: &'static [&'static str],
}

impl Processor {
    /// Every known processor, generic targets included.
    pub fn all() -> &'static [Self] {
        PROCESSORS
    }

    /// Looks up a name or an alias, in lower case.
    pub fn named(name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<HashMap<&str, &Processor>> = LazyLock::new(|| {
            let names = |processor: &'static Processor| {
                processor.aliases.iter().chain([&processor.name]).map(move |name| (*name, processor))
            };
            PROCESSORS.iter().flat_map(names).collect()
        });
        BY_NAME.get(name).copied()
    }

    /// Looks up the low byte of the ELF flags.
    pub fn with_machine(machine: u8) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.machine == machine)
    }

    /// Whether this is a generic target, and no GPU.
    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }

    /// Whether a target ID may set `feature` (`xnack`, `sramecc`).
    pub fn has_feature(&self, feature: &str) -> bool {
        self.features.contains(&feature)
    }
}
