//! What the name of an output leads to, and whether that is one of the inputs.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use crate::{
    Error, Result,
    io::{identity::Identity, input::Uri},
};

/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Destination {
    Stdout,
    /// A file that the caller has open, such as `/dev/fd/3`. Replacing it would lose what the caller put there.
    Descriptor,
    /// A path whose last component is no link, so that the file is replaced and the links stay.
    Path(PathBuf),
}

impl Destination {
    pub(super) fn of(path: &Path) -> Self {
        if path == Path::new("-") {
            return Self::Stdout;
        }
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let directory = Path::new(".").join(path.parent().unwrap_or(&path));
            let is_in_descriptors = fs::canonicalize(&directory)
                .is_ok_and(|real| real == Path::new("/dev/fd") || (real.starts_with("/proc") && real.ends_with("fd")));
            if is_in_descriptors {
                return if path.ends_with("1") { Self::Stdout } else { Self::Descriptor };
            }
            let Ok(target) = fs::read_link(&path) else { break };
            path = directory.join(target);
        }
        Self::Path(path)
    }
}

/// The files that a command reads, so that none of its outputs changes one.
#[derive(Debug, Default)]
pub struct ProtectedFiles {
    /// With links resolved. Another hard link to one of them may be replaced, because an output is renamed into place.
    paths: HashSet<PathBuf>,
    /// All of them, for an output that is written in place.
    files: HashSet<Identity>,
    /// Standard input has no name, so every name of it is protected.
    stdin: Option<Identity>,
}

impl ProtectedFiles {
    /// `inputs` are as the user gave them: paths, `file://` URIs or `-`. Those that are not files need no protection.
    pub fn new<'a>(inputs: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut protected = Self::default();
        for input in inputs {
            let path = match input.to_str().and_then(Uri::parse) {
                Some(Ok(uri)) => uri.path,
                _ if input == Path::new("-") => {
                    protected.stdin = Identity::of_stream(&std::io::stdin());
                    protected.files.extend(protected.stdin.clone());
                    continue;
                }
                _ => input.to_owned(),
            };
            if path.is_file() {
                protected.files.extend(Identity::of(&path));
                protected.paths.extend(fs::canonicalize(&path));
            }
        }
        protected
    }

    /// Fails if `output` is one of the inputs.
    pub fn refuse_to_replace(&self, output: &Path) -> Result<()> {
        let is_input = if output == Path::new("-") {
            Identity::of_stream(&std::io::stdout()).is_some_and(|file| self.files.contains(&file))
        } else if let Ok(file) = Identity::of(output) {
            match Destination::of(output) {
                Destination::Path(path) if self.stdin.as_ref() != Some(&file) => {
                    fs::canonicalize(path).is_ok_and(|real| self.paths.contains(&real))
                }
                _ => self.files.contains(&file),
            }
        } else {
            false
        };
        if is_input {
            return Err(Error::refused("this output is also an input; choose another name").in_file(output.display()));
        }
        Ok(())
    }
}
