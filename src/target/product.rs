//! From the name on the box to the processor.

use super::Processor;
use crate::{Error, Result, base::words};

/// Words that tools and shops add to a name, and that tell no two products apart.
const FILLERS: &[&str] = &["amd", "radeon", "instinct", "graphics", "tm", "oam", "vf"];
const SHORTEST_QUERY: usize = 3;

impl Processor {
    /// The products that `typed` can mean, each with its processor. Letter case, spaces and the brand do not matter.
    ///
    /// ```
    /// let found = gfxbin::target::Processor::of_products("rx 6700xt")?;
    /// assert_eq!((found[0].0.name, found[0].1), ("gfx1031", "Radeon RX 6700 XT"));
    /// # Ok::<(), gfxbin::Error>(())
    /// ```
    pub fn of_products(typed: &str) -> Result<Vec<(&'static Self, &'static str)>> {
        let all = || Self::all().iter().flat_map(|it| it.products.iter().map(move |product| (it, *product)));
        let query = tokens(typed).concat();
        let matching = |fits: &dyn Fn(&str) -> bool| {
            let found: Vec<_> = all().filter(|(_, product)| spellings(product).iter().any(|it| fits(it))).collect();
            (query.len() >= SHORTEST_QUERY && !found.is_empty()).then_some(found)
        };
        // "RX 7900" is a family, but "RX 560" does not start "RX 5600".
        let is_family = |name: &str| {
            let rest = name.strip_prefix(&query).filter(|_| query.ends_with(|last: char| last.is_ascii_digit()));
            rest.is_some_and(|rest| rest.starts_with(char::is_alphabetic))
        };
        matching(&|name| name == query).or_else(|| matching(&is_family)).ok_or_else(|| {
            let distance = |product: &str| spellings(product).iter().map(|it| strsim::levenshtein(it, &query)).min();
            let nearest = all().map(|(_, product)| product).min_by_key(|product| distance(product));
            let hint = match nearest.filter(|product| distance(product) <= Some(query.len() / 3)) {
                Some(product) => format!("; did you mean \"{product}\"?"),
                None => words::suggestion(typed, Self::all().iter().map(|known| known.name)),
            };
            Error::refused(format!("\"{typed}\" is not a known product or target (`gfxbin gpus` lists them){hint}"))
        })
    }
}

fn tokens(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric()).map(str::to_ascii_lowercase);
    words.filter(|word| !word.is_empty() && !FILLERS.contains(&word.as_str())).collect()
}

/// The name and the code name in its brackets, whole and from each word with a digit.
fn spellings(product: &str) -> Vec<String> {
    let of_part = |part: &str| {
        let tokens = tokens(part);
        let last_start = tokens.iter().rposition(|word| word.contains(|it: char| it.is_ascii_digit())).unwrap_or(0);
        (0..=last_start).filter_map(|start| Some(tokens.get(start..)?.concat())).collect::<Vec<_>>()
    };
    product.split('(').chain([product]).flat_map(of_part).collect()
}
