//! What is known of one function once its control flow has been followed.

use std::{fmt::Write, ops::Range, sync::OnceLock};

use super::{
    decode::{Decoder, Instruction, Mark, TextBuffer},
    mix::Counts,
};

/// A scalar load from the argument segment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ArgumentLoad {
    /// The instruction's address.
    pub address: u64,
    /// The bytes that it loads. Compilers widen loads, so some may go unused.
    pub bytes: Range<u64>,
}

/// An operand that reads loaded arguments.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ArgumentUse {
    /// The bytes of the segment that it reads. Only the first dword is certain to matter.
    pub bytes: Range<u64>,
    /// Where they were loaded.
    pub load: ArgumentLoad,
}

/// An instruction that computes, or goes to, an address that is no operand of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    /// The instruction's address.
    pub from: u64,
    /// The address in question.
    pub to: u64,
}

/// What can be reached from one entry point, without entering callees.
#[derive(Debug)]
pub struct Function<'a> {
    /// Its entry point.
    pub address: u64,
    /// Its bytes, reachable or not, without trailing padding.
    pub code: &'a [u8],
    /// The decoder for its processor and wave size.
    pub decoder: &'static Decoder,
    /// The highest SGPR, VGPR and AGPR, each plus one, in the order of `File`.
    pub(super) highest: [u16; 3],
    /// The addresses of reachable words that are no instruction. No path is followed past one.
    pub unknown: Vec<u64>,
    /// Its calls and tail calls.
    pub calls: Vec<Reference>,
    /// Its jumps and calls through registers that stay inside it.
    pub long_jumps: Vec<Reference>,
    /// The instructions whose constant is a distance to something else, by address.
    pub relative: Vec<Reference>,
    /// The calls and jumps whose destination is unknown.
    pub unfollowed: usize,
    /// The addresses of its scratch accesses, in order.
    pub scratch: Vec<u64>,
    /// Its loads of arguments.
    pub argument_loads: Vec<ArgumentLoad>,
    /// The first read of each thing that they load.
    pub argument_uses: Vec<ArgumentUse>,
    /// The bytes of those that are not copies to a vector register, with which padding may go along.
    pub computed_arguments: Vec<Range<u64>>,
    /// Whether it sets its own number of VGPRs.
    pub allocates_vgprs: bool,
    pub(super) counts: Counts,
    /// The columns of its decoder's table that have all of its reachable instructions.
    pub(super) columns: u64,
    /// Some path ends the wave or returns.
    pub(super) exits: bool,
    pub(super) traps: bool,
    /// It writes memory that others can see.
    pub(super) stores: bool,
    /// It loops or sleeps.
    pub(super) lingers: bool,
    /// Its scratch accesses in loops, and the functions that it calls there. Many kernels may ask a callee for these.
    pub(super) in_loops: OnceLock<(usize, Vec<u64>)>,
    pub(super) fingerprint: OnceLock<u128>,
    /// For each dword, the reachable instruction that starts there.
    pub(super) reached: Vec<Mark>,
}

impl<'a> Function<'a> {
    pub(super) fn new(address: u64, code: &'a [u8], decoder: &'static Decoder) -> Self {
        Self {
            address,
            code,
            decoder,
            highest: [0; 3],
            unknown: Vec::new(),
            calls: Vec::new(),
            long_jumps: Vec::new(),
            relative: Vec::new(),
            unfollowed: 0,
            scratch: Vec::new(),
            argument_loads: Vec::new(),
            argument_uses: Vec::new(),
            computed_arguments: Vec::new(),
            allocates_vgprs: false,
            counts: Counts::default(),
            columns: u64::MAX,
            exits: false,
            traps: false,
            stores: false,
            lingers: false,
            in_loops: OnceLock::new(),
            fingerprint: OnceLock::new(),
            reached: vec![Mark::NONE; code.len().div_ceil(4)],
        }
    }

    /// Whether nothing that is known of it depends on where it lies, or on a word that other processors may know.
    pub(super) fn can_move(&self) -> bool {
        let has_references = [&self.calls, &self.long_jumps, &self.relative].iter().any(|all| !all.is_empty());
        !has_references && self.unknown.is_empty() && self.unfollowed == 0
    }

    /// The same function elsewhere, if it [`Self::can_move`].
    pub(super) fn moved_to<'b>(&self, address: u64, code: &'b [u8], decoder: &'static Decoder) -> Function<'b> {
        let moved = |own: &u64| own - self.address + address;
        let moved_load =
            |load: &ArgumentLoad| ArgumentLoad { address: moved(&load.address), bytes: load.bytes.clone() };
        let moved_use = |used: &ArgumentUse| ArgumentUse { bytes: used.bytes.clone(), load: moved_load(&used.load) };
        Function {
            address,
            code,
            decoder,
            unknown: Vec::new(),
            calls: Vec::new(),
            long_jumps: Vec::new(),
            relative: Vec::new(),
            scratch: self.scratch.iter().map(moved).collect(),
            argument_loads: self.argument_loads.iter().map(moved_load).collect(),
            argument_uses: self.argument_uses.iter().map(moved_use).collect(),
            computed_arguments: self.computed_arguments.clone(),
            in_loops: OnceLock::new(),
            fingerprint: OnceLock::new(),
            reached: self.reached.clone(),
            ..*self
        }
    }

    /// Whether a reachable instruction, or unknown word, starts at this offset of [`Self::code`].
    #[inline]
    pub fn is_reached(&self, offset: usize) -> bool {
        self.reached.get(offset / 4).is_some_and(|mark| *mark != Mark::NONE)
    }

    /// The instruction at this offset of [`Self::code`], reachable or not.
    #[inline]
    pub fn decode(&self, offset: usize) -> Option<Instruction> {
        self.decode_again(offset).or_else(|| self.decoder.decode(self.code.get(offset..)?))
    }

    /// The same in less time, for nearly every instruction that was reached.
    #[inline(always)]
    pub(super) fn decode_again(&self, offset: usize) -> Option<Instruction> {
        self.decoder.decode_again(self.code.get(offset..)?.first_chunk()?, *self.reached.get(offset / 4)?)
    }

    /// The offset in [`Self::code`] of an address, if it lies there.
    #[inline]
    pub fn offset_of(&self, address: u64) -> Option<usize> {
        usize::try_from(address.checked_sub(self.address)?).ok().filter(|offset| *offset < self.code.len())
    }

    /// Its bytes from `address` on.
    pub fn code_at(&self, address: u64) -> &'a [u8] {
        self.offset_of(address).and_then(|offset| self.code.get(offset..)).unwrap_or_default()
    }

    /// Appends the directive for the data at `address`: one dword, or the bytes that are left.
    pub(crate) fn write_data(&self, address: u64, out: &mut TextBuffer) {
        let bytes = self.code_at(address);
        _ = match bytes.first_chunk() {
            Some(dword) => write!(out, ".long {:#010x}", u32::from_le_bytes(*dword)),
            None => write!(out, ".byte {}", crate::base::words::join(bytes)),
        };
    }

    /// The instructions that hold a distance to something outside it, by address.
    pub fn distances(&self) -> Vec<Reference> {
        let is_direct = |call: &&Reference| {
            self.decoder.decode(self.code_at(call.from)).is_some_and(|it| it.branch_target(call.from).is_some())
        };
        let outward = self.relative.iter().filter(|reference| self.offset_of(reference.to).is_none());
        let mut distances: Vec<_> = outward.chain(self.calls.iter().filter(is_direct)).copied().collect();
        distances.sort_unstable();
        distances
    }

    /// Its reachable instructions, by address.
    pub fn reachable(&self) -> impl Iterator<Item = (u64, Instruction)> {
        let offsets = (0..self.code.len()).step_by(4).filter(|offset| self.is_reached(*offset));
        offsets.filter_map(|offset| Some((self.address + offset as u64, self.decode(offset)?)))
    }

    pub(super) fn trim_padding(&mut self) {
        const S_NOP: u32 = 0xbf80_0000;
        const S_CODE_END: u32 = 0xbf9f_0000;
        let last = self.reached.iter().rposition(|mark| *mark != Mark::NONE).map(|dword| dword * 4);
        let size_at = |offset| self.decode(offset).map_or(4, |it| it.size());
        let reached_end = last.map_or(0, |offset| offset + size_at(offset));
        while let Some((rest, word)) = self.code.split_last_chunk()
            && rest.len() >= reached_end
            && matches!(u32::from_le_bytes(*word), 0 | S_NOP | S_CODE_END)
        {
            self.code = rest;
        }
    }
}
