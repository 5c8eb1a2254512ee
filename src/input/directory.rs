//! Expanding directories into files.

use std::{collections::HashSet, fs, io, path::PathBuf};

use walkdir::WalkDir;

use super::Source;
use crate::{Error, Result};

/// The files under `paths`, sorted within each directory, each once however many links lead to it.
pub(super) fn sources(paths: &[PathBuf]) -> Vec<Result<Source>> {
    let mut seen = HashSet::new();
    let mut sources = Vec::new();
    for path in paths {
        if !path.is_dir() {
            if fs::canonicalize(path).map_or(true, |real| seen.insert(real)) {
                sources.push(Ok(Source { path: path.clone(), named: true }));
            }
            continue;
        }
        for entry in WalkDir::new(path).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    if fs::canonicalize(entry.path()).map_or(true, |real| seen.insert(real)) {
                        sources.push(Ok(Source { path: entry.into_path(), named: false }));
                    }
                }
                Ok(_) => {}
                Err(error) => {
                    let place = error.path().unwrap_or(path).display().to_string();
                    sources.push(Err(Error::from(io::Error::from(error)).in_file(place)));
                }
            }
        }
    }
    sources
}
