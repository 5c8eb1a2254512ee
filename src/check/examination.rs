//! The faults of all inputs, by library, and the one verdict that follows from them for each GPU.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Fault, Risk, Severity, Summary};
use crate::{
    Location,
    io::input::InputSummary,
    model::runtime::{Library, Release},
    target::Gpu,
};

/// Whether code runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// All of it does: no error touches the GPU, and everything was read.
    Runs,
    /// Some libraries, bundles or kernels do not, some GPUs get nothing, or some inputs could not be read.
    Partial,
    /// None of it does.
    Fails,
    /// Nothing is built for any GPU yet, and there are signs that code is compiled at run time.
    Unknown,
}

impl Verdict {
    /// The verdict on a whole, from those on its parts. Nothing at all does not run.
    pub(crate) fn of(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().reduce(|one, next| if one == next { one } else { Self::Partial }).unwrap_or(Self::Fails)
    }
}

/// The faults of one file or directory.
pub(crate) struct FileFaults {
    pub(crate) path: Location,
    pub(crate) faults: Vec<Fault>,
}

/// One library, and all that is wrong with it.
pub(crate) struct Examined {
    pub(crate) library: Library,
    /// The library's own faults, and those of the files in it if it is a directory.
    pub(crate) files: Vec<FileFaults>,
    pub(crate) risks: Vec<Risk>,
    /// The builds of the same code for other releases, where those had to be looked for.
    pub(crate) alternatives: Vec<Library>,
    /// It is for another major version of HIP than the one asked about, and one of those is for that version.
    pub(crate) is_passed_over: bool,
    /// For a split library, where the runtime looks for archives.
    pub(crate) search_paths: Vec<String>,
}

/// What the checks found.
pub(crate) struct Examination {
    pub(crate) libraries: Vec<Examined>,
    /// The faults that belong to no library.
    pub(crate) general: Vec<FileFaults>,
    pub(crate) summary: Summary,
    pub(crate) inputs: InputSummary,
    /// The positions of the budgets that applied to something.
    pub(crate) budgets_used: BTreeSet<usize>,
}

impl Fault {
    /// Whether it is an error unless the user says otherwise.
    pub(crate) fn is_error(&self) -> bool {
        self.rule.description().severity == Severity::Error
    }
}

impl FileFaults {
    pub(super) fn one(path: Location, fault: Fault) -> Self {
        Self { path, faults: vec![fault] }
    }

    pub(crate) fn touching<'a>(&'a self, gpu: &'a Gpu) -> impl Iterator<Item = &'a Fault> {
        self.faults.iter().filter(move |fault| fault.gpus.contains(gpu))
    }
}

impl Examined {
    pub(super) fn new(library: Library, faults: Vec<Fault>) -> Self {
        let files = vec![FileFaults { path: library.path.clone(), faults }];
        Self {
            library,
            files,
            risks: Vec::new(),
            alternatives: Vec::new(),
            is_passed_over: false,
            search_paths: Vec::new(),
        }
    }

    /// Works out which of `gpus` each fault touches: those that get the code at fault, or would but for the fault.
    pub(super) fn settle(&mut self, gpus: &BTreeSet<Gpu>, release: &Release) {
        let mut known = BTreeMap::new();
        let faults = self.files.iter_mut().flat_map(|file| &mut file.faults);
        for fault in faults.filter(|fault| fault.gpus.is_empty() && fault.rule.bears_on_running()) {
            let table = fault.bundle.and_then(|bundle| self.library.table(bundle));
            let is_touched = |gpu: &&Gpu| {
                let Some(target) = &fault.target else { return true };
                let pick = || table.and_then(|table| table.choose(gpu, release).ok());
                gpu.fit(target).is_some() && pick().is_none_or(|pick| pick.entry.target.as_ref() == Some(target))
            };
            let touched = known.entry((fault.bundle, fault.target.clone()));
            fault.gpus = touched.or_insert_with(|| gpus.iter().filter(is_touched).cloned().collect::<Vec<_>>()).clone();
        }
    }

    /// The errors that touch `gpu`, each with its file.
    pub(crate) fn errors<'a>(&'a self, gpu: &'a Gpu) -> impl Iterator<Item = (&'a Location, &'a Fault)> {
        let faults = self.files.iter().flat_map(move |file| file.touching(gpu).map(move |fault| (&file.path, fault)));
        faults.filter(|(_, fault)| fault.is_error())
    }

    /// For each table, whether `gpu` can launch any of its kernels.
    pub(crate) fn usable_tables(&self, gpu: &Gpu) -> Vec<bool> {
        let mut lost = BTreeSet::new();
        for (path, fault) in self.errors(gpu) {
            if *path == self.library.path && (fault.kernel.is_none() || fault.obstacle.is_some()) {
                lost.insert(fault.bundle);
            }
        }
        let is_usable = |index| !lost.contains(&None) && !lost.contains(&Some(index));
        self.library.tables.iter().map(|table| is_usable(table.index)).collect()
    }

    pub(crate) fn verdict(&self, gpu: &Gpu) -> Verdict {
        match self.errors(gpu).next() {
            None => Verdict::Runs,
            Some(_) if self.usable_tables(gpu).contains(&true) => Verdict::Partial,
            Some(_) => Verdict::Fails,
        }
    }
}

impl Examination {
    /// The libraries that a verdict can be about: those with code for some processor, or with an error.
    pub(crate) fn judged(&self) -> impl Iterator<Item = &Examined> {
        let has_error = |examined: &Examined| examined.files.iter().flat_map(|file| &file.faults).any(Fault::is_error);
        self.libraries.iter().filter(move |examined| !examined.library.tables.is_empty() || has_error(examined))
    }

    /// Whether nothing is built for a GPU, and something may be built or brought at run time.
    pub(crate) fn is_open_ended(&self) -> bool {
        let compiles = || self.inputs.other_files.iter().any(|file| file.role.compiles);
        self.judged().next().is_none() && (self.inputs.saw_amd_code || compiles())
    }

    /// The verdict for `gpu`, from the verdict on each of the [`judged`](Self::judged) libraries.
    pub(crate) fn conclude(&self, gpu: &Gpu, libraries: impl IntoIterator<Item = Verdict>) -> Verdict {
        let unread = (!self.inputs.errors.is_empty()).then_some(Verdict::Fails);
        if self.is_open_ended() && unread.is_none() {
            Verdict::Unknown
        } else if self.general.iter().flat_map(|file| file.touching(gpu)).any(Fault::is_error) {
            Verdict::Fails
        } else {
            Verdict::of(libraries.into_iter().chain(unread))
        }
    }

    /// `Runs` exactly when no error touches `gpu`, and everything was read.
    pub(crate) fn verdict(&self, gpu: &Gpu) -> Verdict {
        self.conclude(gpu, self.judged().map(|examined| examined.verdict(gpu)))
    }
}
