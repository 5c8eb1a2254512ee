//! The files on disk that are worth reading, each once.

use std::{
    collections::HashSet,
    fs::{self, File},
};

use rayon::prelude::*;

use super::{
    Input,
    directory::{self, Identity},
    look::{self, Head},
};
use crate::{Error, Location, Result};

/// One input that the user named, or one file in a directory that they named.
#[derive(Debug)]
pub(super) struct Source {
    pub(super) input: Input,
    pub(super) location: Location,
    /// A file that the user named must be in a known format. One met in a directory need not.
    pub(super) named: bool,
    /// False if only its name matters.
    pub(super) worth_reading: bool,
    /// 0 where it is not known, as for a pipe.
    pub(super) size: u64,
    identity: Option<Identity>,
}

impl Source {
    fn new(input: Input, location: Location, named: bool) -> Self {
        Self { input, location, named, worth_reading: true, size: 0, identity: None }
    }

    /// `None` if a first look rules the file out.
    fn looked_at(self) -> Result<Option<Self>> {
        let path = match &self.input {
            Input::Bytes(_, data) => return Ok(Some(Self { size: data.len() as u64, ..self })),
            Input::Path(path) => path,
        };
        let look = || Ok::<_, Error>(look::is_worth_reading(&self.location, &Head::read(&mut File::open(path)?)?));
        if !self.named && !look().map_err(|error| error.in_file(&self.location))? {
            let is_tensile = look::tensile_name(&self.location).is_some();
            return Ok(is_tensile.then_some(Self { worth_reading: false, ..self }));
        }
        let size = fs::metadata(path).map_or(0, |metadata| metadata.len());
        Ok(Some(Self { identity: Identity::of(path).ok(), size, ..self }))
    }
}

pub(super) fn sources(inputs: &[Input]) -> Vec<Result<Source>> {
    let mut files = Vec::new();
    for input in inputs {
        match input {
            Input::Path(root) if root.is_dir() => {
                for file in directory::files(root) {
                    files.push(
                        file.map(|file| Source::new(Input::Path(file.clone()), Location::under(root, &file), false)),
                    );
                }
            }
            _ => files.push(Ok(Source::new(input.clone(), input.name().into(), true))),
        }
    }
    let look = |file: Result<Source>| file.and_then(Source::looked_at).transpose();
    let mut sources: Vec<Result<Source>> = files.into_par_iter().with_min_len(16).filter_map(look).collect();
    let mut seen = HashSet::new();
    for source in sources.iter_mut().flatten() {
        if source.identity.take().is_some_and(|identity| !seen.insert(identity)) {
            (source.worth_reading, source.size) = (false, 0);
        }
    }
    sources
}
