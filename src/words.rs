//! Numbers and lists as a person reads them.

use std::{borrow::Cow, fmt::Display};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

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

/// `2.0 MB to 2.5 MB (+25.0%)`. A change too small to show that way is given in bytes.
pub fn size_change(old: u64, new: u64) -> String {
    let percent = 100.0 * (new as f64 - old as f64) / old as f64;
    let change = match percent.abs() {
        0.1..f64::INFINITY => format!("{percent:+.1}%"),
        _ => format!("{}{}", if new < old { '-' } else { '+' }, size(old.abs_diff(new))),
    };
    format!("{} to {} ({change})", size(old), size(new))
}

/// Reads `512`, `4.1 kB` or `2GiB`, in any letter case.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let prefix = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = prefix.strip_suffix('i').map_or((prefix, 1000_u128), |prefix| (prefix, 1024));
    let scale = base.pow(["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?.try_into().ok()?);
    let (whole, fraction) = number.trim_end().split_once('.').unwrap_or((number.trim_end(), ""));
    let digits: u64 = format!("{whole}{fraction}").parse().ok()?;
    (u128::from(digits) * scale / 10_u128.checked_pow(fraction.len().try_into().ok()?)?).try_into().ok()
}

/// The last component of a path as it is shown, with either separator.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The directory or package that holds all `paths`, up to its last separator.
pub fn common_directory<'a>(paths: impl Iterator<Item = &'a str> + Clone) -> &'a str {
    let first = paths.clone().next().unwrap_or_default();
    let mut directories = first.rmatch_indices(['/', '\\']).filter_map(|(at, _)| first.get(..=at));
    directories.find(|directory| paths.clone().all(|path| path.starts_with(directory))).unwrap_or_default()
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

/// Cuts the middle out of `text` so that it takes at most `width` columns. Template instances differ at both ends.
pub fn elide(text: &str, width: usize) -> Cow<'_, str> {
    if text.len() <= width || text.width() <= width {
        return text.into();
    }
    let fitting = |room: usize| {
        let mut used = 0;
        move |character: &char| {
            used += character.width().unwrap_or(0);
            used <= room
        }
    };
    let room = width.saturating_sub(1);
    let start = text.chars().take_while(fitting(room - room / 2));
    let end: Vec<char> = text.chars().rev().take_while(fitting(room / 2)).collect();
    start.chain(['…']).chain(end.into_iter().rev()).collect()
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
