//! An instruction as text, in LLVM's syntax.

use std::fmt;

use super::{
    File, Instruction, Registers, Value,
    digits::push_decimal,
    list::{Choice, Entry},
    operand::{self, FIRST_TRAP_REGISTER, RegisterField},
    table::{Part, PartKind, UsualText},
};

const STRIDE: usize = 16;
const INLINE_FLOATS: std::ops::RangeInclusive<u8> = 240..=248;

impl Instruction {
    /// Appends the text that `Display` gives.
    #[inline]
    pub fn write(&self, out: &mut String) {
        let shape = self.form.shape;
        out.push_str(self.mnemonic());
        let mnemonic_end = out.len();
        let usual = shape.usual_text.get_or_init(|| self.usual_text());
        if self.word.head() & usual.absent != 0 || self.banks != 0 {
            return shape.parts.iter().for_each(|part| self.write_part(part, mnemonic_end, out));
        }
        for (part, texts) in &usual.parts {
            if let PartKind::Register(field) = &part.kind
                && let Some(text) = texts.get(field.index(&self.word) * STRIDE..).and_then(|rest| rest.get(..STRIDE))
                && let Some(&length @ 1..) = text.as_bytes().last()
            {
                // A copy of a fixed length needs no call.
                let end = out.len() + usize::from(length);
                out.push_str(text);
                out.truncate(end);
            } else {
                self.write_part(part, mnemonic_end, out);
            }
        }
    }

    fn write_part(&self, part: &Part, mnemonic_end: usize, out: &mut String) {
        let start = out.len();
        if let Some(separator) = part.separator.filter(|separator| *separator == ',' || start == mnemonic_end) {
            out.push(separator);
        }
        out.push(' ');
        let empty = out.len();
        match &part.kind {
            PartKind::Register(field) => self.write_operand(field, out),
            PartKind::Addresses(choice) => self.write_addresses(choice, out),
            PartKind::Choice(choice) => out.push_str(choice.text(&self.word).unwrap_or_default()),
            PartKind::Number(number) => number.write(&self.word, out),
        }
        if out.len() == empty {
            out.truncate(start);
        }
    }

    #[cold]
    fn usual_text(&self) -> UsualText {
        let mut usual = UsualText { absent: 0, parts: Vec::new() };
        for &part in &self.form.shape.parts {
            match &part.kind {
                PartKind::Choice(choice) if choice.list.first() == Some(&Entry::Text("")) => {
                    usual.absent |= choice.bits.mask()
                }
                PartKind::Register(field) if field.widths.is_none() && part.separator != Some(' ') => {
                    let own_bits = field.low..field.low + field.length;
                    for bit in [field.neg, field.abs, field.sext, field.half.filter(|bit| !own_bits.contains(bit))] {
                        usual.absent |= bit.map_or(0, |bit| 1 << bit);
                    }
                    usual.parts.push((part, part.texts.get_or_init(|| self.operand_texts(part, field))));
                }
                _ => usual.parts.push((part, "")),
            }
        }
        usual
    }

    /// [`STRIDE`] bytes for each value of the field: its text, padding, and its length, or 0 if it has to be worked out.
    fn operand_texts(&self, part: &Part, field: &RegisterField) -> String {
        let mut texts = String::with_capacity(field.values().len() * STRIDE);
        for word in field.values() {
            let start = texts.len();
            Self { word, banks: 0, ..*self }.write_part(part, 0, &mut texts);
            let length = u8::try_from(texts.len() - start).unwrap_or(u8::MAX);
            let is_whole = usize::from(length) < STRIDE && field.literal_end(&word) == Some(0);
            texts.push_str("               ");
            texts.truncate(start + STRIDE - 1);
            texts.push(char::from(if is_whole { length } else { 0 }));
        }
        texts
    }

    /// Appends the text up to the last operand, which in a branch or an address computation is a distance.
    pub fn write_without_distance(&self, out: &mut String) {
        let start = out.len();
        self.write(out);
        out.truncate(out.rfind(' ').filter(|space| *space > start).map_or(out.len(), |space| space + 1));
    }

    fn write_operand(&self, field: &RegisterField, out: &mut String) {
        let word = &self.word;
        let value = field.value(word, 0);
        let (neg, abs, sext) = (word.is_set(field.neg), word.is_set(field.abs), word.is_set(field.sext));
        if !(neg | abs | sext) {
            return self.write_value(field, value, out);
        }
        let is_constant = match value {
            Value::Integer(_) => true,
            Value::Literal(literal) => !field.literal_type.is_wrapped(literal, field.has_wide_literal(word)),
            Value::Special(code) => INLINE_FLOATS.contains(&code),
            Value::Registers(_) | Value::Off => false,
        };
        let (before, after) = match (neg, abs) {
            (true, true) => ("-|", "|"),
            (false, true) => ("|", "|"),
            // `-1` would be another constant.
            (true, false) if is_constant => ("neg(", ")"),
            (true, false) => ("-", ""),
            (false, false) => ("sext(", ")"),
        };
        out.push_str(before);
        self.write_value(field, value, out);
        out.push_str(after);
    }

    #[inline]
    fn write_value(&self, field: &RegisterField, value: Value, out: &mut String) {
        match value {
            Value::Registers(registers) => {
                self.write_registers(field, registers, out);
                if self.banks != 0
                    && let Value::Registers(real) = field.value(&self.word, self.banks)
                    && real != registers
                {
                    out.push_str(" /*");
                    self.write_registers(field, real, out);
                    out.push_str("*/");
                }
            }
            Value::Special(code) => match field.scalars.names.get(usize::from(code)) {
                Some(Entry::Text(name)) => out.push_str(name),
                _ => {
                    let first = operand::aligned(code.saturating_sub(FIRST_TRAP_REGISTER), field.width);
                    out.push_str("ttmp");
                    write_numbers(first.into(), field.width.into(), out);
                }
            },
            Value::Integer(value) => push_decimal(out, value.into()),
            Value::Literal(value) => field.literal_type.write(value, field.has_wide_literal(&self.word), out),
            Value::Off => out.push_str("off"),
        }
    }

    #[inline]
    fn write_registers(&self, field: &RegisterField, registers: Registers, out: &mut String) {
        registers.write(out);
        if field.halves && registers.file != File::Scalar {
            out.push_str(if self.word.is_set(field.half) { ".h" } else { ".l" });
        }
    }

    fn write_addresses(&self, choice: &Choice, out: &mut String) {
        let is_list = operand::addresses(choice, &self.word).count() > 1;
        if is_list {
            out.push('[');
        }
        for (index, registers) in operand::addresses(choice, &self.word).enumerate() {
            if index > 0 {
                out.push_str(", ");
            }
            registers.write(out);
        }
        if is_list {
            out.push(']');
        }
    }
}

impl Registers {
    #[inline]
    fn write(self, out: &mut String) {
        out.push(self.file.letter());
        write_numbers(self.first, self.count, out);
    }
}

#[inline]
fn write_numbers(first: u16, count: u16, out: &mut String) {
    if count == 1 {
        return push_decimal(out, first.into());
    }
    out.push('[');
    push_decimal(out, first.into());
    out.push(':');
    push_decimal(out, i64::from(first) + i64::from(count) - 1);
    out.push(']');
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        f.pad(&text)
    }
}

impl fmt::Display for Registers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        f.pad(&text)
    }
}
