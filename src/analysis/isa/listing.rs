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
            let swallows = |instruction: &Instruction| {
                !function.is_reached(offset)
                    && (4..instruction.size()).step_by(4).any(|at| function.is_reached(offset + at))
            };
            let instruction = function.decode(offset).filter(|instruction| !swallows(instruction));
            let address = function.address + offset as u64;
            lines.push(Line { address, instruction: instruction.map(|it| it.with_vgpr_banks(banks)) });
            // Compilers reset the banks before every branch, and LLVM's listing assumes so too.
            banks = match instruction {
                Some(instruction) if instruction.flow() != Flow::Next => 0,
                Some(instruction) => instruction.sets_vgpr_banks().unwrap_or(banks),
                None => banks,
            };
            offset += instruction.map_or(4, |instruction| instruction.size());
        }
        Self { lines }
    }

    /// The position of the line at `address`.
    pub fn position(&self, address: u64) -> Option<usize> {
        self.lines.binary_search_by_key(&address, |line| line.address).ok()
    }
}
