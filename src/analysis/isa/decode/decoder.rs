//! Finds the form that a word is an instance of.

use std::{ops::Range, sync::OnceLock};

use super::{
    Instruction,
    footprint::Footprint,
    table::{self, Form},
    tables::TABLES,
    word::Word,
};

/// The top nine bits of the first dword tell the encodings apart.
const PREFIX_SHIFT: u32 = 23;
const MAX_OPCODE_BITS: u32 = 12;
const MAX_COLUMNS: usize = 32;

/// The forms that start with one prefix, indexed by the bits in which their opcodes differ.
#[derive(Debug, Clone, Copy)]
struct Encoding {
    shift: u32,
    mask: u32,
    /// The whole opcode field, with the bits in which no two opcodes differ.
    opcode: u32,
    first_bucket: usize,
    is_used: bool,
}

/// An instruction's form and size, from which it is quick to decode again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mark(u16);

impl Mark {
    pub const NONE: Self = Self(0);
    /// No instruction.
    pub const UNKNOWN: Self = Self(u16::MAX);

    #[inline]
    pub fn new(form: &Form, size: u16) -> Self {
        Self((form.index << 3) | (size / 4))
    }
}

/// Decodes the instructions of one processor at one wave size.
///
/// ```
/// let decoder = gfxbin::isa::Decoder::new("gfx942", 64).unwrap();
/// let instruction = decoder.decode(&[0x80, 0x02, 0x02, 0x7e]).unwrap();
/// assert_eq!(instruction.to_string(), "v_mov_b32_e32 v1, 0");
/// ```
#[derive(Debug)]
pub struct Decoder {
    /// Those of the whole family.
    table: &'static [Form],
    column: usize,
    encodings: Vec<Encoding>,
    buckets: Vec<Range<u32>>,
    forms: Vec<&'static Form>,
    /// Beside `forms`: those of each bucket that have a footprint, shortest and so commonest first.
    plain: Vec<Option<&'static Form>>,
}

impl Decoder {
    /// It knows no instruction.
    pub(crate) fn empty() -> &'static Self {
        static EMPTY: Decoder = Decoder {
            table: &[],
            column: 0,
            encodings: Vec::new(),
            buckets: Vec::new(),
            forms: Vec::new(),
            plain: Vec::new(),
        };
        &EMPTY
    }

    /// `None` for a processor that the tables lack, or a wave size that it does not have.
    pub fn new(processor: &str, wave_size: u64) -> Option<&'static Self> {
        type Family = (OnceLock<Option<Vec<Form>>>, [OnceLock<Decoder>; MAX_COLUMNS]);
        static FAMILIES: [OnceLock<Box<Family>>; TABLES.len()] = [const { OnceLock::new() }; TABLES.len()];

        // LLVM has dropped these two early steppings, which have the instructions of gfx942.
        let processor = if matches!(processor, "gfx940" | "gfx941") { "gfx942" } else { processor };
        for (table, family) in TABLES.iter().zip(&FAMILIES) {
            if let Some(column) = table::column(table, processor, wave_size) {
                let (forms, decoders) = &**family.get_or_init(Box::default);
                let forms = forms.get_or_init(|| table::parse(table)).as_ref()?;
                return Some(decoders.get(column)?.get_or_init(|| Self::index(forms, column)));
            }
        }
        None
    }

    fn index(table: &'static [Form], column: usize) -> Self {
        let mut by_prefix = vec![Vec::new(); 1 << (32 - PREFIX_SHIFT)];
        for form in table.iter().filter(|form| form.columns >> column & 1 == 1) {
            for prefix in matching_keys(form, PREFIX_SHIFT, u32::MAX >> PREFIX_SHIFT) {
                if let Some(forms) = by_prefix.get_mut(prefix as usize) {
                    forms.push(form);
                }
            }
        }
        let mut decoder =
            Self { table, column, encodings: Vec::new(), buckets: Vec::new(), forms: Vec::new(), plain: Vec::new() };
        for forms in by_prefix {
            decoder.add_encoding(&forms);
        }
        decoder
    }

    fn add_encoding(&mut self, forms: &[&'static Form]) {
        let (mut always_fixed, mut ones, mut zeros) = ((1 << PREFIX_SHIFT) - 1, 0, 0);
        for form in forms {
            always_fixed &= first_dword(form.shape.fixed);
            ones |= first_dword(form.value);
            zeros |= !first_dword(form.value);
        }
        let opcode_bits: u32 = always_fixed & ones & zeros;
        let end = 32 - opcode_bits.leading_zeros();
        let shift = opcode_bits.trailing_zeros().clamp(end.saturating_sub(MAX_OPCODE_BITS), end);
        let mask = opcode_bits >> shift;
        self.encodings.push(Encoding {
            shift,
            mask,
            opcode: always_fixed >> shift << shift,
            first_bucket: self.buckets.len(),
            is_used: !forms.is_empty(),
        });

        let key = |form: &Form| first_dword(form.value) >> shift & mask;
        let mut sorted = forms.to_vec();
        // Where two forms match, the one that fixes more bits is the special case.
        sorted.sort_by_cached_key(|form| {
            key(form) << 9 | u32::from(form.shape.is_fallback) << 8 | form.shape.fixed.count_zeros()
        });
        let mut sorted = sorted.into_iter().peekable();
        for bucket in 0..=mask {
            let start = self.form_count();
            while let Some(form) = sorted.next_if(|form| key(form) == bucket) {
                self.forms.push(form);
            }
            let added = self.forms.get(start as usize..).unwrap_or_default();
            self.plain.extend(added.iter().map(|form| form.shape.has_footprint().then_some(*form)));
            if let Some(plain) = self.plain.get_mut(start as usize..) {
                plain.sort_by_key(|form| form.map_or(u8::MAX, |form| form.shape.size));
            }
            self.buckets.push(start..self.form_count());
        }
    }

    fn form_count(&self) -> u32 {
        self.forms.len().try_into().unwrap_or(u32::MAX)
    }

    #[inline]
    fn bucket(&self, first: u32) -> Option<Range<usize>> {
        let encoding = self.encodings.get((first >> PREFIX_SHIFT) as usize)?;
        let bucket = self.buckets.get(encoding.first_bucket + (first >> encoding.shift & encoding.mask) as usize)?;
        Some(bucket.start as usize..bucket.end as usize)
    }

    #[inline]
    fn candidates(&self, word: &Word) -> Option<&[&'static Form]> {
        self.forms.get(self.bucket(word.field(0, 32))?)
    }

    /// The form and registers of the instruction at the start of `code`. `None` where only [`Self::decode`] can tell.
    #[inline(always)]
    pub(crate) fn footprint(&self, code: &[u8]) -> Option<(&'static Form, Footprint)> {
        let bytes: &[u8; 32] = code.first_chunk()?;
        let head = u128::from_le_bytes(*bytes.first_chunk()?);
        for &form in self.plain.get(self.bucket(first_dword(head))?)? {
            let form = form?;
            if head & form.shape.fixed == form.value {
                return Some((form, form.shape.lookups().footprint(bytes, form.shape.size)?));
            }
        }
        None
    }

    /// The instruction at the start of `code`. `None` if there is none for this processor, or it is cut short.
    #[inline]
    pub fn decode(&self, code: &[u8]) -> Option<Instruction> {
        let word = Word::new(code);
        let head = word.head();
        for &form in self.candidates(&word)? {
            if head & form.shape.fixed == form.value
                && let Some(size) = size_if_valid(form, &word)
            {
                return (usize::from(size) <= code.len()).then_some(Instruction { form, word, size, banks: 0 });
            }
        }
        None
    }

    /// As [`Self::decode`], given what decoding the same bytes found before.
    #[inline]
    pub(crate) fn decode_again(&self, code: &[u8], mark: Mark) -> Option<Instruction> {
        if mark == Mark::NONE {
            return self.decode(code);
        }
        let form = self.table.get(usize::from(mark.0 >> 3))?;
        Some(Instruction { form, word: Word::new(code), size: (mark.0 & 7) as u8 * 4, banks: 0 })
    }

    /// Whether the tables give this processor the very form that another's instruction has.
    #[inline]
    pub(crate) fn shares_form_of(&self, instruction: &Instruction) -> bool {
        let form = instruction.form();
        self.table.get(usize::from(form.index)).is_some_and(|own| std::ptr::eq(own, form))
            && form.columns >> self.column & 1 == 1
    }

    /// Whether the opcode at the start of `code` exists here, however odd its operands and unused bits are.
    pub fn has_opcode(&self, code: &[u8]) -> bool {
        let word = Word::new(code);
        let first = word.field(0, 32);
        let opcode = self.encodings.get((first >> PREFIX_SHIFT) as usize).map_or(0, |encoding| encoding.opcode);
        let forms = self.candidates(&word).unwrap_or_default();
        forms.iter().any(|form| (first ^ first_dword(form.value)) & opcode == 0)
    }

    /// Whether any opcode here starts as `code` does.
    pub fn has_encoding(&self, code: &[u8]) -> bool {
        self.encodings
            .get((Word::new(code).field(0, 32) >> PREFIX_SHIFT) as usize)
            .is_some_and(|encoding| encoding.is_used)
    }

    /// Every form, as a mnemonic, the bits that select it, and their value in the first 16 bytes.
    pub fn forms(&self) -> impl Iterator<Item = (&'static str, u128, u128)> {
        self.forms.iter().map(|form| (form.mnemonic, form.shape.fixed, form.value))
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

#[expect(clippy::cast_possible_truncation, reason = "that is its job")]
fn first_dword(bits: u128) -> u32 {
    bits as u32
}

/// The values of a field of the first dword that a form allows.
fn matching_keys(form: &Form, shift: u32, mask: u32) -> impl Iterator<Item = u32> {
    let free = !first_dword(form.shape.fixed) >> shift & mask;
    let value = first_dword(form.value) >> shift & mask;
    (0..=free).filter(move |bits| bits & !free == 0).map(move |bits| value | bits)
}
