//! Writes what was learnt in the format that `src/analysis/isa/decode/table.rs` describes.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::{Display, Write},
    sync::Arc,
};

pub const USUAL: &str = "*";
pub const INVALID: &str = "!";
/// The bits by which the decoder finds a form's line.
const PREFIX: u128 = 0xff80_0000;

/// One operand or modifier: its settings, and those that refer to a list.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    settings: String,
    lists: Vec<(&'static str, Arc<str>)>,
}

impl Part {
    pub fn new(kind: &str) -> Self {
        Self { settings: kind.to_owned(), lists: Vec::new() }
    }

    pub fn set(&mut self, key: &str, value: impl Display) {
        _ = write!(self.settings, " {key}={value}");
    }

    pub fn flag(&mut self, key: &str, is_set: bool) {
        if is_set {
            _ = write!(self.settings, " {key}");
        }
    }

    pub fn list(&mut self, key: &'static str, entries: Vec<String>) {
        let mut text = String::new();
        for run in entries.chunk_by(|first, second| first == second && (first == USUAL || first == INVALID)) {
            _ = match run[0].as_str() {
                USUAL | INVALID => write!(text, "{}{};", run[0], run.len()),
                entry => write!(text, "{entry};"),
            };
        }
        self.lists.push((key, text.into()));
    }

    pub fn extend(&mut self, other: &Self) {
        self.settings.push_str(&other.settings);
        self.lists.extend(other.lists.iter().cloned());
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Form {
    pub mnemonic: String,
    pub value: u128,
    pub fixed: u128,
    pub size: usize,
    pub effects: String,
    pub parts: Vec<Part>,
}

/// Lines of one kind, each written once and numbered in the order of first use.
struct Numbered {
    kind: &'static str,
    numbers: HashMap<String, usize>,
    text: String,
}

impl Numbered {
    fn new(kind: &'static str) -> Self {
        Self { kind, numbers: HashMap::new(), text: String::new() }
    }

    fn number(&mut self, line: &str) -> usize {
        if let Some(number) = self.numbers.get(line) {
            return *number;
        }
        let number = self.numbers.len();
        self.numbers.insert(line.to_owned(), number);
        _ = writeln!(self.text, "{} {number} {line}", self.kind);
        number
    }
}

/// The two halves of a family's table, layouts and forms, from each column's heading and forms.
pub fn write(columns: &[(String, Vec<Form>)]) -> [String; 2] {
    let mut forms: BTreeMap<&Form, u64> = BTreeMap::new();
    for (column, (_, learnt)) in columns.iter().enumerate() {
        for form in learnt {
            *forms.entry(form).or_default() |= 1 << column;
        }
    }
    let (mut lists, mut parts, mut shapes) = (Numbered::new("list"), Numbered::new("part"), Numbered::new("shape"));
    let mut rows = Vec::new();
    for (form, columns) in forms {
        let mut shape = format!("{} {:x} {}", form.size, form.fixed, form.effects).trim_end().to_owned();
        for part in &form.parts {
            let mut line = part.settings.clone();
            for (key, list) in &part.lists {
                _ = write!(line, " {key}={}", lists.number(list));
            }
            _ = write!(shape, " {}", parts.number(&line));
        }
        let row = format!("{} {:x} {} {columns:x}\n", form.mnemonic, form.value, shapes.number(&shape));
        rows.push((form.value & PREFIX, row));
    }
    rows.sort_by_key(|(prefix, _)| *prefix);
    let rows = rows.into_iter().map(|(_, row)| row).collect();
    let headings: Vec<_> = columns.iter().map(|(heading, _)| heading.as_str()).collect();
    [format!("processors {}\n{}{}{}", headings.join(" "), lists.text, parts.text, shapes.text), rows]
}
