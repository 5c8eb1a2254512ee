//! The registers that an instruction names, found by table look-ups and without a branch for each operand.
//!
//! `validate` reads tens of millions of instructions, and of most it needs no more than this.

use wide::{bytemuck, i16x8, u64x2};

use super::{
    operand::{File, RegisterField, Value},
    shape::{Form, PartKind},
    word::Index,
};

const INVALID: i16 = i16::MAX;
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
    const NONE: Self = Self { ends: [[0; 4]; Index::VALUES], sgprs: [[0; 2]; SGPR_CODES] };

    fn new(field: &RegisterField) -> Box<Self> {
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
}

/// One operand's place and meanings.
#[derive(Debug, Clone, Copy)]
struct Lookup {
    meanings: &'static Meanings,
    index: Index,
}

impl Lookup {
    const NOTHING: Self = Self { meanings: &Meanings::NONE, index: Index::NONE };

    #[inline(always)]
    #[expect(clippy::indexing_slicing, reason = "both indexes are reduced to their array's length")]
    fn read(&self, bytes: &[u8; 32]) -> (i16x8, u64x2) {
        let ends = &self.meanings.ends[self.index.read(bytes)];
        let sgprs = self.meanings.sgprs[usize::from(ends[0].cast_unsigned()) % SGPR_CODES];
        (bytemuck::cast([bytemuck::cast::<_, u64>(*ends), 0]), u64x2::from_array(sgprs))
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
            if meanings.sgprs == Meanings::NONE.sgprs {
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
