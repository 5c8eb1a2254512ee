//! Finds the form that a word is an instance of.

use std::{
    fmt,
    sync::{LazyLock, OnceLock},
};

use super::{
    Instruction,
    encoding::{Encoding, Opcode},
    footprint::Plain,
    shape::Form,
    table::{self, Table},
    tables::TABLES,
    word::{PREFIX_SHIFT, Word, first_dword},
};
use crate::target::Processor;

const PREFIXES: usize = 1 << (32 - PREFIX_SHIFT);
const MAX_COLUMNS: usize = 32;

/// An instruction's form and size, from which it is quick to decode again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mark(u16);

impl Mark {
    pub const NONE: Self = Self(0);
    /// No instruction.
    pub const UNKNOWN: Self = Self(u16::MAX);

    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "an instruction has at most five dwords")]
    pub fn new(form: &Form, size: usize) -> Self {
        Self((form.index << 3) | (size / 4) as u16)
    }
}

/// Decodes the instructions of one processor at one wave size.
///
/// ```
/// let decoder = gfxbin::isa::Decoder::new("gfx942", 64).unwrap();
/// let instruction = decoder.decode(&[0x80, 0x02, 0x02, 0x7e]).unwrap();
/// assert_eq!(instruction.to_string(), "v_mov_b32_e32 v1, 0");
/// ```
pub struct Decoder {
    table: &'static Table,
    column: usize,
    encodings: [OnceLock<Box<Encoding>>; PREFIXES],
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").field("family", &self.family()).field("column", &self.column).finish_non_exhaustive()
    }
}

impl Decoder {
    /// It knows no instruction.
    pub(crate) fn empty() -> &'static Self {
        static EMPTY: LazyLock<Box<Decoder>> = LazyLock::new(|| Decoder::for_column(Box::leak(Box::default()), 0));
        &EMPTY
    }

    /// `None` for a processor that the tables lack, or a wave size that it does not have.
    pub fn new(processor: &str, wave_size: u64) -> Option<&'static Self> {
        static DECODERS: [[OnceLock<Box<Decoder>>; MAX_COLUMNS]; TABLES.len()] =
            [const { [const { OnceLock::new() }; MAX_COLUMNS] }; TABLES.len()];

        let processor = Processor::named(processor).map_or(processor, |known| known.decoded_as);
        let (family, column) = table::find(processor, wave_size)?;
        let table = Table::of(family)?;
        Some(DECODERS.get(family)?.get(column)?.get_or_init(|| Self::for_column(table, column)))
    }

    fn for_column(table: &'static Table, column: usize) -> Box<Self> {
        Box::new(Self { table, column, encodings: [const { OnceLock::new() }; PREFIXES] })
    }

    #[inline(always)]
    #[expect(clippy::indexing_slicing, reason = "a prefix has nine bits")]
    fn encoding(&self, first: u32) -> &Encoding {
        let prefix = first >> PREFIX_SHIFT;
        self.encodings[prefix as usize].get_or_init(|| Box::new(Encoding::new(self.table.rows(prefix, self.column))))
    }

    #[inline(always)]
    fn candidates(&self, word: &Word) -> &'static [&'static Form] {
        let first = first_dword(word.head());
        self.encoding(first).opcode(first, self.table).map_or(&[], |opcode| opcode.forms)
    }

    /// The form that the instruction in `bytes` has if its operands are valid, and the size that it most likely has.
    /// `None` where only [`Self::decode`] can tell.
    #[inline(always)]
    pub(crate) fn plain(&self, bytes: &[u8; 32]) -> Option<(&'static Plain, usize)> {
        let head = u128::from_le_bytes(*bytes.first_chunk()?);
        let encoding = self.encoding(first_dword(head));
        let Opcode { plain, .. } = encoding.opcode(first_dword(head), self.table)?;
        Some((plain.iter().find(|plain| plain.matches(head))?, encoding.usual_size))
    }

    /// The instruction at the start of `code`. `None` if there is none for this processor, or it is cut short.
    #[inline]
    pub fn decode(&self, code: &[u8]) -> Option<Instruction> {
        let word = Word::new(code);
        let head = word.head();
        for &form in self.candidates(&word) {
            if head & form.shape.fixed == form.value
                && let Some(size) = size_if_valid(form, &word)
            {
                return (usize::from(size) <= code.len()).then_some(Instruction { form, word, size, banks: 0 });
            }
        }
        None
    }

    /// The instruction in `bytes`, from what decoding them found before. `None` if `mark` does not tell.
    #[inline(always)]
    pub(crate) fn decode_again(&self, bytes: &[u8; 32], mark: Mark) -> Option<Instruction> {
        let form = self.table.known_form(mark.0 >> 3).filter(|_| mark != Mark::NONE)?;
        Some(Instruction { form, word: Word::whole(bytes), size: (mark.0 & 7) as u8 * 4, banks: 0 })
    }

    /// Whether the tables give this processor the very form that another's instruction has.
    #[inline]
    pub(crate) fn shares_form_of(&self, instruction: &Instruction) -> bool {
        let form = instruction.form();
        form.family == self.family() && self.is_among(form.columns)
    }

    /// The position of its table.
    #[inline]
    pub(crate) fn family(&self) -> usize {
        self.table.family
    }

    /// Whether it is one of these columns of its table.
    #[inline]
    pub(crate) fn is_among(&self, columns: u64) -> bool {
        columns >> self.column & 1 == 1
    }

    /// Whether the opcode at the start of `code` exists here, however odd its operands and unused bits are.
    pub fn has_opcode(&self, code: &[u8]) -> bool {
        let word = Word::new(code);
        let first = first_dword(word.head());
        let field = self.encoding(first).opcode_field;
        self.candidates(&word).iter().any(|form| (first ^ first_dword(form.value)) & field == 0)
    }

    /// Whether any opcode here starts as `code` does.
    pub fn has_encoding(&self, code: &[u8]) -> bool {
        !self.encoding(first_dword(Word::new(code).head())).rows.is_empty()
    }

    /// Every form, as a mnemonic, the bits that select it, and their value in the first 16 bytes.
    pub fn forms(&self) -> impl Iterator<Item = (&'static str, u128, u128)> {
        let encodings = (0..=u32::MAX >> PREFIX_SHIFT).map(|prefix| self.encoding(prefix << PREFIX_SHIFT));
        encodings.flat_map(|encoding| &encoding.rows).map(|row| (row.mnemonic, row.fixed, row.value))
    }
}

#[inline]
fn size_if_valid(form: &Form, word: &Word) -> Option<u8> {
    let mut size = form.shape.size;
    for field in &form.shape.registers {
        size = size.max(field.literal_end(word)?);
    }
    for choice in &form.shape.partial {
        choice.text(word)?;
    }
    Some(size)
}
