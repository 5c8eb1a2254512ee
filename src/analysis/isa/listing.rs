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
        let mut lines = Vec::with_capacity(function.code.len() / 5);
        let (mut offset, mut banks) = (0, 0);
        while offset < function.code.len() {
            let address = function.address + offset as u64;
            let instruction = function.decode(offset).filter(|it| function.is_reached(offset) || !swallows(function, offset, it));
            let Some(instruction) = instruction else {
                lines.push(Line { address, instruction: None });
                offset += 4;
                continue;
            };
            lines.push(Line { address, instruction: Some(instruction.with_vgpr_banks(banks)) });
            // Compilers reset the banks before every branch, and LLVM's listing assumes so too.
            banks = if instruction.flow() == Flow::Next { instruction.sets_vgpr_banks().unwrap_or(banks) } else { 0 };
            offset += instruction.size();
        }
        Self { lines }
    }

    /// The position of the line at `address`.
    pub fn position(&self, address: u64) -> Option<usize> {
        self.lines.binary_search_by_key(&address, |line| line.address).ok()
    }
}

/// Whether a reachable instruction starts inside the one at `offset`.
#[inline]
fn swallows(function: &Function<'_>, offset: usize, instruction: &Instruction) -> bool {
    (4..instruction.size()).step_by(4).any(|at| function.is_reached(offset + at))
}
