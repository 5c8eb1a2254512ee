//! A table of the registers that each value of an operand's field names.

use wide::{bytemuck, i16x8, u64x2};

use super::{
    operand::{File, RegisterField, Value},
    word::Index,
};

pub(super) const INVALID: i16 = i16::MAX;
const SGPR_CODES: usize = 128;

/// A set of SGPRs. Two words, unlike a `u128`, need no padding.
pub(crate) type SgprSet = [u64; 2];

#[inline]
#[expect(clippy::cast_possible_truncation, reason = "splits the set into words")]
pub(crate) fn sgpr_set(first: u16, count: u16) -> SgprSet {
    let set = ((1u128 << count.min(64)) - 1).unbounded_shl(first.into());
    [set as u64, (set >> 64) as u64]
}

/// What each value of one operand's field means.
#[derive(Debug)]
pub(super) struct Meanings {
    /// The highest SGPR, VGPR and AGPR, each plus one; then the size that a literal needs, or [`INVALID`].
    ends: [[i16; 4]; Index::VALUES],
    /// By the first of `ends`.
    sgprs: [SgprSet; SGPR_CODES],
}

impl Meanings {
    pub const NONE: Self = Self { ends: [[0; 4]; Index::VALUES], sgprs: [[0; 2]; SGPR_CODES] };

    pub fn new(field: &RegisterField) -> Box<Self> {
        let mut meanings = Box::new(Self::NONE);
        for (ends, value) in meanings.ends.iter_mut().zip(0..1 << field.length) {
            let (value, literal_end) = field.meaning(value);
            ends[3] = literal_end.map_or(INVALID, i16::from);
            let Value::Registers(registers) = value else { continue };
            let end = registers.range().end;
            if let Some(highest) = ends.get_mut(registers.file as usize) {
                *highest = end.cast_signed();
            }
            if registers.file == File::Scalar {
                match meanings.sgprs.get_mut(usize::from(end)) {
                    Some(set) => *set = sgpr_set(registers.first, registers.count),
                    None => ends[3] = INVALID,
                }
            }
        }
        meanings
    }

    pub fn has_sgprs(&self) -> bool {
        self.sgprs != Self::NONE.sgprs
    }

    /// The `ends` and the SGPRs of the operand at `index` in `bytes`.
    #[inline(always)]
    #[expect(clippy::indexing_slicing, reason = "both indexes are reduced to their array's length")]
    pub fn of(&self, index: Index, bytes: &[u8; 32]) -> (i16x8, u64x2) {
        let ends = &self.ends[index.read(bytes)];
        let sgprs = self.sgprs[usize::from(ends[0].cast_unsigned()) % SGPR_CODES];
        (bytemuck::cast([bytemuck::cast::<_, u64>(*ends), 0]), u64x2::from_array(sgprs))
    }
}
