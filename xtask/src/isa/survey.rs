//! Learns the forms of one processor: starts from one encoding of each opcode, and flips each bit to see what it does.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::{
    answer::{Answer, Key},
    immediates,
    oracle::Oracle,
    registers,
    subject::{Memo, Subject, is_same_form},
    table::Form,
    word::Word,
};

/// Values for an opcode's immediates and for the last of them, tried until LLVM reads the opcode back: zero, the two
/// codes that select DPP8, an offset, and a DPP control that 64-bit operations accept.
const FILLS: [(i64, i64); 5] = [(0, 0), (0, 0xe9), (3, 0), (0x150, 0), (0, 1)];

/// The forms that `oracle` reads, and those to fall back on that name register halves.
pub fn forms(oracle: &Oracle<'_>, with_halves: Option<&Oracle<'_>>) -> Result<Vec<Form>> {
    let mut forms = survey(oracle, with_halves, |_| true)?;
    if let Some(with_halves) = with_halves {
        let mut more = survey(with_halves, None, Answer::has_halves)?;
        for form in &mut more {
            form.effects = format!("fallback {}", form.effects);
        }
        forms.extend(more);
    }
    Ok(forms)
}

fn survey(oracle: &Oracle<'_>, with_halves: Option<&Oracle<'_>>, is_wanted: fn(&Answer) -> bool) -> Result<Vec<Form>> {
    let mut seeds = Vec::new();
    let mut bank_setter = None;
    for opcode in 0..oracle.opcodes() {
        for (fill, last) in FILLS {
            let Some(word) = oracle.encode(opcode, fill, last) else { break };
            if let Some(answer) = oracle.decode(word).filter(|answer| answer.opcode == opcode && !answer.complains) {
                if answer.mnemonic() == "s_set_vgpr_msb" {
                    bank_setter = Some(word);
                }
                if is_wanted(&answer) {
                    seeds.push((word, 0));
                }
                break;
            }
        }
    }
    let (mut forms, mut failures, mut memo) = (Vec::new(), Vec::new(), Memo::new());
    let (mut tried, mut learnt) = (HashSet::new(), HashSet::new());
    while let Some((word, fixed)) = seeds.pop() {
        let word = with_large_constant(oracle, with_every_operand(oracle, word));
        if !tried.insert(word) {
            continue;
        }
        let mut subject = Subject::new(oracle, word, fixed, bank_setter).context("a seed does not decode")?;
        subject.with_halves = with_halves;
        for bit in [subject.fallbacks(), subject.image_lengths(), registers::switches(&subject)].concat() {
            subject.fix(bit);
            seeds.push((word.flipped(bit), fixed | 1 << bit));
        }
        if learnt.insert((subject.fixed, word.head() & subject.fixed)) {
            match learn(&mut subject, &mut memo) {
                Ok(form) => forms.push(form),
                Err(error) => failures.push(format!("{word:?}, {}: {error}", subject.base.whole)),
            }
        }
    }
    ensure!(failures.is_empty(), "{} forms were not understood:\n{}", failures.len(), failures.join("\n"));
    Ok(forms)
}

/// Sets the bits that turn an `off` into a register, whose field would otherwise seem unused.
fn with_every_operand(oracle: &Oracle<'_>, mut word: Word) -> Word {
    let offs = |answer: &Answer| answer.whole.split([' ', ',']).filter(|word| *word == "off").count();
    let Some(mut base) = oracle.decode(word) else { return word };
    for bit in 0..base.size * 8 {
        if offs(&base) > 0
            && let Some(answer) = oracle.decode(word.flipped(bit))
            && is_same_form(&base, &answer)
            && offs(&answer) < offs(&base)
        {
            (word, base) = (word.flipped(bit), answer);
        }
    }
    word
}

/// LLVM misprints `v_fmaak_f32`'s constant, or DPP's lanes, if the value is also the code of an inline constant.
fn with_large_constant(oracle: &Oracle<'_>, word: Word) -> Word {
    let Some(base) = oracle.decode(word) else { return word };
    let large = word.with_bytes(base.size - 4, &0x1234_5678u32.to_le_bytes());
    if base.whole.contains("dpp8:") {
        return word.with_bytes(base.size - 1, &[0x80]);
    }
    if base.whole.contains("quad_perm:") {
        return word.with_bytes(base.size - 3, &[0x7f]);
    }
    if oracle.decode(large).is_some_and(|answer| answer.whole.contains("0x12345678")) { large } else { word }
}

fn learn(subject: &mut Subject<'_>, memo: &mut Memo) -> Result<Form> {
    let mut parts = Vec::new();
    let has_gap = subject.flips.iter().flatten().any(|answer| answer.operands().starts_with(' '));
    if let Some(part) = immediates::whole_operand(subject)? {
        parts.push(part);
    } else {
        for (key, after_comma) in subject.order() {
            let is_register = matches!(key, Key::Position(_)) && !subject.bits_of(&key).is_empty();
            let part = if is_register { registers::part(subject, &key, memo)? } else { None };
            let mut part = match part {
                Some(part) => part,
                None => immediates::part(subject, &key, memo)?,
            };
            part.flag("comma", after_comma);
            part.flag("gap", has_gap && (parts.is_empty() || subject.base.tokens().is_empty()));
            parts.push(part);
        }
    }
    Ok(Form {
        mnemonic: subject.base.mnemonic().to_owned(),
        value: subject.word.head() & subject.fixed,
        fixed: subject.fixed,
        size: subject.base.size,
        effects: effects(&subject.oracle.effects(subject.base.opcode)),
        parts,
    })
}

fn effects(listed: &str) -> String {
    let listed = listed.to_lowercase().replace("_lo", "");
    let known = ["load", "store", "vcc", "exec", "scc", "m0"];
    let kept = listed.split(' ').filter(|effect| known.contains(&effect.trim_start_matches(['<', '>'])));
    kept.collect::<Vec<_>>().join(" ")
}
