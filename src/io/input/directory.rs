//! Expanding directories into files.

use std::{
    collections::{HashSet, VecDeque},
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{Error, format::tensile};

/// What a directory holds, besides directories, devices and pipes.
pub(super) enum Item {
    File(PathBuf),
    DanglingLink(PathBuf),
    Unreadable(Error),
}

/// The items under `root`, sorted within each directory.
///
/// What is reached through a symbolic link comes last, so that a file with several names is first met under its own.
pub(super) fn items(root: &Path) -> Vec<Item> {
    let mut items = Vec::new();
    let real_root = match fs::canonicalize(root) {
        Ok(real) => real,
        Err(error) => return vec![unreadable(root, error)],
    };
    let mut walked: HashSet<PathBuf> = HashSet::new();
    let mut links = VecDeque::from([root.to_owned()]);
    while let Some(link) = links.pop_front() {
        let real = match fs::metadata(&link) {
            Ok(metadata) if metadata.is_dir() => fs::canonicalize(&link),
            Ok(metadata) => {
                if metadata.is_file() {
                    items.push(Item::File(link));
                }
                continue;
            }
            Err(error) => Err(error),
        };
        match real {
            Ok(real) => {
                let is_above_root = real != real_root && real_root.starts_with(&real);
                if !is_above_root && !real.ancestors().any(|directory| walked.contains(directory)) {
                    walk(&link, &real, &walked, &mut items, &mut links);
                    walked.insert(real);
                } else if link.file_name().and_then(OsStr::to_str).is_some_and(tensile::is_subdirectory) {
                    items.extend(tensile_files(&link));
                }
            }
            Err(error) if leads_nowhere(&error) => items.push(Item::DanglingLink(link)),
            Err(error) => items.push(unreadable(&link, error)),
        }
    }
    items
}

/// Walks `directory`, whose real path is `real`, without following links or entering what was `walked` before.
fn walk(
    directory: &Path,
    real: &Path,
    walked: &HashSet<PathBuf>,
    items: &mut Vec<Item>,
    links: &mut VecDeque<PathBuf>,
) {
    let is_new = |entry: &walkdir::DirEntry| {
        !entry.file_type().is_dir()
            || !walked.contains(&real.join(entry.path().strip_prefix(directory).unwrap_or(real)))
    };
    for entry in WalkDir::new(directory).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_new) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => items.push(Item::File(entry.into_path())),
            Ok(entry) if entry.file_type().is_symlink() => links.push_back(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(directory).to_owned();
                items.push(unreadable(&path, error.into_io_error().unwrap_or_else(|| io::ErrorKind::Other.into())));
            }
        }
    }
}

/// Tensile opens files by their paths, so they count under a second name for their directory too.
fn tensile_files(directory: &Path) -> Vec<Item> {
    let mut files = Vec::new();
    // What cannot be read here is reported under its first name.
    for entry in WalkDir::new(directory).min_depth(1).max_depth(1).sort_by_file_name().into_iter().flatten() {
        if entry.file_name().to_str().and_then(tensile::Name::parse).is_some() && entry.path().is_file() {
            files.push(Item::File(entry.into_path()));
        }
    }
    files
}

/// Whether a link's target does not exist, and is not merely out of reach.
fn leads_nowhere(error: &io::Error) -> bool {
    #[cfg(unix)]
    if error.raw_os_error() == Some(libc::ELOOP) {
        return true;
    }
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn unreadable(path: &Path, error: io::Error) -> Item {
    Item::Unreadable(Error::from(error).in_file(path.display()))
}
