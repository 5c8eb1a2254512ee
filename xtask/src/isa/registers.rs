//! Learns an operand that names a register: its field, its modifiers, and the values that it accepts.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::{
    answer::{ACCUMULATOR, Answer, Key, Register, VECTOR},
    subject::{Memo, Subject},
    table::{INVALID, Part, USUAL},
    word::{Word, runs},
};

/// Literals that tell the operand types apart, and what each type makes of them: `w` wraps it in `lit()`, `c` cuts
/// it to 16 bits, `n` names a constant, and `.` prints it as it is.
const LITERAL_PROBES: [u32; 6] = [0x1234_5678, 0x3f80_0000, 0x3c00, 0x3f80, 1, 0x3ff0_0000];
const LITERAL_TYPES: [(&str, &str); 12] = [
    (".w..w.", "b32"),
    ("cw..wc", "i16"),
    ("cww.ww", "f16"),
    ("cw.www", "bf16"),
    (".ww.ww", "whole-f16"),
    (".w.www", "whole-bf16"),
    ("..w.w.", "2f16"),
    ("...ww.", "2bf16"),
    ("....w.", "i64"),
    (".....n", "f64"),
    ("....n.", "no-floats"),
    ("......", "plain"),
];

/// Bits that change operands in a way that no part describes, so that each value needs a form of its own.
pub fn switches(subject: &Subject<'_>) -> Vec<usize> {
    let mut switches = subject.bits_of(&Key::named("compr")).to_vec();
    for (key, bits) in &subject.fields {
        if Register::parse(subject.base.text_of(key)).is_some() {
            let is_vcc = |bit: &&usize| flipped_text(subject, key, **bit).starts_with("vcc");
            switches.extend(bits.iter().filter(is_vcc));
        }
    }
    switches
}

fn flipped_text<'a>(subject: &'a Subject<'_>, key: &Key, bit: usize) -> &'a str {
    subject.flips[bit].as_ref().map_or("", |answer| answer.text_of(key))
}

/// `None` if the operand is no register.
pub fn part(subject: &mut Subject<'_>, key: &Key, memo: &mut Memo) -> Result<Option<Part>> {
    if is_address_list(subject, key) {
        return Ok(Some(addresses(subject, key)));
    }
    let Some(base) = Register::parse(subject.base.text_of(key)) else { return Ok(None) };
    let mut part = Part::new("register");
    let (mut steps, mut selectors, mut modifiers, mut half) = (Vec::new(), Vec::new(), Vec::new(), None);
    for &bit in subject.bits_of(key) {
        let text = flipped_text(subject, key, bit);
        let other = Register::parse_variant(text).with_context(|| format!("bit {bit} makes {key:?} {text:?}"))?;
        let is_constant = other.width == 0 && !other.is_vector();
        let flags = [("neg", other.neg != base.neg), ("abs", other.abs != base.abs), ("sext", other.sext != base.sext)];
        if let Some((name, _)) = flags.into_iter().find(|(_, differs)| *differs) {
            part.set(name, bit);
            modifiers.push(bit);
        } else if other.width != base.width && !is_constant && (other.code == base.code || other.width == 0) {
            selectors.push(bit);
        } else if other.code == base.code {
            half = Some(bit);
        } else {
            // A scalar does not show whether the accumulator bit is set.
            let hidden = if other.is_vector() { 0 } else { base.code & ACCUMULATOR };
            steps.push((bit, other.code ^ base.code ^ hidden));
        }
    }
    // One flip may leave a width as it is, as from one 6-bit matrix format to the other, so a modifier counts whole.
    // Images have their own rule.
    let is_image = subject.base.mnemonic().starts_with("image_");
    for (other, bits) in subject.fields.iter().filter(|_| !is_image) {
        if matches!(other, Key::Name(_)) && bits.iter().any(|bit| selectors.contains(bit)) {
            selectors.extend(bits);
        }
    }
    selectors.extend(image_selectors(subject, key));
    selectors.sort_unstable();
    selectors.dedup();

    let field = Field::fit(subject, key, base, &steps, half)?;
    field.describe(&mut part);
    part.set("width", base.width);
    match half {
        Some(bit) => part.set("half", bit),
        None => part.flag("low", base.half.is_some()),
    }
    let kind = add_access(subject, &steps, &mut part);

    let (mut word, mut width) = (consistent_image(subject, key, subject.word.with(&modifiers, 0)), base.width);
    if !selectors.is_empty() {
        let mut widths = Vec::new();
        for value in 0..1 << selectors.len() {
            let selected = word.with(&selectors, value);
            let register = subject.ask(selected).and_then(|answer| Register::parse_variant(answer.text_of(key)));
            widths.push(register.map_or(INVALID.to_owned(), |register| register.width.to_string()));
            if let Some(register) = register.filter(|register| width == 1 && register.width > 1) {
                (word, width) = (selected, register.width);
            }
        }
        part.set("bits", runs(&selectors));
        part.list("list", widths);
    }
    let operand = Operand { subject, key, field, word, width };
    operand.add_vector_limits(&mut part);
    let misreads_half =
        half.is_none() && hidden_half(subject, key, &steps).is_some() && operand.accepts(VECTOR + 128) == Some(true);
    ensure!(!misreads_half, "LLVM takes the upper half of a register in {key:?} for another register");
    operand.add_bank(&mut part);
    operand.add_scalars(kind, &mut part, memo)?;
    Ok(Some(part))
}

/// The bit that LLVM takes to add 128 to a VGPR's number, if it really selects the upper half.
fn hidden_half(subject: &Subject<'_>, key: &Key, steps: &[(usize, usize)]) -> Option<usize> {
    let &(bit, _) = steps.iter().find(|(_, step)| *step == 128)?;
    let answer = subject.with_halves?.decode(subject.word.flipped(bit))?;
    (Register::parse(answer.text_of(key))?.half == Some('h')).then_some(bit)
}

/// Says whether the operand is read or written, and returns LLVM's kind of operand.
fn add_access(subject: &Subject<'_>, steps: &[(usize, usize)], part: &mut Part) -> u32 {
    let (mut read, mut written, mut kind) = (false, false, 0);
    // The step of 16 is one that only this operand takes, and that keeps every tuple aligned.
    let step = steps.iter().find(|(_, step)| *step == 16).and_then(|(bit, _)| subject.flips[*bit].as_ref());
    let after = step.map_or(&[][..], |answer| &answer.registers);
    for ((before, after), index) in subject.base.registers.iter().zip(after).zip(0..) {
        if before != after {
            let facts = subject.oracle.operand(subject.base.opcode, index);
            (read, written, kind) = (read | facts.read, written | facts.written, facts.kind);
        }
    }
    part.flag("read", read);
    part.flag("write", written);
    kind
}

/// The code is `base ^ (bits << shift) ^ extra`.
struct Field {
    bits: Vec<usize>,
    shift: usize,
    extra: Option<(usize, usize)>,
    base: usize,
}

impl Field {
    /// `steps` says what each bit toggles in the code.
    fn fit(
        subject: &mut Subject<'_>,
        key: &Key,
        register: Register,
        steps: &[(usize, usize)],
        half: Option<usize>,
    ) -> Result<Self> {
        let &(anchor, _) = steps.iter().find(|(_, step)| *step == 16).context("no bit adds 16")?;
        let (mut low, mut high) = (anchor, anchor);
        let step_at = |bit: usize| 16 << bit.saturating_sub(anchor) >> anchor.saturating_sub(bit);
        let belongs = |bit: usize| steps.contains(&(bit, step_at(bit)));
        // Scalar tuples ignore their low bits, but special registers and constants do not.
        while low > 0 && step_at(low) > 1 && (belongs(low - 1) || subject.is_silent(low - 1) && !register.is_vector()) {
            low -= 1;
        }
        while belongs(high + 1) || (half == Some(high + 1) && step_at(high + 1) == 128) {
            high += 1;
        }
        // An operand too wide for SGPRs may still take a constant.
        if step_at(high) == 128 && subject.is_fixed(high + 1) {
            let constant = subject.ask(subject.word.flipped(high).flipped(high + 1));
            if constant.is_some_and(|answer| answer.opcode == subject.base.opcode && answer.text_of(key) == "0") {
                high += 1;
                subject.fixed &= !(1 << high);
            }
        }
        let others: Vec<_> = steps.iter().copied().filter(|(bit, _)| !(low..=high).contains(bit)).collect();
        ensure!(others.len() <= 1, "{key:?} has the scattered bits {others:?}");
        let shift = step_at(low).ilog2() as usize;
        let mut field = Self { bits: (low..=high).collect(), shift, extra: others.first().copied(), base: 0 };
        field.base = register.code ^ field.code(subject.word);
        Ok(field)
    }

    fn code(&self, word: Word) -> usize {
        let run = self.bits.iter().rev().fold(0, |value, bit| value << 1 | usize::from(word.bit(*bit)));
        let extra = self.extra.filter(|(bit, _)| word.bit(*bit)).map_or(0, |(_, step)| step);
        self.base ^ (run << self.shift) ^ extra
    }

    /// `word` with this operand set to `code`, in whichever vector file. `None` if the field cannot hold it.
    fn encode(&self, word: Word, code: usize) -> Option<Word> {
        let words = [Some(word), self.extra.map(|(bit, _)| word.flipped(bit))];
        words.into_iter().flatten().find_map(|word| {
            let cleared = word.with(&self.bits, 0);
            let word = cleared.with(&self.bits, (((self.code(cleared) ^ code) % ACCUMULATOR) >> self.shift) as u64);
            (self.code(word) % ACCUMULATOR == code).then_some(word)
        })
    }

    fn describe(&self, part: &mut Part) {
        part.set("field", runs(&self.bits));
        if self.shift != 0 {
            part.set("shift", self.shift);
        }
        if self.base != 0 {
            part.set("base", self.base);
        }
        if let Some((bit, step)) = self.extra {
            part.set("extra", format!("{bit}^{step}"));
        }
    }
}

struct Operand<'a> {
    subject: &'a Subject<'a>,
    key: &'a Key,
    field: Field,
    /// With no modifier on this operand, and a tuple if it can be one.
    word: Word,
    width: usize,
}

impl Operand<'_> {
    fn accepts(&self, code: usize) -> Option<bool> {
        Some(self.subject.ask(self.field.encode(self.word, code)?).is_some())
    }

    fn add_vector_limits(&self, part: &mut Part) {
        if self.accepts(VECTOR) == Some(false) {
            part.flag("scalar", true);
        } else if self.accepts(VECTOR + 128) == Some(false) {
            // The top bit would select a register's upper half.
            part.set("limit", 128);
        } else if self.width > 1 {
            let even = self.accepts(VECTOR + 1) == Some(false);
            part.flag("even", even);
            let last = if even { 254 } else { 255 };
            if last + self.width > 256 && self.accepts(VECTOR + last) == Some(true) {
                part.set("limit", 512);
            }
        }
    }

    /// Finds which two bits of `s_set_vgpr_msb` extend the register's number.
    fn add_bank(&self, part: &mut Part) {
        let (Some(setter), Some(word)) = (self.subject.bank_setter, self.field.encode(self.word, VECTOR + 16)) else {
            return;
        };
        let oracle = self.subject.oracle;
        for shift in [0, 2, 4, 6] {
            oracle.execute(setter.with(&[shift], 1));
            let moved = |answer: Answer| answer.whole.contains("/*v272") || answer.whole.contains("/*v[272");
            if oracle.decode(word).is_some_and(moved) {
                part.set("bank", shift);
                break;
            }
        }
        oracle.execute(setter);
    }

    /// An answer in which nothing but this operand, and the room for a literal, differs.
    fn ask_scalar(&self, word: Word) -> Option<Answer> {
        let answer = self.subject.oracle.decode(word)?;
        let is_sound = !answer.complains && answer.positions() == self.subject.base.positions();
        (answer.opcode == self.subject.base.opcode && is_sound).then_some(answer)
    }

    fn scalar_entry(&self, code: usize) -> String {
        let Some(answer) = self.field.encode(self.word, code).and_then(|word| self.ask_scalar(word)) else {
            return INVALID.to_owned();
        };
        let text = answer.text_of(self.key);
        let grows = answer.size > self.subject.base.size;
        match code {
            255 if text == "0xff" => INVALID,
            255 => "literal32",
            254 if grows || text.starts_with("lit64") => "literal64",
            _ if text == usual_text(code, self.width) => USUAL,
            _ => text,
        }
        .to_owned()
    }

    fn add_scalars(&self, kind: u32, part: &mut Part, memo: &mut Memo) -> Result<()> {
        if self.field.encode(self.word, 0).is_none() {
            return Ok(());
        }
        // Another form may claim these codes, or the encoding may have no room for them.
        let telling = [0, 104, 106, 124, 125, 127, 128, 255].map(|code| self.scalar_entry(code));
        let literal = self.field.encode(self.word, 255).filter(|_| self.scalar_entry(255) != INVALID);
        let literal = literal.and_then(|word| Some((word, self.ask_scalar(word)?.size)));
        let sizes = (self.subject.base.size, literal.map(|(_, size)| size));
        let identity =
            format!("{kind} {} {} {} {telling:?} {sizes:?}", self.width, self.field.bits.len(), self.field.shift);
        if !memo.contains_key(&identity) {
            let mut learnt = Part::new("");
            let mut entries: Vec<_> = (0..256).map(|code| self.scalar_entry(code)).collect();
            if let Some((word, size)) = literal {
                let wide_constant = self.subject.fields.values().any(|bits| bits.len() == 64);
                let at = size - if wide_constant { 8 } else { 4 };
                let literal_type = self.literal_type(word, at)?;
                learnt.set("at", at);
                learnt.set("literal", literal_type);
                if !literal_type.ends_with("64") && entries[254] == "literal64" {
                    // LLVM reads 64 bits into a narrower operand, but does not write that.
                    INVALID.clone_into(&mut entries[254]);
                }
            }
            learnt.list("scalars", entries);
            memo.insert(identity.clone(), learnt);
        }
        part.extend(&memo[&identity]);
        Ok(())
    }

    fn literal_type(&self, word: Word, at: usize) -> Result<&'static str> {
        let mut pattern = String::new();
        for probe in LITERAL_PROBES {
            let answer = self.ask_scalar(word.with_bytes(at, &probe.to_le_bytes()));
            pattern.push(match answer.as_ref().map_or("", |answer| answer.text_of(self.key)) {
                text if text.starts_with("lit") => 'w',
                text if text == format!("{probe:#x}") => '.',
                text if text == format!("{:#x}", probe & 0xffff) => 'c',
                "1" | "1.0" => 'n',
                _ => '?',
            });
        }
        match LITERAL_TYPES.iter().find(|(known, _)| *known == pattern) {
            Some((_, name)) => Ok(name),
            None => bail!("{:?} reads literals in a new way, {pattern}", self.key),
        }
    }
}

/// What the decoder writes for a scalar code that its list does not name.
fn usual_text(code: usize, width: usize) -> String {
    let (file, number) = match code {
        0..108 => ("s", code),
        108..128 => ("ttmp", code - 108),
        128..=192 => return (code - 128).to_string(),
        _ => return format!("-{}", code - 192),
    };
    let first = number - number % width.next_power_of_two().min(4);
    if width == 1 { format!("{file}{first}") } else { format!("{file}[{first}:{}]", first + width - 1) }
}

/// The modifiers that decide how wide an image's data and address are. One flip may not show that.
fn image_selectors(subject: &Subject<'_>, key: &Key) -> Vec<usize> {
    let names: &[&str] = match key {
        _ if !subject.base.mnemonic().starts_with("image_") => &[],
        Key::Position(0) => &["dmask", "d16", "tfe", "lwe"],
        Key::Position(1) => &["dim", "a16"],
        _ => &[],
    };
    let mut bits: Vec<_> = names.iter().flat_map(|name| subject.bits_of(&Key::named(name)).to_vec()).collect();
    bits.sort_unstable();
    bits
}

/// LLVM sizes an image's data and address only if both can be sized, so the other one's modifiers must suit the form.
fn consistent_image(subject: &Subject<'_>, key: &Key, word: Word) -> Word {
    let own = image_selectors(subject, key);
    if own.is_empty() {
        return word;
    }
    let other = image_selectors(subject, &Key::Position(usize::from(*key == Key::Position(0))));
    let variety = |word: &Word| {
        let values = [0, 3, 15].into_iter().chain((0..own.len()).map(|place| 1 << place));
        let answers = values.filter_map(|value| subject.ask(word.with(&own, value)));
        answers.map(|answer| answer.text_of(key).to_owned()).collect::<HashSet<_>>().len()
    };
    (0..16).rev().map(|value| word.with(&other, value)).max_by_key(variety).unwrap_or(word)
}

fn is_address_list(subject: &Subject<'_>, key: &Key) -> bool {
    let is_list = |text: &str| text.starts_with('[');
    is_list(subject.base.text_of(key))
        || subject.bits_of(key).iter().any(|bit| is_list(flipped_text(subject, key, *bit)))
}

/// Writes each free byte's own place into it, and reads which of them the list shows.
fn addresses(subject: &Subject<'_>, key: &Key) -> Part {
    let selectors = image_selectors(subject, key);
    let mut word = consistent_image(subject, key, subject.word);
    for (byte, marker) in (0..subject.base.size).zip((0..=u8::MAX).step_by(8)) {
        let is_free =
            |bit| !selectors.contains(&bit) && (subject.is_silent(bit) || subject.bits_of(key).contains(&bit));
        if (byte * 8..byte * 8 + 8).all(is_free) {
            word.0[byte] = marker;
        }
    }
    let entry = |value: u64| {
        let answer = subject.ask(word.with(&selectors, value))?;
        let text = answer.text_of(key);
        let listed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let mut addresses = Vec::new();
        for address in listed.split(", ") {
            // Register 0 is in a byte that this form fixes.
            let register = Register::parse(address).filter(|register| register.code > VECTOR)?;
            addresses.push(format!("{}:{}", (register.code - VECTOR) / 8, register.width));
        }
        Some(addresses.join(","))
    };
    let mut part = Part::new("addresses");
    part.set("bits", runs(&selectors));
    part.list("list", (0..1 << selectors.len()).map(|value| entry(value).unwrap_or(INVALID.to_owned())).collect());
    part
}
