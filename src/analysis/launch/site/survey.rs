//! Which kernels a function may launch, from a search of its bytes. That takes a hundredth of the time of a walk.

use std::{ops::Range, rc::Rc};

use foldhash::HashMap;

use super::Kernels;
use crate::{
    analysis::launch::{
        calls::{Callee, Callees},
        image::{Functions, Image, Import},
        machine::{Abi, Sought},
    },
    base::bytes,
};

/// How many calls away from a launch the choice of its kernel is looked for.
const CHOICE_DEPTH: usize = 2;
/// How much is searched of a function that no table lists, as none does a leaf on Windows.
const UNLISTED_LENGTH: u64 = 1024;
/// A function that is longer than this does more than choose a kernel, and would not be followed to its end.
const MAX_CHOOSER_LENGTH: u64 = 1 << 16;

/// What the bytes of one function refer to. Some may only look as if they did.
#[derive(Default)]
pub(super) struct Survey {
    /// A handle for each mention of a kernel or its stub.
    pub named: Vec<u64>,
    /// The other code that it calls or points at.
    callees: Vec<u64>,
    /// How many launches it starts.
    launches: usize,
    /// How many calls it has of a stub, or of the runtime as an inlined stub makes them.
    stubs: usize,
    /// Whether a part of it is outlined, and so was not searched.
    pub is_partial: bool,
    /// Whether the search may have run on into the next function.
    has_unknown_end: bool,
}

/// A function that has a launch.
pub(super) struct Launcher {
    pub function: Range<u64>,
    /// The handles of the kernels that it names, or that its `choosers` do.
    pub kernels: Vec<u64>,
    /// Whether it launches kernels that the search did not show.
    pub has_others: bool,
    /// The functions that may choose a kernel for it.
    pub choosers: Vec<u64>,
    /// Whether one of those is seen to name a kernel.
    pub has_chooser: bool,
    /// Whether it has more launches than kernels of its own, so that its caller may hand it one.
    pub takes_kernel: bool,
}

pub(super) struct Surveyor<'a> {
    image: &'a Image<'a>,
    abi: &'static Abi,
    functions: &'a Functions<'a>,
    kernels: &'a Kernels,
    thunks: Callees<'a>,
    callees: HashMap<u64, Rc<Survey>>,
}

impl<'a> Surveyor<'a> {
    pub fn new(image: &'a Image<'a>, abi: &'static Abi, functions: &'a Functions<'a>, kernels: &'a Kernels) -> Self {
        Self { image, abi, functions, kernels, thunks: Callees::new(image, abi), callees: HashMap::default() }
    }

    pub fn launcher(&mut self, function: Range<u64>) -> Launcher {
        let Survey { named, callees, launches, stubs, is_partial, .. } = self.survey(&function);
        let mut launcher = Launcher {
            function,
            has_others: is_partial || stubs > 0 && named.is_empty(),
            takes_kernel: launches > named.len(),
            kernels: named,
            choosers: Vec::new(),
            has_chooser: false,
        };
        // A launch with no stub, called or inlined, goes through a pointer, or shares its last instructions with another.
        if launches > stubs || is_partial {
            for callee in callees {
                self.add_choices(callee, CHOICE_DEPTH, &mut launcher);
            }
        }
        launcher
    }

    /// Gives whether the function at `address` may choose a kernel.
    fn add_choices(&mut self, address: u64, depth: usize, launcher: &mut Launcher) -> bool {
        let survey = self.callee(address);
        if survey.launches > 0 {
            return false;
        }
        let mut chooses = !survey.named.is_empty() || survey.is_partial;
        launcher.kernels.extend(&survey.named);
        launcher.has_chooser |= !survey.named.is_empty() && !survey.has_unknown_end;
        launcher.has_others |= survey.is_partial;
        if depth > 1 {
            for &callee in &survey.callees {
                chooses |= self.add_choices(callee, depth - 1, launcher);
            }
        }
        if chooses {
            launcher.choosers.push(address);
        }
        chooses
    }

    fn callee(&mut self, address: u64) -> Rc<Survey> {
        if let Some(known) = self.callees.get(&address) {
            return known.clone();
        }
        let survey = match (self.functions)(address) {
            Some(function) if function.start == address && function.end.wrapping_sub(address) <= MAX_CHOOSER_LENGTH => {
                self.survey(&function)
            }
            Some(_) => Survey::default(),
            None => {
                let named = self.survey(&(address..address.saturating_add(UNLISTED_LENGTH))).named;
                Survey { named, has_unknown_end: true, ..Survey::default() }
            }
        };
        self.callees.entry(address).or_insert(Rc::new(survey)).clone()
    }

    pub fn survey(&mut self, function: &Range<u64>) -> Survey {
        let Self { image, abi, kernels, thunks, .. } = self;
        let code = bytes::head(image.code(function.start).unwrap_or_default(), function.end - function.start);
        let mut survey = Survey::default();
        (abi.find_calls)(image, function.start, code, 0..code.len(), Sought::Addresses, &mut |call| {
            if function.contains(&call.target) {
                return;
            }
            let address = match thunks.at(call.target) {
                Callee::Function(address) => address,
                Callee::Outlined { then } => {
                    survey.is_partial = true;
                    then.unwrap_or(call.target)
                }
            };
            if let Some(handle) = kernels.named_by(address) {
                survey.named.push(handle);
                survey.stubs += usize::from(kernels.handle_of_stub(address).is_some());
                return;
            }
            match image.import_at(address) {
                Some(Import::PushCallConfiguration) => survey.launches += 1,
                Some(Import::LaunchKernel) => survey.stubs += 1,
                None if image.code(address).is_some() => survey.callees.push(address),
                _ => {}
            }
        });
        if image.has_fixed_address() {
            // A program that is not position-independent may spell an address out.
            let numbers = code.array_windows().map(|bytes| u64::from(u32::from_le_bytes(*bytes)));
            survey.named.extend(numbers.filter(|number| kernels.is_handle(*number)));
        }
        survey.callees.sort_unstable();
        survey.callees.dedup();
        survey
    }
}
