//! Which VGPRs hold a value that is still needed.

use super::{
    decode::{File, Instruction, Value},
    graph::Graph,
    listing::Listing,
};

/// One bit for each of up to 1,024 VGPRs, and for the few that a tuple may run past them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Set([u64; 17]);

impl Set {
    fn assign(&mut self, register: u16, is_live: bool) {
        if let Some(word) = self.0.get_mut(usize::from(register / 64)) {
            *word = *word & !(1 << (register % 64)) | u64::from(is_live) << (register % 64);
        }
    }

    fn add(&mut self, other: &Self) {
        for (word, more) in self.0.iter_mut().zip(other.0) {
            *word |= more;
        }
    }

    fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// From what is live after an instruction to what is live before it. Returns how many it needs as it runs.
    fn step_back(&mut self, instruction: &Instruction) -> u32 {
        let vgprs = || {
            instruction.operands().filter_map(|operand| match operand.value {
                Value::Registers(registers) if registers.file == File::Vector => Some((operand, registers.range())),
                _ => None,
            })
        };
        let mut after = *self;
        for (operand, registers) in vgprs().filter(|(operand, _)| operand.written) {
            for register in registers {
                after.assign(register, true);
                // The other half keeps its value.
                if !operand.half {
                    self.assign(register, false);
                }
            }
        }
        for register in vgprs().filter(|(operand, _)| operand.read).flat_map(|(_, registers)| registers) {
            self.assign(register, true);
        }
        after.count().max(self.count())
    }
}

impl Graph {
    /// For each line, the VGPRs that hold a needed value while it runs.
    ///
    /// A write counts as replacing the value in every lane, and a callee's registers are not seen, so this is a lower bound.
    pub fn live_vgprs(&self, listing: &Listing) -> Vec<u32> {
        // Each round carries values around one more level of loops.
        const MAX_ROUNDS: usize = 64;
        let mut counts = vec![0; listing.lines.len()];
        let mut at_start = vec![Set::default(); self.blocks.len()];
        for _ in 0..MAX_ROUNDS {
            let mut changed = false;
            for (index, block) in self.blocks.iter().enumerate().rev() {
                let mut live = Set::default();
                for successor in self.successors(index).filter_map(|next| at_start.get(next)) {
                    live.add(successor);
                }
                let lines = listing.lines.get(block.lines.clone()).unwrap_or_default();
                for (line, count) in lines.iter().zip(counts.get_mut(block.lines.clone()).unwrap_or_default()).rev() {
                    *count = line.instruction.as_ref().map_or(0, |instruction| live.step_back(instruction));
                }
                if let Some(known) = at_start.get_mut(index) {
                    changed |= std::mem::replace(known, live) != live;
                }
            }
            if !changed {
                break;
            }
        }
        counts
    }
}
