//! The files on disk that are worth reading, each once.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::Path,
};

use rayon::prelude::*;

use super::{
    Input, Inputs,
    directory::{self, Item},
    found::Found,
    look::{self, Head},
    names,
};
use crate::{Blob, Error, Location, MemoryBudget, Result, io::identity::Identity};

/// One input that the user named, or one file or image in a directory that they named.
pub(super) struct Source {
    pub(super) work: Work,
    pub(super) location: Location,
    /// A file that the user named must be in a known format. One met in a directory need not.
    pub(super) named: bool,
    /// 0 where it is not known, as for a pipe.
    pub(super) size: u64,
    identity: Option<Identity>,
}

/// What is left to do for a source.
pub(super) enum Work {
    Read(Input),
    /// A directory that is a container image.
    #[cfg(feature = "packages")]
    Image(Box<super::package::Image>),
    /// The first look told all that there is to tell.
    Done(Box<Found>),
}

impl Source {
    fn new(work: Work, location: Location) -> Self {
        Self { work, location, named: false, size: 0, identity: None }
    }

    fn done(found: Found) -> Self {
        Self::new(Work::Done(Box::new(found)), Location::default())
    }

    fn named(input: &Input) -> Self {
        let source = Self { named: true, ..Self::new(Work::Read(input.clone()), input.name().into()) };
        match input {
            Input::Bytes(_, data) => Self { size: data.len() as u64, ..source },
            Input::Path(path) => source.on_disk(path),
        }
    }

    /// A path that cannot be looked up has no size or identity. Opening it says why.
    fn on_disk(self, path: &Path) -> Self {
        let size = fs::metadata(path).map_or(0, |metadata| metadata.len());
        Self { identity: Identity::of(path).ok(), size, ..self }
    }

    /// `None` if a first look shows that the item is of no interest.
    fn under(root: &Path, item: Item) -> Option<Self> {
        let path = match item {
            Item::File(path) => path,
            Item::DanglingLink(path) => {
                return names::dangling(&Location::under(root, &path)).map(|link| Self::done(Found::not_read(link)));
            }
            Item::Unreadable(error) => return Some(Self::done(Found::failed(error))),
        };
        let location = Location::under(root, &path);
        match File::open(&path).and_then(|mut file| Head::read(&mut file)) {
            Ok(head) if look::is_worth_reading(&location, &head) => {
                Some(Self::new(Work::Read(Input::Path(path.clone())), location).on_disk(&path))
            }
            Ok(head) => Found::passed_over(&location, &head).map(Self::done),
            Err(error) => Some(Self::done(Found::failed(Error::from(error).in_file(location)))),
        }
    }

    /// What is left of a file that is read as `target`.
    fn as_link(&self, target: &Location, memory: &MemoryBudget) -> Result<Found> {
        let index = match &self.work {
            Work::Read(Input::Path(path)) if look::is_tensile_index(&self.location) => {
                Some(Blob::open_within(path, memory)?.detached())
            }
            _ => None,
        };
        Ok(Found::link(&self.location, target, index))
    }
}

pub(super) fn sources(inputs: &Inputs) -> Vec<Source> {
    let mut sources = Vec::new();
    for input in &inputs.items {
        match input {
            Input::Path(root) if root.is_dir() => sources.extend(in_directory(root)),
            _ => sources.push(Source::named(input)),
        }
    }
    let mut first_names = HashMap::new();
    for source in &mut sources {
        let Some(identity) = source.identity.take() else { continue };
        if let Some(first) = first_names.get(&identity) {
            *source = Source::done(source.as_link(first, &inputs.memory).unwrap_or_else(Found::failed));
        } else {
            first_names.insert(identity, source.location.clone());
        }
    }
    sources
}

fn in_directory(root: &Path) -> Vec<Source> {
    let (items, images) = set_images_apart(root, directory::items(root));
    let mut sources: Vec<Source> =
        items.into_par_iter().with_min_len(16).filter_map(|item| Source::under(root, item)).collect();
    sources.extend(images);
    sources
}

#[cfg(not(feature = "packages"))]
fn set_images_apart(_: &Path, items: Vec<Item>) -> (Vec<Item>, Vec<Source>) {
    (items, Vec::new())
}

/// The layers of an image are not packages that are installed together: later ones replace and delete files of earlier ones.
#[cfg(feature = "packages")]
fn set_images_apart(root: &Path, mut items: Vec<Item>) -> (Vec<Item>, Vec<Source>) {
    use std::collections::HashSet;

    use super::package::Image;

    let (mut images, mut parts, mut tried) = (Vec::new(), HashSet::new(), HashSet::new());
    for item in &items {
        let Item::File(path) = item else { continue };
        let is_marker = path.file_name().and_then(|name| name.to_str()).is_some_and(Image::is_marker);
        let Some(directory) = path.parent().filter(|directory| is_marker && tried.insert(*directory)) else { continue };
        let open = |name: &str| {
            let path = directory.join(name);
            if path.is_file() { Blob::open(&path).map(|data| Some(data.detached())) } else { Ok(None) }
        };
        let location = Location::under(root, directory);
        match Image::find(&open) {
            Ok(Some(image)) => {
                parts.extend(image.all_layers.iter().map(|name| directory.join(name)));
                images.push(Source { size: image.size(), ..Source::new(Work::Image(Box::new(image)), location) });
            }
            Ok(None) => continue,
            Err(error) => images.push(Source::done(Found::failed(error.in_file(directory.display())))),
        }
        parts.insert(directory.join("blobs"));
    }
    if !parts.is_empty() {
        items.retain(|item| !matches!(item, Item::File(path) if path.ancestors().any(|it| parts.contains(it))));
    }
    (items, images)
}
