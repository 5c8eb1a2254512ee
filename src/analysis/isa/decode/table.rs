//! The tables that `cargo xtask isa` derives from LLVM's answers. One is read when its processors' code is first decoded.
//!
//! | Line | Holds |
//! |---|---|
//! | `processors` | One column for each group of processors that decode alike, at one wave size |
//! | `list N` | Texts for the values of a field, between `;`. `*n` is n values written the usual way, `!n` n invalid ones |
//! | `part N` | One operand or modifier: its bits, and how it is written |
//! | `shape N` | An instruction's size, the bits that select it, its implicit effects and its parts |
//! | any other | A form: mnemonic, the value of the selecting bits, shape, and a mask of processor columns |

use std::{str::FromStr, sync::OnceLock};

use super::{
    footprint::{Lookups, Meanings},
    immediate::{Number, Style},
    list::{Choice, Entry, List},
    literal::LiteralType,
    opcode::{Action, Class, Effects, Flow},
    operand::{Access, RegisterField, Scalars},
    word::Bits,
};

#[derive(Debug)]
pub(super) enum PartKind {
    Register(RegisterField),
    /// An image's coordinates, in separate VGPRs. An entry lists them as `byte:width`.
    Addresses(Choice),
    Choice(Choice),
    Number(Number),
}

#[derive(Debug)]
pub(super) struct Part {
    /// A comma, or the second space that some image instructions have.
    pub separator: Option<char>,
    pub kind: PartKind,
    meanings: OnceLock<Meanings>,
    /// Its text for each value of its field, if it is an operand.
    pub texts: OnceLock<String>,
}

#[derive(Debug)]
pub(super) struct Shape {
    /// Without a literal that an operand may add.
    pub size: u8,
    pub fixed: u128,
    pub effects: Effects,
    pub parts: Vec<&'static Part>,
    pub registers: Vec<RegisterField>,
    /// Tried after the others: LLVM reads it only on request.
    pub is_fallback: bool,
    pub addresses: Option<&'static Choice>,
    /// The choices that have invalid values.
    pub partial: Vec<&'static Choice>,
    lookups: OnceLock<Lookups>,
    pub usual_text: OnceLock<UsualText>,
}

/// How to write an instruction whose optional modifiers are all absent.
#[derive(Debug)]
pub(super) struct UsualText {
    /// The bits of those modifiers.
    pub absent: u128,
    /// The other parts, each with its texts; empty where it has none.
    pub parts: Vec<(&'static Part, &'static str)>,
}

impl Shape {
    /// Whether each operand's own field says all about it.
    pub fn has_footprint(&self) -> bool {
        self.partial.is_empty() && self.registers.iter().all(|field| field.widths.is_none())
    }

    #[inline]
    pub fn lookups(&self) -> &Lookups {
        self.lookups.get_or_init(|| {
            Lookups::new(self.parts.iter().filter_map(|&part| match &part.kind {
                PartKind::Register(field) => Some((field, part.meanings.get_or_init(|| Meanings::new(field)))),
                _ => None,
            }))
        })
    }
}

/// So that a form and a size fit in 16 bits.
const MAX_FORMS: u16 = (1 << 13) - 1;

/// One encoding of one opcode.
#[derive(Debug)]
pub(crate) struct Form {
    pub(super) mnemonic: &'static str,
    pub(super) value: u128,
    pub(super) shape: &'static Shape,
    pub(super) columns: u64,
    /// Its position in its table.
    pub(super) index: u16,
    /// It writes memory that other waves can see.
    pub stores: bool,
    pub class: Class,
    pub flow: Flow,
    pub action: Action,
}

/// The column for a processor and a wave size, if `table` has one.
pub(super) fn column(table: &str, processor: &str, wave_size: u64) -> Option<usize> {
    table.lines().next()?.split(' ').skip(1).position(|column| {
        column.split_once('/').is_some_and(|(names, size)| {
            size.parse() == Ok(wave_size) && names.split(',').any(|name| name == processor)
        })
    })
}

/// Reads a table, which then lives as long as the program. `None` if it is malformed.
pub(super) fn parse(table: &'static str) -> Option<Vec<Form>> {
    let mut reader = Reader::default();
    let mut forms = Vec::with_capacity(MAX_FORMS.into());
    for line in table.lines().skip(1) {
        let (first, rest) = first_word(line)?;
        let (second, rest) = first_word(rest)?;
        match first {
            "list" => reader.lists.push((parse_list(rest)?, None)),
            "part" => {
                let part = reader.part(rest)?;
                reader.parts.push(Box::leak(Box::new(part)));
            }
            "shape" => reader.shapes.push(Box::leak(Box::new(reader.shape(rest)?))),
            mnemonic => {
                let (shape, columns) = first_word(rest)?;
                let shape = *reader.shapes.get(shape.parse::<usize>().ok()?)?;
                let class = Class::of(mnemonic);
                forms.push(Form {
                    index: forms.len().try_into().ok().filter(|index| *index < MAX_FORMS)?,
                    mnemonic,
                    value: u128::from_str_radix(second, 16).ok()?,
                    shape,
                    stores: shape.effects.stores && matches!(class, Class::Memory | Class::ScalarMemory),
                    columns: u64::from_str_radix(columns, 16).ok()?,
                    class,
                    flow: Flow::of(mnemonic),
                    action: Action::of(mnemonic),
                });
            }
        }
    }
    Some(forms)
}

/// For words this short, `split_once` takes several times as long.
fn first_word(text: &str) -> Option<(&str, &str)> {
    let end = text.bytes().position(|byte| byte == b' ')?;
    text.get(..end).zip(text.get(end + 1..))
}

fn parse_list(text: &'static str) -> Option<List> {
    let mut entries = Vec::new();
    for entry in text.split_terminator([';']) {
        match entry.split_at_checked(1) {
            Some(("*", count)) => entries.extend(std::iter::repeat_n(Entry::Usual, count.parse().ok()?)),
            Some(("!", count)) => entries.extend(std::iter::repeat_n(Entry::Invalid, count.parse().ok()?)),
            _ => entries.push(Entry::Text(entry)),
        }
    }
    Some(entries.leak())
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

#[derive(Default)]
struct Reader {
    lists: Vec<(List, Option<&'static Scalars>)>,
    parts: Vec<&'static Part>,
    shapes: Vec<&'static Shape>,
}

impl Reader {
    fn list(&self, settings: &Settings) -> Option<List> {
        Some(self.lists.get(settings.number::<usize>("list")?)?.0)
    }

    fn choice(&self, settings: &Settings) -> Option<Choice> {
        Some(Choice { bits: Bits::parse(settings.text("bits")?)?, list: self.list(settings)? })
    }

    fn part(&mut self, line: &'static str) -> Option<Part> {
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
        let separator = if settings.has("comma") { Some(',') } else { settings.has("gap").then_some(' ') };
        Some(Part { separator, kind, meanings: OnceLock::new(), texts: OnceLock::new() })
    }

    fn register(&mut self, settings: &Settings) -> Option<RegisterField> {
        let scalars = match settings.number::<usize>("scalars") {
            Some(index) => {
                let (list, scalars) = self.lists.get_mut(index)?;
                *scalars.get_or_insert_with(|| Box::leak(Box::new(Scalars::new(list))))
            }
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
            fixed: u128::from_str_radix(words.next()?, 16).ok()?,
            effects: Effects::default(),
            parts: Vec::new(),
            registers: Vec::new(),
            is_fallback: false,
            addresses: None,
            partial: Vec::new(),
            lookups: OnceLock::new(),
            usual_text: OnceLock::new(),
        };
        for word in words {
            let Ok(index) = word.parse::<usize>() else {
                shape.is_fallback |= word == "fallback";
                shape.effects.add(word);
                continue;
            };
            let part = *self.parts.get(index)?;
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
