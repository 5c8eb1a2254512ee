//! Telling whether two names lead to one file.

use std::{fs, io, path::Path};

/// What all names of one file have in common.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Identity(#[cfg(unix)] [u64; 2], #[cfg(not(unix))] std::path::PathBuf);

#[cfg(unix)]
impl Identity {
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        Ok(Self::in_metadata(&fs::metadata(path)?))
    }

    /// The regular file that a standard stream is redirected from or to, if it is.
    pub(crate) fn of_stream(stream: &impl std::os::fd::AsFd) -> Option<Self> {
        let metadata = fs::File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()?;
        metadata.is_file().then(|| Self::in_metadata(&metadata))
    }

    fn in_metadata(metadata: &fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self([metadata.dev(), metadata.ino()])
    }
}

#[cfg(not(unix))]
impl Identity {
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        fs::canonicalize(path).map(Self)
    }

    /// Windows does not let a file that a shell has open be replaced.
    pub(crate) fn of_stream<T>(_: &T) -> Option<Self> {
        None
    }
}
