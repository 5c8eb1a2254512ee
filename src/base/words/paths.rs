//! Paths, as a report shows them.

/// The last component of a path as it is shown, with either separator.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The directory or package that holds all `paths`, up to its last separator.
pub fn common_directory<'a>(paths: impl Iterator<Item = &'a str> + Clone) -> &'a str {
    let first = paths.clone().next().unwrap_or_default();
    let mut directories = first.rmatch_indices(['/', '\\']).filter_map(|(at, _)| first.get(..=at));
    directories.find(|directory| paths.clone().all(|path| path.starts_with(directory))).unwrap_or_default()
}
