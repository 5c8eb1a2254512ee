//! Putting files that each serve one processor together with their alternatives.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{EntryTable, Form, Library};
use crate::{Location, target::TargetId};

/// Groups [`Form::PerProcessor`] files by the directory in which a program looks for them. Each group is one library, given
/// with the positions of its files.
pub fn pool(files: &[&Library]) -> Vec<(Library, Vec<usize>)> {
    let mut groups: BTreeMap<String, (Location, Vec<usize>)> = BTreeMap::new();
    for (position, directory) in search_directories(files).into_iter().enumerate() {
        groups.entry(installed(&directory)).or_insert((directory, Vec::new())).1.push(position);
    }
    let library = |(directory, positions): (Location, Vec<usize>)| {
        let members: Vec<&Library> = positions.iter().filter_map(|position| files.get(*position).copied()).collect();
        let path = if let [only] = members.as_slice() { only.path.clone() } else { directory };
        let table = EntryTable::any_of(members.iter().flat_map(|file| &file.tables));
        (Library { path, form: Form::PerProcessor, tables: vec![table] }, positions)
    };
    groups.into_values().map(library).collect()
}

/// For each file, the directory that holds it and its alternatives.
fn search_directories(files: &[&Library]) -> Vec<Location> {
    let own: Vec<Location> = files.iter().map(|file| own_directory(&file.path)).collect();
    let mut contents: HashMap<&str, (usize, BTreeSet<&str>)> = HashMap::new();
    for (file, directory) in files.iter().zip(&own) {
        let (count, processors) = contents.entry(directory).or_default();
        *count += 1;
        processors.extend(file.targets().into_iter().map(TargetId::name));
    }
    // Triton gives each code object a directory of its own. And a shell may have expanded `hsa/*/*.co`, which leaves only
    // the contents to show that each directory is for one processor.
    let shared_parent = |(file, directory): (&&Library, &Location)| {
        let (count, processors) = contents.get(directory.as_str())?;
        match directory.parent() {
            _ if *directory != directory_of(&file.path) => None,
            Some(parent) => (*count == 1).then_some(parent),
            None => directory.above_input().filter(|_| processors.len() == 1),
        }
    };
    let parents: Vec<Option<Location>> = files.iter().zip(&own).map(shared_parent).collect();
    let mut children: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for (parent, directory) in parents.iter().zip(&own) {
        if let Some(parent) = parent {
            children.entry(parent).or_default().insert(directory);
        }
    }
    let is_shared = |parent: &&Location| children.get(parent.as_str()).is_some_and(|children| children.len() > 1);
    parents.iter().zip(&own).map(|(parent, own)| parent.as_ref().filter(is_shared).unwrap_or(own).clone()).collect()
}

fn names_a_target(name: &str) -> bool {
    name.split("gfx").skip(1).any(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

pub(super) fn directory_of(file: &Location) -> Location {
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

/// Packages that are named for a target are installed together, so their directories are one.
pub(super) fn installed(directory: &Location) -> String {
    let is_for_a_target = directory.package().is_some_and(|package| names_a_target(package.name()));
    if is_for_a_target { directory.innermost() } else { directory }.to_owned()
}
