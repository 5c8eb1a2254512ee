//! Shortening C++ names by their structure, so that what is left tells them apart.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
};

/// A name up to this long is shown whole.
const SHORT_NAME: usize = 72;
/// An argument up to this long is shown even where all names share it.
const SHORT_ARGUMENT: usize = 12;
/// Deeper brackets are kept as text.
const MOST_DEPTH: usize = 64;
const FOLDED: &str = "…";

type Spell = fn(&str) -> Cow<'_, str>;

/// For each mangled name, a short readable one that none of the others has.
///
/// Long names lose their namespaces, and the template arguments that do not differ among `mangled` are folded to `…`.
pub fn distinct(mangled: &[&str]) -> Vec<String> {
    let spellings: [(Spell, bool); 5] = [
        (super::name, true),
        (super::signature, true),
        (super::name, false),
        (super::signature, false),
        (|name| name.into(), false),
    ];
    let mut chosen: HashMap<&str, String> = HashMap::new();
    let mut open: Vec<&str> = mangled.to_vec();
    open.sort_unstable();
    open.dedup();
    for (spell, may_fold) in spellings {
        let names: Vec<Cow<'_, str>> = open.iter().map(|name| spell(name)).collect();
        let names = if may_fold { shorten(&names) } else { names.into_iter().map(Cow::into_owned).collect() };
        let mut uses: HashMap<String, usize> = HashMap::new();
        for name in names.iter().chain(chosen.values()) {
            *uses.entry(name.clone()).or_default() += 1;
        }
        for (name, short) in open.iter().zip(names) {
            if uses.get(&short) == Some(&1) {
                chosen.insert(name, short);
            }
        }
        open.retain(|name| !chosen.contains_key(name));
    }
    mangled.iter().map(|name| chosen.get(name).cloned().unwrap_or_else(|| (*name).to_owned())).collect()
}

fn shorten(names: &[Cow<'_, str>]) -> Vec<String> {
    let terms: Vec<Term> = names.iter().map(|name| Term::parse(&mut name.chars(), 0).0).collect();
    let folded = fold(&terms.iter().collect::<Vec<_>>());
    names
        .iter()
        .zip(folded)
        .map(|(name, folded)| if name.len() > SHORT_NAME { folded } else { name.to_string() })
        .collect()
}

/// A type or value without its namespaces: `texts[0]`, the first bracketed list, `texts[1]`, and so on.
#[derive(Default, PartialEq)]
struct Term {
    texts: Vec<String>,
    lists: Vec<Vec<Term>>,
}

impl Term {
    /// Reads up to a comma or a closing bracket, and gives that character back.
    fn parse(characters: &mut std::str::Chars<'_>, depth: usize) -> (Self, Option<char>) {
        let (mut term, mut text) = (Self::default(), String::new());
        let end = loop {
            match characters.next() {
                end @ Some(',' | '>' | ')') if depth > 0 => break end,
                Some(open @ ('<' | '(')) if depth < MOST_DEPTH => {
                    text.push(open);
                    term.texts.push(std::mem::take(&mut text));
                    let (list, close) = Self::parse_list(characters, depth + 1);
                    term.lists.push(list);
                    text.extend(close);
                }
                Some(':') if text.ends_with(':') => drop_qualifier(&mut text),
                Some(' ') if text.is_empty() => {}
                Some(character) => text.push(character),
                None => break None,
            }
        };
        term.texts.push(text.trim_end().to_owned());
        (term, end)
    }

    fn parse_list(characters: &mut std::str::Chars<'_>, depth: usize) -> (Vec<Self>, Option<char>) {
        let mut list = Vec::new();
        loop {
            let (term, end) = Self::parse(characters, depth);
            list.push(term);
            if end != Some(',') {
                return (list, end);
            }
        }
    }

    fn shape(&self) -> (&[String], Vec<usize>) {
        (&self.texts, self.lists.iter().map(Vec::len).collect())
    }
}

/// `text` ends in a word and the first colon of `::`. What follows a bracket keeps its colons, as it is a member of that.
fn drop_qualifier(text: &mut String) {
    let before = text.trim_end_matches(':').trim_end_matches(|it: char| it.is_alphanumeric() || it == '_').len();
    if before + 1 == text.len() {
        text.push(':');
    } else {
        text.truncate(before);
    }
}

/// Each of `terms`, with the arguments folded that do not tell it from the others.
fn fold(terms: &[&Term]) -> Vec<String> {
    let mut by_shape: BTreeMap<_, Vec<(usize, &Term)>> = BTreeMap::new();
    for (position, term) in terms.iter().enumerate() {
        by_shape.entry(term.shape()).or_default().push((position, term));
    }
    let mut folded = Vec::new();
    for ((texts, lengths), alike) in by_shape {
        let mut shown = vec![texts.first().cloned().unwrap_or_default(); alike.len()];
        for (list, (length, after)) in lengths.into_iter().zip(texts.iter().skip(1)).enumerate() {
            let column =
                |at: usize| alike.iter().filter_map(|(_, term)| term.lists.get(list)?.get(at)).collect::<Vec<_>>();
            let columns: Vec<Vec<String>> = (0..length).map(|at| fold_argument(&column(at))).collect();
            for (row, text) in shown.iter_mut().enumerate() {
                let mut arguments: Vec<&str> =
                    columns.iter().filter_map(|column| Some(column.get(row)?.as_str())).collect();
                arguments.dedup_by(|next, last| *next == FOLDED && *last == FOLDED);
                *text += &format!("{}{after}", arguments.join(", "));
            }
        }
        folded.extend(alike.iter().map(|(position, _)| *position).zip(shown));
    }
    folded.sort();
    folded.into_iter().map(|(_, text)| text).collect()
}

fn fold_argument(terms: &[&Term]) -> Vec<String> {
    let Some(first) = terms.first().filter(|first| terms.iter().all(|term| term == *first)) else { return fold(terms) };
    let shown = match first.texts.as_slice() {
        [plain] if plain.len() <= SHORT_ARGUMENT => plain,
        _ => FOLDED,
    };
    vec![shown.to_owned(); terms.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namespaces_go_and_shared_arguments_fold() {
        let name = |block: u32, key: &str| {
            format!(
                "lib::v4::detail::sort<lib::v4::config<{block}, lib::v4::radix_bits_selector>, lib::pair<int, {key}>, lib::less_than_or_equal, lib::identity_decomposer, true>"
            )
        };
        let names = [name(256, "float"), name(512, "float"), "ns::short_one<int>".to_owned()].map(Cow::Owned);
        assert_eq!(
            shorten(&names),
            ["sort<config<256, …>, …, true>", "sort<config<512, …>, …, true>", "ns::short_one<int>"]
        );
    }

    #[test]
    fn different_kernels_never_look_alike() {
        let long = "a_function_with_a_name_that_is_long_enough_to_be_shortened_by_its_structure";
        let [left, right] = ["left", "righ"].map(|space| format!("_ZN4{space}{}{long}Ev", long.len()));
        let names = distinct(&[&left, &right, "_Z1kPf", "_Z1kPi", "_Z1kPf"]);
        assert_eq!(names, [&format!("left::{long}"), &format!("righ::{long}"), "k(float*)", "k(int*)", "k(float*)"]);
    }
}
