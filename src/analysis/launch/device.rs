//! Which single bytes of its arguments a kernel computes with.
//!
//! A kernel loads whole dwords, and shifts a narrow member down before it uses it. Copies shift padding about too, so a byte
//! counts only when it comes to arithmetic. One path is followed: that which takes no branch.

use foldhash::HashMap;

use crate::analysis::isa::{File, Flow, Function, Instruction, Value};

/// Compilers load and unpack the arguments first.
const MAX_INSTRUCTIONS: usize = 1024;
/// The instructions whose result depends on the lowest byte of each source, and with which no compiler moves bytes.
const ARITHMETIC: [&str; 12] = [
    "mul_i32",
    "mul_lo_u",
    "mul_u32_u24",
    "add_i32",
    "add_u32",
    "add_nc_",
    "add_co_",
    "sub_",
    "cmp_eq_",
    "cmp_lg_u",
    "cmp_ne_",
    "cvt_f32_i32",
];

/// What a register holds.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    Constant(u64),
    /// The low half of the pointer to the arguments.
    Segment,
    /// This many bytes from this offset of the arguments, and perhaps their extension.
    Bytes {
        offset: u64,
        count: u64,
    },
}

#[derive(Default)]
struct Registers(HashMap<(u8, u16), Held>);

/// The offsets in the argument segment. `pointer` is the SGPR in which `kernel` gets the segment's address.
pub fn computed_bytes(kernel: &Function<'_>, pointer: u16) -> Vec<u64> {
    let (mut registers, mut computed, mut offset) = (Registers::default(), Vec::new(), 0);
    registers.0.insert((File::Scalar as u8, pointer), Held::Segment);
    for _ in 0..MAX_INSTRUCTIONS {
        let Some(instruction) = kernel.decode(offset).filter(|_| kernel.is_reached(offset)) else { break };
        // A bank would change what the numbers of the VGPRs mean.
        if !matches!(instruction.flow(), Flow::Next | Flow::Branch) || instruction.sets_vgpr_banks().is_some() {
            break;
        }
        let name = instruction.mnemonic();
        let operation = name.split_once('_').map_or(name, |(_, operation)| operation);
        let is_plain =
            !name.ends_with("_sdwa") && !name.ends_with("_dpp") && (!name.contains("16") || name.starts_with("s_sext"));
        let mut results = Vec::new();
        if let Some(load) = kernel.argument_loads.iter().find(|load| load.address == kernel.address + offset as u64) {
            results = dwords(load.bytes.start, load.bytes.end - load.bytes.start);
        } else if name.starts_with("global_load_") {
            results = registers.load(&instruction).unwrap_or_default();
        } else if is_plain && ARITHMETIC.iter().any(|it| operation.starts_with(it)) {
            for (index, _) in instruction.operands().enumerate().filter(|(_, operand)| operand.read) {
                if let Some(Held::Bytes { offset, .. }) = registers.get(&instruction, index, 0) {
                    computed.push(offset);
                }
            }
        } else if is_plain {
            results.extend(registers.unpack(&instruction, operation));
        }
        registers.write(&instruction, results);
        offset += instruction.size();
    }
    computed
}

fn dwords(start: u64, size: u64) -> Vec<Held> {
    (0..size).step_by(4).map(|at| Held::Bytes { offset: start + at, count: (size - at).min(4) }).collect()
}

impl Registers {
    fn get(&self, instruction: &Instruction, operand: usize, dword: u16) -> Option<Held> {
        match instruction.operand(operand)? {
            Value::Registers(it) if dword < it.count => self.0.get(&(it.file as u8, it.first + dword)).copied(),
            _ => instruction.constant(operand).filter(|_| dword == 0).map(|it| Held::Constant(it.cast_unsigned())),
        }
    }

    fn constant(&self, instruction: &Instruction, operand: usize) -> Option<u64> {
        if let Held::Constant(value) = self.get(instruction, operand, 0)? { Some(value) } else { None }
    }

    /// Forgets all that `instruction` writes, and puts `results` in its first operand.
    fn write(&mut self, instruction: &Instruction, results: Vec<Held>) {
        for operand in instruction.operands().filter(|operand| operand.written) {
            let Value::Registers(registers) = operand.value else { continue };
            for number in registers.range() {
                self.0.remove(&(registers.file as u8, number));
            }
        }
        if let Some(Value::Registers(to)) = instruction.operand(0) {
            self.0.extend(to.range().map(|number| (to.file as u8, number)).zip(results));
        }
    }

    /// A vector load, which compilers use for arguments that are not whole dwords.
    fn load(&self, instruction: &Instruction) -> Option<Vec<Held>> {
        let size = match instruction.mnemonic().strip_prefix("global_load_")? {
            "ubyte" | "sbyte" | "u8" | "i8" => 1,
            "ushort" | "sshort" | "u16" | "i16" => 2,
            "dword" | "b32" => 4,
            "dwordx2" | "b64" => 8,
            "dwordx3" | "b96" => 12,
            "dwordx4" | "b128" => 16,
            _ => return None,
        };
        (self.get(instruction, 2, 0)? == Held::Segment && !instruction.to_string().contains("scale_offset"))
            .then_some(())?;
        let start = self.constant(instruction, 1)?.checked_add_signed(instruction.immediate().unwrap_or(0))?;
        u32::try_from(start).is_ok().then(|| dwords(start, size))
    }

    /// The low dword of the result of a move, a shift to the right or the extraction of a field.
    fn unpack(&self, instruction: &Instruction, operation: &str) -> Option<Held> {
        let is_scalar = instruction.mnemonic().starts_with("s_");
        let (source, bits) = match operation.split('_').next()? {
            "mov" if operation.starts_with("mov_b32") => return self.get(instruction, 1, 0),
            "sext" => (1, 0),
            "lshr" | "ashr" if is_scalar => (1, self.constant(instruction, 2)?),
            "lshrrev" | "ashrrev" => (2, self.constant(instruction, 1)?),
            // The scalar form has the width in the same operand.
            "bfe" => (1, self.constant(instruction, 2)? % 64),
            _ => return None,
        };
        let held = self.get(instruction, source, u16::try_from(bits / 32).ok()?)?;
        let (Held::Bytes { offset, count }, skipped) = (held, bits % 32 / 8) else { return None };
        // Whatever the width of a field, its lowest byte is there.
        (skipped < count).then(|| Held::Bytes { offset: offset + skipped, count: 1 })
    }
}
