//! Follows every path through a function that launches kernels.
//!
//! Paths advance in the order of their addresses, so that those which meet can be joined. Outside a launch each branch is
//! taken both ways, once. Inside one, known conditions are obeyed, so that a loop which copies an argument runs to its end.

mod call;

use std::{collections::BTreeMap, mem, ops::Range};

use foldhash::{HashMap, HashSet};

use super::{
    extent::{self, SiteArgument},
    kernels::Kernels,
    record::{FrameUse, Launch, Setup},
};
use crate::analysis::launch::{
    calls::Callees,
    image::{Functions, Image},
    machine::{Abi, CALLER_STACK, Cell, Effect, Machine, SAME_FRAME, State, Step, Value},
};

/// The steps from the start of a launch to its end, where the function around it is not known.
const LAUNCH_STEPS: u64 = 2_000;
/// How often a launch may come to one unknown condition, as it does in a loop over an array of objects.
const MAX_VISITS: u8 = 32;
/// A path that has used the stack more often than this since its launch began is not building arguments.
const MAX_USES: usize = 4096;
/// More paths than any compiler's code has open at once.
const MAX_PENDING: usize = 1024;
/// Where the stack and frame pointers are taken to be when they are not known: too far from the rest to be compared with it.
const UNKNOWN_STACK: u64 = CALLER_STACK - 8 * SAME_FRAME;
const UNKNOWN_FRAME: u64 = CALLER_STACK - 4 * SAME_FRAME;

/// Which calls outside a launch are followed.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    /// Those of these functions, which may choose the kernel.
    Choosers(&'a HashSet<u64>),
    /// Those of these functions, which are told what to launch.
    Launchers(&'a HashSet<u64>),
}

pub struct Walked {
    /// The handle and the arguments of each launch.
    pub launches: Vec<(u64, Vec<SiteArgument>)>,
    pub launches_unknown_kernel: bool,
}

/// What a path is in the middle of.
#[derive(Clone, Default)]
struct Purpose {
    /// The kernel that it last named. Paths that have chosen different kernels are not joined.
    kernel: Option<u64>,
    setup: Option<Setup>,
}

#[derive(Clone)]
struct Path {
    state: State,
    purpose: Purpose,
}

/// Paths with the same key are joined.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    address: u64,
    site: Option<u64>,
    kernel: Option<u64>,
    stack: Option<u64>,
}

#[derive(Default)]
struct Visits {
    count: u8,
    /// Those of the last visitor.
    decisions: u32,
}

/// The paths through one call of one function.
#[derive(Default)]
struct Paths {
    pending: BTreeMap<Key, Box<Path>>,
    returned: BTreeMap<Key, Box<Path>>,
    visits: HashMap<Key, Visits>,
    /// How many calls deep it is.
    depth: usize,
    return_address: u64,
    /// The end of the function, where a call that never returns may be the last instruction.
    end: u64,
    /// Whether a path could not be followed to its end.
    is_partial: bool,
}

/// The frame of the first function, once its prologue has run.
struct Body {
    stack_pointer: u64,
    frame_pointer: Value,
    saved_registers: Vec<Cell>,
}

pub struct Walker<'a> {
    machine: Machine<'a>,
    callees: Callees<'a>,
    functions: &'a Functions<'a>,
    kernels: &'a Kernels,
    reach: Reach<'a>,
    /// The purpose of the path that the machine is on.
    purpose: Purpose,
    function: Range<u64>,
    /// For each byte of the function, whether a path has run it.
    covered: Vec<bool>,
    body: Option<Body>,
    frame: FrameUse,
    launches: Vec<Launch>,
    launches_unknown_kernel: bool,
    /// Where the last call copied to, if it was of `memcpy`.
    copied_to: Option<u64>,
    /// The callees that were followed in vain, and whether that was inside a launch.
    fruitless: HashSet<(u64, bool)>,
}

impl<'a> Walker<'a> {
    pub fn new(
        image: &'a Image<'a>,
        abi: &'static Abi,
        functions: &'a Functions<'a>,
        kernels: &'a Kernels,
        reach: Reach<'a>,
    ) -> Self {
        Self {
            machine: Machine::exploring(image, abi),
            callees: Callees::new(image, abi),
            functions,
            kernels,
            reach,
            purpose: Purpose::default(),
            function: 0..0,
            covered: Vec::new(),
            body: None,
            frame: FrameUse::default(),
            launches: Vec::new(),
            launches_unknown_kernel: false,
            copied_to: None,
            fruitless: HashSet::default(),
        }
    }

    pub fn function(&mut self, function: Range<u64>, steps: u64) -> Walked {
        self.covered = vec![false; usize::try_from(function.end.saturating_sub(function.start)).unwrap_or(0)];
        self.machine.enter(function.start, steps);
        let mut paths = Paths { end: function.end, ..Paths::default() };
        self.function = function;
        self.explore(&mut paths);
        // What no path reached is the cases of a `switch`, and the code that runs when an exception passes.
        let mut offset = 0;
        while let (Some(skipped), Some(body)) = (self.covered.iter().skip(offset).position(|it| !it), &self.body) {
            offset += skipped;
            let address = self.function.start + offset as u64;
            self.machine.resume(address, Value::Stack(body.stack_pointer), body.frame_pointer);
            for cell in &body.saved_registers {
                self.machine.state.memory.store(Cell { time: 0, ..*cell });
            }
            self.purpose = Purpose::default();
            self.explore(&mut paths);
            if self.covered.get(offset) != Some(&true) {
                break;
            }
        }
        self.frame.is_partial |= self.covered.contains(&false) || self.machine.steps == 0;
        self.finish()
    }

    /// Follows one launch from just after it has pushed its configuration.
    pub fn launch_from(&mut self, address: u64) -> Walked {
        self.machine.steps = LAUNCH_STEPS;
        self.machine.resume(address, Value::Stack(UNKNOWN_STACK), Value::Stack(UNKNOWN_FRAME));
        self.machine.state.set(self.machine.abi.result_registers[0], Value::Constant(0));
        self.purpose.setup = Some(Setup { site: address, ..Setup::default() });
        self.function = 0..0;
        self.frame.is_partial = true;
        self.explore(&mut Paths::default());
        self.finish()
    }

    fn finish(&mut self) -> Walked {
        let mut frame = mem::take(&mut self.frame);
        let mut launches = Vec::new();
        if !self.launches.is_empty() {
            frame.sort();
        }
        for launch in self.launches.drain(..) {
            let from_stub = self.kernels.wanted(launch.handle).unwrap_or_default();
            launches.push((launch.handle, extent::measure(&launch, from_stub, &frame, self.machine.abi)));
        }
        // A result must not depend on which functions this walker had before.
        self.fruitless.clear();
        (self.purpose, self.body, self.copied_to) = (Purpose::default(), None, None);
        Walked { launches, launches_unknown_kernel: mem::take(&mut self.launches_unknown_kernel) }
    }

    fn site(&self) -> Option<u64> {
        self.purpose.setup.as_ref().map(|setup| setup.site)
    }

    fn key(&self, address: u64) -> Key {
        Key { address, site: self.site(), kernel: self.purpose.kernel, stack: self.machine.stack_pointer() }
    }

    fn copy_path(&self) -> Box<Path> {
        Box::new(Path { state: self.machine.state.clone(), purpose: self.purpose.clone() })
    }

    fn switch_to(&mut self, path: Path) {
        (self.machine.state, self.purpose) = (path.state, path.purpose);
    }

    /// Takes the path off the machine, to go on later at `address`.
    fn park(&mut self, among: &mut BTreeMap<Key, Box<Path>>, address: u64) {
        let key = self.key(address);
        let path = Path { state: mem::take(&mut self.machine.state), purpose: mem::take(&mut self.purpose) };
        add(among, key, Box::new(path));
    }

    /// Follows the machine's path, and all that fork from it, to their ends.
    fn explore(&mut self, paths: &mut Paths) {
        loop {
            self.advance(paths);
            if self.machine.steps == 0 || paths.pending.len() > MAX_PENDING {
                paths.pending.clear();
                paths.is_partial = true;
                self.frame.is_partial |= paths.depth == 0;
            }
            let Some((_, path)) = paths.pending.pop_first() else { return };
            self.switch_to(*path);
        }
    }

    /// Whether the path is the first of its kind at `address`, or is on a later lap of a loop of known length.
    fn visit(&self, paths: &mut Paths, address: u64) -> bool {
        let decisions = self.purpose.setup.as_ref().map_or(0, |setup| setup.decisions);
        let visits = paths.visits.entry(Key { stack: None, ..self.key(address) }).or_default();
        if visits.count >= MAX_VISITS || visits.count > 0 && decisions <= visits.decisions {
            return false;
        }
        *visits = Visits { count: visits.count + 1, decisions };
        true
    }

    /// Runs the machine's path until it ends, or until another should go first.
    fn advance(&mut self, paths: &mut Paths) {
        let waiting = |paths: &Paths, after: u64| {
            let first = Key { address: after.saturating_add(1), ..Key::default() };
            paths.pending.range(first..).next().map_or(u64::MAX, |(key, _)| key.address)
        };
        let mut next_waiting = waiting(paths, self.machine.state.counter);
        loop {
            let address = self.machine.state.counter;
            if address >= next_waiting {
                return self.park(&mut paths.pending, address);
            }
            let Some(step) = self.step(paths) else {
                paths.is_partial = true;
                return self.frame.lose_track(self.site());
            };
            let next = self.machine.state.counter;
            match step {
                Step::Next => {}
                Step::Branch { taken: Some(taken), to }
                    if self.purpose.setup.is_some() || self.machine.is_probing() =>
                {
                    if let Some(setup) = &mut self.purpose.setup {
                        setup.decisions += 1;
                    }
                    if taken {
                        return self.park(&mut paths.pending, to);
                    }
                }
                Step::Branch { to, .. } => {
                    if let Some(setup) = &mut self.purpose.setup {
                        if !setup.forks.contains(&address) {
                            setup.forks.push(address);
                        } else {
                            // A loop may store more than the laps that are followed.
                            self.frame.lose_track(Some(setup.site));
                        }
                    }
                    if !self.visit(paths, address) {
                        return;
                    }
                    if !self.leaves(paths, to) {
                        add(&mut paths.pending, self.key(to), self.copy_path());
                    }
                    if to <= address {
                        return self.park(&mut paths.pending, next);
                    }
                    next_waiting = next_waiting.min(to);
                }
                Step::Jump(Value::Constant(to)) => return self.jump(paths, address, to),
                Step::Jump(_) => return self.jump_anywhere(paths),
                Step::Call(target) => {
                    if !self.call(paths, target, next) {
                        return;
                    }
                }
                Step::Return => return self.leave(paths),
                Step::Trap => return,
            }
            // One launch is all that is followed of an unknown function.
            if next == paths.end || paths.depth == 0 && self.function.is_empty() && self.purpose.setup.is_none() {
                return;
            }
        }
    }

    /// Whether a jump to `address` is a tail call of the first function that is of no interest.
    fn leaves(&self, paths: &Paths, address: u64) -> bool {
        paths.depth == 0
            && self.purpose.setup.is_none()
            && !self.function.contains(&address)
            && self.machine.stack_pointer() == Some(self.machine.abi.entry_stack())
    }

    /// Runs one instruction, and writes down its effects.
    fn step(&mut self, paths: &mut Paths) -> Option<Step> {
        let address = self.machine.state.counter;
        let step = self.machine.step()?;
        let offset = |address: u64| usize::try_from(address.wrapping_sub(self.function.start)).unwrap_or(usize::MAX);
        if let Some(bytes) = self.covered.get_mut(offset(address)..offset(self.machine.state.counter)) {
            bytes.fill(true);
        }
        if self.machine.stack_pointer().is_none() {
            self.machine.state.set(self.machine.abi.stack_pointer, Value::Stack(UNKNOWN_STACK));
        }
        self.note_effects(paths);
        Some(step)
    }

    fn note_effects(&mut self, paths: &mut Paths) {
        // What a stub does is known. It says nothing of its caller's objects, but for those that it copies from.
        if let Some(setup) = self.purpose.setup.as_mut().filter(|setup| setup.calls_stub) {
            for effect in &self.machine.effects {
                if let Effect::Read { address, .. } = effect
                    && setup.reads.len() < MAX_USES
                {
                    setup.reads.push((*address, self.machine.state.time));
                }
            }
            return;
        }
        let mut index = 0;
        while let Some(&effect) = self.machine.effects.get(index) {
            index += 1;
            self.frame.note(effect, self.site(), &self.machine);
            match (effect, &mut self.purpose.setup) {
                (Effect::Read { address, .. }, Some(setup)) => {
                    setup.uses.push((address, self.machine.state.time));
                    setup.reads.push((address, self.machine.state.time));
                }
                (Effect::Indexed(address), Some(setup)) => setup.uses.push((address, self.machine.state.time)),
                (Effect::Constant(value), _) if self.kernels.is_handle(value) => {
                    self.purpose.kernel = self.kernels.wanted(value).map(|_| value);
                }
                (Effect::Chose { register, between }, _) => {
                    for handle in between.into_iter().filter(|it| self.kernels.wanted(*it).is_some()) {
                        let mut path = self.copy_path();
                        path.state.set(register, Value::Constant(handle));
                        path.purpose.kernel = Some(handle);
                        add(&mut paths.pending, Key { kernel: Some(handle), ..self.key(path.state.counter) }, path);
                        self.purpose.kernel = None;
                    }
                }
                _ => {}
            }
        }
        self.purpose.setup.take_if(|setup| setup.uses.len() + setup.forks.len() > MAX_USES);
    }
}

/// Adds a path that is to go on at the key's address, or joins it with the one that waits there.
fn add(paths: &mut BTreeMap<Key, Box<Path>>, key: Key, mut path: Box<Path>) {
    let Some(waiting) = paths.get_mut(&key) else {
        path.state.counter = key.address;
        paths.insert(key, path);
        return;
    };
    waiting.state.join(&path.state);
    if let (Some(waiting), Some(setup)) = (&mut waiting.purpose.setup, path.purpose.setup) {
        waiting.join(setup);
    }
}
