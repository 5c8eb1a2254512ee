//! Temporary files and directories beside their destinations.
//!
//! Their names start with a prefix that only this process uses, so they can be swept up with no list of them.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
};

use tempfile::{Builder, TempPath};

/// Processes in different containers can share a directory and a process ID, but hardly where their code was loaded.
fn prefix() -> String {
    let mut hasher = DefaultHasher::new();
    (std::process::id(), (prefix as *const ()).addr()).hash(&mut hasher);
    format!(".gfxbin-{:08x}-", hasher.finish() >> 32)
}

/// Removes whatever this process has staged in `directory`.
pub(super) fn sweep(directory: &Path) {
    // The process is about to end, and has no one to report a failure to.
    let Ok(entries) = fs::read_dir(Path::new(".").join(directory)) else { return };
    let prefix = prefix();
    for entry in entries.map_while(Result::ok) {
        if entry.file_name().to_string_lossy().starts_with(&prefix) && fs::remove_file(entry.path()).is_err() {
            // Other threads go on adding files until the directory is gone.
            let is_refilled = |error: io::Error| error.kind() == io::ErrorKind::DirectoryNotEmpty;
            while fs::remove_dir_all(entry.path()).is_err_and(is_refilled) {}
        }
    }
}

/// A temporary file. It is removed unless it is published.
#[derive(Debug)]
pub struct Staged(TempPath);

impl Staged {
    /// Creates an empty file in `directory`, with room for `size` bytes.
    pub fn create(directory: &Path, size: u64) -> io::Result<(Self, File)> {
        let (file, path) =
            Builder::new().prefix(&prefix()).make_in(directory, |path| File::create_new(path))?.into_parts();
        reserve(&file, size);
        Ok((Self(path), file))
    }

    /// Where the file is for now.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Gives this file the permissions of the one at `destination`, if there is one, and its owner as far as that is allowed.
    pub(super) fn take_permissions_of(&self, destination: &Path) -> io::Result<()> {
        let existing = match fs::metadata(destination) {
            Ok(existing) if existing.is_file() => existing,
            _ => return Ok(()),
        };
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
            let has_group = chown(&self.0, Some(existing.uid()), Some(existing.gid())).is_ok()
                || chown(&self.0, None, Some(existing.gid())).is_ok();
            // What the old group was allowed must not pass to another.
            let kept = if has_group { 0o777 } else { 0o707 };
            fs::set_permissions(&self.0, fs::Permissions::from_mode(existing.mode() & kept))
        }
        #[cfg(not(unix))]
        fs::set_permissions(&self.0, existing.permissions())
    }

    /// Gives the file its name. A file that had the name is replaced, and its permissions stay.
    pub fn publish(self, path: &Path) -> io::Result<()> {
        self.take_permissions_of(path)?;
        Ok(self.0.persist(path)?)
    }
}

/// A temporary directory. It is removed, with all that it holds, unless it is published.
#[derive(Debug)]
pub struct StagedDirectory(PathBuf);

impl StagedDirectory {
    /// Creates an empty directory in `parent`.
    pub fn create(parent: &Path) -> io::Result<Self> {
        let ((), path) = Builder::new().prefix(&prefix()).make_in(parent, |path| fs::create_dir(path))?.keep()?;
        Ok(Self(path))
    }

    /// Where the directory is for now.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Gives the directory its name, which must be free or belong to an empty directory.
    pub fn publish(self, path: &Path) -> io::Result<()> {
        fs::rename(&self.0, path)
    }
}

impl Drop for StagedDirectory {
    fn drop(&mut self) {
        // Once it is published there is nothing here.
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// Blocks that are allocated up front are filled faster, and ext4 need not flush them when the file replaces another.
#[cfg(target_os = "linux")]
fn reserve(file: &File, size: u64) {
    // Only a hint: if space is short, the writes say so.
    let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, 0, size);
}

#[cfg(not(target_os = "linux"))]
fn reserve(_: &File, _: u64) {}
