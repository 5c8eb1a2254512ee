//! Which file, and which kernel, of the new build is which of the old.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use super::{
    build::{File, Kernel},
    figures::Figure,
};
use crate::base::{
    demangle,
    stable::{stable_name, stable_path},
};

pub(super) struct Paired<'a, T> {
    pub pairs: Vec<(&'a T, &'a T)>,
    pub removed: Vec<&'a T>,
    pub added: Vec<&'a T>,
}

/// What to do where several items of one side have the same key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ties {
    PairInOrder,
    Leave,
}

impl<'a, T> Paired<'a, T> {
    fn none(old: &'a [T], new: &'a [T]) -> Self {
        Self { pairs: Vec::new(), removed: old.iter().collect(), added: new.iter().collect() }
    }

    /// Pairs what is still unpaired and has the same key.
    fn by<K: Hash + Eq>(mut self, ties: Ties, key: impl Fn(&'a T) -> K) -> Self {
        if self.removed.is_empty() || self.added.is_empty() {
            return self;
        }
        let mut groups: HashMap<K, [Vec<usize>; 2]> = HashMap::default();
        for (at, item) in self.removed.iter().enumerate() {
            groups.entry(key(item)).or_default()[0].push(at);
        }
        for (at, item) in self.added.iter().enumerate() {
            groups.entry(key(item)).or_default()[1].push(at);
        }
        let groups =
            groups.into_values().filter(|sides| ties == Ties::PairInOrder || sides.iter().all(|side| side.len() == 1));
        let mut matches: Vec<(usize, usize)> = groups.flat_map(|[old, new]| old.into_iter().zip(new)).collect();
        matches.sort_unstable();
        let [mut old, mut new] = [self.removed, self.added].map(|side| side.into_iter().map(Some).collect::<Vec<_>>());
        self.pairs.extend(matches.into_iter().filter_map(|(a, b)| old.get_mut(a)?.take().zip(new.get_mut(b)?.take())));
        Self {
            pairs: self.pairs,
            removed: old.into_iter().flatten().collect(),
            added: new.into_iter().flatten().collect(),
        }
    }
}

/// Only files with device code are added or removed.
pub(super) fn files<'a>(old: &'a [File], new: &'a [File]) -> Paired<'a, File> {
    let is_alone = |files: &[File]| files.len() == 1 || files.iter().filter(|file| file.has_code()).count() == 1;
    let mut paired = Paired::none(old, new)
        .by(Ties::Leave, |file| file.relative_path.as_str())
        .by(Ties::PairInOrder, |file| stable_path(&file.relative_path))
        .by(Ties::Leave, |file| stable_path(&file.relative_path).rsplit('/').next().map(str::to_owned));
    paired.pairs.retain(|(old, new)| old.has_code() || new.has_code());
    paired.removed.retain(|file| file.has_code() || old.len() == 1);
    paired.added.retain(|file| file.has_code() || new.len() == 1);
    // Two files on their own are compared whatever their names.
    if is_alone(old) && is_alone(new) {
        paired = paired.by(Ties::Leave, |_| ());
    }
    paired.removed.retain(|file| file.has_code());
    paired.added.retain(|file| file.has_code());
    paired
}

/// Several bundles can hold kernels of one name, in any order, so the most alike are paired first.
pub(super) fn kernels<'a>(old: &'a [Kernel], new: &'a [Kernel]) -> Paired<'a, Kernel> {
    let mut paired = Paired::none(old, new)
        .by(Ties::PairInOrder, |kernel| {
            (stable_name(&kernel.name), &kernel.arguments, Figure::ALL.map(|figure| figure.of(&kernel.usage)))
        })
        .by(Ties::PairInOrder, |kernel| (stable_name(&kernel.name), &kernel.arguments))
        .by(Ties::PairInOrder, |kernel| stable_name(&kernel.name));
    if !paired.removed.is_empty() || !paired.added.is_empty() {
        // One copy more or fewer is no change to a kernel.
        let in_both: HashSet<_> = paired.pairs.iter().map(|(kernel, _)| stable_name(&kernel.name)).collect();
        for side in [&mut paired.removed, &mut paired.added] {
            let mut seen = in_both.clone();
            side.retain(|kernel| seen.insert(stable_name(&kernel.name)));
        }
    }
    // Parameter types are part of a mangled name, so a kernel whose arguments change gets a new one.
    paired.by(Ties::Leave, |kernel| display_name(&kernel.name))
}

/// Whether two names differ in more than a hash.
pub(super) fn is_renamed(old: &str, new: &str) -> bool {
    old != new && stable_name(old) != stable_name(new)
}

/// The demangled name without its parameters.
pub(super) fn display_name(name: &str) -> String {
    demangle::name(&stable_name(name)).into_owned()
}

pub(super) fn template(name: &str) -> String {
    demangle::template(&stable_name(name))
}
