//! One form under study: an encoding of it, and what flipping each bit does.

use std::collections::{BTreeMap, HashMap};

use super::{
    answer::{Answer, Key, Register},
    oracle::Oracle,
    table::Part,
    word::Word,
};

/// Parts that are slow to learn and recur, by what identifies them.
pub type Memo = HashMap<String, Part>;

/// One form under study.
pub struct Subject<'a> {
    pub oracle: &'a Oracle<'a>,
    pub word: Word,
    pub base: Answer,
    /// The answer with each bit flipped, if it is still this form.
    pub flips: Vec<Option<Answer>>,
    /// The bits that change each operand or modifier.
    pub fields: BTreeMap<Key, Vec<usize>>,
    pub fixed: u128,
    /// `s_set_vgpr_msb 0`, where there is one.
    pub bank_setter: Option<Word>,
    /// The same processor with 16-bit register halves, where LLVM does without them.
    pub with_halves: Option<&'a Oracle<'a>>,
}

/// LLVM has opcodes of its own for each width and file of a vector operand. Here they are one form.
pub fn is_same_form(base: &Answer, other: &Answer) -> bool {
    if other.size != base.size || other.mnemonic() != base.mnemonic() {
        return false;
    }
    if other.opcode == base.opcode || base.mnemonic().starts_with("s_") {
        return other.opcode == base.opcode;
    }
    let is_vector =
        |text: &str| text.starts_with('[') || Register::parse_variant(text).is_some_and(Register::is_vector);
    let stays = |key: &Key| match key {
        Key::Position(_) => is_vector(base.text_of(key)) && is_vector(other.text_of(key)),
        Key::Name(name) => !name.starts_with("v_dual") && !name.starts_with("dpp"),
    };
    other.positions() == base.positions()
        && other.has_halves() == base.has_halves()
        && base.changes(other).iter().all(stays)
}

impl<'a> Subject<'a> {
    pub fn new(oracle: &'a Oracle<'a>, word: Word, fixed: u128, bank_setter: Option<Word>) -> Option<Self> {
        let base = oracle.decode(word)?;
        let mut subject = Self {
            oracle,
            word,
            base,
            flips: Vec::new(),
            fields: BTreeMap::new(),
            fixed,
            bank_setter,
            with_halves: None,
        };
        for bit in 0..subject.base.size * 8 {
            let answer = if subject.is_fixed(bit) { None } else { subject.ask_leniently(word.flipped(bit)) };
            match &answer {
                Some(answer) => {
                    for key in subject.base.changes(answer) {
                        subject.fields.entry(key).or_default().push(bit);
                    }
                }
                None => subject.fixed |= 1u128.unbounded_shl(bit.try_into().ok()?),
            }
            subject.flips.push(answer);
        }
        subject.find_dpp8_bits();
        Some(subject)
    }

    /// DPP8 is selected by 0xe9 or 0xea, so `fi` takes two flips.
    fn find_dpp8_bits(&mut self) {
        if self.base.token(&Key::named("dpp8")).is_none() {
            return;
        }
        for low in [0, 32] {
            if self.word.0[low / 8] == 0xe9 && self.ask(self.word.flipped(low).flipped(low + 1)).is_some() {
                self.fixed &= !(3 << low);
                self.fields.insert(Key::named("fi"), vec![low, low + 1]);
            }
        }
    }

    /// The unused bits with which LLVM reads a 16-bit instruction the old way, as naming whole registers.
    pub fn fallbacks(&self) -> Vec<usize> {
        let falls_back = |bit: &usize| {
            let answer = self.oracle.decode(self.word.flipped(*bit));
            answer.is_some_and(|answer| answer.mnemonic() == self.base.mnemonic() && !answer.has_halves())
        };
        let candidates = if self.base.has_halves() && self.base.size >= 8 { 8..16 } else { 0..0 };
        candidates.filter(|bit| self.is_fixed(*bit)).filter(falls_back).collect()
    }

    /// The bits that give an image instruction a longer or shorter list of addresses. Not every length has a seed.
    pub fn image_lengths(&self) -> Vec<usize> {
        let resizes = |bit: &usize| {
            let answer = self.oracle.decode(self.word.flipped(*bit)).filter(|answer| !answer.complains);
            answer.is_some_and(|answer| answer.mnemonic() == self.base.mnemonic() && answer.size != self.base.size)
        };
        (0..if self.base.mnemonic().starts_with("image_") { 3 } else { 0 }).filter(resizes).collect()
    }

    pub fn is_fixed(&self, bit: usize) -> bool {
        bit < 128 && self.fixed >> bit & 1 == 1
    }

    /// Whether flipping the bit leaves the text as it is.
    pub fn is_silent(&self, bit: usize) -> bool {
        self.flips.get(bit).is_some_and(Option::is_some) && !self.fields.values().any(|bits| bits.contains(&bit))
    }

    pub fn fix(&mut self, bit: usize) {
        self.fixed |= 1 << bit;
        self.flips[bit] = None;
        for bits in self.fields.values_mut() {
            bits.retain(|other| *other != bit);
        }
        self.fields.retain(|_, bits| !bits.is_empty());
    }

    pub fn bits_of(&self, key: &Key) -> &[usize] {
        self.fields.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn ask_leniently(&self, word: Word) -> Option<Answer> {
        self.oracle.decode(word).filter(|answer| is_same_form(&self.base, answer))
    }

    /// The answer, if it is a valid instance of this form.
    pub fn ask(&self, word: Word) -> Option<Answer> {
        self.ask_leniently(word).filter(|answer| !answer.complains)
    }

    /// Every operand and modifier as they follow each other, and whether a comma comes first.
    pub fn order(&self) -> Vec<(Key, bool)> {
        let mut word = self.word;
        let mut order: Vec<_> = self.base.tokens().iter().map(|token| (token.key.clone(), token.after_comma)).collect();
        for (key, bits) in &self.fields {
            if order.iter().any(|(known, _)| known == key) {
                continue;
            }
            // Show as many at once as LLVM allows.
            let values = (1..4).chain((2..bits.len()).map(|place| 1 << place));
            let mut shown = values.filter_map(|value| {
                let word = word.with(bits, value);
                Some((word, self.ask(word).filter(|answer| answer.token(key).is_some())?))
            });
            let Some((fuller, answer)) = shown.next() else {
                order.push((key.clone(), false));
                continue;
            };
            word = fuller;
            let mut place = 0;
            for token in answer.tokens() {
                match order.iter().position(|(known, _)| *known == token.key) {
                    Some(known) => place = known + 1,
                    None => {
                        order.insert(place, (token.key.clone(), token.after_comma));
                        place += 1;
                    }
                }
            }
        }
        order
    }
}
