//! Finds the kernel that a device has in place of a registered one, and shows how their names differ.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use crate::base::demangle;

/// How many neighbours in sorted order are compared, which keeps a large family from taking quadratic time.
const NEIGHBOURS: usize = 64;

/// The sorted mangled names of each template's instances.
pub(super) struct Twins<'a>(BTreeMap<String, Vec<&'a str>>);

impl<'a> Twins<'a> {
    pub(super) fn among(names: impl Iterator<Item = &'a str>) -> Self {
        let mut by_template = BTreeMap::<_, Vec<_>>::new();
        for name in names.collect::<BTreeSet<_>>() {
            by_template.entry(demangle::template(name)).or_default().push(name);
        }
        Self(by_template)
    }

    /// The other instances of `template`, each with how much it has in common with `name`, the most alike first.
    pub(super) fn nearest_first(&self, name: &str, template: &str) -> Vec<(&'a str, usize)> {
        let family = self.0.get(template).map_or(&[][..], Vec::as_slice);
        let first = family.partition_point(|other| *other < name).saturating_sub(NEIGHBOURS);
        let likeness = |other: &str| {
            let (before, after) = common_ends(name.as_bytes(), other.as_bytes());
            before + after
        };
        let mut near: Vec<_> = family.iter().skip(first).take(2 * NEIGHBOURS).map(|it| (*it, likeness(it))).collect();
        near.sort_by_key(|(_, likeness)| Reverse(*likeness));
        near
    }
}

/// How many items two lists share at the start, and how many of the rest at the end.
fn common_ends<T: PartialEq>(one: &[T], other: &[T]) -> (usize, usize) {
    // Names share a kilobyte, so whole blocks are compared first.
    const BLOCK: usize = 16;
    let shorter = one.len().min(other.len());
    let mut before = BLOCK * equal_pairs(one.as_chunks::<BLOCK>().0.iter(), other.as_chunks::<BLOCK>().0.iter());
    before += equal_pairs(one.iter().skip(before), other.iter().skip(before));
    let blocks = [one, other].map(|items| items.as_rchunks::<BLOCK>().1);
    let mut after = BLOCK * equal_pairs(blocks[0].iter().rev(), blocks[1].iter().rev());
    after += equal_pairs(one.iter().rev().skip(after), other.iter().rev().skip(after));
    (before, after.min(shorter - before))
}

fn equal_pairs<T: PartialEq>(one: impl Iterator<Item = T>, other: impl Iterator<Item = T>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}

/// A name, cut around the words in which it differs from another.
pub(super) struct Side {
    before: String,
    pub(super) differing: String,
    after: String,
}

impl Side {
    pub(super) fn plain(&self) -> String {
        format!("{}{}{}", self.before, self.differing, self.after)
    }

    pub(super) fn marked(&self) -> String {
        format!("{}[{}]{}", self.before, self.differing, self.after)
    }
}

pub(super) struct Difference {
    pub(super) host: Side,
    pub(super) device: Side,
}

impl Difference {
    pub(super) fn between(host: &str, device: &str) -> Self {
        let names = demangle::distinct(&[host, device]);
        let [shown_host, shown_device] = [0, 1].map(|side| names.get(side).map_or("", String::as_str));
        // Overloads may differ only in an `enable_if` of the return type. A mangled name has no words to split at.
        let split =
            |name| if shown_host == host { str::split_inclusive(name, |_| true).collect() } else { tokens(name) };
        let (host, device): (Vec<&str>, Vec<&str>) = (split(shown_host), split(shown_device));
        let (before, mut after) = common_ends(&host, &device);
        if before + after == host.len().min(device.len()) {
            // One name only adds to the other. Mark the next word too, so that both have something marked.
            after = after.saturating_sub(1);
        }
        let side = |tokens: Vec<&str>| {
            let (start, rest) = tokens.split_at(before);
            let (differing, end) = rest.split_at(rest.len() - after);
            let [before, differing, after] = [start, differing, end].map(|part| part.concat());
            Side { before, differing, after }
        };
        Self { host: side(host), device: side(device) }
    }
}

/// Splits a name into words and single marks.
fn tokens(name: &str) -> Vec<&str> {
    let is_mark = |character: char| !character.is_alphanumeric() && character != '_';
    let pieces = name.split_inclusive(is_mark).flat_map(|piece| {
        let (word, mark) = piece.split_at(piece.trim_end_matches(is_mark).len());
        [word, mark]
    });
    pieces.filter(|token| !token.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_in_the_return_type_alone_is_marked() {
        let [host, device] = ["le", "gt"].map(|test| format!("_Z1kILi64EENSt9enable_ifIX{test}T_Li32EEvE4typeEv"));
        let difference = Difference::between(&host, &device);
        assert_eq!(difference.host.marked(), "_Z1kILi64EENSt9enable_ifIX[le]T_Li32EEvE4typeEv");
        assert_eq!(difference.device.differing, "gt");
    }
}
