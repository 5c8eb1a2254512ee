//! One decoded instruction.

use super::{
    Action, Class, Effects, Flow, Operand, Value, operand,
    shape::{Form, PartKind},
    word::Word,
};

/// One instruction. Its `Display` is LLVM's syntax.
#[derive(Debug, Clone, Copy)]
pub struct Instruction {
    pub(super) form: &'static Form,
    pub(super) word: Word,
    pub(super) size: u8,
    pub(super) banks: u8,
}

impl Instruction {
    /// Such as `v_add_f32_e32`. For a dual-issue pair, that of the first half.
    #[inline]
    pub fn mnemonic(&self) -> &'static str {
        self.form.mnemonic
    }

    /// Its size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.size.into()
    }

    /// Its encoding.
    pub fn bytes(&self) -> &[u8] {
        self.word.bytes().get(..self.size()).unwrap_or_default()
    }

    /// The unit that it occupies.
    #[inline]
    pub fn class(&self) -> Class {
        self.form.class
    }

    /// Where control goes next.
    #[inline]
    pub fn flow(&self) -> Flow {
        self.form.flow
    }

    #[inline]
    pub(crate) fn action(&self) -> Action {
        self.form.action
    }

    #[inline]
    pub(crate) fn form(&self) -> &'static Form {
        self.form
    }

    /// What it does beyond its operands.
    #[inline]
    pub fn effects(&self) -> Effects {
        self.form.shape.effects
    }

    /// The operands that are registers or constants, in the order of the text, but an image's address list last.
    #[inline]
    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        let shape = self.form.shape;
        let addresses = shape.addresses.into_iter().flat_map(|choice| operand::addresses(choice, &self.word));
        let addresses = addresses.map(|registers| Operand {
            value: Value::Registers(registers),
            read: true,
            written: false,
            half: false,
        });
        shape.registers.iter().map(|field| field.operand(&self.word, self.banks)).chain(addresses)
    }

    /// Calls `visit` on each of [`Self::operands`], in less time than the iterator takes.
    #[inline(always)]
    pub(crate) fn for_each_operand(&self, mut visit: impl FnMut(Operand)) {
        if self.form.shape.addresses.is_some() {
            return self.operands().collect::<Vec<_>>().into_iter().for_each(visit);
        }
        for field in &self.form.shape.registers {
            visit(field.operand(&self.word, self.banks));
        }
    }

    /// The value of one of [`Self::operands`].
    #[inline]
    pub fn operand(&self, index: usize) -> Option<Value> {
        Some(self.form.shape.registers.get(index)?.value(&self.word, self.banks))
    }

    /// The first numeric field: a memory offset, or the 16-bit constant of a scalar instruction.
    pub fn immediate(&self) -> Option<i64> {
        self.form.shape.parts.iter().find_map(|part| match &part.kind {
            PartKind::Number(number) => Some(number.value(&self.word)),
            _ => None,
        })
    }

    /// Where a direct jump, branch or call at `address` goes.
    #[inline]
    pub fn branch_target(&self, address: u64) -> Option<u64> {
        if !matches!(self.flow(), Flow::Jump | Flow::Branch | Flow::Call) {
            return None;
        }
        let distance = if self.action() == Action::AddToPc {
            self.constant(0)?
        } else {
            i64::from(self.word.field(0, 32).cast_signed() << 16 >> 16) * 4
        };
        Some(address.wrapping_add(self.size.into()).wrapping_add_signed(distance))
    }

    /// Whether it is a jump, branch or call whose distance is its last operand, in its first two bytes.
    #[inline]
    pub fn has_short_distance(&self) -> bool {
        matches!(self.flow(), Flow::Jump | Flow::Branch | Flow::Call) && self.action() != Action::AddToPc
    }

    /// An operand that is an integer constant, with a 32-bit literal sign-extended.
    pub fn constant(&self, index: usize) -> Option<i64> {
        let field = self.form.shape.registers.get(index)?;
        match field.value(&self.word, 0) {
            Value::Integer(value) => Some(value.into()),
            Value::Literal(value) if field.has_wide_literal(&self.word) => Some(value.cast_signed()),
            Value::Literal(value) => Some(value.cast_signed() << 32 >> 32),
            _ => None,
        }
    }

    /// For `s_set_vgpr_msb`, the upper bits that it gives the VGPR numbers of later instructions.
    #[inline]
    pub fn sets_vgpr_banks(&self) -> Option<u8> {
        if self.action() == Action::SetBanks { (self.word.head() & 0xff).try_into().ok() } else { None }
    }

    /// The same instruction, as it runs after an `s_set_vgpr_msb` that set `banks`.
    #[inline]
    pub fn with_vgpr_banks(self, banks: u8) -> Self {
        Self { banks, ..self }
    }
}
