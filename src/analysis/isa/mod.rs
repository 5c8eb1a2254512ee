//! AMD GPU machine code, from gfx8 on.
//!
//! A [`Decoder`] turns bytes into an [`Instruction`]. A [`Program`] follows the control flow and the calls of each
//! kernel of a code object, which gives its [`KernelCode`].
//!
//! ```
//! use gfxbin::{code_object::CodeObject, isa::{Body, Program}};
//!
//! let bytes = std::fs::read("testdata/objects/kernels-gfx90a.hsaco")?;
//! let object = CodeObject::parse(&bytes)?;
//! let (metadata, symbols) = (object.metadata()?, object.symbols()?);
//! let program = Program::new(&object, &symbols)?;
//! let code = program.kernel(&metadata.kernels[0]).unwrap();
//! assert_eq!(code.body(), Some(Body::Works));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod decode;
mod function;
mod graph;
mod kernel;
mod known;
mod layout;
mod listing;
mod live;
mod mix;
mod normal;
mod program;
mod scalars;
mod trace;

pub(crate) use decode::{Action, TextBuffer};
pub use decode::{Class, Decoder, Effects, File, Flow, Implicit, Instruction, Operand, Registers, Value};
pub use function::{ArgumentLoad, ArgumentUse, Function, Reference};
pub use graph::{Block, Graph};
pub use kernel::{Body, CodeSummary, KernelCode};
pub(crate) use known::KnownTraces;
pub use layout::Layout;
pub use listing::{Line, Listing};
pub use mix::Mix;
pub use normal::NormalLine;
pub use program::{Program, Unread};
