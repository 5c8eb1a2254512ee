//! Putting files that each serve one processor together with their alternatives.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{self, Path, PathBuf},
};

use super::{Form, Library, Offer, Packing};
use crate::{
    artifact::{Content, Entry},
    input::{TensileFile, split_path},
    target::{EntryId, TargetId},
    tensile::{Name, Role},
};

/// The loose files and Tensile directories among some inputs.
#[derive(Debug)]
pub struct Pools<'a> {
    /// One for each directory.
    pub libraries: Vec<Library>,
    /// The files of each Tensile directory.
    pub tensile: Vec<Vec<(&'a TensileFile, Name<'a>)>>,
}

impl<'a> Pools<'a> {
    /// Groups the `loose` files by directory. `named` are the paths that the user gave.
    pub fn new(loose: &[Library], tensile_files: &'a [TensileFile], named: &[PathBuf]) -> Self {
        let named: HashSet<&Path> = named.iter().map(PathBuf::as_path).collect();
        let mut directories: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in tensile_files {
            let Some(name) = Name::parse(split_path(&file.path).1) else { continue };
            directories.entry(installed(tensile_directory(&file.path))).or_default().push((file, name));
        }
        // A few files that were picked by hand are not the directory, and say nothing of what it lacks.
        directories.retain(|_, files| {
            let has = |role| files.iter().any(|(_, name)| name.role == role);
            let all_named = files.iter().all(|(file, _)| named.contains(Path::new(&file.path)));
            !all_named || (has(Role::Index) && has(Role::Code))
        });

        let mut of_tensile = HashMap::new();
        let mut others = Vec::new();
        for file in loose.iter().filter(|file| !file.offers.is_empty()) {
            let is_tensile = Name::parse(split_path(&file.path).1).is_some();
            if is_tensile && directories.contains_key(installed(tensile_directory(&file.path))) {
                of_tensile.insert(file.path.as_str(), file);
            } else {
                others.push(file);
            }
        }
        let mut pools = BTreeMap::new();
        for (directory, file) in loose_directories(others.iter().map(|file| file.path.as_str())).into_iter().zip(others)
        {
            pools.entry(installed(directory)).or_insert((directory, Vec::new())).1.push(file);
        }
        let tensile: Vec<_> = directories.into_values().collect();
        let libraries = tensile.iter().filter_map(|files| tensile_library(files, &of_tensile));
        Self {
            libraries: libraries.chain(pools.values().map(|(at, files)| loose_library(at, files))).collect(),
            tensile,
        }
    }
}

fn loose_library(directory: &str, files: &[&Library]) -> Library {
    let path = if let [only] = files { only.path.clone() } else { shown(directory) };
    let offers = || files.iter().flat_map(|file| &file.offers);
    let entries = offers().flat_map(Offer::targets).map(|(_, entry, target)| (target.clone(), entry.content));
    Library { path, form: Form::Loose, offers: vec![joint_offer(offers(), entries.collect())] }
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
        let entry = read.get(file.path.as_str()).and_then(|file| file.offers.first()?.targets().next());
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
    let offers = files.iter().filter_map(|(file, _)| read.get(file.path.as_str())).flat_map(|file| &file.offers);
    let offer = joint_offer(offers, settings.into_iter().filter_map(covered).collect());
    Some(Library { path: shown(tensile_directory(&files.first()?.0.path)), form: Form::Tensile, offers: vec![offer] })
}

/// One offer of `entries`, which needs as new a runtime as any of `offers`.
fn joint_offer<'a>(offers: impl Iterator<Item = &'a Offer>, entries: BTreeMap<TargetId, Content>) -> Offer {
    let entry = |(target, content)| Entry::new(EntryId::for_gpu("hipv4", &target), 0, 0, content);
    let packing = offers.map(|offer| offer.packing).filter(|packing| *packing != Packing::Plain).max();
    Offer { index: 0, packing: packing.unwrap_or(Packing::Other), entries: entries.into_iter().map(entry).collect() }
}

fn names_a_target(name: &str) -> bool {
    name.split("gfx").skip(1).any(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// The directories above `path`, innermost first: the path up to each, and its name. A package's name ends in `!`.
fn ancestors(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let up = |directory| Some(split_path(str::strip_suffix(directory, path::is_separator)?));
    std::iter::successors(up(split_path(path).0), move |(above, _)| up(above))
}

/// The directory that holds the directories for each target, as `hsa/` holds `hsa/gfx942/`; or else the file's own.
fn own_directory(path: &str) -> &str {
    let by_target = ancestors(path).find(|(_, name)| !name.ends_with('!') && names_a_target(name));
    let of_images = ancestors(path).next().filter(|(_, name)| name.ends_with(".aks2!"));
    by_target.or(of_images).map_or(split_path(path).0, |(above, _)| above)
}

/// For each of these [`Form::Loose`] files, the directory in which a program looks for it and its alternatives.
pub fn loose_directories<'a>(paths: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    fn tally<'a>(directories: impl Iterator<Item = &'a str>) -> HashMap<&'a str, usize> {
        let mut counts = HashMap::new();
        directories.for_each(|directory| *counts.entry(directory).or_default() += 1);
        counts
    }
    let own: Vec<(&str, &str)> = paths.into_iter().map(|path| (path, own_directory(path))).collect();
    let files = tally(own.iter().map(|(_, directory)| *directory));
    // Triton gives each code object a directory of its own.
    let above = |&(path, directory): &(&'a str, &'a str)| {
        let is_alone = files.get(directory) == Some(&1) && directory == split_path(path).0;
        ancestors(path).next().filter(|(_, name)| is_alone && !name.ends_with('!')).map(|(above, _)| above)
    };
    let neighbours = tally(own.iter().filter_map(above));
    own.iter().map(|file| above(file).filter(|it| neighbours.get(it) > Some(&1)).unwrap_or(file.1)).collect()
}

fn tensile_directory(path: &str) -> &str {
    let by_target = ancestors(path).next().filter(|(_, name)| name.starts_with("gfx") && !name.ends_with('!'));
    by_target.map_or(split_path(path).0, |(above, _)| above)
}

/// Packages that are named for a target are installed together, so their directories are one.
fn installed(directory: &str) -> &str {
    let inside = directory.rsplit_once("!/").filter(|(package, _)| names_a_target(split_path(package).1));
    inside.map_or(directory, |(_, inside)| inside)
}

fn shown(directory: &str) -> String {
    if directory.is_empty() { "./" } else { directory }.to_owned()
}
