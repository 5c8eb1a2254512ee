//! The quick way to write an instruction: absent modifiers are passed over, and each operand's text is looked up.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{
    Instruction, TextBuffer,
    list::Entry,
    shape::{OperandTexts, Part, PartKind, Shape, Step, UsualText, Usually},
    text_buffer::padded,
    word::Index,
};

/// The most bytes that are kept of an operand's text. One more holds the length.
const LONGEST: usize = 15;

impl Step {
    fn new(part: &'static Part) -> Self {
        let (usually, unless) = match &part.kind {
            PartKind::Choice(choice) if choice.list.first() == Some(&Entry::Text("")) => {
                (Usually::Nothing, choice.bits.mask())
            }
            PartKind::Number(number) if number.optional => (Usually::Nothing, number.bits.mask()),
            PartKind::Register(field) if field.widths.is_none() && part.separator != Some(b' ') => {
                let own_bits = field.low..field.low + field.length;
                let modifiers = [field.neg, field.abs, field.sext, field.half.filter(|bit| !own_bits.contains(bit))];
                let unless = modifiers.into_iter().flatten().fold(field.extra_mask(), |mask, bit| mask | 1 << bit);
                (Usually::LookedUp(Index::new(field.low, field.length), part.texts.get_or_init(Box::default)), unless)
            }
            _ => (Usually::WorkedOut, 0),
        };
        Self { part, usually, unless }
    }
}

impl UsualText {
    #[cold]
    fn new(shape: &Shape) -> Self {
        let all: Vec<Step> = shape.parts.iter().copied().map(Step::new).collect();
        let usual = all
            .iter()
            .filter(|step| !matches!(step.usually, Usually::Nothing))
            .map(|step| (step.part, step.usually))
            .collect();
        Self { usual, unless: all.iter().fold(0, |mask, step| mask | step.unless), all }
    }
}

impl Instruction {
    /// Appends its operands and modifiers.
    #[inline(always)]
    pub(super) fn write_parts(&self, out: &mut TextBuffer) {
        let (shape, head, mnemonic_end) = (self.form.shape, self.word.head(), out.len());
        let steps = shape.usual_text.get_or_init(|| UsualText::new(shape));
        if head & steps.unless != 0 || self.banks != 0 {
            return self.write_with_modifiers(&steps.all, out);
        }
        for (part, usually) in &steps.usual {
            match *usually {
                Usually::LookedUp(index, texts) => self.look_up(part, index, texts, out),
                _ => self.write_part(part, mnemonic_end, out),
            }
        }
    }

    #[inline(never)]
    fn write_with_modifiers(&self, steps: &[Step], out: &mut TextBuffer) {
        let (head, mnemonic_end) = (self.word.head(), out.len());
        for step in steps {
            match step.usually {
                Usually::LookedUp(index, texts) if head & step.unless == 0 && self.banks == 0 => {
                    self.look_up(step.part, index, texts, out)
                }
                Usually::Nothing if head & step.unless == 0 => {}
                _ => self.write_part(step.part, mnemonic_end, out),
            }
        }
    }

    #[inline(always)]
    fn look_up(&self, part: &Part, index: Index, texts: &OperandTexts, out: &mut TextBuffer) {
        let Some(kept) = texts.0.get(index.read(self.word.bytes())) else { return };
        let (first, second) = (kept[0].load(Relaxed), kept[1].load(Relaxed));
        if first == 0 || second == 0 {
            return self.write_and_keep(part, kept, out);
        }
        let text = (u128::from(second) << 64 | u128::from(first)).to_le_bytes();
        out.push_padded(&text, (second >> 56) as usize);
    }

    #[inline(never)]
    fn write_and_keep(&self, part: &Part, kept: &[AtomicU64; 2], out: &mut TextBuffer) {
        let start = out.len();
        self.write_part(part, 0, out);
        let written = out.as_bytes().get(start..).unwrap_or_default();
        let has_literal = matches!(&part.kind, PartKind::Register(field) if field.literal_end(&self.word) != Some(0));
        if !has_literal
            && written.len() <= LONGEST
            && let Some(mut text) = padded::<{ LONGEST + 1 }>(written)
        {
            text[LONGEST] = written.len().try_into().unwrap_or_default();
            for (half, bytes) in kept.iter().zip(text.as_chunks().0) {
                half.store(u64::from_le_bytes(*bytes), Relaxed);
            }
        }
    }
}
