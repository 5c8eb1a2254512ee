//! Libraries of one directory that are the same code built for different ROCm releases. A program loads only one of them.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use rayon::prelude::*;

use super::{Examined, Fault, Question, Rule};
use crate::{
    Artifact,
    analysis::launch::HostCode,
    base::words,
    format::{bundle::compressed::HashCheck, code_object::CodeObject},
    model::runtime::{Library, Obstacle, Release},
    target::{Gpu, Version},
};

/// A linked library that registers kernels.
pub(super) enum Build {
    /// A file on disk, which is read again only if a neighbour makes that worth while.
    OnDisk(PathBuf),
    Read(Option<Identity>),
}

/// What a library is, and what it was built for.
#[derive(Clone)]
pub(super) struct Identity {
    kernels: HashSet<String>,
    toolchain: Toolchain,
}

/// What tells one release's build from another's.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Toolchain {
    /// What its compiler wrote of itself in a code object.
    compiler: String,
    /// The release that the compiler or the file's name says.
    built_for: Option<Version>,
    /// The first release that reads all of it.
    oldest_reader: Option<Version>,
}

impl Build {
    pub(super) fn of(artifact: &Artifact, question: &Question<'_>) -> Option<Self> {
        let is_linked = matches!(artifact.hosts.as_slice(), [host] if host.has_wrappers && host.member.is_none());
        if !is_linked || (question.gpus.is_empty() && question.options.rocm.is_none()) {
            return None;
        }
        Some(artifact.file.clone().map_or_else(|| Self::Read(Identity::of(artifact)), Self::OnDisk))
    }

    fn identity(&self) -> Option<Identity> {
        match self {
            Self::OnDisk(path) => Identity::of(&Artifact::open(path).ok()?),
            Self::Read(identity) => identity.clone(),
        }
    }
}

impl Identity {
    /// `None` if its registrations cannot be read. It is then nobody's alternative, and the other rules report the cause.
    fn of(artifact: &Artifact) -> Option<Self> {
        let host = HostCode::parse(&artifact.hosts.first()?.data).ok()??;
        let kernels = host.registrations().iter().flatten().flat_map(|registered| &registered.kernels);
        let compiler = compiler_of(artifact).unwrap_or_default();
        let library = Library::of(artifact);
        let reads = |release: &Release| {
            library
                .tables
                .iter()
                .all(|table| table.targets().all(|(_, entry, _)| table.too_new(entry, release).is_none()))
        };
        let toolchain = Toolchain {
            built_for: release_after("roc-", &compiler).or_else(|| release_after("rocm", artifact.path.name())),
            compiler,
            oldest_reader: Release::first(reads),
        };
        Some(Self { kernels: kernels.map(|kernel| kernel.name.to_owned()).collect(), toolchain })
    }

    /// A few kernels may come and go with the release.
    fn has_kernels_of(&self, other: &Self) -> bool {
        let (own, theirs) = (self.kernels.len(), other.kernels.len());
        let is_most = |shared: usize| shared > 0 && shared * 10 >= own.max(theirs) * 9;
        is_most(own.min(theirs)) && is_most(self.kernels.intersection(&other.kernels).count())
    }
}

impl Toolchain {
    /// A library for another major version of HIP does not load at all.
    fn suits(&self, rocm: Option<Version>) -> bool {
        self.built_for.zip(rocm).is_none_or(|(built_for, rocm)| built_for.hip_major() == rocm.hip_major())
    }
}

/// The producers of a code object in the smallest bundle.
fn compiler_of(artifact: &Artifact) -> Option<String> {
    let bundle = artifact.bundles.iter().filter(|bundle| bundle.has_amd_code()).min_by_key(|bundle| bundle.size)?;
    let payload = bundle.open(HashCheck::Skip).ok()?.payload(bundle.device_entries().next()?).ok()?;
    Some(words::join(CodeObject::parse(&payload).ok()?.producers().map(String::from_utf8_lossy)))
}

/// The release in text such as `roc-6.4.4`, `rocm7.2` or `rocm714`.
fn release_after(mark: &str, text: &str) -> Option<Version> {
    let rest = text.split_once(mark)?.1.trim_start_matches(['-', '_']);
    let number = rest.split(|it: char| !it.is_ascii_digit() && it != '.').next()?.trim_end_matches('.');
    if number.contains('.') {
        return number.parse().ok();
    }
    let (major, minor) = number.split_at_checked(if number.starts_with('1') { 2 } else { 1 })?;
    format!("{major}.{minor}").trim_end_matches('.').parse().ok()
}

/// Takes from each library the errors of coverage and age that one of its alternatives makes up for.
pub(super) fn excuse(libraries: &mut [Examined], builds: &[(usize, Build)], question: &Question<'_>) {
    let mut directories: BTreeMap<String, Vec<(usize, &Build)>> = BTreeMap::new();
    for (position, build) in builds {
        if let Some(directory) = libraries.get(*position).and_then(|examined| examined.library.path.parent()) {
            directories.entry(directory.to_string()).or_default().push((*position, build));
        }
    }
    for neighbours in directories.values().filter(|neighbours| neighbours.len() > 1) {
        if neighbours
            .iter()
            .any(|(position, _)| libraries.get(*position).is_some_and(|it| may_be_affected(it, question)))
        {
            excuse_neighbours(libraries, neighbours, question);
        }
    }
}

fn excuse_neighbours(libraries: &mut [Examined], neighbours: &[(usize, &Build)], question: &Question<'_>) {
    let identities: Vec<(usize, Identity)> =
        neighbours.par_iter().filter_map(|(position, build)| Some((*position, build.identity()?))).collect();
    let mut usable: BTreeMap<&Toolchain, Vec<&(usize, Identity)>> = BTreeMap::new();
    for build in identities.iter().filter(|(_, identity)| identity.toolchain.suits(question.options.rocm)) {
        usable.entry(&build.1.toolchain).or_default().push(build);
    }
    for (position, own) in &identities {
        if !libraries.get(*position).is_some_and(|it| may_be_affected(it, question)) {
            continue;
        }
        let mut others = Vec::new();
        for (_, builds) in usable.iter().filter(|(toolchain, _)| ***toolchain != own.toolchain) {
            for (other, _) in builds.iter().filter(|(_, identity)| identity.has_kernels_of(own)) {
                others.extend(libraries.get(*other).map(|examined| examined.library.clone()));
            }
        }
        if let Some(examined) = libraries.get_mut(*position).filter(|_| !others.is_empty()) {
            excuse_one(examined, own, &others, question);
            examined.alternatives = others;
            examined.is_passed_over = !own.toolchain.suits(question.options.rocm);
        }
    }
}

/// Whether it needs an excuse, or an answer would say that it is used.
fn may_be_affected(examined: &Examined, question: &Question<'_>) -> bool {
    (question.is_focused() && question.options.rocm.is_some())
        || examined.files.iter().flat_map(|file| &file.faults).any(is_excusable)
}

fn is_excusable(fault: &Fault) -> bool {
    fault.obstacle.is_some() && fault.is_error()
}

fn excuse_one(examined: &mut Examined, own: &Identity, others: &[Library], question: &Question<'_>) {
    let release = question.release;
    let is_readable = |library: &Library| {
        library.tables.iter().all(|it| super::support::unreadable_entries(it, release).next().is_none())
    };
    let has_readable = others.iter().any(is_readable);
    let is_in_use = own.toolchain.suits(question.options.rocm) && is_readable(&examined.library);
    let covered: Vec<&Gpu> =
        question.gpus.iter().filter(|gpu| others.iter().any(|it| it.covers(gpu, release))).collect();
    for file in &mut examined.files {
        for fault in std::mem::take(&mut file.faults) {
            let is_covered = !fault.gpus.is_empty() && fault.gpus.iter().all(|gpu| covered.contains(&gpu));
            if !is_excusable(&fault) || !(is_covered || (has_readable && !is_in_use)) {
                file.faults.push(fault);
            } else if is_in_use && !matches!(fault.obstacle, Some(Obstacle::TooOld(_))) {
                let message = "this build for one ROCm release, unlike one for another, has no usable code for";
                let fix =
                    "Nothing, if those GPUs need the other release anyway. Otherwise add the targets to this build.";
                let warning = Fault::new(Rule::UnevenCoverage, message)
                    .with_symptom("On such a GPU the program fails if it picks this library.");
                file.faults.extend(fault.gpus.iter().map(|gpu| warning.clone().with_fix(fix).ending_in(gpu)));
            }
        }
    }
}
