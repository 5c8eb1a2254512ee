//! Compares the decoder with LLVM's, word by word.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use gfxbin::isa::Decoder;
use rayon::prelude::*;
use xshell::{Shell, cmd};

use super::{
    generate::{self, Column},
    oracle::Llvm,
    word::Word,
};

const MAX_SHOWN: usize = 20;

/// How the words that were tried came out.
#[derive(Default)]
pub struct Tally {
    /// Both give the same text and size.
    equal: u64,
    /// The same, but LLVM needs `+real-true16` to read it.
    with_halves: u64,
    /// LLVM refuses the word, or prints it with a comment that it is invalid.
    invalid: u64,
    /// LLVM prints something that its assembler rejects or encodes otherwise, and we show data.
    odd_as_data: u64,
    /// The same, but we print an instruction: LLVM misprints some constants, and fields that contradict each other.
    odd_as_text: Vec<String>,
    different: Vec<String>,
}

impl Tally {
    /// Compares every word for one processor. With `strict`, a word counts even if LLVM cannot write it back.
    pub fn add(&mut self, llvm: &Llvm, target: (&str, u64), words: &[Word], strict: bool) -> Result<()> {
        let (processor, wave_size) = target;
        let oracle = llvm.oracle(processor, wave_size).with_context(|| format!("LLVM lacks {processor}"))?;
        let decoder = Decoder::new(processor, wave_size).with_context(|| format!("no table has {processor}"))?;
        let ours =
            |word: Word| decoder.decode(&word.0).map(|instruction| (instruction.to_string(), instruction.size()));
        let with_halves = llvm.oracle_with_halves(processor, wave_size);
        let has_halves = |word, text: &str| {
            with_halves.as_ref().and_then(|oracle| oracle.decode(word)).is_some_and(|it| it.whole == text)
        };
        let (mut disputed, mut refused) = (Vec::new(), Vec::new());
        for &word in words {
            match (oracle.decode(word), ours(word)) {
                (Some(answer), Some((text, size))) if answer.whole == text && answer.size == size => self.equal += 1,
                (None, None) => self.invalid += 1,
                (theirs, Some((text, _)))
                    if theirs.as_ref().is_none_or(|answer| answer.complains) && has_halves(word, &text) =>
                {
                    self.with_halves += 1;
                }
                (Some(answer), _) if answer.complains && !strict => self.invalid += 1,
                (Some(answer), _) => disputed.push((word, answer.whole)),
                (None, Some((text, _))) => refused.push(without_offset(&text)),
            }
        }
        // LLVM accepts the text of a few instructions that it then cannot write, or read back.
        let texts: Vec<_> = refused.iter().map(String::as_str).collect();
        for (text, assembled) in refused.iter().zip(assemble(target, &texts)?) {
            let is_unreadable = |word| oracle.decode(word).is_none_or(|answer| answer.whole != *text);
            let list = if assembled.is_some_and(is_unreadable) { &mut self.odd_as_text } else { &mut self.different };
            list.push(format!("{text}: LLVM refuses it"));
        }
        let texts: Vec<_> = disputed.iter().map(|(_, text)| text.as_str()).collect();
        for ((word, text), assembled) in disputed.iter().zip(assemble(target, &texts)?) {
            let example = format!("{text}: we read {word:?} as {:?}", ours(*word));
            let agrees = |word| oracle.decode(word).map(|answer| (answer.whole, answer.size)) == ours(word);
            if strict || !assembled.is_none_or(agrees) {
                self.different.push(example);
            } else if ours(*word).is_some() {
                self.odd_as_text.push(example);
            } else {
                self.odd_as_data += 1;
            }
        }
        Ok(())
    }

    pub fn report(tallies: &[(String, Self)]) -> Result<()> {
        for (name, Self { equal, with_halves, invalid, odd_as_data, odd_as_text, different }) in tallies {
            println!(
                "{name}: {equal} equal, {with_halves} equal with +real-true16, {} different, {invalid} invalid; of those that LLVM cannot write back, \
                 {odd_as_data} shown as data and {} printed otherwise",
                different.len(),
                odd_as_text.len(),
            );
            let odd = if std::env::var_os("GFXBIN_SHOW_ODD").is_some() { &odd_as_text[..] } else { &[] };
            for example in odd.iter().take(MAX_SHOWN).chain(different.iter().take(MAX_SHOWN)) {
                println!("  {example}");
            }
        }
        ensure!(tallies.iter().any(|(_, tally)| tally.equal > 0), "nothing was compared");
        ensure!(tallies.iter().all(|(_, tally)| tally.different.is_empty()), "the decoder differs from LLVM's");
        Ok(())
    }
}

/// LLVM prints offsets that its assembler finds out of range, so an offset is never why it refuses a word.
fn without_offset(text: &str) -> String {
    text.split(' ').filter(|word| !word.starts_with("offset:")).collect::<Vec<_>>().join(" ")
}

/// What `llvm-mc` encodes each line as; `None` where it rejects the line.
fn assemble((processor, wave_size): (&str, u64), lines: &[&str]) -> Result<Vec<Option<Word>>> {
    const MARK: &str = "next_line";
    if lines.is_empty() {
        return Ok(Vec::new());
    }
    let source: String = lines.iter().enumerate().map(|(index, line)| format!("{MARK}{index}:\n{line}\n")).collect();
    let (shell, features) = (Shell::new()?, format!("+wavefrontsize{wave_size}"));
    let command =
        cmd!(shell, "llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={processor} -mattr={features} -show-encoding");
    let output = command.stdin(source).ignore_status().ignore_stderr().read()?;
    let mut words = Vec::new();
    for piece in output.split(MARK).skip(1) {
        let encoding = piece.split_once("encoding: [").and_then(|(_, rest)| rest.split_once(']'));
        let byte = |text: &str| u8::from_str_radix(text.trim_start_matches("0x"), 16).ok();
        let bytes: Option<Vec<_>> = encoding.and_then(|(bytes, _)| bytes.split(',').map(byte).collect());
        words.push(bytes.map(|bytes| Word::default().with_bytes(0, &bytes)));
    }
    ensure!(words.len() == lines.len(), "llvm-mc stopped at {:?}", lines.get(words.len().saturating_sub(1)));
    Ok(words)
}

/// Tries `words` seeded random encodings on every processor, at each wave size.
pub fn random(llvm: &Llvm, families: &[String], words: u64, seed: u64) -> Result<()> {
    let columns = generate::columns(llvm, families);
    let tallies = columns.par_iter().map(|column| random_words(llvm, column, words, seed));
    Tally::report(&tallies.collect::<Result<Vec<_>>>()?)
}

fn random_words(llvm: &Llvm, column: &Column, words: u64, seed: u64) -> Result<(String, Tally)> {
    let (mut tally, mut rng) = (Tally::default(), Rng::with_seed(seed));
    for processor in &column.processors {
        let decoder = Decoder::new(processor, column.wave_size).with_context(|| format!("no table has {processor}"))?;
        let forms: Vec<_> = decoder.forms().collect();
        let mut sample = Vec::new();
        for _ in 0..words {
            let word = noise(&mut rng);
            let (_, fixed, value) = forms[rng.usize(..forms.len())];
            let near = word.with_bytes(0, &(word.head() & !fixed | value).to_le_bytes());
            // Few random words are instructions, so most start from a form. The rest would find a form that we lack.
            sample.push(match rng.u8(..8) {
                0 | 1 => word.with_bytes(2, &rng.u16(..).to_le_bytes()),
                2 | 3 => near.flipped(rng.usize(..64)),
                _ => near,
            });
        }
        tally.add(llvm, (processor, column.wave_size), &sample, false)?;
    }
    Ok((format!("{}, wave{}", column.processors.join(" "), column.wave_size), tally))
}

/// Random bytes, of which a half, a quarter or an eighth of the bits are set.
fn noise(rng: &mut Rng) -> Word {
    let rounds = rng.u8(1..=3);
    Word(std::array::from_fn(|_| (0..rounds).fold(u8::MAX, |byte, _| byte & rng.u8(..))))
}
