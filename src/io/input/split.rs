//! Giving split libraries their code: finding kpack archives as the runtime does, on disk and across packages.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    env, fs,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use rayon::prelude::*;

use super::{
    Environment,
    found::{Found, Visit},
};
use crate::{
    Artifact, Error, Location, Result,
    analysis::launch::{self, WrapperKind},
    format::kpack::{self, Marker, PLACEHOLDER},
    io::identity::Identity,
    model::artifact::{Bundle, KpackStorage, Storage},
    target::TargetId,
};

/// Joins the split libraries among `waiting` with their archives and visits them, and then whatever no library claimed.
pub(super) fn resolve(waiting: Vec<Artifact>, environment: &Environment, visit: Visit<'_>) -> Found {
    let (libraries, given): (Vec<_>, Vec<_>) = waiting.into_iter().partition(Artifact::is_split);
    let mut known = Archives { environment: environment.clone(), ..Archives::default() };
    for archive in given {
        known.add(archive);
    }
    let given = known.archives.len();
    let mut join = |mut library: Artifact| match known.join(&mut library) {
        Ok(()) => Ok(library),
        Err(error) => Err(error.in_file(&library.path)),
    };
    let libraries: Vec<Result<Artifact>> = libraries.into_iter().map(&mut join).collect();
    let unclaimed = known.archives.into_iter().take(given).filter_map(|Archive { mut artifact, claimed, .. }| {
        artifact.bundles.retain(|bundle| !claimed.contains(&bundle.index));
        artifact.bundles.iter_mut().enumerate().for_each(|(index, bundle)| bundle.index = index);
        (claimed.is_empty() || !artifact.bundles.is_empty()).then_some(Ok(artifact))
    });
    let artifacts: Vec<_> = libraries.into_iter().chain(unclaimed).collect();
    let visit = |artifact: Result<Artifact>| artifact.map_or_else(Found::failed, |it| Found::visited(&it, visit));
    let found = artifacts.into_par_iter().map(visit).reduce(Found::default, Found::merge);
    known.errors.into_iter().map(Found::failed).fold(found, Found::merge)
}

struct Archive {
    artifact: Artifact,
    by_key: HashMap<String, usize>,
    announced: Vec<TargetId>,
    claimed: HashSet<usize>,
}

/// The archives among the inputs, then those that were opened for a library.
#[derive(Default)]
struct Archives {
    environment: Environment,
    archives: Vec<Archive>,
    /// `None` for one that is damaged.
    on_disk: HashMap<Identity, Option<usize>>,
    /// Why those could not be read. The runtime skips them.
    errors: Vec<Error>,
}

/// An archive that a search path leads to, and what stood for the placeholder there.
type Hit = (usize, Option<TargetId>);

impl Archives {
    fn add(&mut self, artifact: Artifact) -> usize {
        let position = self.archives.len();
        self.on_disk
            .extend(artifact.file.as_deref().and_then(|file| Identity::of(file).ok()).map(|it| (it, Some(position))));
        let by_key = artifact.bundles.iter().filter_map(|it| Some((it.kpack()?.key.clone(), it.index))).collect();
        // The table was read when the artifact was made.
        let announced = kpack::announced_targets(&artifact.data).unwrap_or_default();
        let announced = announced.into_iter().filter_map(TargetId::from_file).collect();
        self.archives.push(Archive { artifact, by_key, announced, claimed: HashSet::new() });
        position
    }

    fn join(&mut self, library: &mut Artifact) -> Result<()> {
        for (position, host) in library.hosts.clone().into_iter().enumerate() {
            let Some(marker) = &host.kpack_marker else { continue };
            let marker = Marker::parse(marker)
                .map_err(|error| error.at(crate::base::bytes::offset_in(&library.data, marker)))?;
            let hits = self.search(library, &marker)?;
            let search_paths: Arc<[String]> = marker.search_paths.iter().map(|path| (*path).to_owned()).collect();
            let archives: Arc<[String]> =
                hits.iter().filter_map(|(at, _)| Some(self.archives.get(*at)?.artifact.path.to_string())).collect();
            for wrapper in launch::wrappers(&host.data)? {
                let WrapperKind::Kpack { index } = wrapper.kind else { continue };
                let (search_paths, archives) = (Arc::clone(&search_paths), Arc::clone(&archives));
                let key = marker.key(index);
                let mut bundle = Bundle {
                    index: library.bundles.len(),
                    member: host.member.clone(),
                    host: Some(position),
                    offset: host.offset + wrapper.offset,
                    ..Bundle::in_kpack(KpackStorage {
                        key: key.clone(),
                        search_paths,
                        archives,
                        ..KpackStorage::default()
                    })
                };
                hits.iter().try_for_each(|hit| self.claim(hit, &key, &mut bundle))?;
                library.bundles.push(bundle);
            }
        }
        library.check_inflated_size()
    }

    /// Adds to `bundle` what the archive has under `key` for targets that no earlier archive had.
    fn claim(&mut self, (position, tried_for): &Hit, key: &str, bundle: &mut Bundle) -> Result<()> {
        let Some(Archive { artifact, by_key, announced, claimed }) = self.archives.get_mut(*position) else {
            return Ok(());
        };
        // The runtime opens `x_gfx942.kpack` only for a GPU that gfx942 is a name of.
        let is_tried = |target: &TargetId| {
            tried_for.as_ref().is_none_or(|named| {
                named.overlaps(target) || named.is_generic_for(target) || target.is_generic_for(named)
            })
        };
        if let Some(stored) = by_key.get(key).and_then(|index| artifact.bundles.get(*index)) {
            claimed.insert(stored.index);
            for (entry, object) in stored.entries.iter().zip(stored.kpack().into_iter().flat_map(|it| &it.objects)) {
                let is_new = bundle.entries.iter().all(|earlier| earlier.id != entry.id);
                if object.is_announced && is_new && entry.target.as_ref().is_none_or(is_tried) {
                    bundle.add_kpack_object(entry.clone(), object.clone())?;
                }
            }
        }
        for target in announced.iter().filter(|target| is_tried(target)) {
            let is_served = bundle.entries.iter().any(|entry| entry.target.as_ref() == Some(target));
            if !is_served && let Storage::Kpack(storage) = &mut bundle.storage {
                storage.hollow_archives.push((artifact.path.to_string(), target.clone()));
            }
        }
        Ok(())
    }

    fn search(&mut self, library: &Artifact, marker: &Marker<'_>) -> Result<Vec<Hit>> {
        let listed = |variable| self.environment.get(variable).filter(|paths| !paths.is_empty()).map(ToOwned::to_owned);
        let (replacement, mut hits) = (listed("ROCM_KPACK_PATH"), Vec::new());
        for path in replacement.clone().or_else(|| listed("ROCM_KPACK_PATH_PREFIX")).iter().flat_map(env::split_paths) {
            hits.extend(self.open(&path).map(|position| (position, None)));
        }
        for pattern in marker.search_paths.iter().filter(|_| replacement.is_none()) {
            match &library.file {
                Some(file) => {
                    for (path, target) in expand(&directory_of(file)?.join(pattern)) {
                        hits.extend(self.open(&path).map(|position| (position, target)));
                    }
                }
                None => hits.extend(self.in_packages(&library.path, pattern)),
            }
        }
        Ok(hits)
    }

    /// `None` if there is no archive at `path`, or a damaged one.
    fn open(&mut self, path: &Path) -> Option<usize> {
        let identity = Identity::of(path).ok().filter(|_| path.is_file())?;
        if let Some(known) = self.on_disk.get(&identity) {
            return *known;
        }
        let error = match Artifact::open(path) {
            Ok(archive) if kpack::is_archive(&archive.data) => return Some(self.add(archive)),
            Ok(other) => {
                Error::invalid("the file", format!("a {}", other.kind), "a kpack archive").in_file(&other.path)
            }
            Err(error) => error,
        };
        self.errors.push(error);
        self.on_disk.insert(identity, None);
        None
    }

    /// Packages that are given together are taken to be installed together. The library's own comes first.
    fn in_packages(&self, library: &Location, pattern: &str) -> Vec<Hit> {
        let (package, installed) = installed_path(library);
        let pattern = normalized(&Path::new(installed).with_file_name("").join(pattern));
        let hit = |(position, archive): (usize, &Archive)| {
            let (its_package, installed) = installed_path(&archive.artifact.path);
            let path = normalized(Path::new(installed));
            let target = filled_in(pattern.to_str()?, path.to_str()?).filter(|_| archive.artifact.file.is_none())?;
            Some((its_package != package, position, target.into_target()))
        };
        let hits: BTreeSet<_> = self.archives.iter().enumerate().filter_map(hit).collect();
        hits.into_iter().map(|(_, position, target)| (position, target)).collect()
    }
}

/// The directory that a library really lies in, under the name that the user gave if that leads there.
fn directory_of(file: &Path) -> Result<PathBuf> {
    let file = if file.is_symlink() { fs::canonicalize(file)? } else { file.to_owned() };
    Ok(file.parent().map(Path::to_owned).unwrap_or_default())
}

/// A package, and where it installs one of its members. A wheel installs `x.data/platlib/y` as `y`.
fn installed_path(path: &Location) -> (Option<Location>, &str) {
    let (package, member) = (path.package(), path.innermost());
    let moved = [".data/platlib/", ".data/purelib/"].into_iter().find_map(|scheme| member.split_once(scheme));
    (package, moved.filter(|(name, _)| !name.contains('/')).map_or(member, |(_, rest)| rest))
}

/// A path inside a package, with `.`, `..` and the root resolved.
fn normalized(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut normal, component| {
        match component {
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            Component::ParentDir | Component::Normal(_) => normal.push(component),
            _ => {}
        }
        normal
    })
}

/// How a search path leads to an archive.
enum Filling {
    /// The path has no placeholder.
    Literal,
    /// With this target for each placeholder.
    Target(TargetId),
}

impl Filling {
    fn into_target(self) -> Option<TargetId> {
        if let Self::Target(target) = self { Some(target) } else { None }
    }
}

/// How `pattern` gives `text`, if it does.
fn filled_in(pattern: &str, text: &str) -> Option<Filling> {
    let Some((start, _)) = pattern.split_once(PLACEHOLDER) else {
        return (pattern == text).then_some(Filling::Literal);
    };
    let placeholders = pattern.matches(PLACEHOLDER).count();
    let length = (text.len() + placeholders * PLACEHOLDER.len()).checked_sub(pattern.len())? / placeholders;
    let target = text.strip_prefix(start)?.get(..length)?;
    TargetId::from_file(target).filter(|_| pattern.replace(PLACEHOLDER, target) == text).map(Filling::Target)
}

/// The paths on disk that `pattern` can stand for, by target.
fn expand(pattern: &Path) -> Vec<(PathBuf, Option<TargetId>)> {
    let has_placeholder = |path: &&Path| path.to_string_lossy().contains(PLACEHOLDER);
    let Some(first) = pattern.ancestors().take_while(has_placeholder).last() else {
        return vec![(pattern.to_owned(), None)];
    };
    let name = first.file_name().unwrap_or_default().to_string_lossy();
    let directory = Path::new(".").join(first.parent().unwrap_or(first));
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let targets: BTreeSet<TargetId> =
        entries.filter_map(|it| filled_in(&name, it.file_name().to_str()?)?.into_target()).collect();
    let path = |target: &TargetId| pattern.to_string_lossy().replace(PLACEHOLDER, &target.to_string()).into();
    targets.into_iter().map(|target| (path(&target), Some(target))).collect()
}
