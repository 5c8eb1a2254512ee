//! Every instruction of a function in order, reachable or not.

use super::{
    decode::{Flow, Instruction},
    function::Function,
};

/// One instruction, or one dword of data.
#[derive(Debug, Clone, Copy)]
pub struct Line {
    /// Where it is.
    pub address: u64,
    /// `None` for data.
    pub instruction: Option<Instruction>,
}

/// The lines of one function.
#[derive(Debug)]
pub struct Listing {
    /// By address.
    pub lines: Vec<Line>,
}

impl Listing {
    /// Decodes from the first byte to the last. Data never swallows the start of a reachable instruction.
    pub fn new(function: &Function<'_>) -> Self {
        let mut listing = Self { lines: Vec::with_capacity(function.code.len() / 4) };
        let (mut offset, mut banks) = (0, 0);
        while offset < function.code.len() {
            let address = function.address + offset as u64;
            // Two calls, so that the usual instruction stays in registers.
            offset += match function.decode_again(offset) {
                Some(instruction) => listing.add(address, instruction, &mut banks),
                None => listing.add_other(function, offset, &mut banks),
            };
        }
        listing
    }

    /// Returns its size.
    #[inline(always)]
    fn add(&mut self, address: u64, instruction: Instruction, banks: &mut u8) -> usize {
        self.lines.push(Line { address, instruction: Some(instruction.with_vgpr_banks(*banks)) });
        // Compilers reset the banks before every branch, and LLVM's listing assumes so too.
        *banks = if instruction.flow() == Flow::Next { instruction.sets_vgpr_banks().unwrap_or(*banks) } else { 0 };
        instruction.size()
    }

    #[inline(never)]
    fn add_other(&mut self, function: &Function<'_>, offset: usize, banks: &mut u8) -> usize {
        let address = function.address + offset as u64;
        let swallows = |size: usize| {
            !function.is_reached(offset) && (4..size).step_by(4).any(|at| function.is_reached(offset + at))
        };
        match function.decode(offset) {
            Some(instruction) if !swallows(instruction.size()) => self.add(address, instruction, banks),
            _ => {
                self.lines.push(Line { address, instruction: None });
                4
            }
        }
    }

    /// The position of the line at `address`.
    pub fn position(&self, address: u64) -> Option<usize> {
        self.lines.binary_search_by_key(&address, |line| line.address).ok()
    }
}
