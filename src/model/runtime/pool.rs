//! Putting files that each serve one processor together with their alternatives.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::Path,
};

use super::{Delivery, EntryTable, Form, Library};
use crate::{
    Blob, Location,
    format::tensile::{Name, Role},
    model::artifact::{Content, Entry},
    target::{EntryId, OffloadKind, TargetId},
};

/// A file of a Tensile directory.
#[derive(Debug, Clone)]
pub struct TensileFile {
    /// The file.
    pub path: Location,
    /// Its content, if it is an index.
    pub index: Option<Blob>,
}

/// The loose files and Tensile directories among some inputs.
#[derive(Debug)]
pub struct Pools<'a> {
    /// One for each directory.
    pub libraries: Vec<Library>,
    /// The files of each Tensile directory.
    pub tensile: Vec<Vec<(&'a TensileFile, Name<'a>)>>,
}

impl<'a> Pools<'a> {
    /// Groups the `loose` files by directory.
    pub fn new(loose: &[Library], tensile_files: &'a [TensileFile], named: &[&Path]) -> Self {
        let named: HashSet<&Path> = named.iter().copied().collect();
        let mut directories: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in tensile_files {
            let Some(name) = Name::parse(file.path.name()) else { continue };
            directories.entry(installed(&tensile_directory(&file.path))).or_default().push((file, name));
        }
        // A few files that were picked by hand are not the directory, and say nothing of what it lacks.
        directories.retain(|_, files| {
            let has = |role| files.iter().any(|(_, name)| name.role == role);
            let all_named = files.iter().all(|(file, _)| named.contains(Path::new(&*file.path)));
            !all_named || (has(Role::Index) && has(Role::Code))
        });

        let mut of_tensile = HashMap::new();
        let mut others = Vec::new();
        for file in loose.iter().filter(|file| !file.tables.is_empty()) {
            let is_tensile = Name::parse(file.path.name()).is_some();
            if is_tensile && directories.contains_key(&installed(&tensile_directory(&file.path))) {
                of_tensile.insert(file.path.as_str(), file);
            } else {
                others.push(file);
            }
        }
        let mut pools = BTreeMap::new();
        for (directory, file) in loose_directories(others.iter().map(|file| &file.path)).into_iter().zip(others.clone())
        {
            pools.entry(installed(&directory)).or_insert((directory, Vec::new())).1.push(file);
        }
        let tensile: Vec<_> = directories.into_values().collect();
        let libraries = tensile.iter().filter_map(|files| tensile_library(files, &of_tensile));
        Self {
            libraries: libraries.chain(pools.values().map(|(at, files)| loose_library(at, files))).collect(),
            tensile,
        }
    }
}

fn loose_library(directory: &Location, files: &[&Library]) -> Library {
    let path = if let [only] = files { only.path.clone() } else { directory.clone() };
    let tables = || files.iter().flat_map(|file| &file.tables);
    let entries = tables().flat_map(EntryTable::targets).map(|(_, entry, target)| (target.clone(), entry.content));
    Library { path, form: Form::PerProcessor, tables: vec![joint_table(tables(), entries.collect())] }
}

/// A processor is covered if it has an index, and each of its code files has a variant for the GPU's XNACK setting.
fn tensile_library(files: &[(&TensileFile, Name<'_>)], read: &HashMap<&str, &Library>) -> Option<Library> {
    let with_role = |role| files.iter().filter(move |(_, name)| name.role == role);
    let indexed: BTreeSet<_> = with_role(Role::Index).map(|(_, it)| it.target.as_ref().map(TargetId::name)).collect();
    let mut settings: BTreeMap<&str, BTreeMap<&str, Vec<Option<bool>>>> = BTreeMap::new();
    let mut contents = HashMap::new();
    for (file, name) in with_role(Role::Code) {
        let Some(target) = &name.target else { continue };
        settings.entry(target.name()).or_default().entry(name.stem).or_default().push(target.feature("xnack"));
        let entry = read.get(file.path.as_str()).and_then(|file| file.tables.first()?.targets().next());
        contents.extend(entry.map(|(_, entry, _)| (target.name(), entry.content)));
    }
    // A host package holds only the parts that serve every GPU, and leaves the rest to device packages.
    if settings.is_empty() && indexed.is_empty() {
        return None;
    }
    let covered = |(processor, stems): (&str, BTreeMap<_, Vec<_>>)| {
        let serves = |on| stems.values().all(|variants| variants.contains(&None) || variants.contains(&Some(on)));
        let xnack = match (serves(false), serves(true)) {
            (false, false) => return None,
            (off, on) => (off != on).then_some(on),
        };
        // The header is one variant's, and must not speak for the others.
        let is_for_any =
            |content: &Content| content.header().and_then(|it| it.target()).is_none_or(|it| it.features().count() == 0);
        let content = contents.get(processor).copied().filter(is_for_any).unwrap_or(Content::Unread);
        (indexed.contains(&None) || indexed.contains(&Some(processor)))
            .then(|| (TargetId::new(processor).with_feature("xnack", xnack), content))
    };
    let tables = files.iter().filter_map(|(file, _)| read.get(file.path.as_str())).flat_map(|file| &file.tables);
    let table = joint_table(tables, settings.into_iter().filter_map(covered).collect());
    Some(Library { path: tensile_directory(&files.first()?.0.path), form: Form::Tensile, tables: vec![table] })
}

/// One table of `entries`, which needs as new a runtime as any of `tables`.
fn joint_table<'a>(tables: impl Iterator<Item = &'a EntryTable>, entries: BTreeMap<TargetId, Content>) -> EntryTable {
    let entry = |(target, content)| Entry::new(EntryId::for_gpu(OffloadKind::HipV4, &target), 0, 0, content);
    let delivery = tables.map(|table| table.delivery).filter(|delivery| *delivery != Delivery::Plain).max();
    EntryTable {
        index: 0,
        delivery: delivery.unwrap_or(Delivery::Other),
        entries: entries.into_iter().map(entry).collect(),
    }
}

fn names_a_target(name: &str) -> bool {
    name.split("gfx").skip(1).any(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

fn directory_of(file: &Location) -> Location {
    file.parent().unwrap_or_else(|| file.clone())
}

/// The directory that holds the directories for each target, as `hsa/` holds `hsa/gfx942/`; or else the file's own.
fn own_directory(file: &Location) -> Location {
    let above = |place: &Location| place.parent().or_else(|| place.package()?.parent());
    let mut directories = std::iter::successors(above(file), above);
    if let Some(by_target) = directories.find(|directory| names_a_target(directory.name())) {
        return directory_of(&by_target);
    }
    directory_of(&file.package().filter(|package| package.ends_with(".aks2")).unwrap_or_else(|| file.clone()))
}

/// For each of these [`Form::PerProcessor`] files, the directory in which a program looks for it and its alternatives.
pub fn loose_directories<'a>(files: impl IntoIterator<Item = &'a Location>) -> Vec<Location> {
    let own: Vec<(&Location, Location)> = files.into_iter().map(|file| (file, own_directory(file))).collect();
    let mut files_in: HashMap<&Location, usize> = HashMap::new();
    for (_, directory) in &own {
        *files_in.entry(directory).or_default() += 1;
    }
    // Triton gives each code object a directory of its own.
    let above = |(file, directory): &(&Location, Location)| {
        let is_alone = files_in.get(directory) == Some(&1) && *directory == directory_of(file);
        directory.parent().filter(|_| is_alone)
    };
    let mut neighbours: HashMap<Location, usize> = HashMap::new();
    for directory in own.iter().filter_map(above) {
        *neighbours.entry(directory).or_default() += 1;
    }
    let shared = |file| above(file).filter(|directory| neighbours.get(directory) > Some(&1));
    own.iter().map(|file| shared(file).unwrap_or_else(|| file.1.clone())).collect()
}

fn tensile_directory(file: &Location) -> Location {
    let directory = directory_of(file);
    if directory.name().starts_with("gfx") { directory_of(&directory) } else { directory }
}

/// Packages that are named for a target are installed together, so their directories are one.
fn installed(directory: &Location) -> String {
    let is_for_a_target = directory.package().is_some_and(|package| names_a_target(package.name()));
    if is_for_a_target { directory.innermost() } else { directory }.to_owned()
}
