//! What a walk does when control leaves a function: follow it, or pass over it.

use super::{Body, Key, Paths, Purpose, Reach, Walker, add};
use crate::analysis::launch::{
    calls::Callee,
    image::Import,
    machine::{Register, Value},
    site::record::{Constructor, Launch, Setup},
};

/// Deeper than a launcher, a copy constructor, and those of its members and theirs.
const MAX_DEPTH: usize = 6;
/// The steps that one call gets, with all that it calls.
const CALL_STEPS: u64 = 12_000;

impl Walker<'_> {
    /// Makes a call that returns to `next`. Gives whether the machine's path goes on from there.
    pub(super) fn call(&mut self, paths: &mut Paths, target: Value, next: u64) -> bool {
        // Outlined code may be a part of the prologue.
        let is_outlined =
            target.constant().is_some_and(|it| matches!(self.callees.at(it), Callee::Outlined { then: None }));
        if paths.depth == 0 && !is_outlined {
            self.note_body(self.machine.abi.return_address_size);
        }
        // A number that leads to no code is left from before a call that was passed over.
        let image = self.machine.image;
        let Some(target) = target.constant().filter(|it| image.code(*it).is_some() || image.import_at(*it).is_some())
        else {
            // The first unknown function that a launch calls is taken for its stub.
            if self.purpose.setup.as_ref().is_some_and(|setup| setup.depth == paths.depth) {
                self.purpose = Purpose::default();
                self.launches_unknown_kernel = true;
            }
            self.pass_over();
            return true;
        };
        let function = match self.callees.at(target) {
            Callee::Outlined { .. } if paths.depth < MAX_DEPTH => return self.follow(paths, target, next, true),
            Callee::Outlined { .. } => target,
            Callee::Function(function) => function,
        };
        if let Some(import) = self.machine.image.import_at(function) {
            return self.import(paths, import, next);
        }
        if self.is_worth_following(paths, function) {
            return self.follow(paths, function, next, false);
        }
        self.pass_over();
        true
    }

    fn is_worth_following(&mut self, paths: &Paths, function: u64) -> bool {
        if let Some(handle) = self.kernels.handle_of_stub(function) {
            match &mut self.purpose.setup {
                Some(setup) if self.kernels.wanted(handle).is_some() => setup.calls_stub = true,
                _ => self.purpose = Purpose::default(),
            }
            return self.purpose.setup.is_some() && paths.depth < MAX_DEPTH;
        }
        let is_in_launch = self.purpose.setup.is_some();
        let is_wanted = match self.reach {
            // A callee that is not given the address of an object does not build it.
            _ if is_in_launch => !self.stack_arguments().is_empty(),
            Reach::Choosers(choosers) => choosers.contains(&function),
            Reach::Launchers(launchers) => self.purpose.kernel.is_some() && launchers.contains(&function),
        };
        is_wanted && paths.depth < MAX_DEPTH && !self.fruitless.contains(&(function, is_in_launch))
    }

    /// Follows every path through a callee, or passes over it if that fails. The paths that return wait at `next`.
    fn follow(&mut self, paths: &mut Paths, function: u64, next: u64, is_outlined: bool) -> bool {
        let (before, launches) = (self.copy_path(), self.launches.len());
        let was_in_launch = self.purpose.setup.is_some();
        let pointers = self.stack_arguments();
        if !is_outlined {
            pointers.iter().for_each(|address| self.frame.escape(*address));
        }
        let object = self.machine.argument(0).on_stack();
        let place = object.map(|start| start..pointers.into_iter().filter(|it| *it > start).min().unwrap_or(u64::MAX));
        let kept = self.machine.steps.saturating_sub(CALL_STEPS);
        self.machine.steps -= kept;
        self.machine.state.counter = function;
        let end = (self.functions)(function).map_or(0, |function| function.end);
        let mut inner = Paths { depth: paths.depth + 1, return_address: next, end, ..Paths::default() };
        self.explore(&mut inner);
        self.machine.steps += kept;

        // A path that ran on after a call which never returns may come back with any stack.
        let abi = self.machine.abi;
        let stack = before.state.get(abi.stack_pointer).on_stack().map(|it| it.wrapping_add(abi.return_address_size));
        inner.returned.retain(|key, _| is_outlined || key.stack == stack);
        let has_launched = self.launches.len() > launches;
        let has_chosen = inner.returned.keys().any(|key| key.kernel != before.purpose.kernel);
        let is_of_use = was_in_launch || is_outlined || has_chosen || has_launched;
        if inner.is_partial || !is_of_use || inner.returned.is_empty() && !is_outlined {
            self.frame.is_partial |= has_launched && inner.is_partial && !was_in_launch;
            if !has_launched && !matches!(self.reach, Reach::Launchers(_)) {
                self.fruitless.insert((function, was_in_launch));
            }
            self.switch_to(*before);
            if has_launched {
                self.purpose = Purpose::default();
            }
            self.pass_over();
            return true;
        }
        for (key, mut path) in inner.returned {
            if !is_outlined {
                path.state.memory.forget_below(key.stack.unwrap_or(0));
                for register in abi.argument_registers.iter().map(|number| Register(*number)) {
                    if !abi.result_registers.contains(&register) {
                        path.state.set(register, Value::Unknown);
                    }
                }
                if let Some(setup) = &mut path.purpose.setup {
                    let time = before.state.time..path.state.time;
                    setup.constructors.extend(place.clone().map(|place| Constructor { place, time }));
                    setup.last_call_time = path.state.time;
                }
            }
            if next != paths.end {
                add(&mut paths.pending, Key { address: next, ..key }, path);
            }
        }
        false
    }

    /// Ends a path at its function's return.
    pub(super) fn leave(&mut self, paths: &mut Paths) {
        if paths.depth > 0 {
            self.park(&mut paths.returned, 0);
        }
    }

    pub(super) fn jump(&mut self, paths: &mut Paths, from: u64, to: u64) {
        if let Some(import) = self.machine.image.import_at(to) {
            if self.import(paths, import, paths.return_address) {
                self.leave(paths);
            }
            return;
        }
        if self.kernels.handle_of_stub(to).is_some() && !self.is_worth_following(paths, to) {
            self.pass_over();
            return self.leave(paths);
        }
        if self.leaves(paths, to) {
            if let Callee::Function(function) = self.callees.at(to)
                && self.is_worth_following(paths, function)
            {
                self.machine.state.memory.clear();
                self.follow(paths, function, paths.end, false);
            }
            return;
        }
        // Every loop has a jump or a branch back. Only a launch runs one more than once.
        let is_repeated = to <= from && self.purpose.setup.is_none() && !self.visit(paths, from);
        if !is_repeated {
            self.park(&mut paths.pending, to);
        }
    }

    /// Ends a path at a `switch`, or at a tail call through a pointer.
    pub(super) fn jump_anywhere(&mut self, paths: &mut Paths) {
        paths.is_partial = true;
        self.frame.lose_track(self.site());
        self.launches_unknown_kernel |= self.purpose.setup.is_some();
        if paths.depth == 0 && self.machine.stack_pointer() != Some(self.machine.abi.entry_stack()) {
            // A call may come before the frame is complete, as a profiler's does. The cases of a `switch` have this one.
            self.body.take_if(|body| Some(body.stack_pointer) > self.machine.stack_pointer());
            self.note_body(0);
        }
    }

    /// Learns the frame of the first function at a call, for which `pushed` bytes have just gone on the stack.
    fn note_body(&mut self, pushed: u64) {
        let Some(stack_pointer) = self.machine.stack_pointer().map(|it| it.wrapping_add(pushed)) else { return };
        let (state, abi) = (&self.machine.state, self.machine.abi);
        let frame_pointer = state.get(abi.frame_pointer).on_stack().map_or(Value::Unknown, Value::Stack);
        let body = self.body.get_or_insert_with(|| {
            let saved = state.memory.from(stack_pointer).iter().filter(|cell| cell.value == Value::Preserved);
            Body { stack_pointer, frame_pointer, saved_registers: saved.copied().collect() }
        });
        // Some calls have arguments pushed below the frame.
        body.stack_pointer = body.stack_pointer.max(stack_pointer);
        if body.frame_pointer != frame_pointer {
            body.frame_pointer = Value::Unknown;
        }
    }

    /// The stack addresses that are in the argument registers.
    fn stack_arguments(&self) -> Vec<u64> {
        let registers =
            self.machine.abi.argument_registers.iter().chain(self.machine.abi.result_address_register.iter());
        registers.filter_map(|number| self.machine.state.get(Register(*number)).on_stack()).collect()
    }

    /// Passes over a call of a function that may do anything with the addresses that it can reach.
    fn pass_over(&mut self) {
        let state = &self.machine.state;
        let mut handed_on = self.stack_arguments();
        if let Some(setup) = &mut self.purpose.setup {
            if let Some(&lowest) = handed_on.iter().min() {
                let new = state.memory.from(lowest).iter().filter(|cell| cell.time > setup.start_time);
                handed_on.extend(new.filter_map(|cell| cell.value.on_stack()));
            }
            let used = handed_on.iter().filter(|address| self.copied_to != Some(**address));
            setup.uses.extend(used.map(|address| (*address, state.time)));
            setup.last_call_time = state.time;
        }
        for address in handed_on {
            self.frame.expose(address, self.site());
            // On AArch64, what `memcpy` has returned looks like the first argument of the next call.
            if self.copied_to != Some(address) {
                self.frame.escape(address);
            }
        }
        self.copied_to = None;
        self.machine.skip_call(Value::Unknown);
    }

    /// Does what an import does. Gives whether the path goes on.
    fn import(&mut self, paths: &mut Paths, import: Import, next: u64) -> bool {
        let mut result = Value::Unknown;
        match import {
            Import::PushCallConfiguration => {
                self.purpose.setup = None;
                if !self.visit(paths, next.wrapping_sub(1)) {
                    return false;
                }
                self.frame.begin_launch(next);
                let time = self.machine.state.time;
                // Outlined code starts a launch for its caller.
                let depth = paths.depth - usize::from(paths.depth > 0 && next == paths.return_address);
                let is_unoptimized = self.machine.image.code(next).is_some_and(self.machine.abi.is_unoptimized);
                let setup = Setup {
                    site: next,
                    depth,
                    is_unoptimized,
                    start_time: time,
                    last_call_time: time,
                    ..Setup::default()
                };
                (self.purpose.setup, result) = (Some(setup), Value::Constant(0));
            }
            Import::PopCallConfiguration => {
                let objects = [0, 1, 2, 3].map(|index| self.machine.argument(index).on_stack());
                if let Some(setup) = &mut self.purpose.setup {
                    setup.configuration.extend(objects.into_iter().flatten());
                }
            }
            Import::CopyMemory | Import::FillMemory => {
                let [to, from, length] = [0, 1, 2].map(|index| self.machine.argument(index));
                self.machine.effects.clear();
                let done = match import {
                    Import::CopyMemory => self.machine.copy(to, from, length),
                    _ => self.machine.fill(to, length),
                };
                if done.is_none() {
                    paths.is_partial = true;
                    return false;
                }
                self.note_effects(paths);
                (result, self.copied_to) = (to, to.on_stack());
            }
            Import::LaunchKernel => self.launch(),
            Import::NeverReturns => return false,
            _ => {
                self.pass_over();
                return true;
            }
        }
        self.machine.skip_call(result);
        true
    }

    fn launch(&mut self) {
        let setup = std::mem::take(&mut self.purpose).setup.filter(|setup| !setup.configuration.is_empty());
        let Some(handle) = self.machine.argument(0).constant() else {
            self.launches_unknown_kernel = true;
            return;
        };
        let array = self.machine.argument(self.machine.abi.array_argument).on_stack();
        let (Some(wanted), Some(array)) = (self.kernels.wanted(handle), array) else { return };
        let mut memory = self.machine.state.memory.clone();
        let slots = (0..wanted.len() as u64).map(|index| array.wrapping_add(8 * index));
        let arguments = slots.map(|slot| memory.load(slot, 8)?.on_stack()).collect();
        self.launches.push(Launch { handle, array, arguments, memory, setup });
    }
}
