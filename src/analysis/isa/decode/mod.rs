//! Bytes to instructions, by tables.

mod decoder;
mod digits;
mod footprint;
mod immediate;
mod instruction;
mod list;
mod literal;
mod opcode;
mod operand;
mod table;
mod tables;
mod text;
mod word;

pub use decoder::Decoder;
pub(crate) use decoder::Mark;
pub(crate) use digits::push_address;
pub(crate) use footprint::{SgprSet, higher, sgpr_set};
pub use instruction::Instruction;
pub(crate) use opcode::Action;
pub use opcode::{Class, Effects, Flow, Implicit};
pub use operand::{File, Operand, Registers, Value};
pub(crate) use table::Form;
