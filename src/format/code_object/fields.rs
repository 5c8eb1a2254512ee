//! The table of kernel descriptor fields. Names follow the assembler's `.amdhsa_` directives where one exists.

use super::Descriptor;
use crate::target::Generation::{self, *};

const RSRC3: usize = 44;
const RSRC1: usize = 48;
const RSRC2: usize = 52;
const PROPERTIES: usize = 56;
const PRELOAD: usize = 58;

const EVERY_GENERATION: u16 = u16::MAX;

/// One bit field of the kernel descriptor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field {
    /// Such as `float_denorm_mode_32`.
    pub name: &'static str,
    offset: usize,
    shift: u32,
    width: u32,
    /// One bit for each [`Generation`].
    generations: u16,
    meanings: &'static [&'static str],
}

const fn field(name: &'static str, offset: usize, shift: u32, width: u32) -> Field {
    Field { name, offset, shift, width, generations: EVERY_GENERATION, meanings: &[] }
}

impl Field {
    const fn between(self, first: Generation, last: Generation) -> Self {
        Self { generations: (2 << last as u16) - (1 << first as u16), ..self }
    }

    const fn since(self, first: Generation) -> Self {
        self.between(first, Gfx125x)
    }

    const fn only(self, generations: &[Generation]) -> Self {
        match generations {
            [] => Self { generations: 0, ..self },
            [first, rest @ ..] => Self { generations: 1 << *first as u16 | self.only(rest).generations, ..self },
        }
    }

    const fn meaning(self, meanings: &'static [&'static str]) -> Self {
        Self { meanings, ..self }
    }

    /// The register or word that holds the field; empty for those that stand alone.
    pub fn word(&self) -> &'static str {
        match self.offset {
            RSRC1 => "compute_pgm_rsrc1",
            RSRC2 => "compute_pgm_rsrc2",
            RSRC3 => "compute_pgm_rsrc3",
            PROPERTIES => "kernel_code_properties",
            PRELOAD => "kernarg_preload",
            _ => "",
        }
    }

    /// What `value` stands for, if the field is an enumeration.
    pub fn describe(&self, value: u64) -> Option<&'static str> {
        self.meanings.get(usize::try_from(value).ok()?).copied()
    }

    pub(super) fn exists_on(&self, generation: Option<Generation>) -> bool {
        generation.map_or(self.generations == EVERY_GENERATION, |known| self.generations >> known as u16 & 1 == 1)
    }

    fn mask(&self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    #[inline]
    pub(super) fn read(&self, bytes: &[u8; Descriptor::SIZE]) -> u64 {
        let rest = bytes.get(self.offset..).unwrap_or_default();
        // Only the preload word is too near the end for an 8-byte load.
        let word = match (rest.first_chunk(), rest.first_chunk()) {
            (Some(eight), _) => u64::from_le_bytes(*eight),
            (None, two) => two.map_or(0, |two| u16::from_le_bytes(*two).into()),
        };
        word >> self.shift & self.mask()
    }

    pub(super) fn clear(&self, bytes: &mut [u8; Descriptor::SIZE]) {
        let mask = (self.mask() << self.shift).to_le_bytes();
        for (byte, mask) in bytes.iter_mut().skip(self.offset).zip(mask) {
            *byte &= !mask;
        }
    }
}

const ROUNDING: &[&str] = &["to nearest even", "toward +infinity", "toward -infinity", "toward zero"];
const DENORMALS: &[&str] = &["flush inputs and results", "flush results", "flush inputs", "keep"];
const WORK_ITEM_IDS: &[&str] = &["x", "x and y", "x, y and z", "undefined"];

pub(super) const GROUP_SEGMENT_SIZE: Field = field("group_segment_fixed_size", 0, 0, 32);
pub(super) const PRIVATE_SEGMENT_SIZE: Field = field("private_segment_fixed_size", 4, 0, 32);
pub(super) const KERNARG_SIZE: Field = field("kernarg_size", 8, 0, 32);
pub(super) const ENTRY_OFFSET: Field = field("kernel_code_entry_byte_offset", 16, 0, 64);
pub(super) const VGPR_BLOCKS: Field = field("granulated_workitem_vgpr_count", RSRC1, 0, 6);
pub(super) const SGPR_BLOCKS: Field = field("granulated_wavefront_sgpr_count", RSRC1, 6, 4);
pub(super) const WGP_MODE: Field = field("workgroup_processor_mode", RSRC1, 29, 1).since(Gfx10);
pub(super) const PRIVATE_SEGMENT: Field = field("enable_private_segment", RSRC2, 0, 1);
pub(super) const USER_SGPRS: Field = field("user_sgpr_count", RSRC2, 1, 5).between(Gfx6, Gfx12);
pub(super) const WIDE_USER_SGPRS: Field = field("user_sgpr_count", RSRC2, 1, 6).only(&[Gfx125x]);
pub(super) const ACCUM_OFFSET: Field = field("granulated_accum_offset", RSRC3, 0, 6).between(Gfx90a, Gfx94x);
pub(super) const SHARED_VGPRS: Field = field("shared_vgpr_count", RSRC3, 0, 4).between(Gfx10, Gfx11);
pub(super) const SEGMENT_BUFFER: Field = field("user_sgpr_private_segment_buffer", PROPERTIES, 0, 1);
pub(super) const DISPATCH_POINTER: Field = field("user_sgpr_dispatch_ptr", PROPERTIES, 1, 1);
pub(super) const QUEUE_POINTER: Field = field("user_sgpr_queue_ptr", PROPERTIES, 2, 1);
pub(super) const KERNARG_POINTER: Field = field("user_sgpr_kernarg_segment_ptr", PROPERTIES, 3, 1);
const DISPATCH_ID: Field = field("user_sgpr_dispatch_id", PROPERTIES, 4, 1);
pub(super) const FLAT_SCRATCH_INIT: Field = field("user_sgpr_flat_scratch_init", PROPERTIES, 5, 1);
const SEGMENT_SIZE: Field = field("user_sgpr_private_segment_size", PROPERTIES, 6, 1);
pub(super) const WAVE32: Field = field("wavefront_size32", PROPERTIES, 10, 1).since(Gfx10);
pub(super) const DYNAMIC_STACK: Field = field("uses_dynamic_stack", PROPERTIES, 11, 1);
pub(super) const PRELOAD_LENGTH: Field =
    field("user_sgpr_kernarg_preload_length", PRELOAD, 0, 7).only(&[Gfx90a, Gfx94x, Gfx125x]);

/// The inputs that arrive in user SGPRs, and how many registers each takes.
pub(super) const USER_SGPR_INPUTS: [(Field, u64); 7] = [
    (SEGMENT_BUFFER, 4),
    (DISPATCH_POINTER, 2),
    (QUEUE_POINTER, 2),
    (KERNARG_POINTER, 2),
    (DISPATCH_ID, 2),
    (FLAT_SCRATCH_INIT, 2),
    (SEGMENT_SIZE, 1),
];

pub(super) static ALL: &[Field] = &[
    GROUP_SEGMENT_SIZE,
    PRIVATE_SEGMENT_SIZE,
    KERNARG_SIZE,
    ENTRY_OFFSET,
    VGPR_BLOCKS,
    SGPR_BLOCKS,
    field("priority", RSRC1, 10, 2),
    field("float_round_mode_32", RSRC1, 12, 2).meaning(ROUNDING),
    field("float_round_mode_16_64", RSRC1, 14, 2).meaning(ROUNDING),
    field("float_denorm_mode_32", RSRC1, 16, 2).meaning(DENORMALS),
    field("float_denorm_mode_16_64", RSRC1, 18, 2).meaning(DENORMALS),
    field("priv", RSRC1, 20, 1),
    field("dx10_clamp", RSRC1, 21, 1).between(Gfx6, Gfx11),
    field("round_robin_scheduling", RSRC1, 21, 1).since(Gfx12),
    field("debug_mode", RSRC1, 22, 1),
    field("ieee_mode", RSRC1, 23, 1).between(Gfx6, Gfx11),
    field("disable_perf", RSRC1, 23, 1).since(Gfx12),
    field("bulky", RSRC1, 24, 1),
    field("cdbg_user", RSRC1, 25, 1),
    field("fp16_overflow", RSRC1, 26, 1).since(Gfx9),
    field("flat_scratch_is_nv", RSRC1, 27, 1).only(&[Gfx125x]),
    WGP_MODE,
    field("memory_ordered", RSRC1, 30, 1).since(Gfx10),
    field("forward_progress", RSRC1, 31, 1).since(Gfx10),
    PRIVATE_SEGMENT,
    USER_SGPRS,
    WIDE_USER_SGPRS,
    field("enable_trap_handler", RSRC2, 6, 1).between(Gfx6, Gfx11),
    field("enable_dynamic_vgpr", RSRC2, 6, 1).only(&[Gfx12]),
    field("system_sgpr_workgroup_id_x", RSRC2, 7, 1),
    field("system_sgpr_workgroup_id_y", RSRC2, 8, 1),
    field("system_sgpr_workgroup_id_z", RSRC2, 9, 1),
    field("system_sgpr_workgroup_info", RSRC2, 10, 1),
    field("system_vgpr_workitem_id", RSRC2, 11, 2).meaning(WORK_ITEM_IDS),
    field("exception_address_watch", RSRC2, 13, 1),
    field("exception_memory", RSRC2, 14, 1),
    field("granulated_lds_size", RSRC2, 15, 9),
    field("exception_fp_ieee_invalid_op", RSRC2, 24, 1),
    field("exception_fp_denorm_src", RSRC2, 25, 1),
    field("exception_fp_ieee_div_zero", RSRC2, 26, 1),
    field("exception_fp_ieee_overflow", RSRC2, 27, 1),
    field("exception_fp_ieee_underflow", RSRC2, 28, 1),
    field("exception_fp_ieee_inexact", RSRC2, 29, 1),
    field("exception_int_div_zero", RSRC2, 30, 1),
    ACCUM_OFFSET,
    field("tg_split", RSRC3, 16, 1).between(Gfx90a, Gfx94x),
    SHARED_VGPRS,
    field("inst_pref_size", RSRC3, 4, 6).only(&[Gfx11]),
    field("inst_pref_size", RSRC3, 4, 8).since(Gfx12),
    field("trap_on_start", RSRC3, 10, 1).only(&[Gfx11]),
    field("trap_on_end", RSRC3, 11, 1).only(&[Gfx11]),
    field("glg_en", RSRC3, 13, 1).since(Gfx12),
    field("named_barrier_count", RSRC3, 14, 3).only(&[Gfx125x]),
    field("enable_dynamic_vgpr", RSRC3, 17, 1).only(&[Gfx125x]),
    field("tcp_split", RSRC3, 18, 3).only(&[Gfx125x]),
    field("enable_didt_throttle", RSRC3, 21, 1).only(&[Gfx125x]),
    field("image_op", RSRC3, 31, 1).since(Gfx11),
    SEGMENT_BUFFER,
    DISPATCH_POINTER,
    QUEUE_POINTER,
    KERNARG_POINTER,
    DISPATCH_ID,
    FLAT_SCRATCH_INIT,
    SEGMENT_SIZE,
    WAVE32,
    DYNAMIC_STACK,
    PRELOAD_LENGTH,
    field("user_sgpr_kernarg_preload_offset", PRELOAD, 7, 9).only(&[Gfx90a, Gfx94x, Gfx125x]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_fields_of_a_generation_share_a_bit() {
        for generation in [Gfx6, Gfx7, Gfx8, Gfx9, Gfx90a, Gfx94x, Gfx10, Gfx11, Gfx12, Gfx125x] {
            let mut unclaimed = [0xff; Descriptor::SIZE];
            for field in ALL.iter().filter(|field| field.exists_on(Some(generation))) {
                assert_eq!(field.read(&unclaimed), field.mask(), "{} on {generation:?}", field.name);
                field.clear(&mut unclaimed);
            }
        }
    }
}
