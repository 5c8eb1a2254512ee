//! What LLVM makes of one word, with its text cut into operands and modifiers.

use std::{cell::OnceCell, ops::Range};

/// Which operand or modifier a piece of text is, whatever its value.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Position(usize),
    Name(String),
}

impl Key {
    pub fn named(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

pub struct Token {
    pub key: Key,
    pub after_comma: bool,
    range: Range<usize>,
}

pub struct Answer {
    pub opcode: u32,
    pub size: usize,
    /// As printed.
    pub whole: String,
    /// LLVM printed it, but with a comment that something is invalid.
    pub complains: bool,
    /// The register of each of LLVM's operands, or -1.
    pub registers: Vec<i64>,
    /// Without comments.
    text: String,
    tokens: OnceCell<Vec<Token>>,
}

impl Answer {
    pub fn new(opcode: u32, size: usize, whole: &str, registers: Vec<i64>) -> Self {
        // LLVM closes the bars of `v_cndmask_b32_dpp v0, v1, |v2|, vcc` after the `vcc`, which it cannot read back.
        let mended;
        let mut whole = whole.trim();
        if whole.starts_with("v_cndmask") {
            mended = whole.replace(", vcc_lo|", "|, vcc_lo").replace(", vcc|", "|, vcc");
            whole = &mended;
        }
        let (mut text, mut rest, mut complains) = (String::new(), whole, false);
        while let Some((before, comment)) = rest.split_once("/*") {
            text.push_str(before);
            // `/*v256*/` names a register in another bank.
            complains |= !comment.starts_with('v');
            rest = comment.split_once("*/").map_or("", |(_, after)| after);
        }
        text.push_str(rest);
        Self { opcode, size, whole: whole.to_owned(), complains, registers, text, tokens: OnceCell::new() }
    }

    pub fn mnemonic(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }

    /// Everything after the mnemonic, comments included.
    pub fn operands(&self) -> &str {
        self.whole.split_once(' ').map_or("", |(_, operands)| operands)
    }

    pub fn tokens(&self) -> &[Token] {
        self.tokens.get_or_init(|| self.split())
    }

    pub fn token(&self, key: &Key) -> Option<&Token> {
        self.tokens().iter().find(|token| token.key == *key)
    }

    /// The text of one operand or modifier; empty if it is absent.
    pub fn text_of(&self, key: &Key) -> &str {
        self.token(key).map_or("", |token| &self.text[token.range.clone()])
    }

    pub fn has_halves(&self) -> bool {
        self.text.contains(".l") || self.text.contains(".h")
    }

    pub fn positions(&self) -> usize {
        self.tokens().iter().filter(|token| matches!(token.key, Key::Position(_))).count()
    }

    /// The operands and modifiers whose text differs.
    pub fn changes(&self, other: &Self) -> Vec<Key> {
        let mut keys = Vec::new();
        if self.text == other.text {
            return keys;
        }
        for token in self.tokens().iter().chain(other.tokens()) {
            if self.text_of(&token.key) != other.text_of(&token.key) && !keys.contains(&token.key) {
                keys.push(token.key.clone());
            }
        }
        keys
    }

    fn split(&self) -> Vec<Token> {
        let mut tokens: Vec<Token> = Vec::new();
        let (mut positions, mut after_comma) = (0, false);
        for (index, mut range) in words(&self.text).into_iter().skip(1).enumerate() {
            let before_comma = self.text[range.clone()].ends_with(',');
            range.end -= usize::from(before_comma);
            let text = &self.text[range.clone()];
            let is_modifier = text.starts_with(|first: char| first.is_ascii_lowercase())
                && text.split(':').next().is_some_and(|name| !name.contains(['(', '[']))
                && Register::parse(text).is_none();
            let is_first_operand = !is_modifier || self.text.starts_with("exp") || self.text.starts_with("s_");
            let key = if after_comma || before_comma || (index == 0 && is_first_operand) {
                positions += 1;
                Key::Position(positions - 1)
            } else {
                Key::named(field_of(text.split(':').next().unwrap_or_default()))
            };
            match tokens.last_mut() {
                Some(last) if last.key == key => last.range.end = range.end,
                _ => tokens.push(Token { key, after_comma, range }),
            }
            after_comma = before_comma;
        }
        tokens
    }
}

/// Splits at spaces outside brackets.
fn words(text: &str) -> Vec<Range<usize>> {
    let (mut words, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, byte) in text.bytes().chain([b' ']).enumerate() {
        match byte {
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth -= 1,
            b' ' if depth == 0 => {
                if start < at {
                    words.push(start..at);
                }
                start = at + 1;
            }
            _ => {}
        }
    }
    words
}

/// One name for the modifiers that are values of one field.
fn field_of(name: &str) -> &str {
    match name {
        "mul" | "div" => "omod",
        "th" | "scope" => "cache",
        "row_mask" | "row_en" => name,
        _ if name == "quad_perm" || name.starts_with("row_") || name.starts_with("wave_") => "dpp_ctrl",
        _ => name,
    }
}

/// An operand's text, read back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Register {
    /// As the decoder numbers operands.
    pub code: usize,
    /// 0 for `off` and for a constant.
    pub width: usize,
    pub half: Option<char>,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
}

pub const VECTOR: usize = 256;
pub const ACCUMULATOR: usize = 512;

impl Register {
    pub fn parse(text: &str) -> Option<Self> {
        let mut register = Self::default();
        let mut text = text;
        let mut strip = |before: &str, after: &str| {
            let inner = text.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
            text = inner.unwrap_or(text);
            inner.is_some()
        };
        register.sext = strip("sext(", ")");
        register.neg = strip("-", "") || strip("neg(", ")");
        register.abs = strip("|", "|");
        register.half = if strip("", ".l") { Some('l') } else { strip("", ".h").then_some('h') };
        let (file, numbers) = text.split_at_checked(1)?;
        let base = match file {
            "s" => 0,
            "v" => VECTOR,
            "a" => VECTOR + ACCUMULATOR,
            _ => return None,
        };
        let (first, last) = numbers.trim_matches(['[', ']']).split_once(':').unwrap_or((numbers, numbers));
        let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
        Some(Self { code: base + first, width: last + 1 - first, ..register })
    }

    /// Also reads what flipping one bit can turn a register into: `off`, or a small constant.
    pub fn parse_variant(text: &str) -> Option<Self> {
        if text == "off" {
            return Some(Self { code: VECTOR, ..Self::default() });
        }
        match text.parse::<usize>() {
            Ok(constant) => Some(Self { code: 128 + constant, ..Self::default() }),
            Err(_) => Self::parse(text),
        }
    }

    pub fn is_vector(self) -> bool {
        self.code & VECTOR != 0
    }
}
