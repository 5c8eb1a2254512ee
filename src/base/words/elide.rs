//! Fitting text into a width.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Cuts the middle out of `text` so that it takes at most `width` columns. Template instances differ at both ends.
pub fn elide(text: &str, width: usize) -> Cow<'_, str> {
    if text.len() <= width {
        return text.into();
    }
    let room = width.saturating_sub(1);
    if text.is_ascii() {
        return [text.split_at(room - room / 2).0, "…", text.split_at(text.len() - room / 2).1].concat().into();
    }
    if text.width() <= width {
        return text.into();
    }
    let fitting = |room: usize| {
        let mut used = 0;
        move |character: &char| {
            used += character.width().unwrap_or(0);
            used <= room
        }
    };
    let start = text.chars().take_while(fitting(room - room / 2));
    let end: Vec<char> = text.chars().rev().take_while(fitting(room / 2)).collect();
    start.chain(['…']).chain(end.into_iter().rev()).collect()
}
