//! Learns the operands and modifiers that are no registers: as a number where one fits, and otherwise as a list.

use anyhow::{Context, Result, bail};

use super::{
    answer::Key,
    subject::{Memo, Subject},
    table::{INVALID, Part, USUAL},
    word::runs,
};

/// A field of up to this many bits may be listed value by value.
const MAX_LISTED_BITS: usize = 10;
const STYLES: [&str; 5] = ["decimal", "signed-decimal", "hex", "signed-hex", "inline"];

fn number(style: &str, bits: &[usize]) -> Part {
    let mut part = Part::new("number");
    part.set("bits", runs(bits));
    part.set("style", style);
    part
}

/// The instructions whose one 16-bit constant is written as several words.
pub fn whole_operand(subject: &Subject<'_>) -> Result<Option<Part>> {
    let bits: Vec<_> = (0..16).collect();
    let text = |value: u64| {
        let answer = subject.ask_leniently(subject.word.with(&bits, value));
        answer.map(|answer| answer.operands().to_owned()).context("a constant is refused")
    };
    let (style, list) = match subject.base.mnemonic() {
        "s_delay_alu" => {
            let values = (0..16).chain((0..8).map(|skip| skip << 4)).chain((0..16).map(|second| second << 7));
            ("delay", values.map(text).collect::<Result<_>>()?)
        }
        "s_version" => {
            let mut list = Vec::new();
            for value in (0..256).chain([1 << 13, 1 << 14, 1 << 15]) {
                let text = text(value)?;
                let name = text.rsplit('|').next().filter(|name| name.parse::<u64>().is_err());
                list.push(name.unwrap_or(USUAL).to_owned());
            }
            ("version", list)
        }
        "s_waitcnt" | "s_waitcnt_depctr" | "s_wait_alu" => {
            let flipped: Vec<_> = bits.iter().map(|bit| text(1 << bit)).collect::<Result<_>>()?;
            let is_number = |text: &String| text.starts_with("0x");
            let mut list = Vec::new();
            for counter in text(0)?.split(' ') {
                let changes = |text: &String| !is_number(text) && !text.split(' ').any(|shown| shown == counter);
                let own: Vec<_> = bits.iter().copied().filter(|bit| changes(&flipped[*bit])).collect();
                list.push(format!("{} {}", counter.trim_end_matches("(0)"), runs(&own)));
            }
            (if flipped.iter().any(is_number) { "strict-counters" } else { "counters" }, list)
        }
        _ => return Ok(None),
    };
    let mut part = number(style, &bits);
    part.list("list", list);
    Ok(Some(part))
}

pub fn part(subject: &Subject<'_>, key: &Key, memo: &mut Memo) -> Result<Part> {
    let field = Field { subject, key, bits: subject.bits_of(key) };
    if field.bits.len() <= 3 {
        return Ok(field.choice());
    }
    let flipped = field.bits.iter().filter_map(|bit| subject.flips[*bit].as_ref());
    let texts: Vec<_> = flipped.chain([&subject.base]).map(|answer| (answer.text_of(key), answer.complains)).collect();
    let identity = format!("{:?} {texts:?} {:?}", field.bits, field.text(u64::MAX));
    if !memo.contains_key(&identity) {
        memo.insert(identity.clone(), field.learn()?);
    }
    Ok(memo[&identity].clone())
}

struct Field<'a> {
    subject: &'a Subject<'a>,
    key: &'a Key,
    bits: &'a [usize],
}

impl Field<'_> {
    fn text(&self, value: u64) -> Option<String> {
        Some(self.subject.ask(self.subject.word.with(self.bits, value))?.text_of(self.key).to_owned())
    }

    fn choice(&self) -> Part {
        let mut part = Part::new("choice");
        part.set("bits", runs(self.bits));
        let texts = (0..1 << self.bits.len()).map(|value| self.text(value).unwrap_or(INVALID.to_owned()));
        part.list("list", texts.collect());
        part
    }

    fn learn(&self) -> Result<Part> {
        let length = self.bits.len();
        let one = self.text(1).unwrap_or_default();
        let prefix = one.split_inclusive(':').next().filter(|prefix| prefix.ends_with(':')).unwrap_or_default();
        let optional = self.text(0).is_some_and(|text| text.is_empty());
        let usual = |style: &str, value: u64| {
            if optional && value == 0 { String::new() } else { format!("{prefix}{}", written(style, value, length)) }
        };
        let all_ones = u64::MAX >> (64 - length);
        let fits = |style: &str, value: u64| match self.text(value & all_ones) {
            Some(text) => text == usual(style, value & all_ones),
            // A zero offset may have a form of its own.
            None => value == 0 && length > MAX_LISTED_BITS,
        };
        let probes: Vec<u64> = match length {
            ..=MAX_LISTED_BITS => (0..=all_ones).collect(),
            _ => (0..length).map(|place| 1 << place | 0x100).chain([0, 1, 64, 65, all_ones]).collect(),
        };
        let mut list = Vec::new();
        let style = if let Some(style) = STYLES.iter().find(|style| probes.iter().all(|value| fits(style, *value))) {
            style
        } else if length <= MAX_LISTED_BITS {
            return Ok(self.choice());
        } else if prefix == "dpp8:" {
            "lanes"
        } else if one.starts_with("lit64(") {
            "f64"
        } else if one.contains("swizzle(") {
            if self.text(0xc000).is_some_and(|text| text.contains("ROTATE")) { "swizzle-rotate" } else { "swizzle" }
        } else if one.starts_with("hwreg(") {
            for id in 0..64 {
                let text = self.text(31 << 11 | id).unwrap_or_default();
                let name = text.trim_start_matches("hwreg(").trim_end_matches(')');
                list.push(if name == id.to_string() { USUAL } else { name }.to_owned());
            }
            "hwreg"
        } else if let Some(style) = ["decimal", "hex"].into_iter().find(|style| fits(style, all_ones)) {
            // Small values have names.
            for value in 0..1 << MAX_LISTED_BITS {
                list.push(self.text(value).filter(|text| *text != usual(style, value)).unwrap_or(USUAL.to_owned()));
            }
            style
        } else {
            bail!("{:?} at {:?} is written in a new way, such as {one:?}", self.key, self.bits);
        };
        let mut part = number(style, self.bits);
        if !prefix.is_empty() {
            part.set("prefix", prefix);
        }
        part.flag("optional", optional);
        if !list.is_empty() {
            part.list("list", list);
        }
        Ok(part)
    }
}

/// What the decoder writes for a field of `length` bits in one of [`STYLES`].
fn written(style: &str, value: u64, length: usize) -> String {
    let signed = value.cast_signed() << (64 - length) >> (64 - length);
    match style {
        "decimal" => value.to_string(),
        "signed-decimal" => signed.to_string(),
        "signed-hex" if signed < 0 => format!("-{:#x}", signed.unsigned_abs()),
        "inline" if value <= 64 => value.to_string(),
        "inline" if value == 0xffff_ffff => "-1".to_owned(),
        _ => format!("{value:#x}"),
    }
}
