//! Sizes from the places where host code launches a kernel.
//!
//! A stub never touches an argument that is passed by reference or left on the stack. The function with the
//! `kernel<<<...>>>(...)` does: it builds the argument in its own frame. [`walk`] follows every path through such a
//! function, and [`extent`] measures each argument by its stores and its neighbours.

mod extent;
mod kernels;
mod neighbour;
mod origins;
mod record;
mod survey;
mod walk;

use std::{ops::Range, sync::OnceLock};

pub(super) use extent::SiteArgument;
use foldhash::{HashMap, HashSet};
pub(super) use kernels::{Kernels, Wanted};
use rayon::prelude::*;
use survey::{Launcher, Survey, Surveyor};
use walk::{Reach, Walked, Walker};

use super::{
    calls,
    image::{Functions, Image, Import},
    machine::{Abi, Call, Sought},
};

/// The steps that a function gets for each byte of its code. Few take more than one.
const STEPS_PER_BYTE: u64 = 16;
/// The steps that it gets besides, for the functions that it calls.
const SPARE_STEPS: u64 = 30_000;
/// The most of those that all the functions of a file get together.
const SHARED_SPARE_STEPS: u64 = 100_000_000;
/// A function with more exception handlers than this has the rest left unread.
const MAX_HANDLERS: usize = 1024;
const FUNCTION_ALIGNMENT: u64 = 16;

/// For each kernel's handle, what each of its launches shows of its arguments.
pub(super) type Sites = HashMap<u64, Vec<Vec<SiteArgument>>>;

/// The code of a file that launches kernels.
pub(super) struct Launchers<'a> {
    image: &'a Image<'a>,
    abi: &'static Abi,
    functions: Functions<'a>,
    known: Vec<Launcher>,
    /// The functions that may choose a kernel for one of those.
    choosers: HashSet<u64>,
    /// The functions that call one which is handed its kernel.
    callers: OnceLock<Vec<(Range<u64>, Survey)>>,
    /// Where the launches begin that no unwind table puts in a function.
    outside: Vec<u64>,
}

impl<'a> Launchers<'a> {
    pub fn find(image: &'a Image<'a>, abi: &'static Abi, kernels: &Kernels) -> Self {
        let functions = image.functions();
        let is_start = |target| image.import_at(target) == Some(Import::PushCallConfiguration);
        // A function may call the runtime through a register, and then only its call of a stub shows.
        let is_launch = |target| match image.import_at(target) {
            Some(import) => matches!(import, Import::PushCallConfiguration | Import::LaunchKernel),
            None => kernels.handle_of_stub(target).is_some(),
        };
        let calls = calls::find(image, abi, Sought::Calls, is_launch);
        let (mut launchers, outside) = callers(image, &functions, &calls);
        launchers.retain(|function| kernels.handle_of_stub(function.start).is_none());

        let surveyor = || Surveyor::new(image, abi, &functions, kernels);
        let known: Vec<_> = launchers.into_par_iter().map_init(surveyor, Surveyor::launcher).collect();
        let choosers = known.iter().flat_map(|launcher| &launcher.choosers).copied().collect();
        let outside = outside.iter().filter(|call| is_start(call.target)).map(|call| call.next).collect();
        Self { image, abi, functions, known, choosers, callers: OnceLock::new(), outside }
    }

    /// Reads the launches of the kernels that `kernels` wants, in the functions that name them or call for their choice.
    pub fn read(&mut self, kernels: &Kernels) -> Sites {
        let (mut sites, reach) = (Sites::default(), Reach::Choosers(&self.choosers));
        let walker = || Walker::new(self.image, self.abi, &self.functions, kernels, reach);
        let walked: Vec<_> = self.outside.par_iter().map_init(walker, |walker, at| walker.launch_from(*at)).collect();
        for walked in walked {
            add(&mut sites, walked);
        }

        let launchers = self.known.iter().filter(|it| it.has_others || kernels.wants_any(&it.kernels));
        let indirect = self.walk(launchers.map(|it| it.function.clone()).collect(), kernels, reach, &mut sites);
        for launcher in &mut self.known {
            launcher.takes_kernel |= indirect.contains(&launcher.function.start);
        }
        sites
    }

    /// Reads the launches of those that are handed to a function which launches whatever it is given.
    pub fn read_handed_down(&self, kernels: &Kernels) -> Sites {
        let launchers: HashSet<u64> =
            self.known.iter().filter(|it| it.takes_kernel && !it.has_chooser).map(|it| it.function.start).collect();
        let callers = self.callers.get_or_init(|| self.callers_of(&launchers, kernels));
        let callers = callers.iter().filter(|(_, survey)| survey.is_partial || kernels.wants_any(&survey.named));
        let mut sites = Sites::default();
        self.walk(
            callers.map(|(function, _)| function.clone()).collect(),
            kernels,
            Reach::Launchers(&launchers),
            &mut sites,
        );
        sites
    }

    fn callers_of(&self, launchers: &HashSet<u64>, kernels: &Kernels) -> Vec<(Range<u64>, Survey)> {
        if launchers.is_empty() {
            return Vec::new();
        }
        let calls = calls::find(self.image, self.abi, Sought::Jumps, |target| launchers.contains(&target));
        let (mut functions, outside) = callers(self.image, &self.functions, &calls);
        // On Windows, no table lists a function that only sets a few registers and jumps.
        for call in outside {
            let aligned = call.next.saturating_sub(1) / FUNCTION_ALIGNMENT * FUNCTION_ALIGNMENT;
            functions.extend([aligned..call.next, aligned.saturating_sub(FUNCTION_ALIGNMENT)..call.next]);
        }
        let mut surveyor = Surveyor::new(self.image, self.abi, &self.functions, kernels);
        functions.into_iter().map(|function| (function.clone(), surveyor.survey(&function))).collect()
    }

    /// Reads the launches of `functions`, and gives the start of each that launches a kernel which it does not name.
    fn walk(&self, functions: Vec<Range<u64>>, kernels: &Kernels, reach: Reach, sites: &mut Sites) -> HashSet<u64> {
        let spare = SPARE_STEPS.min(SHARED_SPARE_STEPS / (functions.len() as u64 + 1));
        let walk = |walker: &mut Walker, function: &Range<u64>| {
            walker.function(
                self.with_handlers(function.clone()),
                spare + STEPS_PER_BYTE * (function.end - function.start),
            )
        };
        let walker = || Walker::new(self.image, self.abi, &self.functions, kernels, reach);
        let walked: Vec<_> = functions.par_iter().map_init(walker, walk).collect();
        let mut indirect = HashSet::default();
        for (function, walked) in functions.into_iter().zip(walked) {
            if walked.launches_unknown_kernel {
                indirect.insert(function.start);
            }
            add(sites, walked);
        }
        indirect
    }

    fn with_handlers(&self, mut function: Range<u64>) -> Range<u64> {
        let limit = function.start.saturating_add(self.image.mapped_length(function.start));
        for _ in 0..MAX_HANDLERS {
            let next = function.end.checked_next_multiple_of(FUNCTION_ALIGNMENT).and_then(&self.functions);
            match next.filter(|next| self.image.code(next.start).is_some_and(self.abi.is_handler)) {
                Some(handler) => function.end = handler.end.min(limit),
                None => break,
            }
        }
        function
    }
}

fn add(sites: &mut Sites, walked: Walked) {
    for (handle, arguments) in walked.launches {
        sites.entry(handle).or_default().push(arguments);
    }
}

/// The functions that make `calls`, none overlapping the one before, and the calls that are in no such function.
fn callers(image: &Image, functions: &Functions, calls: &[Call]) -> (Vec<Range<u64>>, Vec<Call>) {
    let (mut found, mut outside) = (Vec::<Range<u64>>::new(), Vec::new());
    let mut calls = calls.to_vec();
    calls.sort_unstable_by_key(|call| call.next);
    for call in calls {
        let (inside, last_end) = (call.next.wrapping_sub(1), found.last().map_or(0, |function| function.end));
        if inside < last_end {
            continue;
        }
        let is_sound = |function: &Range<u64>| {
            function.start >= last_end
                && function.contains(&inside)
                && function.end - function.start <= image.mapped_length(function.start)
        };
        match functions(inside).filter(is_sound) {
            Some(function) => found.push(function),
            None => outside.push(call),
        }
    }
    (found, outside)
}
