//! A kernel together with everything that it calls.

use std::{collections::BTreeMap, fmt, sync::Arc};

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    decode::{Decoder, File, Instruction, Value},
    function::Function,
    graph::Graph,
    listing::Listing,
    mix::Mix,
};

/// What launching a kernel achieves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Body {
    /// It computes something.
    Works,
    /// It has no instructions, or ends without touching memory.
    Empty,
    /// It can only abort, perhaps after printing why.
    Traps,
}

impl fmt::Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Works => "works",
            Self::Empty => "empty",
            Self::Traps => "traps",
        })
    }
}

/// What a kernel's reachable code consists of, callees included.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct CodeSummary {
    /// The size of the kernel and its callees.
    pub bytes: u64,
    /// Their reachable instructions.
    pub instructions: u64,
    /// Null if that depends on code that could not be followed.
    pub body: Option<Body>,
    /// The instructions by kind.
    pub mix: Mix,
    /// The highest VGPR named, plus one.
    pub vgprs: u16,
    /// The highest AGPR named, plus one.
    pub agprs: u16,
    /// The highest SGPR named, plus one. Unlike the metadata's count, it leaves out VCC and its like.
    pub sgprs: u16,
    /// The scratch accesses that lie inside a loop, or in a function that is called from one.
    pub scratch_in_loops: u64,
    /// The functions that it calls, directly or not.
    pub callees: usize,
    /// The unknown words, and calls through pointers, past which nothing was counted.
    pub not_followed: usize,
}

/// The reachable code of a kernel.
#[derive(Debug)]
pub struct KernelCode<'a> {
    /// The kernel itself, then its callees, nearest first.
    pub functions: Vec<Arc<Function<'a>>>,
    /// The calls and jumps whose destination is unknown.
    pub unfollowed: usize,
}

impl KernelCode<'_> {
    /// The number of reachable instructions.
    pub fn instructions(&self) -> u64 {
        self.functions.iter().map(|function| function.counts.total()).sum()
    }

    /// The reachable words that are no instruction.
    pub fn unknown_words(&self) -> usize {
        self.functions.iter().map(|function| function.unknown.len()).sum()
    }

    /// Whether any path ends the wave. None does where the compiler was told that the body cannot be reached.
    pub fn ends(&self) -> bool {
        self.functions.first().is_some_and(|kernel| kernel.exits)
    }

    /// What launching it achieves. `None` if that depends on code that could not be followed.
    pub fn body(&self) -> Option<Body> {
        let is_whole = self.unfollowed == 0 && self.unknown_words() == 0;
        let (stores, is_sure) = self.stores_and_goes_on();
        if self.functions.iter().any(|function| function.traps) && !stores && is_sure {
            return Some(Body::Traps);
        }
        let acts = |function: &Arc<Function<'_>>| function.lingers || function.stores || function.counts.has_work();
        if self.functions.iter().any(acts) { Some(Body::Works) } else { is_whole.then_some(Body::Empty) }
    }

    /// Whether it stores outside the functions that never return, such as one that prints and aborts; and whether all
    /// that might was followed.
    fn stores_and_goes_on(&self) -> (bool, bool) {
        let by_address = self.by_address();
        let (mut open, mut seen): (Vec<_>, HashSet<u64>) =
            (self.functions.iter().take(1).collect(), HashSet::default());
        let mut is_sure = true;
        while let Some(function) = open.pop() {
            let is_followed = function.unknown.is_empty() && function.unfollowed == 0;
            if function.exits || !function.unknown.is_empty() || (!function.traps && !is_followed) {
                if function.stores {
                    return (true, true);
                }
                is_sure &= is_followed;
                let fresh = function.calls.iter().filter(|call| seen.insert(call.to));
                open.extend(fresh.filter_map(|call| self.functions.get(*by_address.get(&call.to)?)));
            }
        }
        (false, is_sure)
    }

    pub(super) fn by_address(&self) -> HashMap<u64, usize> {
        self.functions.iter().enumerate().map(|(index, function)| (function.address, index)).collect()
    }

    /// The number of the highest register of a file that it names, plus one.
    pub fn highest(&self, file: File) -> u16 {
        let ends = self.functions.iter().filter_map(|function| function.highest.get(file as usize));
        ends.max().copied().unwrap_or(0)
    }

    /// The address of the first instruction that names that register.
    pub fn address_of_highest(&self, file: File) -> Option<u64> {
        let end = self.highest(file);
        let is_highest = |value| matches!(value, Value::Registers(it) if it.file == file && it.range().end == end);
        for function in &self.functions {
            for line in Listing::new(function).lines {
                let is_reached = function.offset_of(line.address).is_some_and(|offset| function.is_reached(offset));
                if is_reached
                    && line.instruction.is_some_and(|it| it.operands().any(|operand| is_highest(operand.value)))
                {
                    return Some(line.address);
                }
            }
        }
        None
    }

    /// The instruction at `address`.
    pub fn instruction_at(&self, address: u64) -> Option<Instruction> {
        self.functions.iter().find_map(|function| function.decoder.decode(function.code_at(address)))
    }

    /// Its mnemonics that `other` lacks, each with `None`, or reads as another instruction, each with that one's.
    pub fn misread_by(&self, other: &Decoder) -> BTreeMap<&'static str, Option<&'static str>> {
        let mut misread = BTreeMap::new();
        for function in &self.functions {
            for (address, ours) in function.reachable().filter(|(_, ours)| !other.shares_form_of(ours)) {
                let theirs = other.decode(function.code_at(address));
                let agrees = |theirs: &Instruction| {
                    theirs.mnemonic() == ours.mnemonic()
                        && theirs.size() == ours.size()
                        && theirs.operands().eq(ours.operands())
                };
                if !theirs.as_ref().is_some_and(agrees) {
                    misread.entry(ours.mnemonic()).or_insert(theirs.map(|theirs| theirs.mnemonic()));
                }
            }
        }
        misread
    }

    /// Counts what it consists of.
    pub fn summary(&self) -> CodeSummary {
        let mut mix = Mix::default();
        for function in &self.functions {
            function.counts.add_to(&mut mix);
        }
        CodeSummary {
            bytes: self.functions.iter().map(|function| function.code.len() as u64).sum(),
            instructions: self.instructions(),
            body: self.body(),
            vgprs: self.highest(File::Vector),
            agprs: self.highest(File::Accumulator),
            sgprs: self.highest(File::Scalar),
            scratch_in_loops: if mix.scratch > 0 { self.scratch_in_loops() } else { 0 },
            mix,
            callees: self.functions.len() - 1,
            not_followed: self.unfollowed + self.unknown_words(),
        }
    }

    fn scratch_in_loops(&self) -> u64 {
        let by_address = self.by_address();
        let (mut counts, mut repeated) = (Vec::new(), Vec::new());
        for function in &self.functions {
            let in_loops = function.in_loops.get_or_init(|| {
                let listing = Listing::new(function);
                let graph = Graph::new(function, &listing);
                let in_loop = |address: u64| graph.block_at(address).is_some_and(|block| block.loop_depth > 0);
                let calls = function.calls.iter().filter(|call| in_loop(call.from)).map(|call| call.to);
                (function.scratch.iter().filter(|address| in_loop(**address)).count(), calls.collect())
            });
            counts.push(in_loops.0);
            repeated.extend(&in_loops.1);
        }
        let mut seen: HashSet<u64> = HashSet::default();
        while let Some(address) = repeated.pop() {
            let Some(&index) = by_address.get(&address).filter(|_| seen.insert(address)) else { continue };
            if let Some((count, function)) = counts.get_mut(index).zip(self.functions.get(index)) {
                *count = function.scratch.len();
                repeated.extend(function.calls.iter().map(|call| call.to));
            }
        }
        counts.iter().sum::<usize>() as u64
    }
}
