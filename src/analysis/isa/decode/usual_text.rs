//! The quick way to write an instruction whose optional modifiers are all absent: each operand's text is looked up.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{
    Instruction, TextBuffer,
    list::Entry,
    shape::{Part, PartKind, Shape},
    word::Index,
};

/// The most bytes that are kept of an operand's text. One more holds the length.
const LONGEST: usize = 15;

/// The text for each value of an operand's field that has been met, as two halves. A half is 0 until it is known.
#[derive(Debug)]
pub(super) struct OperandTexts([[AtomicU64; 2]; Index::VALUES]);

/// How to write the instructions of one shape.
#[derive(Debug)]
pub(super) struct UsualText {
    /// The bits of the optional modifiers.
    absent: u128,
    parts: Vec<(&'static Part, Option<(Index, &'static OperandTexts)>)>,
}

impl UsualText {
    #[cold]
    fn new(shape: &Shape) -> Self {
        let mut usual = Self { absent: 0, parts: Vec::new() };
        for &part in &shape.parts {
            match &part.kind {
                PartKind::Choice(choice) if choice.list.first() == Some(&Entry::Text("")) => {
                    usual.absent |= choice.bits.mask();
                }
                PartKind::Register(field) if field.widths.is_none() && part.separator != Some(b' ') => {
                    let own_bits = field.low..field.low + field.length;
                    for bit in [field.neg, field.abs, field.sext, field.half.filter(|bit| !own_bits.contains(bit))] {
                        usual.absent |= bit.map_or(0, |bit| 1 << bit);
                    }
                    usual.absent |= field.extra_mask();
                    let texts = part.texts.get_or_init(|| Box::new(OperandTexts([const { [const { AtomicU64::new(0) }; 2] }; Index::VALUES])));
                    usual.parts.push((part, Some((Index::new(field.low, field.length), texts))));
                }
                _ => usual.parts.push((part, None)),
            }
        }
        usual
    }
}

impl Instruction {
    /// Appends its operands and modifiers.
    #[inline(always)]
    pub(super) fn write_parts(&self, out: &mut TextBuffer) {
        let (shape, mnemonic_end) = (self.form.shape, out.len());
        let usual = shape.usual_text.get_or_init(|| UsualText::new(shape));
        if self.word.head() & usual.absent != 0 || self.banks != 0 {
            return shape.parts.iter().for_each(|part| self.write_part(part, mnemonic_end, out));
        }
        for (part, texts) in &usual.parts {
            let Some(kept) = texts.and_then(|(index, texts)| texts.0.get(index.read(self.word.bytes()))) else {
                self.write_part(part, mnemonic_end, out);
                continue;
            };
            let (first, second) = (kept[0].load(Relaxed), kept[1].load(Relaxed));
            if first == 0 || second == 0 {
                self.write_and_keep(part, kept, out);
            } else {
                let text = (u128::from(second) << 64 | u128::from(first)).to_le_bytes();
                out.push_padded(&text, text[LONGEST].into());
            }
        }
    }

    #[inline(never)]
    fn write_and_keep(&self, part: &Part, kept: &[AtomicU64; 2], out: &mut TextBuffer) {
        let start = out.len();
        self.write_part(part, 0, out);
        let written = out.as_bytes().get(start..).unwrap_or_default();
        let has_literal = matches!(&part.kind, PartKind::Register(field) if field.literal_end(&self.word) != Some(0));
        let mut text = [0; LONGEST + 1];
        if !has_literal && let Some(room) = text[..LONGEST].get_mut(..written.len()) {
            room.copy_from_slice(written);
            text[LONGEST] = written.len().try_into().unwrap_or_default();
            for (half, bytes) in kept.iter().zip(text.as_chunks().0) {
                half.store(u64::from_le_bytes(*bytes), Relaxed);
            }
        }
    }
}
