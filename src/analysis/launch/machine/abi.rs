//! All that the interpreter needs to know of a host: its instructions and its calling convention.

use std::ops::Range;

use super::op::{Op, Register};
use crate::analysis::launch::image::{Image, Patch};

/// The address of the first function's stack arguments. It is as aligned as any argument can be.
pub const CALLER_STACK: u64 = 1 << 62;

/// Bytes that decode as a call.
#[derive(Clone, Copy)]
pub struct Call {
    pub target: u64,
    /// The address after it.
    pub next: u64,
}

/// A 32-bit distance in an instruction, by offsets in the code.
#[derive(Clone, Copy)]
pub struct Reference {
    pub field: usize,
    /// The end of the instruction, from which the distance counts.
    pub next: usize,
}

impl Reference {
    /// Where it leads if `code` is at `address`.
    pub fn target(self, code: &[u8], address: u64) -> Option<u64> {
        let distance = i32::from_le_bytes(*code.get(self.field..)?.first_chunk()?);
        Some(address.wrapping_add(self.next as u64).wrapping_add_signed(distance.into()))
    }
}

/// What a search of the code gives besides the calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sought {
    Calls,
    /// Any jump may be a tail call.
    Jumps,
    /// The jumps too, and the addresses that the code makes, or loads from the linker's slots.
    Addresses,
}

/// Turns one architecture's instructions into operations.
pub trait Lowering {
    /// Lowers the instruction at `address`, and gives the address of the next one.
    fn lower(&mut self, address: u64, ops: &mut Vec<Op>) -> Option<u64>;
}

/// Gives each call that starts in a part of the code at an address, found without decoding.
pub type FindCalls = fn(&Image, u64, &[u8], Range<usize>, Sought, &mut dyn FnMut(Call));

/// How a convention passes a structure that does not fit in registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LargeArguments {
    /// All its bytes are copied among the stack arguments.
    OnStack,
    /// The caller passes the address of a copy.
    ByReference,
}

/// One architecture under one calling convention. Registers go by their number in the instruction encoding.
pub struct Abi {
    pub lowering: for<'image> fn(&'image Image<'image>) -> Box<dyn Lowering + 'image>,
    pub find_calls: FindCalls,
    /// All that depends on where some code lies, if that is only distances and it runs straight to its last instruction.
    pub references: fn(&[u8]) -> Option<Vec<Reference>>,
    /// A quick test of the code that a call leads to. Whatever fails it is a function.
    pub may_be_thunk: fn(&[u8]) -> bool,
    /// Whether a function is an exception handler that works on the frame of the function before it.
    pub is_handler: fn(&[u8]) -> bool,
    /// Whether the code after a call tests its result as only unoptimized code does.
    pub is_unoptimized: fn(&[u8]) -> bool,
    pub patch: Patch,
    pub stack_pointer: Register,
    pub frame_pointer: Register,
    /// The registers that a result comes back in, the first for one that fits.
    pub result_registers: [Register; 2],
    /// The general registers that carry arguments, in order.
    pub argument_registers: &'static [u16],
    /// The register for the address of a large result, if that is not the first argument.
    pub result_address_register: Option<u16>,
    /// How many vector registers, from the first, carry arguments.
    pub argument_vectors: u8,
    /// The general registers that a call may change.
    pub volatile_registers: &'static [u16],
    /// The vector registers whose low 16 bytes a function saves before it uses them.
    pub saved_vectors: Range<u8>,
    /// How many bytes a call pushes.
    pub return_address_size: u64,
    /// The room that a caller leaves below its first stack argument.
    pub shadow_space: u64,
    /// Which argument of `hipLaunchKernel` is the array, with each `dim3` counted as it is passed.
    pub array_argument: usize,
    pub large_arguments: LargeArguments,
    /// Whether only objects of 1, 2, 4 or 8 bytes are passed by value.
    pub passes_only_words: bool,
    /// Whether a narrow integer is extended to 4 bytes among the stack arguments.
    pub widens_integers: bool,
    /// Whether a small structure is passed as a whole 8-byte integer, with its padding.
    pub widens_small_structures: bool,
    /// Whether compilers move runs of instructions into functions that work on their caller's frame.
    pub outlines: bool,
    /// Whether `long`, `wchar_t` and `long double` have the sizes that they have on Windows.
    pub windows_types: bool,
}

impl Abi {
    /// Where the stack pointer is when the first function is entered.
    pub fn entry_stack(&self) -> u64 {
        CALLER_STACK - self.shadow_space - self.return_address_size
    }
}
