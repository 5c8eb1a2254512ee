//! What a walk through a function writes down.

use std::ops::Range;

use crate::analysis::launch::machine::{Effect, Machine, Memory};

/// AArch64 reaches far into a large frame in two additions, the first a multiple of this.
const FAR_OFFSET: u64 = 4096;

/// A path's way from the `<<<...>>>` of a launch to the call of the runtime. The arguments are built in between.
#[derive(Clone, Default)]
pub(super) struct Setup {
    /// The address after the call that pushes the configuration.
    pub site: u64,
    /// How many calls deep the function with the launch is.
    pub depth: usize,
    pub start_time: u32,
    /// How many branches on known conditions the path has passed.
    pub decisions: u32,
    /// The stack addresses that were read or handed on, and when. What was stored there before was not for the kernel.
    pub uses: Vec<(u64, u32)>,
    /// The calls that were followed with a stack address as their first argument, as those of constructors are.
    pub constructors: Vec<Constructor>,
    /// The addresses that the stub pops the configuration to.
    pub configuration: Vec<u64>,
    /// When the last call that was not the stub's returned.
    pub last_call_time: u32,
    /// Whether the stub is called, and not inlined.
    pub calls_stub: bool,
    /// Whether something may have been stored that the path's memory does not show.
    pub hides_stores: bool,
}

#[derive(Clone)]
pub(super) struct Constructor {
    /// From the object that it was given, to the next one that it was.
    pub place: Range<u64>,
    pub time: Range<u32>,
}

impl Setup {
    pub fn join(&mut self, other: Self) {
        let shared = self.uses.iter().zip(&other.uses).take_while(|(own, other)| own == other).count();
        self.uses.extend(other.uses.into_iter().skip(shared));
        self.uses.sort_unstable_by_key(|(address, time)| (*time, *address));
        self.uses.dedup();
        self.start_time = self.start_time.max(other.start_time);
        self.decisions = self.decisions.max(other.decisions);
        self.last_call_time = self.last_call_time.max(other.last_call_time);
        self.hides_stores = true;
    }
}

/// The state of the stack when a kernel is handed to the runtime.
pub(super) struct Launch {
    pub handle: u64,
    pub array: u64,
    /// The address of each argument that is on the stack.
    pub arguments: Vec<Option<u64>>,
    pub memory: Memory,
    /// `None` if the program made the array itself. Its pointers may then lead to parts of larger objects.
    pub setup: Option<Setup>,
}

/// What all of a function does with its frame.
#[derive(Default)]
pub(super) struct FrameUse {
    /// The start and end of each read.
    reads: Vec<(u64, u64)>,
    /// The addresses that it takes. Every object that another function sees starts at one of these.
    taken: Vec<u64>,
    /// The values of the stack pointer that were copied, and from which any object may be reached.
    bases: Vec<u64>,
    /// Whether some of its code was not followed.
    pub is_partial: bool,
}

impl FrameUse {
    pub fn note(&mut self, effect: Effect, machine: &Machine) {
        match effect {
            Effect::Read { address, width } => self.reads.push((address, address.saturating_add(width.into()))),
            Effect::Indexed(address) => self.take(address),
            Effect::Pointed { base, from, to } => {
                let stack = machine.stack_pointer().unwrap_or(0);
                if base == machine.abi.stack_pointer && from == to && !self.bases.contains(&to) {
                    self.bases.push(to);
                }
                // A pointer that is made from a pointer to an object stays in that object.
                let is_from_frame = base == machine.abi.stack_pointer
                    || base == machine.abi.frame_pointer
                    || self.bases.contains(&from)
                    || from.abs_diff(stack) >= FAR_OFFSET / 2;
                if is_from_frame {
                    self.take(to);
                }
            }
            _ => {}
        }
    }

    pub fn take(&mut self, address: u64) {
        self.taken.push(address);
    }

    /// Prepares for the questions below.
    pub fn sort(&mut self) {
        self.taken.sort_unstable();
        self.reads.sort_unstable();
        self.reads.dedup();
    }

    /// The first address after `address` that is taken.
    pub fn next_taken(&self, address: u64) -> Option<u64> {
        self.taken.get(self.taken.partition_point(|taken| *taken <= address)).copied()
    }

    /// Whether any of the bytes from `start` to `end` may be read. No read is wider than 8 bytes.
    pub fn may_read(&self, start: u64, end: u64) -> bool {
        let first = self.reads.partition_point(|(from, _)| from.saturating_add(8) <= start);
        let mut near = self.reads.iter().skip(first).take_while(|(from, _)| *from < end);
        self.is_partial || near.any(|(_, to)| *to > start)
    }
}
