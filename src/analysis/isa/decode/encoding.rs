//! The forms that start with one prefix, by opcode. Those of an opcode are read when an instruction first has it.

use std::sync::OnceLock;

use super::{
    footprint::Plain,
    shape::Form,
    table::{Row, Table},
    word::{PREFIX_SHIFT, first_dword},
};

const MAX_OPCODE_BITS: u32 = 12;

#[derive(Debug)]
pub(super) struct Encoding {
    /// Together, the bits in which its opcodes differ.
    shift: u32,
    mask: u32,
    /// The whole opcode field, with the bits in which no two opcodes differ.
    pub opcode_field: u32,
    /// That of its shortest instructions.
    pub usual_size: usize,
    pub rows: Vec<Row>,
    opcodes: Box<[OnceLock<Opcode>]>,
}

/// The forms that one opcode may have.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Opcode {
    pub forms: &'static [&'static Form],
    /// Those of them that have a footprint, shortest and so commonest first.
    pub plain: &'static [Plain],
}

impl Encoding {
    pub fn new(rows: Vec<Row>) -> Self {
        let (mut always_fixed, mut ones, mut zeros) = ((1 << PREFIX_SHIFT) - 1, 0, 0);
        for row in &rows {
            always_fixed &= first_dword(row.fixed);
            ones |= first_dword(row.value);
            zeros |= !first_dword(row.value);
        }
        let opcode_bits: u32 = always_fixed & ones & zeros;
        let end = 32 - opcode_bits.leading_zeros();
        let shift = opcode_bits.trailing_zeros().clamp(end.saturating_sub(MAX_OPCODE_BITS), end);
        let mask = opcode_bits >> shift;
        Self {
            shift,
            mask,
            opcode_field: always_fixed >> shift << shift,
            usual_size: rows.iter().map(|row| row.size.into()).min().unwrap_or(0),
            rows,
            opcodes: (0..=mask).map(|_| OnceLock::new()).collect(),
        }
    }

    #[inline(always)]
    fn key(&self, first: u32) -> u32 {
        first.wrapping_shr(self.shift) & self.mask
    }

    /// The opcode of an instruction whose first dword this is.
    #[inline(always)]
    pub fn opcode(&self, first: u32, table: &Table) -> Option<&Opcode> {
        let key = self.key(first);
        Some(self.opcodes.get(key as usize)?.get_or_init(|| self.read_opcode(key, table)))
    }

    #[cold]
    fn read_opcode(&self, key: u32, table: &Table) -> Opcode {
        let rows = self.rows.iter().filter(|row| self.key(first_dword(row.value)) == key);
        let mut forms: Vec<&Form> = rows.filter_map(|row| table.form(row)).collect();
        // Where two forms match, the one that fixes more bits is the special case.
        forms.sort_by_key(|form| (form.shape.is_fallback, form.shape.fixed.count_zeros()));
        let forms = &*forms.leak();
        let mut plain: Vec<Plain> = Vec::new();
        for (position, &form) in forms.iter().enumerate() {
            let is_tried_first = |special: &Form| {
                special.shape.size <= form.shape.size && plain.iter().any(|it| std::ptr::eq(it.form, special))
            };
            let Some(candidate) = Plain::new(form) else { continue };
            if forms.iter().take(position).all(|special| is_tried_first(special) || !candidate.would_take(special)) {
                plain.push(candidate);
            }
        }
        plain.sort_by_key(|plain| plain.form.shape.size);
        Opcode { forms, plain: plain.leak() }
    }
}
