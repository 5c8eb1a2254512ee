//! The registers that an instruction names, found by table look-ups and without a branch for each operand.
//!
//! `validate` reads tens of millions of instructions, and of most it needs no more than this.

use wide::{i16x8, u64x2};

use super::{
    meanings::{INVALID, Meanings, SgprSet},
    operand::File,
    shape::{Form, PartKind},
    word::{Index, Word},
};

/// One operand's place and meanings.
#[derive(Debug, Clone, Copy)]
struct Lookup {
    meanings: &'static Meanings,
    index: Index,
}

impl Lookup {
    const NOTHING: Self = Self { meanings: &Meanings::NONE, index: Index::NONE };

    #[inline(always)]
    fn read(&self, bytes: &[u8; 32]) -> (i16x8, u64x2) {
        self.meanings.of(self.index, bytes)
    }
}

/// The highest registers that some instructions name.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Highest(i16x8);

impl Highest {
    #[inline(always)]
    pub fn add(&mut self, footprint: &Footprint) {
        self.0 = self.0.max(footprint.ends);
    }

    /// The highest register of a file, plus one.
    pub fn of(self, file: File) -> u16 {
        self.0.to_array().get(file as usize).map_or(0, |end| end.cast_unsigned())
    }
}

/// The registers that one instruction names.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Footprint {
    ends: i16x8,
    pub size: usize,
    pub reads: SgprSet,
    pub writes: SgprSet,
}

/// A form in which each operand's own field says all about it.
#[derive(Debug)]
pub(crate) struct Plain {
    fixed: u128,
    value: u128,
    /// The bits elsewhere that change an operand's meaning.
    extras: u128,
    no_operands: i16x8,
    /// The one that may write SGPRs, or else any that reads none.
    written: Lookup,
    /// Padded, as a loop of one length costs less than a mispredicted branch.
    read: [Lookup; 3],
    more: Box<[Lookup]>,
    pub form: &'static Form,
}

impl Plain {
    pub(super) fn new(form: &'static Form) -> Option<Self> {
        let shape = form.shape;
        if !shape.partial.is_empty() || shape.registers.iter().any(|field| field.widths.is_some()) {
            return None;
        }
        let (mut written, mut read, mut vectors, mut extras) = (None, Vec::new(), Vec::new(), 0);
        for part in &shape.parts {
            let PartKind::Register(field) = &part.kind else { continue };
            let meanings = part.meanings.get_or_init(|| Meanings::new(field));
            let lookup = Lookup { meanings, index: Index::new(field.low, field.length) };
            extras |= field.extra_mask();
            if !meanings.has_sgprs() {
                vectors.push(lookup);
                continue;
            }
            if field.access.writes && written.replace(lookup).is_some() {
                return None;
            }
            match (field.access.reads, field.access.writes) {
                (true, _) => read.push(lookup),
                (false, true) => {}
                (false, false) => return None,
            }
        }
        let written = written.or_else(|| vectors.pop()).unwrap_or(Lookup::NOTHING);
        let mut others = read.into_iter().chain(vectors);
        Some(Self {
            fixed: shape.fixed,
            value: form.value,
            extras,
            no_operands: i16x8::from_array([0, 0, 0, shape.size.into(), 0, 0, 0, 0]),
            written,
            read: std::array::from_fn(|_| others.next().unwrap_or(Lookup::NOTHING)),
            more: others.collect(),
            form,
        })
    }

    #[inline(always)]
    pub(super) fn matches(&self, head: u128) -> bool {
        head & self.fixed == self.value
    }

    /// Whether it would take an instruction of the `special` form for one of its own. Mostly an operand rules that out.
    pub(super) fn would_take(&self, special: &Form) -> bool {
        let overlaps = (self.value ^ special.value) & self.fixed & special.shape.fixed == 0;
        overlaps && self.footprint(Word::new(&(self.value | special.value).to_le_bytes()).bytes()).is_some()
    }

    /// `None` if an operand is invalid, or has its extra bit set.
    #[inline(always)]
    pub fn footprint(&self, bytes: &[u8; 32]) -> Option<Footprint> {
        if u128::from_le_bytes(*bytes.first_chunk()?) & self.extras != 0 {
            return None;
        }
        let (ends, writes) = self.written.read(bytes);
        let (mut ends, mut reads) = (ends.max(self.no_operands), u64x2::ZERO);
        let mut add = |lookup: &Lookup| {
            let (own_ends, sgprs) = lookup.read(bytes);
            (ends, reads) = (ends.max(own_ends), reads | sgprs);
        };
        self.read.iter().for_each(&mut add);
        self.more.iter().for_each(add);
        let size = ends.to_array()[3];
        (size != INVALID).then(|| Footprint {
            ends,
            size: size.cast_unsigned().into(),
            reads: reads.to_array(),
            writes: writes.to_array(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::isa::{Decoder, Value};

    #[test]
    fn a_footprint_agrees_with_the_decoded_instruction() {
        let processors = [
            ("gfx803", 64),
            ("gfx908", 64),
            ("gfx942", 64),
            ("gfx950", 64),
            ("gfx1030", 32),
            ("gfx1100", 64),
            ("gfx1201", 32),
            ("gfx1250", 32),
        ];
        for (processor, wave_size) in processors {
            let (decoder, mut compared) = (Decoder::new(processor, wave_size).unwrap(), 0);
            for (seed, (_, fixed, value)) in (0..).zip(decoder.forms().flat_map(|form| [form; 4])) {
                // Few bits are set, so that most operands are valid.
                let random = |salt: &[u8]| xxhash_rust::xxh3::xxh3_128_with_seed(salt, seed);
                let mut bytes = [0; 32];
                bytes[..16].copy_from_slice(&(value | random(b"one") & random(b"other") & !fixed).to_le_bytes());
                let Some((plain, _)) = decoder.plain(&bytes) else { continue };
                let Some(footprint) = plain.footprint(&bytes) else { continue };
                let instruction = decoder.decode(&bytes).unwrap();
                assert!(std::ptr::eq(plain.form, instruction.form()), "{processor}: {instruction}");

                let (mut ends, mut reads, mut writes) = ([0; 3], 0_u128, 0_u128);
                for operand in instruction.operands() {
                    let Value::Registers(registers) = operand.value else { continue };
                    ends[registers.file as usize] = registers.range().end.max(ends[registers.file as usize]);
                    for register in registers.range().filter(|_| registers.file == File::Scalar) {
                        reads |= u128::from(operand.read) << register;
                        writes |= u128::from(operand.written) << register;
                    }
                }
                let mut highest = Highest::default();
                highest.add(&footprint);
                let whole = |[low, high]: SgprSet| u128::from(high) << 64 | u128::from(low);
                let found = [File::Scalar, File::Vector, File::Accumulator].map(|file| highest.of(file));
                assert_eq!(
                    (footprint.size, found, whole(footprint.reads), whole(footprint.writes)),
                    (instruction.size(), ends, reads, writes),
                    "{processor}: {instruction}"
                );
                compared += 1;
            }
            assert!(compared > 1000, "{processor}: {compared}");
        }
    }
}
