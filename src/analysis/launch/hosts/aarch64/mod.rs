//! AArch64, under its standard convention.

mod lower;
mod vector;

use std::ops::Range;

use object::{RelocationFlags, elf};

use crate::analysis::launch::{
    image::{Fixup, Image, write_field},
    machine::{Abi, Call, LargeArguments, Register, Sought},
};

const PAGE: u64 = 0x1000;

pub const AAPCS: Abi = Abi {
    lowering: |image| Box::new(lower::ArmLowering(image)),
    find_calls,
    references: |_| None,
    may_be_thunk: |_| true,
    is_handler: |_| false,
    // A jump to the next instruction.
    is_unoptimized: |code| code.as_chunks().0.iter().take(12).any(|word| u32::from_le_bytes(*word) == 0x1400_0001),
    patch,
    stack_pointer: Register(31),
    frame_pointer: Register(29),
    result_registers: [Register(0), Register(1)],
    argument_registers: &[0, 1, 2, 3, 4, 5, 6, 7],
    result_address_register: Some(8),
    argument_vectors: 8,
    volatile_registers: &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18],
    saved_vectors: 8..16,
    return_address_size: 0,
    shadow_space: 0,
    array_argument: 5,
    large_arguments: LargeArguments::ByReference,
    passes_only_words: false,
    widens_integers: true,
    widens_small_structures: true,
    outlines: true,
    windows_types: false,
};

/// Finds `bl` and `b`, and the load of a function's address from its slot, which stands for a `blr` that comes later.
fn find_calls(
    image: &Image,
    address: u64,
    code: &[u8],
    within: Range<usize>,
    sought: Sought,
    found: &mut dyn FnMut(Call),
) {
    let mut next = address.wrapping_add(within.start as u64);
    // The operand of `adrp`, and of the `adr` that a linker makes of it.
    let distance = |word: u32| i64::from(word.cast_signed() << 8 >> 13) << 2 | i64::from(word >> 29 & 3);
    // The page that `adrp` last put in each register.
    let mut pages = [None; 32];
    for word in code.get(within).unwrap_or_default().as_chunks().0 {
        let (word, here) = (u32::from_le_bytes(*word), next);
        next = next.wrapping_add(4);
        if word >> 26 == 0b10_0101 || word >> 26 == 0b101 && sought != Sought::Calls {
            found(Call { target: here.wrapping_add_signed((word.cast_signed() << 6 >> 4).into()), next });
        } else if word & 0x9f00_0000 == 0x9000_0000
            && let Some(page) = pages.get_mut((word % 32) as usize)
        {
            *page = Some((here & !(PAGE - 1)).wrapping_add_signed(distance(word) << 12));
        } else if word & 0x9f00_0000 == 0x1000_0000 && sought == Sought::Addresses {
            found(Call { target: here.wrapping_add_signed(distance(word)), next });
        } else if word & 0xffc0_0000 == 0xf940_0000
            && let Some(page) = pages.get_mut((word >> 5 & 31) as usize).and_then(Option::take)
            && let Some(target) = image.integer(page.wrapping_add(8 * u64::from(word >> 10 & 0xfff)), 8)
        {
            found(Call { target, next });
        } else if word & 0xffc0_0000 == 0x9100_0000
            && let Some(page) = pages.get_mut((word >> 5 & 31) as usize).and_then(Option::take)
            && sought == Sought::Addresses
        {
            found(Call { target: page.wrapping_add((word >> 10 & 0xfff).into()), next });
        }
    }
}

fn patch(place: &mut [u8], fixup: Fixup) {
    let Fixup { at, relocation, value, slot } = fixup;
    let (RelocationFlags::Elf { r_type }, Some(word)) = (relocation.flags(), place.first_chunk()) else { return };
    let split = |distance: u64| (distance & 3) << 29 | (distance >> 2 & 0x7ffff) << 5;
    let page = |target: u64| split((target / PAGE).wrapping_sub(at / PAGE));
    let in_page = |target: u64, scale: u64| (target % PAGE / scale) << 10;
    let field = match r_type {
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => value.wrapping_sub(at) >> 2 & 0x3ff_ffff,
        elf::R_AARCH64_ADR_PREL_LO21 => split(value.wrapping_sub(at)),
        elf::R_AARCH64_ADR_PREL_PG_HI21 => page(value),
        elf::R_AARCH64_ADR_GOT_PAGE => page(slot()),
        elf::R_AARCH64_LD64_GOT_LO12_NC => in_page(slot(), 8),
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => in_page(value, 1),
        elf::R_AARCH64_LDST16_ABS_LO12_NC => in_page(value, 2),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => in_page(value, 4),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => in_page(value, 8),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => in_page(value, 16),
        _ => return,
    };
    let word = u64::from(u32::from_le_bytes(*word));
    write_field(place, 32, word | field);
}
