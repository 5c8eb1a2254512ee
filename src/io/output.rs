//! Files that are written whole or not at all.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{Error, Result, format::bundle::Pieces};

/// The temporary files that are not yet renamed or removed.
static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn unfinished() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every unfinished output and ends the process. For a program's interrupt handler.
pub fn abandon_and_exit(status: i32) -> ! {
    // The lock is held to the end, so that no other thread starts or finishes a file.
    let paths = unfinished();
    paths.iter().for_each(|path| drop(fs::remove_file(path)));
    std::process::exit(status)
}

/// A temporary file beside its destination. It is removed unless it is published.
#[derive(Debug)]
pub struct Staged(PathBuf);

impl Staged {
    /// Creates an empty file in `directory`, with room for `size` bytes.
    pub fn create(directory: &Path, size: u64) -> io::Result<(Self, File)> {
        let mut paths = unfinished();
        let (file, path) =
            tempfile::Builder::new().prefix(".gfxbin-").make_in(directory, |path| File::create_new(path))?.keep()?;
        paths.insert(path.clone());
        drop(paths);
        reserve(&file, size);
        Ok((Self(path), file))
    }

    /// Where the file is for now.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Gives the file its name, replacing whatever had it.
    pub fn publish(self, path: &Path) -> io::Result<()> {
        let mut paths = unfinished();
        fs::rename(&self.0, path)?;
        paths.remove(&self.0);
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let mut paths = unfinished();
        if paths.remove(&self.0) {
            drop(fs::remove_file(&self.0));
        }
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

/// One huge write from a map that is not yet resident makes Linux copy page by page, at less than half the speed.
pub(crate) fn write_in_steps(file: &mut File, bytes: &[u8]) -> io::Result<()> {
    bytes.chunks(256 << 10).try_for_each(|step| file.write_all(step))
}

/// One output. Nothing appears at its path until [`Output::commit`], unless that is `-`, a pipe or a device.
#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    sink: Sink,
}

#[derive(Debug)]
enum Sink {
    Staged { file: File, staged: Staged, destination: PathBuf },
    Device(File),
    Stdout(io::Stdout),
}

impl Output {
    /// Starts an output that will hold `size` bytes; 0 if that is not known.
    pub fn create(path: &Path, size: u64) -> Result<Self> {
        let sink = Sink::open(path, size).map_err(|error| Error::from(error).in_file(path.display()))?;
        Ok(Self { path: path.to_owned(), sink })
    }

    /// Writes `pieces` to `path`.
    pub fn write_pieces(path: &Path, pieces: &Pieces<'_>) -> Result<()> {
        let mut output = Self::create(path, pieces.size())?;
        pieces.write_to(&mut output)?;
        output.commit()
    }

    /// The temporary file, to check or adjust before the commit. `None` for a pipe or a device.
    pub fn staged_path(&self) -> Option<&Path> {
        if let Sink::Staged { staged, .. } = &self.sink { Some(staged.path()) } else { None }
    }

    /// Makes the output appear.
    pub fn commit(self) -> Result<()> {
        let committed = match self.sink {
            Sink::Staged { file, staged, destination } => {
                drop(file);
                staged.publish(&destination)
            }
            Sink::Device(_) => Ok(()),
            Sink::Stdout(mut stdout) => stdout.flush(),
        };
        committed.map_err(|error| Error::from(error).in_file(self.path.display()))
    }
}

impl Sink {
    fn open(path: &Path, size: u64) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdout(io::stdout()));
        }
        let destination = match fs::metadata(path) {
            Ok(existing) if !existing.is_file() => return File::options().write(true).open(path).map(Self::Device),
            // Through a link, the file is replaced and the link stays.
            Ok(_) => fs::canonicalize(path)?,
            Err(_) => path.to_owned(),
        };
        let (staged, file) = Staged::create(destination.parent().unwrap_or(Path::new("")), size)?;
        Ok(Self::Staged { file, staged, destination })
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = match &mut self.sink {
            Sink::Staged { file, .. } | Sink::Device(file) => write_in_steps(file, bytes),
            Sink::Stdout(stdout) => stdout.write_all(bytes),
        };
        written.map(|()| bytes.len()).map_err(|error| Error::from(error).in_file(self.path.display()).into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The files that a command reads, so that none of its outputs replaces one.
#[derive(Debug)]
pub struct ProtectedFiles(BTreeSet<PathBuf>);

impl ProtectedFiles {
    /// Resolves the links in `paths`. Hard links need no care, because an output is renamed into place.
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        Self(paths.into_iter().filter(|path| path.is_file()).filter_map(|path| fs::canonicalize(path).ok()).collect())
    }

    /// Fails if `output` is one of the inputs.
    pub fn refuse_to_replace(&self, output: &Path) -> Result<()> {
        if fs::canonicalize(output).is_ok_and(|real| self.0.contains(&real)) {
            return Err(Error::refused("this output is also an input; choose another name").in_file(output.display()));
        }
        Ok(())
    }
}
