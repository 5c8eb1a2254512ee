//! The release table: the one place where the differences between ROCm releases are written.

use super::Matcher;
use crate::target::{Processor, Version};

/// What a GPU that finds no entry in a bundle does to the others in the machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Neighbours {
    /// The bundle fails on all of them.
    AllFail,
    /// The GPUs after it get nothing from a plain bundle.
    LaterFailIfPlain,
    /// The GPUs after it get nothing.
    LaterFail,
    /// Nothing: it is skipped.
    Unaffected,
}

/// How the releases from one version up to the next row behave.
#[derive(Debug, PartialEq, Eq)]
pub struct Release {
    /// The first release of the row.
    pub since: Version,
    /// The highest code object version that loads.
    pub code_object: u32,
    /// The highest compressed header version that is read; 0 for none.
    pub compressed: u16,
    /// Why a later header version may be read all the same.
    pub compressed_doubt: Option<&'static str>,
    /// Whether SPIR-V is compiled from a plain bundle.
    pub plain_spirv: bool,
    /// Whether SPIR-V is compiled from a compressed bundle.
    pub compressed_spirv: bool,
    /// Whether kpack archives are read.
    pub kpack: bool,
    /// Whether the search for a kpack object goes on past an archive that lacks it, and is made for each model of GPU.
    pub kpack_searches_on: bool,
    /// Whether SPIR-V is matched under a triple that ends in `-unknown`.
    pub spirv_of_unknown_environment: bool,
    /// What reads the IDs of a plain bundle.
    pub plain_matcher: Matcher,
    /// What reads the IDs of a compressed bundle.
    pub compressed_matcher: Matcher,
    /// Whether a plain bundle with generic code goes to the built-in matcher, which takes the first entry that fits.
    pub first_generic_wins: bool,
    /// Whether the lookup reads the whole table, and not only as far as the entry that fits.
    pub reads_whole_table: bool,
    /// Whether a GPU's `sramecc` is added to its generic name, even where that target has no such feature.
    pub generic_gets_sramecc: bool,
    /// What one unsupported GPU does to the others.
    pub neighbours: Neighbours,
    /// What a kernel launch reports when no entry fits.
    pub no_entry_error: &'static str,
    /// What it reports when the entry that fits cannot be loaded.
    pub unloadable_error: &'static str,
    /// What is believed of the row, but was not confirmed.
    pub unconfirmed: &'static [&'static str],
}

const INVALID_FUNCTION: &str = "\"invalid device function\" (hipErrorInvalidDeviceFunction)";

const OLDEST: Release = Release {
    since: Version::OLDEST,
    code_object: 4,
    compressed: 0,
    compressed_doubt: None,
    plain_spirv: false,
    compressed_spirv: false,
    kpack: false,
    kpack_searches_on: false,
    spirv_of_unknown_environment: false,
    plain_matcher: Matcher::BuiltIn { knows_v5: false },
    compressed_matcher: Matcher::Bundler { takes_short_triple: true },
    first_generic_wins: false,
    reads_whole_table: false,
    generic_gets_sramecc: false,
    neighbours: Neighbours::AllFail,
    no_entry_error: "an abort at start-up with \"Unable to find code object for all current devices\"",
    unloadable_error: INVALID_FUNCTION,
    unconfirmed: &[],
};
const V5_2: Release = Release { since: Version(5, 2), code_object: 5, ..OLDEST };
const V5_4: Release = Release {
    since: Version(5, 4),
    no_entry_error: "\"invalid device function\" (hipErrorInvalidDeviceFunction), or a segmentation fault",
    unloadable_error: "\"shared object initialization failed\" (hipErrorSharedObjectInitFailed)",
    ..V5_2
};
const V5_6: Release = Release { since: Version(5, 6), plain_matcher: Matcher::BuiltIn { knows_v5: true }, ..V5_4 };
const V5_7: Release = Release { since: Version(5, 7), no_entry_error: INVALID_FUNCTION, ..V5_6 };
const V6_0: Release =
    Release { since: Version(6, 0), plain_matcher: Matcher::Lookup, neighbours: Neighbours::LaterFailIfPlain, ..V5_7 };
const V6_1: Release = Release {
    since: Version(6, 1),
    unloadable_error: "\"no kernel image is available for execution on the device\" (hipErrorNoBinaryForGpu)",
    ..V6_0
};
const V6_2: Release = Release {
    since: Version(6, 2),
    code_object: 6,
    compressed: 2,
    unconfirmed: &["that ROCm 6.2 and 6.3 run code object v6; their loader accepts it"],
    ..V6_1
};
const V6_4: Release = Release {
    since: Version(6, 4),
    plain_spirv: true,
    first_generic_wins: true,
    reads_whole_table: true,
    compressed_doubt: Some("a build of ROCm 6.4 may read header v3, depending on the LLVM inside it"),
    unconfirmed: &[],
    ..V6_2
};
const V7_0: Release = Release {
    since: Version(7, 0),
    compressed: 3,
    compressed_doubt: None,
    compressed_spirv: true,
    spirv_of_unknown_environment: true,
    compressed_matcher: Matcher::Bundler { takes_short_triple: false },
    first_generic_wins: false,
    generic_gets_sramecc: true,
    neighbours: Neighbours::LaterFail,
    no_entry_error: "\"invalid device function\" (hipErrorInvalidDeviceFunction), or a segmentation fault",
    unconfirmed: &["the rules of ROCm 7.0 to 7.2, which come from development versions"],
    ..V6_4
};
const V7_1: Release = Release {
    since: Version(7, 1),
    no_entry_error: "a segmentation fault at the first kernel launch",
    unloadable_error: "a segmentation fault at the first kernel launch",
    ..V7_0
};
const V7_9: Release = Release {
    since: Version(7, 9),
    no_entry_error: "\"device kernel image is invalid\" (hipErrorInvalidImage), \"invalid kernel file\" or \"invalid device \
                     function\"",
    unloadable_error: "a crash, or \"device kernel image is invalid\" (hipErrorInvalidImage)",
    unconfirmed: &[],
    ..V7_1
};
const V7_11: Release = Release { since: Version(7, 11), ..V7_9 };
const V7_12: Release = Release {
    since: Version(7, 12),
    kpack: true,
    unconfirmed: &["that this build of ROCm 7.12 reads kpack archives; they are an option there"],
    ..V7_9
};
const V7_13: Release = Release { since: Version(7, 13), unconfirmed: &[], ..V7_12 };
const V10_0: Release = Release { since: Version(10, 0), ..V7_13 };
const NEWEST: Release =
    Release { since: Version(10, 1), kpack_searches_on: true, neighbours: Neighbours::Unaffected, ..V10_0 };

static RELEASES: &[Release] =
    &[OLDEST, V5_2, V5_4, V5_6, V5_7, V6_0, V6_1, V6_2, V6_4, V7_0, V7_1, V7_9, V7_11, V7_12, V7_13, V10_0, NEWEST];

impl Release {
    /// The last row.
    pub fn newest() -> &'static Self {
        &NEWEST
    }

    /// The row of `version`; the newest if there is none.
    pub fn of(version: Option<Version>) -> &'static Self {
        let applies = |release: &&Self| version.is_none_or(|version| release.since <= version);
        RELEASES.iter().rfind(applies).unwrap_or(&OLDEST)
    }

    /// The row of `version`, and every later one.
    pub fn since(version: Version) -> impl Iterator<Item = &'static Self> {
        let first = Self::of(Some(version)).since;
        RELEASES.iter().filter(move |release| release.since >= first)
    }

    /// The first release that `is_enough`.
    pub fn first(is_enough: impl Fn(&Self) -> bool) -> Option<Version> {
        RELEASES.iter().find(|release| is_enough(release)).map(|release| release.since)
    }

    /// Whether `processor` is given the code of its generic target, beyond doubt and in every sort of bundle.
    pub fn is_sure_of_generic(&self, processor: &Processor) -> bool {
        processor.generic_code.is_confirmed_in(self.since) && !self.misnames_generic_of(processor)
    }

    /// Whether the runtime asks for the generic target of `processor` with a feature that this target lacks.
    pub(super) fn misnames_generic_of(&self, processor: &Processor) -> bool {
        let generic = processor.generic.and_then(Processor::named);
        self.generic_gets_sramecc
            && processor.has_feature("sramecc")
            && generic.is_some_and(|it| !it.has_feature("sramecc"))
    }
}
