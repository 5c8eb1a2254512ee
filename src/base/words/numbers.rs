//! Counts and sizes.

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

/// `2.0 MB to 2.5 MB (+25.0%)`. A change too small to show that way is given in bytes, and sizes that read alike once.
pub fn size_change(old: u64, new: u64) -> String {
    let percent = 100.0 * (new as f64 - old as f64) / old as f64;
    let change = match percent.abs() {
        0.1..f64::INFINITY => format!("{percent:+.1}%"),
        _ => format!("{}{}", if new < old { '-' } else { '+' }, size(old.abs_diff(new))),
    };
    if size(old) == size(new) {
        format!("{} ({change})", size(new))
    } else {
        format!("{} to {} ({change})", size(old), size(new))
    }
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
