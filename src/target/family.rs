//! Names for several processors at once: `gfx110X-all` as AMD's packages have it, or an architecture such as `RDNA3`.

use super::Processor;

/// The released processors that `typed` stands for; none if it names no family.
pub(super) fn members(typed: &str) -> Vec<&'static Processor> {
    let name = typed.to_ascii_uppercase().replace([' ', '_'], "");
    let (name, kind) = name.split_once('-').unwrap_or((&name, "ALL"));
    // The first generation of each has no number.
    let architecture = if name.ends_with("DNA") { format!("{name}1") } else { name.to_owned() };
    let is_member = |processor: &Processor| {
        let is_instinct = processor.architecture.starts_with("CDNA");
        let is_of_kind = match kind {
            "ALL" => true,
            "DGPU" => !processor.is_integrated && !is_instinct,
            "DCGPU" => !processor.is_integrated,
            "IGPU" => processor.is_integrated,
            _ => false,
        };
        is_of_kind && (processor.architecture == architecture || matches_pattern(processor.name, name))
    };
    // Processors that were never sold, such as gfx940, are in no package.
    Processor::all().iter().filter(|processor| !processor.products.is_empty() && is_member(processor)).collect()
}

/// Each `X` of `pattern`, after its `GFX`, stands for one digit.
fn matches_pattern(processor: &str, pattern: &str) -> bool {
    let (Some(digits), Some(wanted)) = (processor.strip_prefix("gfx"), pattern.strip_prefix("GFX")) else {
        return false;
    };
    let fits = |(digit, wanted): (char, char)| wanted == 'X' || wanted.eq_ignore_ascii_case(&digit);
    digits.len() == wanted.len() && digits.chars().zip(wanted.chars()).all(fits)
}
