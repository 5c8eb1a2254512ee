//! The registers that an instruction names, found by table look-ups and without a branch for each operand.
//!
//! `validate` reads tens of millions of instructions, and of most it needs no more than this.

use super::{
    operand::{File, RegisterField, Value},
    word::Word,
};

const INVALID: i16 = i16::MAX;

/// A set of SGPRs. Two words, unlike a `u128`, need no padding.
pub(crate) type SgprSet = [u64; 2];

/// What one value of one field means.
#[derive(Debug, Clone, Copy, Default)]
struct Meaning {
    /// The highest SGPR, VGPR and AGPR, each plus one; then the size that a literal needs, or [`INVALID`].
    ends: [i16; 4],
    sgprs: SgprSet,
}

/// The meaning of each value of one operand's field.
#[derive(Debug)]
pub(super) struct Meanings(Vec<Meaning>);

impl Meanings {
    pub fn new(field: &RegisterField) -> Self {
        let meaning = |word: Word| {
            let mut meaning =
                Meaning { ends: [0, 0, 0, field.literal_end(&word).map_or(INVALID, i16::from)], sgprs: [0; 2] };
            if let Value::Registers(registers) = field.value(&word, 0) {
                if let Some(end) = meaning.ends.get_mut(registers.file as usize) {
                    *end = registers.range().end.cast_signed();
                }
                if registers.file == File::Scalar {
                    meaning.sgprs = sgpr_set(registers.first, registers.count);
                }
            }
            meaning
        };
        Self(field.values().map(meaning).collect())
    }
}

#[inline]
#[expect(clippy::cast_possible_truncation, reason = "splits the set into words")]
pub(crate) fn sgpr_set(first: u16, count: u16) -> SgprSet {
    let set = ((1u128 << count.min(64)) - 1).unbounded_shl(first.into());
    [set as u64, (set >> 64) as u64]
}

#[derive(Debug, Clone, Copy)]
struct Lookup {
    meanings: &'static [Meaning],
    byte: u8,
    shift: u8,
    mask: u16,
    extra_byte: u8,
    extra_mask: u8,
    /// What the extra bit adds to the index.
    extra: u16,
    /// All ones or all zeros.
    read: u64,
    written: u64,
}

/// How to find the footprint of the instructions of one shape.
#[derive(Debug)]
pub(super) struct Lookups {
    /// Padded, as a loop of one length costs less than a mispredicted branch.
    first: [Lookup; 4],
    more: Vec<Lookup>,
}

/// The registers that one instruction names.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Footprint {
    /// The highest SGPR, VGPR and AGPR, each plus one; then the instruction's size.
    pub ends: [i16; 4],
    pub reads: SgprSet,
    pub writes: SgprSet,
}

impl Lookups {
    pub fn new<'a>(fields: impl Iterator<Item = (&'a RegisterField, &'static Meanings)>) -> Self {
        static NOTHING: [Meaning; 1] = [Meaning { ends: [0; 4], sgprs: [0; 2] }];
        let padding = Lookup {
            meanings: &NOTHING,
            byte: 0,
            shift: 0,
            mask: 0,
            extra_byte: 0,
            extra_mask: 0,
            extra: 0,
            read: 0,
            written: 0,
        };
        let mut lookups = fields.map(|(field, meanings)| Lookup {
            meanings: &meanings.0,
            byte: field.low / 8,
            shift: field.low % 8,
            mask: (1 << field.length) - 1,
            extra_byte: field.extra_bit / 8,
            extra_mask: 1 << (field.extra_bit % 8),
            extra: u16::from(field.extra_code != 0) << field.length,
            read: u64::from(field.access.reads).wrapping_neg(),
            written: u64::from(field.access.writes).wrapping_neg(),
        });
        Self { first: std::array::from_fn(|_| lookups.next().unwrap_or(padding)), more: lookups.collect() }
    }

    /// `None` if an operand is invalid.
    #[inline(always)]
    pub fn footprint(&self, bytes: &[u8; 32], size: u8) -> Option<Footprint> {
        let mut footprint = Footprint { ends: [0, 0, 0, size.into()], reads: [0; 2], writes: [0; 2] };
        for lookup in &self.first {
            lookup.add_to(&mut footprint, bytes)?;
        }
        for lookup in &self.more {
            lookup.add_to(&mut footprint, bytes)?;
        }
        (footprint.ends[3] != INVALID).then_some(footprint)
    }
}

impl Lookup {
    #[inline(always)]
    fn add_to(&self, footprint: &mut Footprint, bytes: &[u8; 32]) -> Option<()> {
        let dword = u32::from_le_bytes(*bytes.get(usize::from(self.byte & 15)..)?.first_chunk()?);
        let has_extra = bytes.get(usize::from(self.extra_byte & 15))? & self.extra_mask != 0;
        let index = (dword >> self.shift & u32::from(self.mask)) | u32::from(self.extra * u16::from(has_extra));
        let Meaning { ends, sgprs: [low, high] } = *self.meanings.get(index as usize)?;
        footprint.ends = higher(footprint.ends, ends);
        footprint.reads = [footprint.reads[0] | low & self.read, footprint.reads[1] | high & self.read];
        footprint.writes = [footprint.writes[0] | low & self.written, footprint.writes[1] | high & self.written];
        Some(())
    }
}

#[inline(always)]
pub(crate) fn higher(one: [i16; 4], other: [i16; 4]) -> [i16; 4] {
    [one[0].max(other[0]), one[1].max(other[1]), one[2].max(other[2]), one[3].max(other[3])]
}
