//! An instruction as text, in LLVM's syntax.

use std::fmt;

use super::{
    File, Instruction, Registers, TextBuffer, Value,
    list::{Choice, Entry},
    operand::{self, FIRST_TRAP_REGISTER, RegisterField},
    shape::{Part, PartKind},
};

const INLINE_FLOATS: std::ops::RangeInclusive<u8> = 240..=248;

impl Instruction {
    /// Appends the text that `Display` gives.
    #[inline(always)]
    pub(crate) fn write(&self, out: &mut TextBuffer) {
        match &self.form.padded_mnemonic {
            Some(padded) => out.push_padded(padded, self.mnemonic().len()),
            None => out.push_str(self.mnemonic()),
        }
        self.write_parts(out);
    }

    pub(super) fn write_part(&self, part: &Part, mnemonic_end: usize, out: &mut TextBuffer) {
        let start = out.len();
        if let Some(separator) = part.separator.filter(|separator| *separator == b',' || start == mnemonic_end) {
            out.push(separator);
        }
        out.push(b' ');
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

    /// Appends the text up to the last operand, which in a branch or an address computation is a distance.
    pub(crate) fn write_without_distance(&self, out: &mut TextBuffer) {
        let start = out.len();
        self.write(out);
        out.truncate(
            out.as_bytes()
                .iter()
                .rposition(|byte| *byte == b' ')
                .filter(|space| *space > start)
                .map_or(out.len(), |space| space + 1),
        );
    }

    fn write_operand(&self, field: &RegisterField, out: &mut TextBuffer) {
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
    fn write_value(&self, field: &RegisterField, value: Value, out: &mut TextBuffer) {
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
            Value::Integer(value) => out.push_decimal(value.into()),
            Value::Literal(value) => field.literal_type.write(value, field.has_wide_literal(&self.word), out),
            Value::Off => out.push_str("off"),
        }
    }

    #[inline]
    fn write_registers(&self, field: &RegisterField, registers: Registers, out: &mut TextBuffer) {
        registers.write(out);
        if field.halves && registers.file != File::Scalar {
            out.push_str(if self.word.is_set(field.half) { ".h" } else { ".l" });
        }
    }

    fn write_addresses(&self, choice: &Choice, out: &mut TextBuffer) {
        let is_list = operand::addresses(choice, &self.word).count() > 1;
        if is_list {
            out.push(b'[');
        }
        for (index, registers) in operand::addresses(choice, &self.word).enumerate() {
            if index > 0 {
                out.push_str(", ");
            }
            registers.write(out);
        }
        if is_list {
            out.push(b']');
        }
    }
}

impl Registers {
    #[inline]
    fn write(self, out: &mut TextBuffer) {
        out.push(self.file.letter() as u8);
        write_numbers(self.first, self.count, out);
    }
}

#[inline]
fn write_numbers(first: u16, count: u16, out: &mut TextBuffer) {
    if count == 1 {
        return out.push_decimal(first.into());
    }
    out.push(b'[');
    out.push_decimal(first.into());
    out.push(b':');
    out.push_decimal(i64::from(first) + i64::from(count) - 1);
    out.push(b']');
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = TextBuffer::default();
        self.write(&mut text);
        f.pad(&text.into_string())
    }
}

impl fmt::Display for Registers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = TextBuffer::default();
        self.write(&mut text);
        f.pad(&text.into_string())
    }
}
