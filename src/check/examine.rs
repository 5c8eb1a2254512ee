//! The engine: every rule on every input, then the rules that need a file's neighbours.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use super::{
    Checked, Examination, Examined, Fault, FileFaults, Options, Pose, Rule, Summary, alternatives, budget, coverage,
    file,
    host::linking::{self, Export},
    support, tensile,
};
use crate::{
    Artifact, Error, Inputs, Location, Progress, Result,
    format::tensile::split_stem,
    io::input::{self, Environment, Input, InputSummary, NotReadKind},
    model::{
        artifact::{Bundle, Entry},
        runtime::{self, EntryTable, Form, Library, Release, TensileDirectory},
    },
    target::Gpu,
};

/// How much is checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Focus {
    /// All code.
    Everything,
    /// Only what can touch the GPUs that are asked about.
    TheirCode,
}

/// What the engine is asked.
pub(crate) struct Question<'a> {
    pub(crate) options: &'a Options,
    /// The GPUs that every library must cover.
    pub(crate) gpus: BTreeSet<Gpu>,
    /// Those among them that only an override or another setting would make of a real one. Their code is checked only where a
    /// real one gets none.
    pub(crate) imagined: BTreeSet<Gpu>,
    pub(crate) focus: Focus,
    /// The kernels that the host is known to launch.
    pub(crate) launched: Vec<String>,
    /// The overrides to find the risks of.
    pub(crate) poses: Vec<Pose>,
    pub(super) release: &'static Release,
    pub(super) environment: Environment,
    pub(super) progress: Progress,
}

impl<'a> Question<'a> {
    /// Asks about the GPUs that `options` requires.
    pub(crate) fn new(inputs: &Inputs, options: &'a Options, focus: Focus) -> Self {
        Self {
            options,
            gpus: options.require.iter().flat_map(Gpu::all_released).collect(),
            imagined: BTreeSet::new(),
            focus,
            launched: Vec::new(),
            poses: Vec::new(),
            release: Release::of(options.rocm),
            environment: inputs.environment.clone(),
            progress: inputs.progress.clone(),
        }
    }

    pub(super) fn is_focused(&self) -> bool {
        self.focus == Focus::TheirCode
    }

    pub(super) fn entries_to_check<'b>(&self, bundle: &'b Bundle) -> Vec<&'b Entry> {
        if !self.is_focused() {
            return bundle.device_entries().collect();
        }
        let table = EntryTable::of(bundle);
        let choose = |gpu| table.choose(gpu, self.release).ok().map(|pick| pick.position);
        let mut chosen: BTreeSet<Option<usize>> = self.gpus.difference(&self.imagined).map(choose).collect();
        if chosen.contains(&None) {
            chosen.extend(self.imagined.iter().map(choose));
        }
        let is_wanted = |(position, entry): &(usize, &Entry)| {
            chosen.contains(&Some(*position)) || (entry.is_amd() && entry.target.is_none())
        };
        bundle.entries.iter().enumerate().filter(is_wanted).map(|(_, entry)| entry).collect()
    }

    /// Whether `error` is about a kpack archive that none of the GPUs would open.
    fn is_for_other_gpus(&self, error: &Error) -> bool {
        let path = Location::named(error.place().path.as_deref().unwrap_or_default());
        let target = path.name().strip_suffix(".kpack").and_then(|stem| split_stem(stem.split(':').next()?).1);
        target.is_some_and(|target| {
            target.processor().is_some() && self.gpus.difference(&self.imagined).all(|gpu| gpu.fit(&target).is_none())
        })
    }
}

/// What is kept of one file once it is closed.
struct Visited {
    examined: Examined,
    checked: Checked,
    build: Option<alternatives::Build>,
    tensile_user: Option<tensile::User>,
    exports: Vec<Export>,
}

fn visit(artifact: &Artifact, question: &Question<'_>) -> Visited {
    let mut checked = file::check(artifact, question);
    let (mut library, mut faults) = (Library::of(artifact), std::mem::take(&mut checked.faults));
    match holds_only_runtime_helpers(artifact) {
        Ok(true) => {
            library.tables.clear();
            faults.retain(|fault| !fault.rule.bears_on_running());
            checked.summary.leave_unchecked("runtime", "which of its own helper kernels it launches is not known", 1);
        }
        Ok(false) => {}
        Err(error) => checked.errors.push(error.in_file(&artifact.path)),
    }
    support::check(artifact, &library, question, &mut faults);
    if library.form == Form::File {
        coverage::check(&library, Some(artifact), question, &mut faults);
    }
    let exports = linking::check(artifact, &mut faults);
    let storage = artifact.bundles.iter().find_map(Bundle::kpack);
    Visited {
        examined: Examined {
            risks: std::mem::take(&mut checked.risks),
            search_paths: storage.map(|storage| storage.search_paths.to_vec()).unwrap_or_default(),
            ..Examined::new(library, faults)
        },
        checked,
        build: alternatives::Build::of(artifact, question),
        tensile_user: tensile::User::of(artifact, question),
        exports,
    }
}

/// A runtime has kernels of its own for copies and traps. It picks among them, and builds or does without the others.
fn holds_only_runtime_helpers(artifact: &Artifact) -> Result<bool> {
    let is_all_embedded = artifact.bundles.iter().all(|bundle| bundle.embedded.is_some());
    match &artifact.hosts[..] {
        [host] if is_all_embedded && !artifact.bundles.is_empty() => Ok(host.role()?.is_runtime),
        _ => Ok(false),
    }
}

/// Runs the rules on `inputs`.
pub(crate) fn examine(inputs: &Inputs, question: &Question<'_>) -> Examination {
    let (visited, summary) = scan(inputs, question);
    let mut examination = Examination {
        libraries: Vec::new(),
        general: Vec::new(),
        summary: Summary::default(),
        inputs: summary,
        budgets_used: BTreeSet::new(),
    };
    let (mut per_processor, mut builds, mut users, mut exports) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for Visited { examined, checked, build, tensile_user, exports: own } in visited {
        examination.summary.add(checked.summary);
        examination.inputs.errors.extend(checked.errors);
        examination.budgets_used.extend(checked.budgets_used);
        if examined.library.form == Form::PerProcessor && !examined.library.tables.is_empty() {
            per_processor.push(examined);
            continue;
        }
        let position = examination.libraries.len();
        builds.extend(build.map(|build| (position, build)));
        users.extend(tensile_user.map(|user| (position, user)));
        exports.extend(own.into_iter().map(|export| (position, export)));
        examination.libraries.push(examined);
    }
    alternatives::excuse(&mut examination.libraries, &builds, question);
    linking::check_exports(&mut examination, &exports, inputs);
    pool(&mut examination, per_processor, &users, inputs, question);
    budget::check_packages(inputs, &question.options.budgets, &mut examination);
    check_inputs(&mut examination, inputs, question);
    for examined in &mut examination.libraries {
        let mut gpus = question.gpus.clone();
        if !question.is_focused() {
            gpus.extend(coverage::served(&examined.library));
        }
        examined.settle(&gpus, question.release);
    }
    examination
}

/// Visits the inputs, and then the Tensile directories that their libraries would open.
fn scan(inputs: &Inputs, question: &Question<'_>) -> (Vec<Visited>, InputSummary) {
    let input::Scan { mut results, inputs: mut summary } =
        input::scan(inputs, |artifact| Ok(visit(artifact, question)));
    let users = results.iter().filter_map(|visited| visited.tensile_user.as_ref());
    let unseen = tensile::unseen_directories(users, &summary.tensile_files);
    if !unseen.is_empty() {
        let more = inputs.with_items(unseen.into_iter().map(Input::Path).collect());
        let more = input::scan(more, |artifact| Ok(visit(artifact, question)));
        results.extend(more.results);
        summary.append(more.inputs);
    }
    // A damaged archive is met among the inputs, and again by the library that looks for it.
    let mut seen = BTreeSet::new();
    let real_path = |error: &Error| Path::new(error.place().path.as_ref()?).canonicalize().ok();
    summary.errors.retain(|error| real_path(error).is_none_or(|path| seen.insert((path, error.cause().to_string()))));
    if question.is_focused() {
        summary.errors.retain(|error| !question.is_for_other_gpus(error));
    }
    (results, summary)
}

/// Joins the files for one processor each into Tensile directories and other pools, and checks those.
fn pool(
    examination: &mut Examination,
    files: Vec<Examined>,
    users: &[(usize, tensile::User)],
    inputs: &Inputs,
    question: &Question<'_>,
) {
    let read: Vec<&Library> = files.iter().map(|file| &file.library).collect();
    let directories =
        TensileDirectory::group(&examination.inputs.tensile_files, &read, &inputs.paths().collect::<Vec<_>>());
    let mut pools = Vec::new();
    let mut pool_of: HashMap<Location, usize> = HashMap::new();
    let mut found = Vec::new();
    let linked: BTreeSet<&Location> = directories.iter().flat_map(TensileDirectory::linked_files).collect();
    for directory in &directories {
        // Such a directory only stores the subdirectories of another, and is judged as part of that.
        if directory.files().all(|file| linked.contains(file))
            && !users.iter().any(|(_, user)| user.looks_in(&directory.path, &examination.inputs.links))
        {
            continue;
        }
        let Some(library) = directory.library() else { continue };
        pool_of.extend(directory.files().map(|file| (file.clone(), pools.len())));
        let mut examined = Examined::new(library, Vec::new());
        let needs_mapping = users
            .iter()
            .any(|(_, user)| user.needs_mapping && user.looks_in(&directory.path, &examination.inputs.links));
        tensile::check(directory, needs_mapping, question, &mut examined, &mut examination.inputs.errors);
        found.push(&directory.path);
        pools.push(examined);
    }
    for (position, user) in users
        .iter()
        .filter(|(_, user)| !found.iter().any(|directory| user.looks_in(directory, &examination.inputs.links)))
    {
        if let Some(examined) = examination.libraries.get_mut(*position) {
            examined.files.push(FileFaults::one(examined.library.path.clone(), user.missing_directory()));
        }
    }
    let others: Vec<&Library> = read.iter().copied().filter(|file| !pool_of.contains_key(&file.path)).collect();
    for (library, members) in runtime::pool(&others) {
        pool_of.extend(members.iter().filter_map(|member| Some((others.get(*member)?.path.clone(), pools.len()))));
        pools.push(Examined::new(library, Vec::new()));
    }
    for pool in &mut pools {
        let mut faults = Vec::new();
        coverage::check(&pool.library, None, question, &mut faults);
        pool.files.push(FileFaults { path: pool.library.path.clone(), faults });
    }
    for mut file in files {
        let Some(pool) = pool_of.get(&file.library.path).and_then(|position| pools.get_mut(*position)) else {
            continue;
        };
        // What is wrong with the whole file touches only the GPUs that it is for.
        let mut gpus = coverage::served(&file.library);
        gpus.retain(|_| !question.is_focused());
        gpus.extend(
            question.gpus.iter().filter(|gpu| file.library.targets().iter().any(|it| gpu.fit(it).is_some())).cloned(),
        );
        file.settle(&gpus, question.release);
        file.files.retain_mut(|file| {
            file.faults.retain(|fault| !question.is_focused() || !fault.gpus.is_empty());
            !file.faults.is_empty()
        });
        pool.files.append(&mut file.files);
        pool.risks.append(&mut file.risks);
    }
    examination.libraries.extend(pools);
}

/// The faults of the inputs as a whole.
fn check_inputs(examination: &mut Examination, inputs: &Inputs, question: &Question<'_>) {
    let for_all = |fault: Fault| Fault { gpus: question.gpus.iter().cloned().collect(), ..fault };
    for file in &examination.inputs.not_read {
        examination.summary.leave_unchecked("file", &format!("{}: {}", file.path, file.reason), 1);
        if file.kind == NotReadKind::Misnamed {
            let fault = for_all(Fault::new(Rule::NotWhatItIsNamed, &file.reason));
            examination.general.push(FileFaults::one(file.path.clone(), fault));
        }
    }
    let Some(first) = inputs.items.first().map(|input| Location::from(input.name())) else { return };
    let mut faults = support::unknown_gpus(question);
    let has_code = examination.inputs.saw_amd_code || examination.judged().next().is_some();
    if examination.is_open_ended() && !question.gpus.is_empty() {
        let message = "no code is built for a GPU yet, so the required ones cannot be checked";
        faults.push(for_all(Fault::new(Rule::NoDeviceCode, message)));
    } else if !has_code && examination.is_open_ended() {
        let compilers = examination.inputs.other_files.iter().filter(|file| file.role.compiles);
        let fault =
            Fault::new(Rule::CompiledAtRunTime, "nothing was checked: device code is compiled only at run time");
        faults.extend(compilers.map(|file| fault.clone().with_detail(format!("{} can compile it", file.path.name()))));
    } else if !has_code && examination.inputs.errors.is_empty() {
        faults.push(for_all(Fault::new(Rule::NoDeviceCode, "the inputs hold no AMD device code")));
    }
    examination.general.push(FileFaults { path: first, faults });
}
