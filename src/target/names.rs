//! GPUs as people give them: targets, ISA names from a log, products, CPUs, code names and families.

use super::{Processor, TargetId, family};
use crate::{Error, Result, base::words};

/// No more processors will be added up to this major version, so an unknown name there is a typing mistake.
const LAST_CLOSED_MAJOR: u32 = 10;

/// One GPU that a person named.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamedGpu {
    /// Its target.
    pub target: TargetId,
    /// The product, if it was named as one.
    pub product: Option<&'static str>,
    /// Whether it is one of a family that was named.
    pub is_of_family: bool,
}

/// Reads a list of AMD GPUs. Commas and semicolons separate them, and spaces do where they are not part of a name.
pub fn parse_gpus(typed: &str) -> Result<Vec<NamedGpu>> {
    let mut gpus = Vec::new();
    for item in typed.split([',', ';', '"', '\'', '\n']).map(str::trim).filter(|item| !item.is_empty()) {
        let words: Vec<&str> = item.split_whitespace().collect();
        let as_one = parse_one(item);
        let as_words = || words.iter().map(|word| parse_one(word)).collect::<Result<Vec<_>>>();
        if words.len() > 1 && words.iter().any(|word| word.to_ascii_lowercase().contains("gfx")) {
            gpus.extend(as_words()?.concat());
        } else {
            gpus.extend(as_one.or_else(|error| as_words().map(|each| each.concat()).map_err(|_| error))?);
        }
    }
    // An empty list is usually a variable that was never set.
    if gpus.is_empty() { Err(Error::refused("the list of GPUs is empty")) } else { Ok(gpus) }
}

/// The targets of [`parse_gpus`].
pub fn parse_targets(typed: &str) -> Result<Vec<TargetId>> {
    Ok(parse_gpus(typed)?.into_iter().map(|gpu| gpu.target).collect())
}

fn parse_one(typed: &str) -> Result<Vec<NamedGpu>> {
    let members = family::members(typed);
    if !members.is_empty() {
        let is_of_family = members.len() > 1;
        let named = |member: &Processor| NamedGpu { target: TargetId::new(member.name), product: None, is_of_family };
        return Ok(members.into_iter().map(named).collect());
    }
    let (target, product) = match amd_target(typed) {
        Ok(target) => (target, None),
        Err(error) if typed.parse::<TargetId>().is_ok() || looks_like_a_target(typed) => return Err(error),
        Err(_) => one_processor(typed, &Processor::of_products(typed)?)?,
    };
    Ok(vec![NamedGpu { target, product, is_of_family: false }])
}

fn looks_like_a_target(typed: &str) -> bool {
    let text = typed.to_ascii_lowercase();
    text.contains("gfx") || text.starts_with("gxf") || text.contains(':')
}

/// A known target, or one that may yet be released.
fn amd_target(typed: &str) -> Result<TargetId> {
    let target: TargetId = typed.parse()?;
    let may_be_new = target.version().is_some_and(|(major, ..)| major > LAST_CLOSED_MAJOR);
    if target.processor().is_none() && !may_be_new && !target.is_spirv() {
        return Err(Error::refused(format!("\"{target}\" is not an AMD GPU target (`gfxbin gpus` lists them)")));
    }
    Ok(target)
}

/// The processor that all `products` share, and the product if there is only one.
fn one_processor(typed: &str, products: &[(&Processor, &'static str)]) -> Result<(TargetId, Option<&'static str>)> {
    match products {
        [(first, name), rest @ ..] if rest.iter().all(|(other, _)| other == first) => {
            Ok((TargetId::new(first.name), rest.is_empty().then_some(*name)))
        }
        _ => {
            let meanings = products.iter().map(|(processor, name)| format!("{name} ({})", processor.name));
            Err(Error::refused(format!("\"{typed}\" can mean {}", words::join(meanings))))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_are_taken_as_people_give_them() {
        for (typed, meant) in [
            ("AMD RYZEN AI MAX+ 395 w/ Radeon 8060S", "gfx1151"),
            ("AMD Ryzen AI MAX+ PRO 395", "gfx1151"),
            ("AMD Ryzen 7 PRO 7840U w/ Radeon 780M Graphics", "gfx1103"),
            ("AMD Ryzen 7 5800H with Radeon Graphics", "gfx90c"),
            ("AMD Ryzen 9 7950X 16-Core Processor", "gfx1036"),
            ("AMD Instinct MI250X/MI250", "gfx90a"),
            ("Navi 31 [Radeon RX 7900 XT/7900 XTX/7900 GRE/7900M]", "gfx1100"),
            ("AMD Radeon PRO W7900 Dual Slot; W7800 48GB", "gfx1100, gfx1100"),
            ("navi48, R9 390", "gfx1201, gfx701"),
            ("RX 7600, 7900", "gfx1102, gfx1100"),
            ("MI300X MI250X gfx1250-strict", "gfx942, gfx90a, gfx1250-strict"),
            ("gfx110X-all", "gfx1100, gfx1101, gfx1102, gfx1103"),
            ("gfx110X-dgpu gfx94X-dcgpu gfx950-dcgpu", "gfx1100, gfx1101, gfx1102, gfx942, gfx950"),
            ("RDNA 4, cdna3", "gfx1200, gfx1201, gfx942"),
            ("RDNA3.5", "gfx1150, gfx1151, gfx1152, gfx1153"),
        ] {
            assert_eq!(words::join(parse_targets(typed).unwrap()), meant, "{typed}");
        }
    }

    #[test]
    fn another_processor_is_never_offered_as_the_answer() {
        for typed in ["gfx90b", "gfx1037", "gfx110", "RX 7650", "MI400", "Ryzen 7 7840X", "RDNA9"] {
            let error = parse_targets(typed).unwrap_err().to_string();
            assert!(!error.contains("did you mean"), "{error}");
        }
    }
}
