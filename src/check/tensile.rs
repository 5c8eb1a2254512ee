//! Would rocBLAS or hipBLASLt find its directory, and every file that it opens there for a GPU?

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use memchr::memmem;
use rayon::prelude::*;

use super::{Examined, Fault, FileFaults, Question, Rule};
use crate::{
    Artifact, Error, Location,
    base::words,
    format::{
        host::HostFile,
        tensile::{self, HELPER_KERNELS, MAPPING},
    },
    io::input::{Links, normalized},
    model::runtime::{TensileDirectory, TensileFile, TensileFolder},
    target::Gpu,
};

/// How the name of the variable that overrides a library's directory ends.
const VARIABLE: &str = "_TENSILE_LIBPATH";

/// A library that opens a Tensile directory, known by the strings that it needs for that.
pub(super) struct User {
    path: Location,
    is_on_disk: bool,
    variables: Vec<String>,
    /// Where it looks: on disk, or where its package installs things.
    directories: Vec<PathBuf>,
    pub(super) needs_mapping: bool,
}

impl User {
    /// `None` if no GPU is asked about, as a host package may be checked without its device packages.
    pub(super) fn of(artifact: &Artifact, question: &Question<'_>) -> Option<Self> {
        let [host] = artifact.hosts.as_slice() else { return None };
        if question.gpus.is_empty() || host.description.kind == object::ObjectKind::Relocatable {
            return None;
        }
        // Its sections were read when the artifact was made.
        let sections = HostFile::parse(&host.data).ok()?.sections;
        let constants = sections.iter().find(|section| matches!(section.name, ".rodata" | ".rdata"))?.data;
        let variables = strings_ending_in(constants, VARIABLE);
        if variables.is_empty() || memmem::find(constants, tensile::PREFIX.as_bytes()).is_none() {
            return None;
        }
        let mut relative = strings_ending_in(constants, "/library");
        for name in variables.iter().map(|variable| variable.trim_end_matches(VARIABLE).to_lowercase()) {
            relative.extend([format!("{name}/library"), format!("../{name}/library"), "library".to_owned()]);
        }
        // It looks beside the path by which it was loaded, even if that is a link.
        let own = artifact.file.as_deref().unwrap_or(Path::new(artifact.path.innermost()));
        let mut directories: Vec<PathBuf> =
            relative.iter().map(|it| own.with_file_name(it.trim_start_matches('/'))).collect();
        let set = variables.iter().find_map(|variable| question.environment.get(variable));
        if let Some(set) = set.filter(|_| artifact.file.is_some()) {
            directories = vec![set.into()];
        }
        let needs_mapping = memmem::find(constants, MAPPING.as_bytes()).is_some();
        Some(Self {
            path: artifact.path.clone(),
            is_on_disk: artifact.file.is_some(),
            variables,
            directories,
            needs_mapping,
        })
    }

    fn real_directories(&self) -> impl Iterator<Item = PathBuf> {
        self.directories.iter().filter(|_| self.is_on_disk).filter_map(|directory| directory.canonicalize().ok())
    }

    pub(super) fn looks_in(&self, directory: &Location, links: &Links) -> bool {
        if directory.package().is_some() {
            let installed = normalized(Path::new(directory.innermost()));
            return !self.is_on_disk
                && links.image_of(&self.path) == links.image_of(directory)
                && self.directories.iter().any(|own| links.seen_from(&self.path, own) == installed);
        }
        let real = Path::new(&directory.to_string()).canonicalize();
        real.is_ok_and(|real| self.real_directories().any(|own| own == real))
    }

    pub(super) fn missing_directory(&self) -> Fault {
        let places: BTreeSet<String> = self.directories.iter().map(|it| normalized(it).display().to_string()).collect();
        let fix = format!(
            "Put the directory there, or set {} to it. If it is in device packages, give those on the same command line.",
            words::join(&self.variables)
        );
        let fault = Fault::new(Rule::TensileDirectoryMissing, "there is no Tensile directory where this library looks");
        fault.with_detail(format!("looked for {}", words::join(places))).with_fix(fix)
    }
}

/// The zero-terminated words of `data` that end in `end`.
fn strings_ending_in(data: &[u8], end: &str) -> Vec<String> {
    let mut strings = BTreeSet::new();
    for start in memmem::find_iter(data, format!("{end}\0").as_bytes()) {
        let before = data.split_at(start).0;
        let length = before.iter().rev().take(256).take_while(|byte| byte.is_ascii_graphic()).count();
        strings.insert(format!("{}{end}", String::from_utf8_lossy(before.split_at(start - length).1)));
    }
    strings.into_iter().collect()
}

/// The directories on disk that `users` would open, and that no scan has met.
pub(super) fn unseen_directories<'a>(users: impl Iterator<Item = &'a User>, seen: &[TensileFile]) -> Vec<PathBuf> {
    let on_disk = seen.iter().filter(|file| file.path.package().is_none());
    let folders: HashSet<&Path> = on_disk.filter_map(|file| Path::new(&*file.path).parent()).collect();
    let mut met: Vec<PathBuf> = folders.iter().filter_map(|it| Path::new(".").join(it).canonicalize().ok()).collect();
    let mut unseen = Vec::new();
    for user in users.filter(|user| user.is_on_disk) {
        for directory in &user.directories {
            let Ok(real) = directory.canonicalize() else { continue };
            if !met.iter().any(|folder| folder.starts_with(&real)) {
                unseen.push(directory.clone());
                met.push(real);
            }
        }
    }
    unseen
}

/// Checks the files for each GPU that is asked about, and for each other processor that has an index.
pub(super) fn check(
    directory: &TensileDirectory<'_>,
    needs_mapping: bool,
    question: &Question<'_>,
    examined: &mut Examined,
    errors: &mut Vec<Error>,
) {
    let is_served = |gpu: &Gpu| examined.library.targets().iter().any(|target| gpu.fit(target).is_some());
    let mut gpus: BTreeSet<Gpu> = question.gpus.iter().filter(|gpu| is_served(gpu)).cloned().collect();
    if !question.is_focused() {
        gpus.extend(examined.library.targets().into_iter().map(Gpu::new));
    }
    let indexes = gpus.iter().filter_map(|gpu| directory.folder(gpu).1?.index(gpu));
    let indexes: BTreeMap<&Location, &TensileFile> = indexes.map(|index| (&index.path, index)).collect();
    let read: Vec<_> = indexes
        .into_par_iter()
        .filter_map(|(path, file)| Some((path, tensile::shards(path, file.index.as_ref()?))))
        .collect();
    let mut shards = BTreeMap::new();
    for (path, stems) in read {
        match stems {
            Ok(stems) => {
                shards.insert(path, stems);
            }
            Err(error) => errors.push(error.in_file(path)),
        }
    }
    let needs_mapping = needs_mapping || directory.has_any(MAPPING);
    let mut faults: BTreeMap<Location, Vec<Fault>> = BTreeMap::new();
    for gpu in &gpus {
        let (name, folder) = directory.folder(gpu);
        let Some((folder, index)) = folder.and_then(|folder| Some((folder, folder.index(gpu)?))) else {
            let place =
                if name.is_empty() { "the directory itself".to_owned() } else { format!("the subdirectory {name}") };
            let message =
                format!("{place} is the only one that is used for {}, and it has no index", gpu.target().name());
            let fix = "Keep all files for the processor in one directory, and remove the other.";
            faults
                .entry(directory.path.clone())
                .or_default()
                .push(Fault::new(Rule::TensileFileMissing, message).with_fix(fix).for_gpu(gpu));
            continue;
        };
        let fault = Fault::new(
            Rule::TensileFileMissing,
            "files that the Tensile index needs are absent, or hold no code for the GPU",
        );
        let absent = absent_files(folder, shards.get(&index.path), needs_mapping, gpu);
        faults
            .entry(index.path.clone())
            .or_default()
            .extend(absent.into_iter().map(|name| fault.clone().with_detail(name).for_gpu(gpu)));
    }
    examined.files.extend(faults.into_iter().map(|(path, faults)| FileFaults { path, faults }));
}

fn absent_files(
    folder: &TensileFolder<'_>,
    shards: Option<&BTreeSet<String>>,
    needs_mapping: bool,
    gpu: &Gpu,
) -> Vec<String> {
    let processor = gpu.target().name();
    let mut absent = Vec::new();
    if !folder.has_code(HELPER_KERNELS, gpu) {
        absent.push(format!("{HELPER_KERNELS}-{processor}.hsaco"));
    }
    let is_lazy = shards.is_some_and(|shards| !shards.is_empty());
    if needs_mapping && is_lazy && !folder.has_shard(MAPPING, gpu) {
        absent.push(format!("{MAPPING}_Mapping.dat"));
    }
    for stem in shards.into_iter().flatten() {
        let (subject, target) = tensile::split_stem(stem);
        // An index that all processors share names the shards of each.
        if target.as_ref().is_some_and(|target| target.name() != processor) {
            continue;
        }
        if !folder.has_shard(subject, gpu) {
            absent.push(format!("{stem}.dat"));
        }
        if !folder.has_code(subject, gpu) {
            absent.push(if target.is_some() { format!("{stem}.co") } else { format!("{stem}_{processor}.hsaco") });
        }
    }
    absent
}
