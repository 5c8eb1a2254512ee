//! Finds the calls in a file's code, and what lies behind the linker's thunks.

use foldhash::HashMap;
use rayon::prelude::*;

use super::{
    image::Image,
    machine::{Abi, Call, Machine, Origin, Register, Sought, Step, Value},
};

/// More instructions than a chain of thunks or a run of outlined code has.
const SHORT_STEPS: u64 = 32;
/// How much code one worker searches at a time. A multiple of every instruction alignment.
const CHUNK: usize = 1 << 18;

/// What a call leads to.
#[derive(Clone, Copy)]
pub(super) enum Callee {
    /// The function or import at this address.
    Function(u64),
    /// A few instructions with no branch, which may be a part of the caller. They may end by jumping to an import.
    Outlined { then: Option<u64> },
}

/// Looks through thunks, each once.
pub(super) struct Callees<'image> {
    machine: Machine<'image>,
    known: HashMap<u64, Callee>,
}

impl<'image> Callees<'image> {
    pub fn new(image: &'image Image<'image>, abi: &'static Abi) -> Self {
        Self { machine: Machine::exploring(image, abi), known: HashMap::default() }
    }

    pub fn at(&mut self, target: u64) -> Callee {
        if !self.machine.image.code(target).is_some_and(self.machine.abi.may_be_thunk) {
            return Callee::Function(target);
        }
        *self.known.entry(target).or_insert_with(|| follow(&mut self.machine, target))
    }
}

fn follow(machine: &mut Machine, target: u64) -> Callee {
    machine.enter(target, SHORT_STEPS);
    let mut function = target;
    loop {
        match machine.step() {
            Some(Step::Next) => {}
            Some(Step::Jump(Value::Constant(to))) => {
                machine.state.counter = to;
                if is_as_entered(machine) {
                    function = to;
                } else if machine.abi.outlines && machine.image.import_at(to).is_some() {
                    return Callee::Outlined { then: Some(to) };
                }
            }
            Some(Step::Return | Step::Jump(_)) if machine.abi.outlines && function == target => {
                return Callee::Outlined { then: None };
            }
            _ => return Callee::Function(function),
        }
    }
}

/// Whether nothing has changed but the registers that a thunk may use.
fn is_as_entered(machine: &Machine) -> bool {
    let Machine { abi, state, .. } = machine;
    let is_passed = |number| state.get(Register(number)) == Value::Passed(Origin::Register(Register(number)));
    let is_kept = |number| {
        abi.volatile_registers.contains(&number)
            || Register(number) == abi.stack_pointer
            || state.get(Register(number)) == Value::Preserved
    };
    machine.stack_pointer() == Some(machine.abi.entry_stack())
        && state.memory.from(0).is_empty()
        && abi.argument_registers.iter().copied().all(is_passed)
        && (0..Register::GENERAL).all(is_kept)
}

/// The calls that end at a `wanted` function or import, with that as their target.
pub(super) fn find(image: &Image, abi: &'static Abi, sought: Sought, wanted: impl Fn(u64) -> bool + Sync) -> Vec<Call> {
    let mut chunks = Vec::new();
    for (address, code) in image.code_sections() {
        chunks
            .extend((0..code.len()).step_by(CHUNK).map(|start| (address, code, start..code.len().min(start + CHUNK))));
    }
    let search = |callees: &mut Callees, (address, code, within)| {
        let mut found = Vec::new();
        (abi.find_calls)(image, address, code, within, sought, &mut |call| {
            if let Callee::Function(target) | Callee::Outlined { then: Some(target) } = callees.at(call.target)
                && wanted(target)
            {
                found.push(Call { target, ..call });
            }
        });
        found
    };
    chunks.into_par_iter().map_init(|| Callees::new(image, abi), search).flatten_iter().collect()
}
