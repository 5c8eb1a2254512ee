//! x86-64, under the System V and Microsoft conventions.

mod lower;
mod vector;

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic};
use object::{RelocationFlags, RelocationKind, elf};

use crate::analysis::launch::{
    image::{Fixup, Image, write_field},
    machine::{Abi, Call, LargeArguments, Reference, Register, Sought},
};

const RCX: Register = Register(1);
const RSP: Register = Register(4);
const RBP: Register = Register(5);
const RSI: Register = Register(6);
const RDI: Register = Register(7);

pub const SYSTEM_V: Abi = Abi {
    lowering: |image| Box::new(lower::X86Lowering::new(image)),
    find_calls,
    references,
    // A jump, perhaps after `endbr64`.
    may_be_thunk: |code| matches!(code, [0xff, 0x25, ..] | [0xe9, ..] | [0xf3, 0x0f, 0x1e, 0xfa, 0xff | 0xf2, ..]),
    is_handler: |_| false,
    is_unoptimized,
    patch,
    stack_pointer: RSP,
    frame_pointer: RBP,
    result_registers: [Register(0), Register(2)],
    argument_registers: &[7, 6, 2, 1, 8, 9],
    result_address_register: None,
    argument_vectors: 8,
    volatile_registers: &[0, 1, 2, 6, 7, 8, 9, 10, 11],
    saved_vectors: 0..0,
    return_address_size: 8,
    shadow_space: 0,
    array_argument: 5,
    large_arguments: LargeArguments::OnStack,
    passes_only_words: false,
    widens_integers: true,
    widens_small_structures: false,
    outlines: false,
    windows_types: false,
};

pub const MICROSOFT: Abi = Abi {
    argument_registers: &[1, 2, 8, 9],
    argument_vectors: 4,
    volatile_registers: &[0, 1, 2, 8, 9, 10, 11],
    saved_vectors: 6..16,
    shadow_space: 32,
    array_argument: 3,
    large_arguments: LargeArguments::ByReference,
    passes_only_words: true,
    widens_integers: false,
    is_handler: |code| code.starts_with(lower::HANDLER_START),
    windows_types: true,
    ..SYSTEM_V
};

const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;
/// The second bytes of `call [rip + disp32]` and `jmp [rip + disp32]`.
const CALL_SLOT: u8 = 0x15;
const JUMP_SLOT: u8 = 0x25;
const LEA: u8 = 0x8d;
const MOV: u8 = 0x8b;

/// Finds the instructions whose operand is a 32-bit distance.
fn find_calls(
    image: &Image,
    address: u64,
    code: &[u8],
    within: Range<usize>,
    sought: Sought,
    found: &mut dyn FnMut(Call),
) {
    let relative = |operand: usize| {
        let displacement = i32::from_le_bytes(*code.get(operand..)?.first_chunk()?);
        let next = address.wrapping_add(operand as u64 + 4);
        Some(Call { target: next.wrapping_add_signed(displacement.into()), next })
    };
    let pairs: &[[u8; 2]] = match sought {
        Sought::Calls => &[[CALL, CALL_SLOT]],
        Sought::Jumps => &[[CALL, CALL_SLOT], [JUMP, JUMP_SLOT]],
        Sought::Addresses => &[[CALL, CALL_SLOT], [JUMP, JUMP_SLOT], [LEA, MOV]],
    };
    let (start, searched) = (within.start, code.get(within).unwrap_or_default());
    for at in pairs.iter().flat_map(|[one, other]| memchr::memchr2_iter(*one, *other, searched)) {
        let at = start + at;
        let load = |slot: Call| Some(Call { target: image.integer(slot.target, 8)?, ..slot });
        let call = match code.get(at..).unwrap_or_default() {
            [CALL | JUMP, ..] => relative(at + 1),
            [CALL_SLOT | JUMP_SLOT, ..] if code.get(at.wrapping_sub(1)) == Some(&0xff) => {
                relative(at + 1).and_then(load)
            }
            [LEA, operand, ..] if operand & 0xc7 == 5 => relative(at + 2),
            [MOV, operand, ..] if operand & 0xc7 == 5 => relative(at + 2).and_then(load),
            _ => None,
        };
        if let Some(call) = call {
            found(call);
        }
    }
}

/// Optimized code has `test eax, eax` for `cmp eax, 0`.
fn is_unoptimized(code: &[u8]) -> bool {
    let mut instructions = Decoder::new(64, code, DecoderOptions::NONE).into_iter().take(12);
    instructions.find(|it| matches!(it.mnemonic(), Mnemonic::Cmp | Mnemonic::Test)).is_some_and(|it| {
        it.mnemonic() == Mnemonic::Cmp && it.op0_register().is_gpr32() && it.try_immediate(1).is_ok_and(|it| it == 0)
    })
}

fn references(code: &[u8]) -> Option<Vec<Reference>> {
    let (mut decoder, mut found) = (Decoder::new(64, code, DecoderOptions::NONE), Vec::new());
    loop {
        let start = decoder.position();
        let instruction = decoder.decode();
        let (next, fields) = (decoder.position(), decoder.get_constant_offsets(&instruction));
        if instruction.is_ip_rel_memory_operand() {
            found.push(Reference { field: start + fields.displacement_offset(), next });
        } else if instruction.is_call_near() {
            found.push(Reference { field: next.checked_sub(size_of::<i32>())?, next });
        }
        match instruction.flow_control() {
            FlowControl::Next | FlowControl::Call | FlowControl::IndirectCall => {}
            // The branch is the check of the stack guard, at which a run stops.
            FlowControl::Return | FlowControl::ConditionalBranch if next == code.len() => return Some(found),
            _ => return None,
        }
    }
}

fn patch(place: &mut [u8], fixup: Fixup) {
    let Fixup { at, relocation, value, slot } = fixup;
    let through_slot = matches!(
        relocation.flags(),
        RelocationFlags::Elf { r_type: elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX }
    );
    match relocation.kind() {
        _ if through_slot => write_field(place, 32, slot().wrapping_sub(at)),
        RelocationKind::Absolute => write_field(place, relocation.size(), value),
        RelocationKind::Relative | RelocationKind::PltRelative => {
            write_field(place, relocation.size(), value.wrapping_sub(at));
        }
        _ => {}
    }
}
