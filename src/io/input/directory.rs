//! Expanding directories into files.

use std::{
    collections::VecDeque,
    fs, io,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{Error, Result};

/// The regular files under `root`, sorted within each directory.
///
/// What is reached through a symbolic link comes last, so that a file with several names is first met under its own.
pub(super) fn files(root: &Path) -> Vec<Result<PathBuf>> {
    let mut files = Vec::new();
    let mut links = VecDeque::from([root.to_owned()]);
    let mut walked: Vec<PathBuf> = Vec::new();
    while let Some(link) = links.pop_front() {
        // A link that leads nowhere holds no code. Packages ship them for what other packages install.
        let Ok(real) = fs::canonicalize(&link) else { continue };
        if real.is_file() {
            files.push(Ok(link));
            continue;
        }
        let is_above_root = walked.first().is_some_and(|root| root.starts_with(&real));
        if is_above_root || walked.iter().any(|done| real.starts_with(done)) {
            continue;
        }
        walked.push(real);
        for entry in WalkDir::new(&link).min_depth(1).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => files.push(Ok(entry.into_path())),
                Ok(entry) if entry.file_type().is_symlink() => links.push_back(entry.into_path()),
                Ok(_) => {}
                Err(error) => {
                    let place = error.path().unwrap_or(&link).display().to_string();
                    let cause = error.into_io_error().unwrap_or_else(|| io::ErrorKind::Other.into());
                    files.push(Err(Error::from(cause).in_file(place)));
                }
            }
        }
    }
    files
}

/// What all names of one file have in common.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Identity(#[cfg(unix)] [u64; 2], #[cfg(not(unix))] PathBuf);

impl Identity {
    #[cfg(unix)]
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        use std::os::unix::fs::MetadataExt;
        fs::metadata(path).map(|metadata| Self([metadata.dev(), metadata.ino()]))
    }

    #[cfg(not(unix))]
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        fs::canonicalize(path).map(Self)
    }
}
