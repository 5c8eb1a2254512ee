//! Numbers and lists as a person reads them.

use std::fmt::Display;

/// `12,344`.
pub fn number(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// `1 bundle`, `2 bundles`, `3 entries`.
pub fn count(value: usize, noun: &str) -> String {
    let digits = number(value as u64);
    match (value, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) if !stem.ends_with(['a', 'e', 'o']) => format!("{digits} {stem}ies"),
        _ => format!("{digits} {noun}s"),
    }
}

/// `512 B`, `4.1 kB`, `1.3 GB`, in powers of 1000.
pub fn size(bytes: u64) -> String {
    let mut value = bytes as f64;
    let mut unit = "B";
    for larger in ["kB", "MB", "GB", "TB"] {
        if value >= 999.95 {
            value /= 1000.0;
            unit = larger;
        }
    }
    if unit == "B" { format!("{bytes} B") } else { format!("{value:.1} {unit}") }
}

/// `a, b, c`.
pub fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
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
        assert_eq!(join_some(1..=5, 2), "1, 2 and 3 more");
    }
}
