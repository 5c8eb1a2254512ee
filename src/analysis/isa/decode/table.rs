//! The tables that `cargo xtask isa` derives from LLVM's answers. A line is read when an instruction first needs it.
//!
//! | Line | Holds |
//! |---|---|
//! | `processors` | One column for each group of processors that decode alike, at one wave size |
//! | `list N` | Texts for the values of a field, between `;`. `*n` is n values written the usual way, `!n` n invalid ones |
//! | `part N` | One operand or modifier: its bits, and how it is written |
//! | `shape N` | An instruction's size, the bits that select it, its implicit effects and its parts |
//! | any other | A form: mnemonic, the value of the selecting bits, shape, and a mask of processor columns. Sorted by prefix |

use std::{str::FromStr, sync::OnceLock};

use super::{
    immediate::{Number, Style},
    list::{Choice, Entry, List},
    literal::LiteralType,
    opcode::{Action, Class, Effects, Flow, Kind},
    operand::{Access, RegisterField, Scalars},
    shape::{Form, Part, PartKind, Shape},
    tables::TABLES,
    text_buffer::padded,
    word::{Bits, PREFIX_SHIFT, first_dword},
};

/// An encoding's own bits are at least six of a prefix's nine. An operand may have the others.
const OPERAND_BITS_IN_PREFIX: u32 = 0b111;

/// The family and the column for a processor and a wave size.
pub(super) fn find(processor: &str, wave_size: u64) -> Option<(usize, usize)> {
    let matches = |column: &str| {
        column.split_once('/').is_some_and(|(names, size)| {
            size.parse() == Ok(wave_size) && names.split(',').any(|name| name == processor)
        })
    };
    TABLES
        .iter()
        .enumerate()
        .find_map(|(family, text)| Some((family, text.lines().next()?.split(' ').skip(1).position(matches)?)))
}

/// A line, and what it was read as. That lives as long as the program; `None` if the line is malformed.
#[derive(Debug)]
struct Lazy<T: 'static> {
    line: &'static str,
    value: OnceLock<Option<&'static T>>,
}

impl<T> Lazy<T> {
    fn new(line: &'static str) -> Self {
        Self { line, value: OnceLock::new() }
    }

    fn get(&self, read: impl FnOnce(&'static str) -> Option<T>) -> Option<&'static T> {
        *self.value.get_or_init(|| Some(Box::leak(Box::new(read(self.line)?))))
    }
}

/// The table of one family of processors.
#[derive(Debug, Default)]
pub(super) struct Table {
    pub family: usize,
    lists: Vec<Lazy<Vec<Entry>>>,
    /// The same lines, as what an operand's scalar codes mean.
    scalars: Vec<Lazy<Scalars>>,
    parts: Vec<Lazy<Part>>,
    shapes: Vec<Lazy<Shape>>,
    forms: Vec<Lazy<Form>>,
}

/// As much of a form as it takes to find it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Row {
    pub mnemonic: &'static str,
    pub value: u128,
    pub fixed: u128,
    pub size: u8,
    index: u16,
    shape: usize,
    columns: u64,
}

impl Table {
    /// Only finds the lines.
    pub fn of(family: usize) -> Option<&'static Self> {
        static SPLIT: [OnceLock<Table>; TABLES.len()] = [const { OnceLock::new() }; TABLES.len()];
        let text = TABLES.get(family)?;
        Some(SPLIT.get(family)?.get_or_init(|| Self::split(family, text)))
    }

    fn split(family: usize, text: &'static str) -> Self {
        let mut table = Self { family, forms: Vec::with_capacity(text.len() / 48), ..Self::default() };
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
            let line = text.get(start..end).unwrap_or_default();
            start = end + 1;
            let numbered = |kind: &str| Some(first_word(line.strip_prefix(kind)?)?.1);
            if let Some(list) = numbered("list ") {
                table.lists.push(Lazy::new(list));
                table.scalars.push(Lazy::new(list));
            } else if let Some(part) = numbered("part ") {
                table.parts.push(Lazy::new(part));
            } else if let Some(shape) = numbered("shape ") {
                table.shapes.push(Lazy::new(shape));
            } else if !line.starts_with("processors ") {
                table.forms.push(Lazy::new(line));
            }
        }
        table
    }

    /// The forms of one column that an instruction with this prefix may have.
    pub fn rows(&self, prefix: u32, column: usize) -> Vec<Row> {
        let mut rows = Vec::new();
        for stored in (prefix & !OPERAND_BITS_IN_PREFIX..=prefix).filter(|stored| stored & !prefix == 0) {
            let [start, end] =
                [stored, stored + 1].map(|bound| self.forms.partition_point(|form| prefix_of(form.line) < Some(bound)));
            for index in start..end {
                let row = self.row(index, 1 << column);
                rows.extend(row.filter(|row| prefix & first_dword(row.fixed) >> PREFIX_SHIFT == stored));
            }
        }
        rows
    }

    /// `None` too if none of the `wanted` columns has it.
    fn row(&self, index: usize, wanted: u64) -> Option<Row> {
        let (rest, columns) = last_word(self.forms.get(index)?.line)?;
        let columns = u64::from_str_radix(columns, 16).ok().filter(|columns| columns & wanted != 0)?;
        let (rest, shape) = last_word(rest)?;
        let (mnemonic, value) = last_word(rest)?;
        let shape: usize = shape.parse().ok()?;
        let mut words = self.shapes.get(shape)?.line.split_ascii_whitespace();
        let (size, fixed) = (words.next()?.parse().ok()?, hex(words.next()?)?);
        Some(Row { index: index.try_into().ok()?, mnemonic, value: hex(value)?, fixed, size, shape, columns })
    }

    pub fn form(&self, row: &Row) -> Option<&'static Form> {
        self.forms.get(usize::from(row.index))?.get(|_| self.read_form(row))
    }

    /// The form at this position, if it has been read.
    #[inline(always)]
    pub fn known_form(&self, index: u16) -> Option<&'static Form> {
        *self.forms.get(usize::from(index))?.value.get()?
    }

    fn read_form(&self, row: &Row) -> Option<Form> {
        let Row { index, mnemonic, value, columns, .. } = *row;
        let shape = self.shapes.get(row.shape)?.get(|line| self.shape(line))?;
        let (class, action) = (Class::of(mnemonic), Action::of(mnemonic));
        Some(Form {
            mnemonic,
            padded_mnemonic: padded(mnemonic.as_bytes()),
            value,
            shape,
            family: self.family,
            columns,
            index,
            stores: shape.effects.stores && matches!(class, Class::Memory | Class::ScalarMemory),
            class,
            flow: Flow::of(mnemonic),
            action,
            is_notable: matches!(class, Class::Control | Class::Scratch | Class::ScalarMemory)
                || matches!(action, Action::SetBanks | Action::AllocateVgprs | Action::Sleep),
            computes: action.computes(),
            kind: Kind::of(class, action),
        })
    }

    fn list(&self, settings: &Settings) -> Option<List> {
        self.list_at(settings.number("list")?)
    }

    fn list_at(&self, index: usize) -> Option<List> {
        Some(self.lists.get(index)?.get(parse_list)?)
    }

    fn choice(&self, settings: &Settings) -> Option<Choice> {
        Some(Choice { bits: Bits::parse(settings.text("bits")?)?, list: self.list(settings)? })
    }

    fn part(&self, line: &'static str) -> Option<Part> {
        let settings = Settings::new(line);
        let kind = match line.split(' ').next()? {
            "register" => PartKind::Register(self.register(&settings)?),
            "addresses" => PartKind::Addresses(self.choice(&settings)?),
            "choice" => PartKind::Choice(self.choice(&settings)?),
            _ => PartKind::Number(Number {
                bits: Bits::parse(settings.text("bits")?)?,
                prefix: settings.text("prefix").unwrap_or_default(),
                optional: settings.has("optional"),
                style: Style::new(settings.text("style")?, self.list(&settings).unwrap_or_default())?,
                list: self.list(&settings).unwrap_or_default(),
            }),
        };
        let separator = if settings.has("comma") { Some(b',') } else { settings.has("gap").then_some(b' ') };
        Some(Part { separator, kind, meanings: OnceLock::new(), texts: OnceLock::new() })
    }

    fn register(&self, settings: &Settings) -> Option<RegisterField> {
        let scalars = match settings.number::<usize>("scalars") {
            Some(index) => self.scalars.get(index)?.get(|_| self.list_at(index).map(Scalars::new))?,
            None => &Scalars::NONE,
        };
        let (low, length) = settings.text("field")?.split_once('+')?;
        let (low, length) = (low.parse().ok()?, length.parse().ok()?);
        let (extra_bit, extra_code) = settings.text("extra").unwrap_or("0^0").split_once('^')?;
        let half = settings.number::<u8>("half");
        // In the short encodings, a VGPR's half is the top bit of its number.
        let half_in_field = half.is_some_and(|bit| (low..low + length).contains(&bit));
        Some(RegisterField {
            low,
            length,
            shift: settings.number("shift").unwrap_or(0),
            extra_bit: extra_bit.parse().ok()?,
            extra_code: extra_code.parse().ok()?,
            base_code: settings.number("base").unwrap_or(0),
            width: settings.number("width")?,
            widths: self.choice(settings).map(|widths| &*Box::leak(Box::new(widths))),
            access: Access { reads: settings.has("read"), writes: settings.has("write") },
            scalars,
            takes_vectors: !settings.has("scalar"),
            even: settings.has("even"),
            limit: settings.number("limit").unwrap_or(256),
            number_mask: if half_in_field { 0x7f } else { 0xff },
            halves: half.is_some() || settings.has("low"),
            half,
            neg: settings.number("neg"),
            abs: settings.number("abs"),
            sext: settings.number("sext"),
            literal_at: settings.number("at").unwrap_or(0),
            literal_type: LiteralType::named(settings.text("literal").unwrap_or("b32"))?,
            bank_shift: settings.number("bank").unwrap_or(8),
        })
    }

    fn shape(&self, line: &'static str) -> Option<Shape> {
        let mut words = line.split_ascii_whitespace();
        let mut shape = Shape {
            size: words.next()?.parse().ok()?,
            fixed: hex(words.next()?)?,
            effects: Effects::default(),
            parts: Vec::new(),
            registers: Vec::new(),
            is_fallback: false,
            addresses: None,
            partial: Vec::new(),
            usual_text: OnceLock::new(),
        };
        for word in words {
            let Ok(index) = word.parse::<usize>() else {
                shape.is_fallback |= word == "fallback";
                shape.effects.add(word);
                continue;
            };
            let part = self.parts.get(index)?.get(|line| self.part(line))?;
            shape.parts.push(part);
            match &part.kind {
                PartKind::Register(field) => shape.registers.push(*field),
                PartKind::Addresses(choice) => {
                    shape.addresses = Some(choice);
                    shape.partial.push(choice);
                }
                PartKind::Choice(choice) if choice.list.contains(&Entry::Invalid) => shape.partial.push(choice),
                PartKind::Choice(_) | PartKind::Number(_) => {}
            }
        }
        Some(shape)
    }
}

/// For words this short, `split_once` takes several times as long.
fn first_word(text: &str) -> Option<(&str, &str)> {
    let end = text.bytes().position(|byte| byte == b' ')?;
    text.get(..end).zip(text.get(end + 1..))
}

fn last_word(text: &str) -> Option<(&str, &str)> {
    let space = text.bytes().rposition(|byte| byte == b' ')?;
    text.get(..space).zip(text.get(space + 1..))
}

/// Most values fit in 64 bits, which parse in a fraction of the time.
fn hex(text: &str) -> Option<u128> {
    if text.len() <= 16 {
        u64::from_str_radix(text, 16).ok().map(u128::from)
    } else {
        u128::from_str_radix(text, 16).ok()
    }
}

fn prefix_of(form: &str) -> Option<u32> {
    let (value, _) = first_word(first_word(form)?.1)?;
    Some(first_dword(hex(value)?) >> PREFIX_SHIFT)
}

fn parse_list(text: &'static str) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in text.split_terminator([';']) {
        match entry.split_at_checked(1) {
            Some(("*", count)) => entries.extend(std::iter::repeat_n(Entry::Usual, count.parse().ok()?)),
            Some(("!", count)) => entries.extend(std::iter::repeat_n(Entry::Invalid, count.parse().ok()?)),
            _ => entries.push(Entry::Text(entry)),
        }
    }
    Some(entries)
}

/// The `key=value` words of a line.
struct Settings(Vec<(&'static str, &'static str)>);

impl Settings {
    fn new(line: &'static str) -> Self {
        Self(line.split_ascii_whitespace().map(|word| word.split_once(['=']).unwrap_or((word, ""))).collect())
    }

    fn text(&self, key: &str) -> Option<&'static str> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    fn has(&self, key: &str) -> bool {
        self.text(key).is_some()
    }

    fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.text(key)?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read_and_is_found_by_its_prefix() {
        for table in (0..TABLES.len()).map(|family| Table::of(family).unwrap()) {
            let rows: Vec<Row> = (0..table.forms.len()).map(|index| table.row(index, u64::MAX).unwrap()).collect();
            assert!(rows.len() < 1 << 13, "a mark has 13 bits for the form");
            assert!(rows.is_sorted_by_key(|row| first_dword(row.value) >> PREFIX_SHIFT));
            for row in &rows {
                assert_eq!(table.form(row).unwrap().shape.fixed, row.fixed);
                assert_eq!(first_dword(row.fixed) >> PREFIX_SHIFT | OPERAND_BITS_IN_PREFIX, 0x1ff, "{row:?}");
            }
        }
    }
}
