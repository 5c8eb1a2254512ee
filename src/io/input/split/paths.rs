//! The files that a kpack search path stands for.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use crate::{Location, Result, format::kpack::PLACEHOLDER, target::TargetId};

/// The directory that a library really lies in, under the name that the user gave if that leads there.
pub(super) fn directory_of(file: &Path) -> Result<PathBuf> {
    let file = if file.is_symlink() { fs::canonicalize(file)? } else { file.to_owned() };
    Ok(file.parent().map(Path::to_owned).unwrap_or_default())
}

/// A package, and where it installs one of its members. A wheel installs `x.data/platlib/y` as `y`.
pub(super) fn installed_path(path: &Location) -> (Option<Location>, &str) {
    let (package, member) = (path.package(), path.innermost());
    let moved = [".data/platlib/", ".data/purelib/"].into_iter().find_map(|scheme| member.split_once(scheme));
    (package, moved.filter(|(name, _)| !name.contains('/')).map_or(member, |(_, rest)| rest))
}

/// How a search path leads to an archive.
pub(super) enum Filling {
    /// The path has no placeholder.
    Literal,
    /// With this target for each placeholder.
    Target(TargetId),
}

impl Filling {
    pub(super) fn into_target(self) -> Option<TargetId> {
        if let Self::Target(target) = self { Some(target) } else { None }
    }
}

/// How `pattern` gives `text`, if it does.
pub(super) fn filled_in(pattern: &str, text: &str) -> Option<Filling> {
    let Some((start, _)) = pattern.split_once(PLACEHOLDER) else {
        return (pattern == text).then_some(Filling::Literal);
    };
    let placeholders = pattern.matches(PLACEHOLDER).count();
    let length = (text.len() + placeholders * PLACEHOLDER.len()).checked_sub(pattern.len())? / placeholders;
    let target = text.strip_prefix(start)?.get(..length)?;
    TargetId::from_file(target).filter(|_| pattern.replace(PLACEHOLDER, target) == text).map(Filling::Target)
}

/// The paths on disk that `pattern` can stand for, by target.
pub(super) fn expand(pattern: &Path) -> Vec<(PathBuf, Option<TargetId>)> {
    let has_placeholder = |path: &&Path| path.to_string_lossy().contains(PLACEHOLDER);
    let Some(first) = pattern.ancestors().take_while(has_placeholder).last() else {
        return vec![(pattern.to_owned(), None)];
    };
    let name = first.file_name().unwrap_or_default().to_string_lossy();
    let directory = Path::new(".").join(first.parent().unwrap_or(first));
    // A directory that cannot be listed gives no archive, and the library is then reported as having none.
    let Ok(entries) = fs::read_dir(directory) else { return Vec::new() };
    let mut targets = BTreeSet::new();
    for entry in entries.map_while(Result::ok) {
        targets.extend(filled_in(&name, &entry.file_name().to_string_lossy()).and_then(Filling::into_target));
    }
    let path = |target: &TargetId| pattern.to_string_lossy().replace(PLACEHOLDER, &target.to_string()).into();
    targets.into_iter().map(|target| (path(&target), Some(target))).collect()
}
