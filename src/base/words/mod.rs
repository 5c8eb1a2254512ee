//! Numbers and lists as a person reads them.

mod elide;
mod numbers;
mod paths;

use std::fmt::{Display, Write};

pub use elide::elide;
pub use numbers::{count, number, parse_size, size, size_change};
pub use paths::{common_directory, file_name};

/// `a, b, c`.
pub fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            text.push_str(", ");
        }
        _ = write!(text, "{item}");
    }
    text
}

/// `a, b and 5 more`, showing at most `shown` items.
pub fn join_some(items: impl IntoIterator<Item = impl Display>, shown: usize) -> String {
    let mut items = items.into_iter();
    let first = join(items.by_ref().take(shown));
    match items.count() {
        0 => first,
        more => format!("{first} and {} more", number(more as u64)),
    }
}

/// `; did you mean "gfx90a"?` if a candidate is near `typed`, to end an error message with. Otherwise empty.
pub fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&typed, candidate), candidate))
        .filter(|(distance, _)| *distance <= (typed.len() / 3).max(2))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, nearest)| format!("; did you mean \"{nearest}\"?"))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_naturally() {
        assert_eq!(number(1_002_003), "1,002,003");
        assert_eq!([count(1, "entry"), count(2, "entry"), count(0, "key")], ["1 entry", "2 entries", "0 keys"]);
        assert_eq!([size(999), size(1000), size(999_990)], ["999 B", "1.0 kB", "1.0 MB"]);
        assert_eq!(["512", "4.1 kB", "2MiB", "1 xB"].map(parse_size), [Some(512), Some(4100), Some(2 << 20), None]);
        assert_eq!(elide("abcdefghij", 6), "abc…ij");
        assert_eq!(join_some(1..=5, 2), "1, 2 and 3 more");
    }
}
