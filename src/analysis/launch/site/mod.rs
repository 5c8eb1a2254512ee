//! Sizes from the places where host code launches a kernel.
//!
//! A stub never touches an argument that is passed by reference or left on the stack. The function with the
//! `kernel<<<...>>>(...)` does: it builds the argument in its own frame. [`walk`] follows every path through such a
//! function, and [`extent`] measures each argument by its stores and its neighbours.

mod extent;
mod kernels;
mod record;
mod walk;

use std::ops::Range;

pub(super) use extent::SiteArgument;
use foldhash::{HashMap, HashSet};
pub(super) use kernels::Kernels;
use rayon::prelude::*;
use walk::{Reach, Walked, Walker};

use super::{
    calls::{self, Callee, Callees},
    image::{Functions, Image, Import},
    machine::{Abi, Call, Sought},
};
use crate::base::bytes;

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
    /// Each function that has a launch, with the kernels that it launches, or none if it may launch any.
    known: Vec<(Range<u64>, Vec<u64>)>,
    /// Where the launches begin that no unwind table puts in a function.
    outside: Vec<u64>,
}

impl<'a> Launchers<'a> {
    pub fn find(image: &'a Image<'a>, abi: &'static Abi, kernels: &Kernels) -> Self {
        let functions = image.functions();
        let is_start = |target| image.import_at(target) == Some(Import::PushCallConfiguration);
        let is_launch = |target| is_start(target) || image.import_at(target) == Some(Import::LaunchKernel);
        let calls = calls::find(image, abi, Sought::Calls, is_launch);
        let (mut launchers, outside) = callers(image, &functions, &calls);
        launchers.retain(|function| kernels.handle_of_stub(function.start).is_none());

        let with_names = |callees: &mut Callees, function: Range<u64>| {
            let code = bytes::head(image.code(function.start).unwrap_or_default(), function.end - function.start);
            let (mut named, mut launches, mut direct) = (Vec::new(), 0, 0);
            (abi.find_calls)(image, function.start, code, 0..code.len(), Sought::Addresses, &mut |call| {
                if let Callee::Function(address) = callees.at(call.target) {
                    named.extend(kernels.named_by(address));
                    launches += usize::from(is_start(address));
                    let is_stub = kernels.handle_of_stub(address).is_some();
                    direct += usize::from(is_stub || image.import_at(address) == Some(Import::LaunchKernel));
                }
            });
            // A launch with no stub, called or inlined, goes through a pointer, to any kernel.
            if launches > direct {
                named.clear();
            }
            (function, named)
        };
        let known = launchers.into_par_iter().map_init(|| Callees::new(image, abi), with_names).collect();
        let outside = outside.iter().filter(|call| is_start(call.target)).map(|call| call.next).collect();
        Self { image, abi, functions, known, outside }
    }

    /// Reads the launches of the kernels that `kernels` wants.
    pub fn read(&self, kernels: &Kernels) -> Sites {
        let mut sites = Sites::default();
        let walker = || Walker::new(self.image, self.abi, &self.functions, kernels, Reach::OwnCode);
        let walked: Vec<_> = self.outside.par_iter().map_init(walker, |walker, at| walker.launch_from(*at)).collect();
        for walked in walked {
            add(&mut sites, walked);
        }

        let may_launch =
            |named: &[u64]| named.is_empty() || named.iter().any(|handle| kernels.wanted(*handle).is_some());
        let functions = self.known.iter().filter(|(_, named)| may_launch(named)).map(|(function, _)| function.clone());
        let indirect = self.walk(functions.collect(), kernels, Reach::OwnCode, &mut sites);
        // A kernel that is launched through a pointer was chosen by a function that the launcher calls, or by its caller.
        let indirect = self.walk(indirect, kernels, Reach::Callees, &mut sites);
        if !indirect.is_empty() && kernels.any_wanted(|handle| !sites.contains_key(&handle)) {
            let launchers: HashSet<u64> = indirect.iter().map(|function| function.start).collect();
            let calls = calls::find(self.image, self.abi, Sought::Jumps, |target| launchers.contains(&target));
            let (mut functions, outside) = callers(self.image, &self.functions, &calls);
            // On Windows, no table lists a function that only sets a few registers and jumps.
            for call in outside {
                let aligned = call.next.saturating_sub(1) / FUNCTION_ALIGNMENT * FUNCTION_ALIGNMENT;
                functions.extend([aligned..call.next, aligned.saturating_sub(FUNCTION_ALIGNMENT)..call.next]);
            }
            self.walk(functions, kernels, Reach::Launchers(&launchers), &mut sites);
        }
        sites
    }

    /// Reads the launches of `functions`, and gives those of them that launch a kernel which they do not name.
    fn walk(&self, functions: Vec<Range<u64>>, kernels: &Kernels, reach: Reach, sites: &mut Sites) -> Vec<Range<u64>> {
        let spare = SPARE_STEPS.min(SHARED_SPARE_STEPS / (functions.len() as u64 + 1));
        let walk = |walker: &mut Walker, function: &Range<u64>| {
            walker.function(
                self.with_handlers(function.clone()),
                spare + STEPS_PER_BYTE * (function.end - function.start),
            )
        };
        let walker = || Walker::new(self.image, self.abi, &self.functions, kernels, reach);
        let walked: Vec<_> = functions.par_iter().map_init(walker, walk).collect();
        let mut indirect = Vec::new();
        for (function, walked) in functions.into_iter().zip(walked) {
            if walked.launches_unknown_kernel {
                indirect.push(function);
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
