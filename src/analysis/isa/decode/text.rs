//! An instruction as text, in LLVM's syntax.

use std::fmt;

use super::{
    File, Instruction, Registers, Value,
    digits::push_decimal,
    list::{Choice, Entry},
    operand::{self, FIRST_TRAP_REGISTER, RegisterField},
    table::PartKind,
};

const INLINE_FLOATS: std::ops::RangeInclusive<u8> = 240..=248;

impl Instruction {
    /// Appends the text that `Display` gives.
    pub fn write(&self, out: &mut String) {
        out.push_str(self.mnemonic());
        let mnemonic_end = out.len();
        for part in &self.form.shape.parts {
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
        if field.named_whole && registers.file != File::Scalar {
            return Registers { first: registers.first + 128 * u16::from(self.word.is_set(field.half)), ..registers }
                .write(out);
        }
        registers.write(out);
        if field.halves && registers.file != File::Scalar {
            out.push_str(if self.word.is_set(field.half) { ".h" } else { ".l" });
        }
    }

    /// The upper halves of VGPRs that the text, like LLVM's, gives a number 128 too high.
    pub fn misnamed_halves(&self) -> impl Iterator<Item = Registers> {
        let fields = self.form.shape.registers.iter().filter(|field| field.named_whole && self.word.is_set(field.half));
        fields.filter_map(|field| match field.value(&self.word, 0) {
            Value::Registers(registers) if registers.file == File::Vector => Some(registers),
            _ => None,
        })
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
