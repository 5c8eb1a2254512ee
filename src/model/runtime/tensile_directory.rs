//! A Tensile directory, and the files that rocBLAS or hipBLASLt would open in it for a GPU.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::Path,
};

use super::{EntryTable, Form, Library, TensileFile, pool};
use crate::{
    Location,
    format::tensile::{self, Name, Role},
    model::artifact::Content,
    target::{Gpu, TargetId},
};

/// A directory of Tensile's files, with its subdirectories for single processors.
#[derive(Debug)]
pub struct TensileDirectory<'a> {
    /// Where it is.
    pub path: Location,
    /// By the name of the subdirectory; empty for the directory itself.
    folders: BTreeMap<String, TensileFolder<'a>>,
}

/// The files that lie side by side. A GPU is served from one such place alone.
#[derive(Debug, Default)]
pub struct TensileFolder<'a> {
    by_subject: HashMap<&'a str, Vec<Member<'a>>>,
}

#[derive(Debug)]
struct Member<'a> {
    file: &'a TensileFile,
    name: Name<'a>,
    /// What it holds, if that is device code.
    code: Option<&'a Library>,
}

impl Member<'_> {
    fn is_named_for(&self, gpu: &Gpu) -> bool {
        self.name.target.as_ref().is_none_or(|target| target.overlaps(gpu.target()))
    }

    fn holds_code_for(&self, gpu: &Gpu) -> bool {
        let mut targets = self.code.iter().flat_map(|code| &code.tables).flat_map(EntryTable::targets);
        let is_unseen = self.file.target.is_some() && self.code.is_none();
        self.name.role == Role::Code
            && self.is_named_for(gpu)
            && (is_unseen || targets.any(|(.., target)| gpu.fit(target).is_some()))
    }
}

impl<'a> TensileFolder<'a> {
    fn members(&self) -> impl Iterator<Item = &Member<'a>> {
        self.by_subject.values().flatten()
    }

    fn about(&self, subject: &str) -> &[Member<'a>] {
        self.by_subject.get(subject).map_or(&[], Vec::as_slice)
    }

    /// The index that is opened for `gpu`: the lazy one, else the processor's own, else the shared one.
    pub fn index(&self, gpu: &Gpu) -> Option<&'a TensileFile> {
        let lazy = self.about(&format!("{}_lazy", tensile::PREFIX));
        let indexes = lazy.iter().chain(self.about(tensile::PREFIX));
        let fitting = indexes.filter(|member| member.name.role == Role::Index && member.is_named_for(gpu));
        fitting.min_by_key(|member| member.name.target.is_none()).map(|member| member.file)
    }

    /// Whether a shard or map about `subject` is here for `gpu`.
    pub fn has_shard(&self, subject: &str, gpu: &Gpu) -> bool {
        self.about(subject).iter().any(|member| member.name.role == Role::Shard && member.is_named_for(gpu))
    }

    /// Whether a file about `subject` is named for `gpu`, and holds code for it.
    pub fn has_code(&self, subject: &str, gpu: &Gpu) -> bool {
        self.about(subject).iter().any(|member| member.holds_code_for(gpu))
    }
}

impl<'a> TensileDirectory<'a> {
    /// The directories that `files` make. `read` are those of them that hold code, and `named` the paths that the user gave.
    pub fn group(files: &'a [TensileFile], read: &[&'a Library], named: &[&Path]) -> Vec<Self> {
        let read: HashMap<&Location, &Library> = read.iter().map(|library| (&library.path, *library)).collect();
        let mut directories: BTreeMap<String, Self> = BTreeMap::new();
        for file in files {
            let Some(name) = Name::parse(file.path.name()) else { continue };
            let (path, folder) = place_of(&file.path);
            let directory = directories.entry(pool::installed(&path));
            let directory = directory.or_insert_with(|| Self { path, folders: BTreeMap::new() });
            let members =
                directory.folders.entry(folder).or_default().by_subject.entry(tensile::split_stem(name.stem).0);
            let code = read.get(file.target.as_ref().unwrap_or(&file.path)).copied();
            members.or_default().push(Member { file, name, code });
        }
        // A few files that were picked by hand are not the directory, and say nothing of what it lacks.
        let named: HashSet<&Path> = named.iter().copied().collect();
        let is_whole = |directory: &Self| {
            let has = |role| directory.members().any(|member| member.name.role == role);
            let all_named = directory.members().all(|member| named.contains(Path::new(&*member.file.path)));
            !all_named || (has(Role::Index) && has(Role::Code))
        };
        directories.into_values().filter(is_whole).collect()
    }

    fn members(&self) -> impl Iterator<Item = &Member<'a>> {
        self.folders.values().flat_map(TensileFolder::members)
    }

    /// Where its files are, and those that the links in its subdirectories lead to.
    pub fn files(&self) -> impl Iterator<Item = &'a Location> {
        self.members().map(|member| &member.file.path).chain(self.linked_files())
    }

    /// The files that the links in its subdirectories lead to.
    pub(crate) fn linked_files(&self) -> impl Iterator<Item = &'a Location> {
        let subdirectories = self.folders.iter().filter(|(name, _)| !name.is_empty());
        subdirectories.flat_map(|(_, folder)| folder.members()).filter_map(|member| member.file.target.as_ref())
    }

    /// Whether it has a file about `subject` for any GPU.
    pub fn has_any(&self, subject: &str) -> bool {
        self.folders.values().any(|folder| folder.by_subject.contains_key(subject))
    }

    /// The one folder that is used for `gpu`, by its name and with its files, if it has any.
    pub fn folder(&self, gpu: &Gpu) -> (String, Option<&TensileFolder<'a>>) {
        let processor = gpu.target().name();
        let sign = gpu.target().feature("xnack").map(|on| if on { '+' } else { '-' });
        let names = [
            sign.map(|sign| format!("{processor}-xnack{sign}")),
            Some(processor.into()),
            Some(format!("{processor}v0")),
        ];
        let is_on_disk = |name: &str| self.path.package().is_none() && Path::new(&*self.path.join(name)).is_dir();
        let name = names.into_iter().flatten().find(|name| self.folders.contains_key(name) || is_on_disk(name));
        let name = name.unwrap_or_default();
        let folder = self.folders.get(&name);
        (name, folder)
    }

    /// The processors that it has an index for, and files of code.
    pub fn processors(&self) -> BTreeSet<TargetId> {
        let of_role = |role| {
            let members = self.members().filter(move |member| member.name.role == role);
            members.map(|member| member.name.target.as_ref().map(|target| TargetId::new(target.name())))
        };
        let indexed: BTreeSet<_> = of_role(Role::Index).collect();
        let mut processors: BTreeSet<_> = of_role(Role::Code).flatten().collect();
        processors.retain(|processor| indexed.contains(&None) || indexed.contains(&Some(processor.clone())));
        processors
    }

    /// The directory as one library. `None` for a host package, which leaves all indexes and code to device packages.
    pub fn library(&self) -> Option<Library> {
        if self.members().all(|member| member.name.role == Role::Shard) {
            return None;
        }
        let mut entries = BTreeMap::new();
        for processor in self.processors() {
            let code: Vec<&Member<'_>> = self.members().filter(|member| is_code_of(member, &processor)).collect();
            let xnack = match (serves_xnack(&code, false), serves_xnack(&code, true)) {
                (false, false) => continue,
                (true, true) => None,
                (_, on) => Some(on),
            };
            // The header is one variant's, and must not speak for the others.
            let is_for_any = |content: &Content| {
                content.header().and_then(|header| header.target()).is_some_and(|target| target == processor)
            };
            let tables = code.iter().filter_map(|member| member.code).flat_map(|library| &library.tables);
            let contents = tables.flat_map(EntryTable::targets).map(|(_, entry, _)| entry.content);
            let newest = contents.filter(is_for_any).max_by_key(|content| content.header().map(|it| it.version()));
            entries.insert(processor.clone().with_feature("xnack", xnack), newest.unwrap_or(Content::Unread));
        }
        let tables = self.members().filter_map(|member| member.code).flat_map(|library| &library.tables);
        Some(Library { path: self.path.clone(), form: Form::Tensile, tables: vec![EntryTable::joint(tables, entries)] })
    }
}

fn is_code_of(member: &Member<'_>, processor: &TargetId) -> bool {
    member.name.role == Role::Code && member.name.target.as_ref().is_some_and(|it| it.name() == processor.name())
}

/// Whether every stem has a variant for XNACK `on` or off.
fn serves_xnack(code: &[&Member<'_>], on: bool) -> bool {
    let mut variants: HashMap<&str, Vec<Option<bool>>> = HashMap::new();
    for Member { name, .. } in code {
        variants.entry(name.stem).or_default().push(name.target.as_ref().and_then(|target| target.feature("xnack")));
    }
    variants.values().all(|variants| variants.contains(&None) || variants.contains(&Some(on)))
}

/// The Tensile directory of a file, and the name of the subdirectory that it lies in.
fn place_of(file: &Location) -> (Location, String) {
    let directory = pool::directory_of(file);
    if tensile::is_subdirectory(directory.name()) {
        (pool::directory_of(&directory), directory.name().to_owned())
    } else {
        (directory, String::new())
    }
}
