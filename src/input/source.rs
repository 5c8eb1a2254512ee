//! The files on disk that are worth reading, each once.

use std::{
    collections::HashSet,
    fs::{self, File},
    path::PathBuf,
};

use rayon::prelude::*;

use super::{
    directory::{self, Identity},
    look::{self, Head},
};
use crate::{Error, Result};

/// One file that the user named, or that lies in a directory that they named.
#[derive(Debug)]
pub(super) struct Source {
    pub(super) path: PathBuf,
    /// A file that the user named must be in a known format. One met in a directory need not.
    pub(super) named: bool,
    /// False if only its name matters.
    pub(super) worth_reading: bool,
    /// 0 where it is not known, as for a pipe.
    pub(super) size: u64,
    identity: Option<Identity>,
}

impl Source {
    /// `None` if a first look rules the file out.
    fn of(path: PathBuf, named: bool) -> Result<Option<Self>> {
        let shown = path.to_string_lossy();
        let look = || Ok::<_, Error>(look::is_worth_reading(&shown, &Head::read(&mut File::open(&path)?)?));
        if !named && !look().map_err(|error| error.in_file(&shown))? {
            let is_tensile = look::tensile_name(&shown).is_some();
            return Ok(is_tensile.then_some(Self { path, named, worth_reading: false, size: 0, identity: None }));
        }
        let size = fs::metadata(&path).map_or(0, |metadata| metadata.len());
        Ok(Some(Self { identity: Identity::of(&path).ok(), path, named, worth_reading: true, size }))
    }
}

pub(super) fn sources(paths: &[PathBuf]) -> Vec<Result<Source>> {
    let expand = |path: &PathBuf| match path.is_dir() {
        true => directory::files(path).into_iter().map(|file| file.map(|file| (file, false))).collect(),
        false => vec![Ok((path.clone(), true))],
    };
    let files: Vec<_> = paths.iter().flat_map(expand).collect();
    let look = |file: Result<(PathBuf, bool)>| file.and_then(|(path, named)| Source::of(path, named)).transpose();
    let mut sources: Vec<Result<Source>> = files.into_par_iter().with_min_len(16).filter_map(look).collect();
    let mut seen = HashSet::new();
    for source in sources.iter_mut().flatten() {
        if source.identity.take().is_some_and(|identity| !seen.insert(identity)) {
            (source.worth_reading, source.size) = (false, 0);
        }
    }
    sources
}
