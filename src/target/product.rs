//! From the name on the box, or in a tool's output, to the processor.

use super::Processor;
use crate::{Error, Result};

/// Words that tools and shops add to a name, and that tell no two products apart.
const FILLERS: &[&str] = &[
    "amd",
    "ati",
    "radeon",
    "instinct",
    "graphics",
    "tm",
    "r",
    "oam",
    "vf",
    "hf",
    "series",
    "gpu",
    "accelerator",
    "dual",
    "slot",
    "mobile",
    "processor",
];
const SHORTEST_QUERY: usize = 3;

/// A processor, and one of the names that it is sold under.
type Product = (&'static Processor, &'static str);

impl Processor {
    /// The products that `typed` can mean, each with its processor. Letter case, spaces and the brand do not matter, and
    /// a CPU or a code name stands for its GPU.
    ///
    /// ```
    /// let found = gfxbin::target::Processor::of_products("rx 6700xt")?;
    /// assert_eq!((found[0].0.name, found[0].1), ("gfx1031", "Radeon RX 6700 XT"));
    /// # Ok::<(), gfxbin::Error>(())
    /// ```
    pub fn of_products(typed: &str) -> Result<Vec<Product>> {
        let mut found = matching(typed);
        if found.is_empty() {
            // As in "Ryzen 7 7840U w/ Radeon 780M", "MI250X/MI250" and lspci's "Navi 31 [Radeon RX 7900 XT/7900 XTX]".
            let parts = typed.to_lowercase().replace(" w/", "/").replace(" with ", "/");
            found = parts.split(['/', '[', ']', '(', ')']).flat_map(matching).collect();
        }
        if found.is_empty() {
            return Err(Error::refused(format!(
                "\"{typed}\" is not a known product or target (`gfxbin gpus` lists them)"
            )));
        }
        Ok(found)
    }
}

fn matching(typed: &str) -> Vec<Product> {
    let query = words(typed).concat();
    if query.len() < SHORTEST_QUERY {
        return Vec::new();
    }
    // "RX 7900" is a family, but "RX 560" does not start "RX 5600".
    let ends_in_digit = query.ends_with(|last: char| last.is_ascii_digit());
    let is_in_family =
        |name: &String| name.strip_prefix(&query).is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    let (mut exact, mut family) = (Vec::new(), Vec::new());
    for processor in Processor::all() {
        for &name in processor.products.iter().chain(processor.code_names).chain(processor.cpus) {
            let mut spellings = spellings(name);
            // CPUs and cards share their numbers, so a bare number is a card's.
            spellings.retain(|spelling| {
                !processor.cpus.contains(&name) || *spelling == query || spelling.starts_with("ryzen")
            });
            if spellings.contains(&query) {
                exact.push((processor, name));
            } else if ends_in_digit && spellings.iter().any(is_in_family) {
                family.push((processor, name));
            }
        }
    }
    if exact.is_empty() { family } else { exact }
}

/// The words that matter, in lower case.
fn words(text: &str) -> Vec<String> {
    let text = text.to_ascii_lowercase();
    let mut words: Vec<&str> = text.split(|character: char| !character.is_ascii_alphanumeric()).collect();
    // As in "16-Core Processor".
    if let Some(core) = words.iter().position(|word| *word == "core") {
        words.truncate(core.saturating_sub(1));
    }
    let is_cpu = words.contains(&"ryzen");
    let is_memory = |word: &str| word.strip_suffix("gb").is_some_and(|size| size.parse::<u32>().is_ok());
    words.retain(|word| !(word.is_empty() || FILLERS.contains(word) || is_memory(word) || (is_cpu && *word == "pro")));
    words.into_iter().map(str::to_owned).collect()
}

/// The name and the code name in its brackets, whole and from each word up to the last with a digit.
fn spellings(product: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    for part in product.split('(').chain([product]) {
        let words = words(part);
        let last_start = words.iter().rposition(|word| word.contains(|it: char| it.is_ascii_digit())).unwrap_or(0);
        spellings.extend((0..=last_start).filter_map(|start| Some(words.get(start..)?.concat())));
    }
    spellings
}
