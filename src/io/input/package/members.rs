//! The members of a package, whatever its format, and what they come to together.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io::Read,
};

use rayon::prelude::*;

use super::MEMBER_COST;
use crate::{
    Blob, Error, Location, Result,
    base::{bytes, limits},
    format::tensile,
    io::input::{
        found::Found,
        links,
        look::{self, HEAD_SIZE, Head},
        reader::{Origin, Reader},
    },
};

/// One member. Its name is its path from the top of the package.
pub(super) struct Member {
    pub(super) name: String,
    pub(super) content: Content,
}

/// What a member is.
pub(super) enum Content {
    /// A file that has been dealt with; `None` if it was of no interest.
    Read(Option<Box<Found>>),
    /// A file whose bytes are at hand, to be read once its place is known.
    Held(Blob),
    /// A symbolic link, and its target.
    Link(String),
    /// Another name of the file that has this path.
    HardLink(String),
    Directory,
}

/// The members of a package in its order, as far as it could be read.
#[derive(Default)]
pub(super) struct Members {
    pub(super) list: Vec<Member>,
    /// Why there may be more.
    pub(super) error: Option<Error>,
}

impl Content {
    pub(super) fn read(found: Found) -> Self {
        Self::Read(Some(Box::new(found)))
    }

    pub(super) fn link(target: &[u8]) -> Result<Self> {
        limits::PATH_LENGTH.check(target.len() as u64)?;
        Ok(Self::Link(String::from_utf8_lossy(target).into_owned()))
    }
}

/// A name as a package stores it, without what does not change the path.
pub(super) fn member_name(stored: &[u8]) -> Result<String> {
    limits::PATH_LENGTH.check(stored.len() as u64)?;
    let text = String::from_utf8_lossy(stored);
    Ok(text.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/"))
}

/// A member's directory, and its name there.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Whether a member may be the manifest or a layer of an image, which cannot be told until the manifest is known.
pub(super) fn may_belong_to_an_image(name: &str) -> bool {
    let mut parts = name.rsplit('/');
    let file = parts.next().unwrap_or_default();
    let stem = file.split('.').next().unwrap_or_default().trim_start_matches("sha256:");
    let is_digest = stem.len() >= 64 && stem.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_digest || matches!(file, "oci-layout" | "index.json" | "manifest.json" | "layer.tar")
}

impl Reader<'_> {
    /// Inflates the `size` bytes of a member, or only the first few if those show that it cannot matter.
    pub(super) fn look_at(&self, package: &Origin, name: &str, size: u64, stream: &mut dyn Read) -> Result<Content> {
        let (path, head) = (package.path.member(name), Head::read(stream)?);
        let may_describe_an_image = may_belong_to_an_image(name) && is_json_or_zeros(&head);
        if !look::is_worth_reading(&path, &head) && !may_describe_an_image {
            return Ok(Content::Read(Found::passed_over(&path, &head).map(Box::new)));
        }
        self.meter.expect(size)?;
        Ok(Content::Held(Blob::read_exactly(&mut (&*head).chain(stream), size, self.memory)?))
    }

    /// Reads a member that is held, so that its bytes can go, unless it may be part of an image.
    pub(super) fn settle(&self, package: &Origin, name: &str, content: Content) -> Content {
        match content {
            Content::Held(data) if !may_belong_to_an_image(name) => {
                Content::read(self.read(&package.member(name), data))
            }
            other => other,
        }
    }

    /// What the members of the package at `origin` come to. `is_image` says that it is a whole file system.
    pub(super) fn read_members(&self, origin: &Origin, members: Members, is_image: bool) -> Found {
        let links = links_among(&members.list);
        let (link_names, error) = match self.tensile_links(origin, &members.list, &links) {
            Ok(link_names) => (link_names, members.error),
            Err(error) => (Vec::new(), members.error.or(Some(error))),
        };
        let read = |Member { name, content }| match content {
            Content::Read(found) => found.map(|found| *found),
            Content::Held(data) => {
                let (member, head) = (origin.member(&name), bytes::head(&data, HEAD_SIZE as u64));
                if look::is_worth_reading(&member.path, head) {
                    Some(self.read(&member, data))
                } else {
                    Found::passed_over(&member.path, head)
                }
            }
            // What a link leads to is a member too, and is read there.
            Content::Link(_) | Content::HardLink(_) | Content::Directory => None,
        };
        let mut found = members.list.into_par_iter().filter_map(read).reduce(Found::default, Found::merge);
        let indexes: HashMap<Location, Blob> = found
            .inputs
            .tensile_files
            .iter()
            .filter_map(|file| Some((file.path.clone(), file.index.clone()?)))
            .collect();
        for (link, target) in link_names {
            found = found.merge(Found::link(&link, &target, indexes.get(&target).cloned()));
        }
        found.inputs.links.add(&origin.path, links, is_image);
        match error {
            Some(error) => found.merge(origin.failed(error, true)),
            None => found,
        }
    }

    /// The paths that are named as Tensile's files and lead to a file through a link, each with that file.
    fn tensile_links(
        &self,
        origin: &Origin,
        members: &[Member],
        links: &BTreeMap<String, String>,
    ) -> Result<Vec<(Location, Location)>> {
        if links.is_empty() {
            return Ok(Vec::new());
        }
        let follow = |name: &str| links::follow(name, |path| links.get(path).map(String::as_str));
        let mut files = foldhash::HashSet::default();
        let mut by_directory: HashMap<&str, BTreeSet<&str>> = HashMap::new();
        for member in members {
            if matches!(member.content, Content::Read(_) | Content::Held(_)) {
                files.insert(member.name.as_str());
            }
            let (directory, name) = split(&member.name);
            if tensile::Name::parse(name).is_some() {
                by_directory.entry(directory).or_default().insert(name);
            }
        }
        let mut pairs = Vec::new();
        let mut add = |path: &str| {
            let target = follow(path);
            if files.contains(target.as_str()) {
                pairs.push((origin.path.member(path), origin.path.member(&target)));
            }
        };
        for link in links.keys() {
            let (_, name) = split(link);
            if tensile::Name::parse(name).is_some() {
                add(link);
            } else if tensile::is_subdirectory(name)
                && let Some(names) = by_directory.get(follow(link).as_str())
            {
                self.meter.charge(MEMBER_COST * names.len() as u64)?;
                for name in names {
                    add(&format!("{link}/{name}"));
                }
            }
        }
        Ok(pairs)
    }
}

/// A manifest is JSON, and a layer with no files is zeros.
fn is_json_or_zeros(head: &[u8]) -> bool {
    matches!(head.trim_ascii_start(), [b'{' | b'[', ..]) || head.iter().all(|byte| *byte == 0)
}

/// The target of each link, with hard links written as symbolic ones.
pub(super) fn links_among(members: &[Member]) -> BTreeMap<String, String> {
    let mut links = BTreeMap::new();
    for Member { name, content } in members {
        match content {
            Content::Link(target) => links.insert(name.clone(), target.clone()),
            Content::HardLink(target) if target != name => links.insert(name.clone(), format!("/{target}")),
            _ => None,
        };
    }
    links
}
