//! The calling conventions of the hosts whose code is read.

use std::ops::Range;

use object::{Architecture, Object};

use super::op::Register;
use crate::analysis::launch::image::Image;

/// Bytes that decode as a call.
pub struct Call {
    pub target: u64,
    /// The address after it.
    pub next: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// x86-64 everywhere but on Windows.
    SystemV,
    /// x86-64 on Windows.
    Microsoft,
    /// AArch64 ELF.
    Aapcs,
}

impl Abi {
    pub fn of(image: &Image) -> Option<Self> {
        match (image.architecture(), image.is_windows()) {
            (Architecture::X86_64, false) => Some(Self::SystemV),
            (Architecture::X86_64, true) => Some(Self::Microsoft),
            (Architecture::Aarch64, false) if image.file.is_little_endian() => Some(Self::Aapcs),
            _ => None,
        }
    }

    /// The calls to code or to an import that start `within` the `code` at `address`, found without decoding.
    pub fn calls(self, image: &Image, address: u64, code: &[u8], within: Range<usize>) -> Vec<Call> {
        let is_callable = |call: &Call| image.import_at(call.target).is_some() || image.code(call.target).is_some();
        match self {
            Self::Aapcs => within
                .step_by(4)
                .filter_map(|at| super::aarch64::call_at(address, code, at))
                .filter(is_callable)
                .collect(),
            _ => super::x86::calls(image, address, code, within).filter(is_callable).collect(),
        }
    }

    pub(super) fn frame_pointer(self) -> Register {
        if self == Self::Aapcs { super::aarch64::FRAME } else { super::x86::RBP }
    }

    pub(super) fn stack_pointer(self) -> Register {
        match self {
            Self::SystemV | Self::Microsoft => super::x86::RSP,
            Self::Aapcs => super::aarch64::SP,
        }
    }

    /// The general registers that carry arguments, by their number in the instruction encoding.
    pub(super) fn argument_registers(self) -> &'static [u8] {
        match self {
            Self::SystemV => &[7, 6, 2, 1, 8, 9],
            Self::Microsoft => &[1, 2, 8, 9],
            Self::Aapcs => &[0, 1, 2, 3, 4, 5, 6, 7],
        }
    }

    /// How many vector registers, from the first, carry arguments.
    pub(super) fn argument_vectors(self) -> u8 {
        if self == Self::Microsoft { 4 } else { 8 }
    }

    /// The general registers that a call may change.
    pub(super) fn volatile_registers(self) -> &'static [u8] {
        match self {
            Self::SystemV => &[0, 1, 2, 6, 7, 8, 9, 10, 11],
            Self::Microsoft => &[0, 1, 2, 8, 9, 10, 11],
            Self::Aapcs => &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18],
        }
    }

    /// How many bytes a call pushes.
    pub(super) fn return_address_size(self) -> u64 {
        if self == Self::Aapcs { 0 } else { 8 }
    }

    /// The room that a caller leaves below its first stack argument.
    pub(super) fn shadow_space(self) -> u64 {
        if self == Self::Microsoft { 32 } else { 0 }
    }
}
