//! Target IDs: a processor and its feature settings, such as `gfx90a:sramecc+:xnack-`.

use std::{borrow::Cow, fmt, str::FromStr};

use super::{EntryId, Processor};
use crate::{Error, Result, base::words};

/// A processor, and the features that are set on or off. An omitted feature means "any".
///
/// It prints in canonical form, and sorts by processor number.
///
/// ```
/// use gfxbin::target::TargetId;
///
/// let code: TargetId = "gfx9-generic:xnack-".parse()?;
/// let gpu: TargetId = "GFX906:xnack-:sramecc+".parse()?;
/// assert_eq!(gpu.to_string(), "gfx906:sramecc+:xnack-");
/// assert!(code.runs_on(&gpu));
/// # Ok::<(), gfxbin::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetId {
    /// First, so that it decides the order: processors by version, then generic targets by family, then the rest.
    rank: (u32, u32, u32),
    name: Cow<'static, str>,
    /// In alphabetical order.
    features: Vec<(Cow<'static, str>, bool)>,
}

impl TargetId {
    /// A processor with no feature set. An alias becomes its `gfx` name; an unknown name is kept.
    pub fn new(name: &str) -> Self {
        let name = Processor::named(name).map_or_else(|| name.to_owned().into(), |processor| processor.name.into());
        let target = Self { rank: (0, 0, 0), name, features: Vec::new() };
        let family = || target.name.strip_prefix("gfx")?.split('-').next()?.parse().ok();
        Self { rank: target.version().unwrap_or_else(|| (u32::MAX, family().unwrap_or(u32::MAX), 0)), ..target }
    }

    /// Reads a target ID as files spell it, the old `gfx906+xnack` included. `None` if it is not one.
    pub fn from_file(text: &str) -> Option<Self> {
        let mut parts = text.split(':');
        let mut old_style = parts.next()?.split('+');
        // Clang 19 appends a hyphen to a processor that it does not know.
        let name = old_style.next()?.trim_end_matches('-');
        let mut target = (!name.is_empty()).then(|| Self::new(name))?;
        for feature in old_style {
            target = target.and_feature(&feature.replace("sram-ecc", "sramecc"), true)?;
        }
        for setting in parts {
            let on = setting.strip_suffix('+');
            target = target.and_feature(on.or(setting.strip_suffix('-'))?, on.is_some())?;
        }
        Some(target)
    }

    /// Reads a list as CMake and `PYTORCH_ROCM_ARCH` hold it: commas, semicolons or spaces, in any letter case.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let separator = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"' | '\'');
        text.split(separator).filter(|item| !item.is_empty()).map(str::parse).collect()
    }

    fn and_feature(self, feature: &str, on: bool) -> Option<Self> {
        (!feature.is_empty() && self.feature(feature) != Some(!on)).then(|| self.with_feature(feature, Some(on)))
    }

    /// The same target with `feature` on, off, or (`None`) left open.
    #[must_use]
    pub fn with_feature(mut self, feature: &str, setting: Option<bool>) -> Self {
        self.features.retain(|(name, _)| name != feature);
        if let Some(on) = setting {
            let known = ["sramecc", "xnack"].into_iter().find(|known| *known == feature);
            self.features.push((known.map_or_else(|| feature.to_owned().into(), Cow::Borrowed), on));
            self.features.sort();
        }
        self
    }

    /// The processor's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The processor's row in the table, if it has one.
    pub fn processor(&self) -> Option<&'static Processor> {
        Processor::named(&self.name)
    }

    /// Whether `feature` is on or off; `None` for "any".
    pub fn feature(&self, feature: &str) -> Option<bool> {
        self.features().find(|(name, _)| *name == feature).map(|(_, on)| on)
    }

    /// The features that are set, in alphabetical order.
    pub fn features(&self) -> impl Iterator<Item = (&str, bool)> {
        self.features.iter().map(|(feature, on)| (&**feature, *on))
    }

    /// Whether this names a family, such as `gfx11-generic`.
    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }

    /// Whether this is SPIR-V, which the runtime compiles for whichever AMD GPU it finds.
    pub fn is_spirv(&self) -> bool {
        self.name == "amdgcnspirv"
    }

    /// Major, minor and stepping: (9, 0, 10) for gfx90a. `None` for anything but a specific `gfx` name.
    pub fn version(&self) -> Option<(u32, u32, u32)> {
        let mut digits = self.name.strip_prefix("gfx")?.trim_end_matches("-strict").chars();
        let stepping = digits.next_back()?.to_digit(16)?;
        let minor = digits.next_back()?.to_digit(16)?;
        Some((digits.as_str().parse().ok()?, minor, stepping))
    }

    /// The processor with this [`version`](Self::version), if one can have it.
    pub fn of_version(major: u32, minor: u32, stepping: u32) -> Option<Self> {
        (minor < 16 && stepping < 16).then(|| Self::new(&format!("gfx{major}{minor:x}{stepping:x}")))
    }

    /// The version as `HSA_OVERRIDE_GFX_VERSION` takes it: `9.0.10` for gfx90a.
    pub fn override_version(&self) -> Option<String> {
        self.version().map(|(major, minor, stepping)| format!("{major}.{minor}.{stepping}"))
    }

    /// Whether this is the generic target of `other`'s processor.
    pub fn is_generic_for(&self, other: &Self) -> bool {
        other.processor().is_some_and(|processor| processor.generic == Some(self.name()))
    }

    /// Whether no feature is on in one and off in the other.
    pub fn features_agree(&self, other: &Self) -> bool {
        self.features().all(|(feature, on)| other.feature(feature) != Some(!on))
    }

    /// Whether `other` repeats every feature setting of this one.
    pub fn features_hold_in(&self, other: &Self) -> bool {
        self.features().all(|(feature, on)| other.feature(feature) == Some(on))
    }

    /// Whether code for this target runs on every GPU that `gpu` describes.
    pub fn runs_on(&self, gpu: &Self) -> bool {
        (self.name == gpu.name || self.is_generic_for(gpu)) && self.features_hold_in(gpu)
    }

    /// Whether one GPU could match both, so that a bundle holding the two is ambiguous.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.name == other.name && self.features_agree(other)
    }
}

impl FromStr for TargetId {
    type Err = Error;

    /// Reads what a person types or pastes: a target ID, a full ISA name or an entry ID, in any letter case.
    ///
    /// A well-formed name that is not in the table is accepted, as next year's GPU.
    fn from_str(typed: &str) -> Result<Self> {
        let text = typed.trim().to_ascii_lowercase();
        let refuse = |reason: String| Error::refused(format!("\"{typed}\" is not a GPU target{reason}"));
        let target = EntryId::target_in(&text).or_else(|| Self::from_file(&text));
        let target =
            target.ok_or_else(|| refuse(": write each feature once, with its sign, as in gfx90a:xnack-".into()))?;
        let plausible = target.processor().is_some()
            || target.version().is_some_and(|(major, ..)| (6..100).contains(&major))
            || (target.is_generic() && target.name.starts_with("gfx"))
            || EntryId::names_other_device(&target.name);
        if !plausible {
            // Only the letters may be corrected: a near number is another processor.
            let number = target.name.trim_start_matches(|letter: char| !letter.is_ascii_digit());
            let same_number = Processor::named(&format!("gfx{number}")).map(|known| known.name);
            return Err(refuse(words::suggestion(&target.name, same_number)));
        }
        if let Some(known) = target.processor().filter(|known| known.generation.is_some())
            && let Some((feature, _)) = target.features().find(|(feature, _)| !known.has_feature(feature))
        {
            let hint = words::suggestion(feature, known.features.iter().copied());
            return Err(refuse(format!(": {} has no {feature} setting{hint}", known.name)));
        }
        Ok(target)
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        for (feature, on) in self.features() {
            write!(f, ":{feature}{}", if on { '+' } else { '-' })?;
        }
        Ok(())
    }
}

impl serde::Serialize for TargetId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl schemars::JsonSchema for TargetId {
    fn schema_name() -> Cow<'static, str> {
        "TargetId".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_take_any_separator_and_case_and_sort_by_number() {
        let typed = " GFX1100;gfx11-generic, fiji\tamdgcn-amd-amdhsa--gfx90a:XNACK-:sramecc+;gfx9-generic gfx1499\r\n";
        let mut targets = TargetId::parse_list(typed).unwrap();
        targets.sort();
        assert_eq!(
            words::join(targets),
            "gfx803, gfx90a:sramecc+:xnack-, gfx1100, gfx1499, gfx9-generic, gfx11-generic"
        );
    }

    #[test]
    fn typing_mistakes_are_explained() {
        let error = |typed: &str| typed.parse::<TargetId>().unwrap_err().to_string();
        assert_eq!(error("gxf90a"), "\"gxf90a\" is not a GPU target; did you mean \"gfx90a\"?");
        assert_eq!(error("gfx1030:xnack+"), "\"gfx1030:xnack+\" is not a GPU target: gfx1030 has no xnack setting");
        assert!(error("gfx90a:xnack").contains("with its sign"));
        assert!(error("gfx90a:xnack+:xnack-").contains("once"));
    }

    #[test]
    fn code_runs_where_its_settings_hold() {
        let runs = |code: &str, gpu: &str| code.parse::<TargetId>().unwrap().runs_on(&gpu.parse().unwrap());
        assert!(runs("gfx906", "gfx906:xnack+") && runs("gfx11-generic", "gfx1102"));
        assert!(
            !runs("gfx906:xnack-", "gfx906:xnack+") && !runs("gfx9-generic", "gfx90a") && !runs("gfx1030", "gfx1031")
        );
    }
}
