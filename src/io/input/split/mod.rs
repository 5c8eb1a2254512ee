//! Giving split libraries their code: finding kpack archives as the runtime does, on disk and across packages.

mod paths;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    env,
    path::Path,
    sync::Arc,
};

use paths::{directory_of, expand, filled_in, installed_path};
use rayon::prelude::*;

use super::{
    Inputs, Links,
    found::{Found, Visit},
    normalized,
};
use crate::{
    Artifact, Error, Location, Result,
    analysis::launch::{self, WrapperKind},
    base::bytes,
    format::kpack::{self, Marker},
    io::identity::Identity,
    model::artifact::{Bundle, KpackStorage, Storage},
    target::TargetId,
};

/// Joins the split libraries among `waiting` with their archives and visits them, and then whatever no library claimed.
pub(super) fn resolve(waiting: Vec<Artifact>, inputs: &Inputs, links: &Links, visit: Visit<'_>) -> Found {
    let (libraries, given): (Vec<_>, Vec<_>) = waiting.into_iter().partition(Artifact::is_split);
    let given_count = given.len();
    let mut known = Archives::new(given, inputs, links);
    let mut artifacts = Vec::new();
    for mut library in libraries {
        artifacts.push(known.join(&mut library).map(|()| library));
    }
    for Archive { mut artifact, claimed, .. } in known.archives.into_iter().take(given_count) {
        artifact.bundles.retain(|bundle| !claimed.contains(&bundle.index));
        for (index, bundle) in artifact.bundles.iter_mut().enumerate() {
            bundle.index = index;
        }
        if claimed.is_empty() || !artifact.bundles.is_empty() {
            artifacts.push(Ok(artifact));
        }
    }
    artifacts.extend(known.errors.into_iter().map(Err));
    let visit = |artifact: Result<Artifact>| artifact.map_or_else(Found::failed, |it| Found::visited(&it, visit));
    artifacts.into_par_iter().map(visit).reduce(Found::default, Found::merge)
}

/// Gives one library on disk the bundles in the archives that it points to. A damaged archive is an error.
pub(super) fn join_alone(library: &mut Artifact) -> Result<()> {
    let inputs = Inputs { memory: library.data.budget().clone(), ..Inputs::default() };
    let links = Links::default();
    let mut known = Archives::new(Vec::new(), &inputs, &links);
    known.join(library)?;
    known.errors.into_iter().next().map_or(Ok(()), Err)
}

struct Archive {
    artifact: Artifact,
    by_key: HashMap<String, usize>,
    announced: Vec<TargetId>,
    claimed: HashSet<usize>,
}

/// The archives among the inputs, then those that were opened for a library.
struct Archives<'a> {
    inputs: &'a Inputs,
    links: &'a Links,
    archives: Vec<Archive>,
    /// Each name of each archive that is not a file on disk.
    packaged: Vec<(Location, usize)>,
    /// `None` for one that is damaged.
    on_disk: HashMap<Identity, Option<usize>>,
    /// Why those could not be read. The runtime skips them.
    errors: Vec<Error>,
}

/// An archive that a search path leads to, and what stood for the placeholder there.
type Hit = (usize, Option<TargetId>);

impl<'a> Archives<'a> {
    fn new(given: Vec<Artifact>, inputs: &'a Inputs, links: &'a Links) -> Self {
        let (archives, packaged, errors) = (Vec::new(), Vec::new(), Vec::new());
        let mut known = Self { inputs, links, archives, packaged, on_disk: HashMap::new(), errors };
        for archive in given {
            if archive.file.is_none() {
                known.packaged.push((archive.path.clone(), known.archives.len()));
            }
            known.add(archive);
        }
        let positions: HashMap<Location, usize> = known.packaged.iter().cloned().collect();
        for package in positions.keys().filter_map(Location::package).collect::<BTreeSet<_>>() {
            for link in links.inside(&package) {
                if let Some(position) = positions.get(&links.resolve(&link)) {
                    known.packaged.push((link, *position));
                }
            }
        }
        known
    }

    fn add(&mut self, artifact: Artifact) -> usize {
        let position = self.archives.len();
        if let Some(Ok(identity)) = artifact.file.as_deref().map(Identity::of) {
            self.on_disk.insert(identity, Some(position));
        }
        let by_key = artifact.bundles.iter().filter_map(|it| Some((it.kpack()?.key.clone(), it.index))).collect();
        // The table was read when the artifact was made.
        let announced = kpack::announced_targets(&artifact.data).unwrap_or_default();
        let announced = announced.into_iter().filter_map(TargetId::from_file).collect();
        self.archives.push(Archive { artifact, by_key, announced, claimed: HashSet::new() });
        position
    }

    fn join(&mut self, library: &mut Artifact) -> Result<()> {
        self.add_bundles(library).map_err(|error| error.in_file(&library.path))
    }

    fn add_bundles(&mut self, library: &mut Artifact) -> Result<()> {
        for (position, host) in library.hosts.clone().into_iter().enumerate() {
            let Some(marker) = &host.kpack_marker else { continue };
            let marker = Marker::parse(marker).map_err(|error| error.at(bytes::offset_in(&library.data, marker)))?;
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
                for hit in &hits {
                    self.claim(hit, &key, &mut bundle)?;
                }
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
        // This machine's variables say nothing of what runs in an image.
        let is_in_image = self.links.image_of(&library.path).is_some();
        let listed = |variable| self.inputs.environment.get(variable).filter(|paths| !paths.is_empty() && !is_in_image);
        let replacement = listed("ROCM_KPACK_PATH");
        let mut hits = Vec::new();
        for path in replacement.or(listed("ROCM_KPACK_PATH_PREFIX")).iter().flat_map(env::split_paths) {
            hits.extend(self.open(&path).map(|position| (position, None)));
        }
        if replacement.is_some() {
            return Ok(hits);
        }
        for pattern in &marker.search_paths {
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
        let error = match Artifact::open_alone(path, &self.inputs.memory) {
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

    /// Packages that are given together are taken to be installed together, the library's own first. An image stands alone.
    fn in_packages(&self, library: &Location, pattern: &str) -> Vec<Hit> {
        let (package, installed) = installed_path(library);
        let pattern = Path::new(installed).with_file_name("").join(pattern);
        // The last name stays as it is, for it must match an archive's even if that is a link.
        let directory = self.links.seen_from(library, pattern.parent().unwrap_or(&pattern));
        let pattern = directory.strip_prefix("/").unwrap_or(&directory).join(pattern.file_name().unwrap_or_default());
        let image = self.links.image_of(library);
        let mut hits = BTreeSet::new();
        for (name, position) in &self.packaged {
            let (its_package, installed) = installed_path(name);
            let filling = filled_in(&pattern.to_string_lossy(), &normalized(Path::new(installed)).to_string_lossy());
            if let Some(filling) = filling
                && self.links.image_of(name) == image
            {
                hits.insert((its_package != package, *position, filling.into_target()));
            }
        }
        hits.into_iter().map(|(_, position, target)| (position, target)).collect()
    }
}
