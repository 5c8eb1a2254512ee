//! Keeping text from a file as text: never a terminal escape, never markup.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

/// Spells out control characters, and those that reorder text, as `\u{1b}`.
#[inline]
pub fn printable(text: &str) -> Cow<'_, str> {
    // Without an early exit, this test takes many bytes at a time.
    let is_plain = text.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte));
    if is_plain { text.into() } else { spell_out(text) }
}

fn spell_out(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The columns that it takes on a terminal.
#[inline]
pub(super) fn width_of(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// Appends `count` spaces.
#[inline]
pub(super) fn add_spaces(count: usize, text: &mut String) {
    // A copy of a fixed length needs no call.
    let end = text.len() + count;
    while text.len() < end {
        text.push_str("                ");
    }
    text.truncate(end);
}

/// Escapes everything that Markdown or the HTML inside it would act on.
pub(super) fn markdown(text: &str) -> String {
    let text = printable(text);
    let mut escaped = String::with_capacity(text.len());
    let mut previous = ' ';
    for (at, character) in text.char_indices() {
        let next = text.get(at + 1..).unwrap_or_default();
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // Inside a word an underscore is no emphasis, and kernel names are full of them.
            '_' if previous.is_alphanumeric() && next.starts_with(char::is_alphanumeric) => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' | '@' => escaped.extend(['\\', character]),
            '-' | '+' | '=' if at == 0 && text.len() > 1 => escaped.extend(['\\', character]),
            ':' if next.starts_with("//") => escaped.push_str("\\:"),
            _ => escaped.push(character),
        }
        previous = character;
    }
    escaped
}

/// Text as code, for a cell of a Markdown table.
pub(super) fn code_span(text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("`{}`", printable(text).replace('`', "'").replace("\\|", "\\ |").replace('|', "\\|"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_names_stay_text() {
        assert_eq!(printable("a\x1b[2J\u{9b}\n"), r"a\u{1b}[2J\u{9b}\n");
        assert_eq!(markdown("<b>|[x](http://y) a_b _c_"), r"&lt;b&gt;\|\[x\](http\://y) a_b \_c\_");
    }
}
