//! What a table says of an instruction: its form, the shape that forms share, and that shape's parts.

use std::sync::{OnceLock, atomic::AtomicU64};

use super::{
    immediate::Number,
    list::Choice,
    meanings::Meanings,
    opcode::{Action, Class, Effects, Flow, Kind},
    operand::RegisterField,
    word::Index,
};

#[derive(Debug)]
pub(super) enum PartKind {
    Register(RegisterField),
    /// An image's coordinates, in separate VGPRs. An entry lists them as `byte:width`.
    Addresses(Choice),
    Choice(Choice),
    Number(Number),
}

/// One operand or modifier.
#[derive(Debug)]
pub(super) struct Part {
    /// A comma, or the second space that some image instructions have.
    pub separator: Option<u8>,
    pub kind: PartKind,
    pub meanings: OnceLock<Box<Meanings>>,
    pub texts: OnceLock<Box<OperandTexts>>,
}

#[derive(Debug)]
pub(super) struct Shape {
    /// Without a literal that an operand may add.
    pub size: u8,
    pub fixed: u128,
    pub effects: Effects,
    pub parts: Vec<&'static Part>,
    pub registers: Vec<RegisterField>,
    /// Tried after the others: LLVM reads it only on request.
    pub is_fallback: bool,
    pub addresses: Option<&'static Choice>,
    /// The choices that have invalid values.
    pub partial: Vec<&'static Choice>,
    pub usual_text: OnceLock<UsualText>,
}

/// One encoding of one opcode.
#[derive(Debug)]
pub(crate) struct Form {
    pub(super) mnemonic: &'static str,
    /// The same, if it fits, for [`super::TextBuffer::push_padded`].
    pub(super) padded_mnemonic: Option<[u8; 32]>,
    pub(super) value: u128,
    pub(super) shape: &'static Shape,
    /// The position of its table, and the processors there that have it.
    pub(super) family: usize,
    pub columns: u64,
    /// Its position in its table.
    pub(super) index: u16,
    /// It writes memory that other waves can see.
    pub stores: bool,
    /// A trace must know more of it than the registers that it names.
    pub is_notable: bool,
    /// [`Action::computes`].
    pub computes: bool,
    pub kind: Kind,
    pub class: Class,
    pub flow: Flow,
    pub action: Action,
}

/// The text for each value of an operand's field that has been met, as two halves. A half is 0 until it is known.
#[derive(Debug)]
pub(super) struct OperandTexts(pub [[AtomicU64; 2]; Index::VALUES]);

impl Default for OperandTexts {
    fn default() -> Self {
        Self([const { [const { AtomicU64::new(0) }; 2] }; Index::VALUES])
    }
}

/// What a part's text is while certain bits are 0.
#[derive(Debug, Clone, Copy)]
pub(super) enum Usually {
    Nothing,
    LookedUp(Index, &'static OperandTexts),
    WorkedOut,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    pub part: &'static Part,
    pub usually: Usually,
    pub unless: u128,
}

/// How to write the instructions of one shape.
#[derive(Debug)]
pub(super) struct UsualText {
    pub all: Vec<Step>,
    /// Those that write something while all of `unless` is 0.
    pub usual: Vec<(&'static Part, Usually)>,
    pub unless: u128,
}
