//! What kind of work an opcode does, and where it sends control.

/// The unit that an instruction occupies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Class {
    /// MFMA, WMMA and their sparse forms.
    Matrix,
    /// Other vector arithmetic.
    Vector,
    /// Scalar arithmetic, messages and modes.
    Scalar,
    /// Scalar loads, stores and cache control.
    ScalarMemory,
    /// Global, flat, buffer and image memory.
    Memory,
    /// The `scratch_` instructions. Older processors reach scratch through buffer instructions.
    Scratch,
    /// LDS and lane permutes.
    Lds,
    /// Waits for counters and barriers.
    Wait,
    /// Branches, calls, traps and the end of the program.
    Control,
    /// No-ops, scheduling hints and vector prefetches.
    Hint,
    /// Graphics exports.
    Export,
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

impl Class {
    pub(super) fn of(mnemonic: &str) -> Self {
        let (unit, name) = mnemonic.split_once(['_']).unwrap_or((mnemonic, ""));
        match unit {
            "v" if starts_with_any(name, &["mfma", "smfmac", "wmma", "swmmac"]) => Self::Matrix,
            "v" if name.starts_with("nop") => Self::Hint,
            "v" if name == "illegal" => Self::Control,
            "v" => Self::Vector,
            "s" if Flow::of(mnemonic) != Flow::Next => Self::Control,
            "s" => Self::of_scalar(name),
            "scratch" => Self::Scratch,
            "ds" | "lds" => Self::Lds,
            "exp" | "export" => Self::Export,
            _ if name.starts_with("prefetch") => Self::Hint,
            _ => Self::Memory,
        }
    }

    fn of_scalar(name: &str) -> Self {
        const HINTS: &[&str] = &["nop", "delay_alu", "clause", "inst_prefetch", "set_inst_prefetch", "prefetch_inst"];
        const MEMORY: &[&str] = &["load", "store", "buffer", "scratch", "atomic", "dcache", "prefetch", "atc", "gl1"];
        if starts_with_any(name, HINTS) || matches!(name, "wait_alu" | "waitcnt_depctr" | "set_vgpr_msb" | "version") {
            Self::Hint
        } else if starts_with_any(name, &["wait", "barrier"]) {
            Self::Wait
        } else if starts_with_any(name, MEMORY) {
            Self::ScalarMemory
        } else {
            Self::Scalar
        }
    }
}

/// What an instruction is counted as: its class, or a global load of one size in bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Kind(u8);

impl Kind {
    pub const CLASSES: usize = Class::Export as usize + 1;
    pub const COUNT: usize = 32;

    pub fn of(class: Class, action: Action) -> Self {
        match action {
            Action::Load(size) if class == Class::Memory => Self(Class::Export as u8 + 1 + size),
            _ => Self(class as u8),
        }
    }

    /// The classes come first.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// Where control goes after an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// To the branch target.
    Jump,
    /// To the branch target or the next instruction.
    Branch,
    /// To the branch target, and back.
    Call,
    /// To the address in a register: a return, a tail call or a long jump.
    IndirectJump,
    /// To the address in a register, and back.
    IndirectCall,
    /// To the trap handler, which may or may not come back.
    Trap,
    /// Nowhere: the wave ends.
    End,
    /// Nowhere: this is padding, or faults on purpose.
    Illegal,
}

impl Flow {
    pub(super) fn of(mnemonic: &str) -> Self {
        match mnemonic {
            "s_branch" | "s_add_pc_i64" => Self::Jump,
            "s_call_b64" | "s_call_i64" => Self::Call,
            "s_swappc_b64" | "s_swap_pc_i64" => Self::IndirectCall,
            "s_setpc_b64" | "s_set_pc_i64" | "s_cbranch_join" | "s_cbranch_g_fork" => Self::IndirectJump,
            "s_trap" => Self::Trap,
            "s_code_end" | "v_illegal" => Self::Illegal,
            _ if !mnemonic.starts_with('s') => Self::Next,
            _ if starts_with_any(mnemonic, &["s_cbranch", "s_subvector_loop"]) => Self::Branch,
            _ if mnemonic.starts_with("s_rfe") => Self::IndirectJump,
            _ if mnemonic.starts_with("s_endpgm") => Self::End,
            _ => Self::Next,
        }
    }
}

/// The opcodes that the analyses must tell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Other,
    Move,
    MoveImmediate,
    GetPc,
    AddToPc,
    /// On the low half of an address, or on all of it.
    Add,
    Subtract,
    /// On the high half.
    AddCarry,
    SubtractBorrow,
    SignExtend,
    Absolute,
    /// A scalar load, or a vector load from global memory, of this many bytes.
    Load(u8),
    ReadLane,
    WriteLane,
    /// Either half of a 64-bit operand may go unused.
    Packed,
    SetBanks,
    AllocateVgprs,
    Sleep,
}

impl Action {
    /// Whether its result may be worth knowing.
    pub(super) fn computes(self) -> bool {
        use Action::*;
        matches!(
            self,
            Move | MoveImmediate
                | GetPc
                | Add
                | Subtract
                | AddCarry
                | SubtractBorrow
                | SignExtend
                | Absolute
                | ReadLane
        )
    }

    pub(super) fn of(mnemonic: &str) -> Self {
        match mnemonic {
            "s_mov_b32" | "s_mov_b64" => Self::Move,
            "s_movk_i32" => Self::MoveImmediate,
            "s_getpc_b64" | "s_get_pc_i64" => Self::GetPc,
            "s_add_pc_i64" => Self::AddToPc,
            "s_add_u32" | "s_add_i32" | "s_add_co_u32" | "s_add_co_i32" | "s_add_nc_u64" => Self::Add,
            "s_sub_u32" | "s_sub_co_u32" => Self::Subtract,
            "s_addc_u32" | "s_add_co_ci_u32" => Self::AddCarry,
            "s_subb_u32" | "s_sub_co_ci_u32" => Self::SubtractBorrow,
            "s_sext_i32_i16" => Self::SignExtend,
            "s_abs_i32" => Self::Absolute,
            "v_readlane_b32" => Self::ReadLane,
            "v_writelane_b32" => Self::WriteLane,
            "s_set_vgpr_msb" => Self::SetBanks,
            "s_alloc_vgpr" => Self::AllocateVgprs,
            "s_sleep" | "s_sleep_var" => Self::Sleep,
            _ if mnemonic.starts_with("v_pk_") => Self::Packed,
            _ => {
                let loads = ["s_load_", "global_load_", "flat_load_", "buffer_load_"];
                let kind = loads.iter().find_map(|load| mnemonic.strip_prefix(load));
                kind.and_then(load_size).map_or(Self::Other, Self::Load)
            }
        }
    }
}

/// From the end of a load's mnemonic, such as `lds_dwordx4` or `d16_hi_u8`.
fn load_size(kind: &str) -> Option<u8> {
    kind.rsplit('_').find_map(|word| match word {
        "ubyte" | "sbyte" | "u8" | "i8" | "b8" => Some(1),
        "ushort" | "sshort" | "short" | "u16" | "i16" | "b16" => Some(2),
        "dword" | "b32" => Some(4),
        "dwordx2" | "b64" => Some(8),
        "dwordx3" | "b96" => Some(12),
        "dwordx4" | "b128" => Some(16),
        "dwordx8" | "b256" => Some(32),
        "dwordx16" | "b512" => Some(64),
        _ => None,
    })
}

/// Special registers that an opcode uses without a field for them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the registers' own names")]
pub struct Implicit {
    pub vcc: bool,
    pub exec: bool,
    pub scc: bool,
    pub m0: bool,
}

/// What an opcode does beyond its operands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Effects {
    /// It may read memory.
    pub loads: bool,
    /// It may write memory.
    pub stores: bool,
    /// What it reads.
    pub reads: Implicit,
    /// What it writes.
    pub writes: Implicit,
}

impl Effects {
    pub(super) fn add(&mut self, effect: &str) {
        let registers = if effect.starts_with('<') { &mut self.reads } else { &mut self.writes };
        match effect.trim_start_matches(['<', '>']) {
            "load" => self.loads = true,
            "store" => self.stores = true,
            "vcc" => registers.vcc = true,
            "exec" => registers.exec = true,
            "scc" => registers.scc = true,
            "m0" => registers.m0 = true,
            _ => {}
        }
    }
}
