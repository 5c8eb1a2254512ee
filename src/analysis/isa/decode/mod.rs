//! Bytes to instructions, by tables.

mod decoder;
mod encoding;
mod footprint;
mod immediate;
mod instruction;
mod list;
mod literal;
mod meanings;
mod opcode;
mod operand;
mod shape;
mod table;
mod tables;
mod text;
mod text_buffer;
mod usual_text;
mod word;

pub use decoder::Decoder;
pub(crate) use decoder::Mark;
pub(crate) use footprint::Highest;
pub use instruction::Instruction;
pub(crate) use meanings::{SgprSet, sgpr_set};
pub(crate) use opcode::{Action, Kind};
pub use opcode::{Class, Effects, Flow, Implicit};
pub use operand::{File, Operand, Registers, Value};
pub(crate) use text_buffer::TextBuffer;
