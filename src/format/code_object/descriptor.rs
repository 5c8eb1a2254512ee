//! The 64-byte kernel descriptor: what the hardware reads at launch.

use super::fields::{self, Field};
use crate::target::Generation::{self, *};

/// One kernel's descriptor, with the GPU generation that gives its bits their meaning.
#[doc(alias = "kernel_descriptor_t")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Descriptor {
    bytes: [u8; Self::SIZE],
    address: u64,
    generation: Option<Generation>,
}

impl Descriptor {
    /// The size of a descriptor.
    pub const SIZE: usize = 64;

    /// Wraps the bytes found at `address`. Without a generation, only the fields common to all are decoded.
    pub fn new(bytes: [u8; Self::SIZE], address: u64, generation: Option<Generation>) -> Self {
        Self { bytes, address, generation }
    }

    /// The descriptor as it is stored.
    pub fn bytes(&self) -> &[u8; Self::SIZE] {
        &self.bytes
    }

    /// The descriptor's own address.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The generation that it is decoded for.
    pub fn generation(&self) -> Option<Generation> {
        self.generation
    }

    /// Every field that exists on this generation, and its value.
    pub fn fields(&self) -> impl Iterator<Item = (&'static Field, u64)> {
        fields::ALL
            .iter()
            .filter(|field| field.exists_on(self.generation))
            .map(|field| (field, field.read(&self.bytes)))
    }

    /// The bits that are set and belong to no field of this generation, as (byte offset, mask).
    pub fn reserved_bits(&self) -> impl Iterator<Item = (usize, u8)> + use<> {
        let mut bytes = self.bytes;
        for (field, _) in self.fields() {
            field.clear(&mut bytes);
        }
        bytes.into_iter().enumerate().filter(|(_, bits)| *bits != 0)
    }

    fn read(&self, field: &Field) -> u64 {
        field.read(&self.bytes)
    }

    /// Static LDS bytes for each work-group.
    pub fn group_segment_fixed_size(&self) -> u64 {
        self.read(&fields::GROUP_SEGMENT_SIZE)
    }

    /// Scratch bytes for each work-item.
    pub fn private_segment_fixed_size(&self) -> u64 {
        self.read(&fields::PRIVATE_SEGMENT_SIZE)
    }

    /// Bytes of arguments; 0 may mean "not stated".
    pub fn kernarg_size(&self) -> u64 {
        self.read(&fields::KERNARG_SIZE)
    }

    /// The address of the first instruction. Meaningless in an unlinked object, where a relocation supplies it.
    pub fn entry_address(&self) -> u64 {
        self.address.wrapping_add(self.read(&fields::ENTRY_OFFSET))
    }

    /// 32 or 64.
    pub fn wavefront_size(&self) -> u64 {
        if self.read(&fields::WAVE32) == 1 { 32 } else { 64 }
    }

    /// Whether the hardware sets up scratch memory.
    pub fn enables_scratch(&self) -> bool {
        self.read(&fields::PRIVATE_SEGMENT) == 1
    }

    /// Whether the stack's depth is unknown at compile time.
    pub fn uses_dynamic_stack(&self) -> bool {
        self.read(&fields::DYNAMIC_STACK) == 1
    }

    /// Whether a work-group may span two compute units.
    pub fn workgroup_processor_mode(&self) -> bool {
        self.generation.is_some_and(Generation::has_wgp_mode) && self.read(&fields::WGP_MODE) == 1
    }

    /// The vector registers that each wave is given, AGPRs included.
    pub fn vgprs(&self) -> Option<u64> {
        let granule = match self.generation? {
            Gfx125x => 16,
            Gfx90a | Gfx94x => 8,
            Gfx10 | Gfx11 | Gfx12 if self.wavefront_size() == 32 => 8,
            _ => 4,
        };
        Some((self.read(&fields::VGPR_BLOCKS) + 1) * granule)
    }

    /// The scalar registers that the descriptor asks for. `None` from gfx10 on, where every wave has them all.
    pub fn sgprs(&self) -> Option<u64> {
        (self.generation? < Gfx10).then(|| (self.read(&fields::SGPR_BLOCKS) + 1) * 8)
    }

    /// The register at which AGPRs start, where they share a file with VGPRs.
    pub fn accum_offset(&self) -> Option<u64> {
        self.generation?.has_unified_registers().then(|| (self.read(&fields::ACCUM_OFFSET) + 1) * 4)
    }

    /// The SGPRs that are filled before the first instruction.
    pub fn user_sgprs(&self) -> u64 {
        self.read(if self.generation == Some(Gfx125x) { &fields::WIDE_USER_SGPRS } else { &fields::USER_SGPRS })
    }

    /// The user SGPRs that the enabled inputs and preloaded arguments take.
    pub fn user_sgprs_needed(&self) -> u64 {
        let inputs = fields::USER_SGPR_INPUTS.iter().map(|(input, registers)| self.read(input) * registers);
        inputs.sum::<u64>() + self.preloaded_dwords()
    }

    /// Whether `s[0:3]` start as the buffer descriptor for scratch.
    pub fn has_scratch_buffer(&self) -> bool {
        self.read(&fields::SEGMENT_BUFFER) == 1
    }

    /// The first of the two SGPRs that start as the pointer to the arguments, if the kernel asks for it.
    pub fn kernarg_pointer_sgpr(&self) -> Option<u64> {
        let pointers = self.read(&fields::DISPATCH_POINTER) + self.read(&fields::QUEUE_POINTER);
        (self.read(&fields::KERNARG_POINTER) == 1).then(|| 4 * self.read(&fields::SEGMENT_BUFFER) + 2 * pointers)
    }

    /// The VGPRs after its own that the two halves of a wave64 share.
    pub fn shared_vgprs(&self) -> u64 {
        if fields::SHARED_VGPRS.exists_on(self.generation) { self.read(&fields::SHARED_VGPRS) * 8 } else { 0 }
    }

    /// The dwords of arguments that are preloaded into SGPRs.
    pub fn preloaded_dwords(&self) -> u64 {
        self.read(&fields::PRELOAD_LENGTH)
    }

    /// Whether the kernel asks for the scratch inputs that architected scratch replaces.
    pub fn asks_for_scratch_registers(&self) -> bool {
        self.read(&fields::SEGMENT_BUFFER) == 1 || self.read(&fields::FLAT_SCRATCH_INIT) == 1
    }
}
