//! The file system that an image's layers leave when each is laid over those before it.

use std::collections::{BTreeMap, HashMap};

use crate::io::input::{
    links,
    package::members::{Content, Member, split},
};

/// Starts the name of a member that deletes what earlier layers have under the rest of that name.
const WHITEOUT: &str = ".wh.";
/// The name of a member that deletes all that earlier layers have in its directory.
const OPAQUE: &str = ".wh..wh..opq";

/// A member, by its layer and its position there.
type Place = (usize, usize);

#[derive(Clone, Copy)]
enum Node<'a> {
    File(Place),
    Link(&'a str),
}

/// The files and links that are left, by name. `order` gives the positions in `layers`, oldest first; one may come twice.
pub(super) fn flatten(mut layers: Vec<Vec<Member>>, order: &[usize]) -> Vec<Member> {
    let mut tree = Tree::default();
    for &number in order {
        tree.apply(number, layers.get(number).map_or(&[], Vec::as_slice));
    }
    // A file is shown under the name that came with its bytes, if that name is left.
    let mut names: HashMap<Place, &String> = HashMap::new();
    for (name, node) in &tree.0 {
        let Node::File(place @ (layer, position)) = *node else { continue };
        let is_own = layers.get(layer).and_then(|layer| layer.get(position)).is_some_and(|member| member.name == *name);
        if is_own || !names.contains_key(&place) {
            names.insert(place, name);
        }
    }
    let (mut members, mut files) = (Vec::new(), Vec::new());
    for (name, node) in &tree.0 {
        let content = match *node {
            Node::Link(target) => Content::Link(target.to_owned()),
            Node::File(place) => match names.get(&place) {
                Some(&shown) if shown != name => Content::HardLink(shown.clone()),
                _ => {
                    files.push((members.len(), place));
                    Content::Read(None)
                }
            },
        };
        members.push(Member { name: name.clone(), content });
    }
    for (at, (layer, position)) in files {
        let stored = layers.get_mut(layer).and_then(|layer| layer.get_mut(position));
        if let (Some(member), Some(stored)) = (members.get_mut(at), stored) {
            std::mem::swap(&mut member.content, &mut stored.content);
        }
    }
    members
}

/// Directories are only what the paths imply.
#[derive(Default)]
struct Tree<'a>(BTreeMap<String, Node<'a>>);

impl<'a> Tree<'a> {
    fn apply(&mut self, number: usize, layer: &'a [Member]) {
        // A whiteout hides nothing of its own layer, wherever it stands there.
        for member in layer {
            let (directory, name) = split(&member.name);
            if name == OPAQUE {
                // The directory is new in this layer, so a link that had its name leads nowhere now.
                let path = self.place_of(directory);
                self.remove(&path);
            } else if let Some(hidden) =
                name.strip_prefix(WHITEOUT).filter(|hidden| !matches!(*hidden, "" | "." | ".."))
            {
                let path = self.place_of(&format!("{directory}/{hidden}"));
                self.remove(&path);
            }
        }
        for (position, member) in layer.iter().enumerate() {
            if member.name.split('/').any(|name| name.starts_with(WHITEOUT)) {
                continue;
            }
            let path = self.place_of(&member.name);
            let node = match &member.content {
                Content::Directory => {
                    self.0.remove(&path);
                    continue;
                }
                Content::Link(target) => Node::Link(target),
                Content::HardLink(target) => match self.0.get(&self.place_of(target)) {
                    Some(node) => *node,
                    None => continue,
                },
                Content::Read(_) | Content::Held(_) => Node::File((number, position)),
            };
            if !path.is_empty() {
                self.remove(&path);
                self.0.insert(path, node);
            }
        }
    }

    /// Where a member of this name is put: links among its directories are followed, and a link of its own name is not.
    fn place_of(&self, name: &str) -> String {
        let (directory, name) = split(name);
        let directory = links::follow(directory, |path| match self.0.get(path) {
            Some(Node::Link(target)) => Some(*target),
            _ => None,
        });
        links::follow(&format!("{directory}/{name}"), |_| None)
    }

    /// Removes `path` and all below it.
    fn remove(&mut self, path: &str) {
        if path.is_empty() {
            return self.0.clear();
        }
        self.0.remove(path);
        // `0` is the character after `/`.
        self.0.extract_if(format!("{path}/")..format!("{path}0"), |_, _| true).for_each(drop);
    }
}
