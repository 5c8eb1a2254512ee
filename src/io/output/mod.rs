//! Files that are written whole or not at all.

mod destination;
mod staged;

use std::{
    fs::{self, File},
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    thread,
};

use destination::Destination;
pub use destination::ProtectedFiles;
pub use staged::{Staged, StagedDirectory};

use crate::{Error, Result, format::bundle::Pieces};

/// From this size on, a second thread maps the pages that are about to be written.
const MAP_AHEAD_FROM: u64 = 8 << 20;

/// Removes what this process has begun to write for `output`, a file or a directory. For a program that is about to exit
/// on an interrupt; a call that returns, with or without an error, leaves nothing.
pub fn remove_unfinished(output: &Path) {
    if let Destination::Path(path) = Destination::of(output) {
        staged::sweep(&path);
        staged::sweep(path.parent().unwrap_or(&path));
    }
}

/// Whether `output` is standard output, by any of its names.
pub fn is_standard_output(output: &Path) -> bool {
    Destination::of(output) == Destination::Stdout
}

/// One huge write from a map that is not yet resident makes Linux copy page by page, at less than half the speed.
pub(crate) fn write_in_steps(file: &mut File, bytes: &[u8]) -> io::Result<()> {
    for step in bytes.chunks(256 << 10) {
        file.write_all(step)?;
    }
    Ok(())
}

fn make_resident(bytes: &[u8]) {
    for page in bytes.chunks(4096) {
        std::hint::black_box(page.first().copied());
    }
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
        thread::scope(|scope| {
            if pieces.size() >= MAP_AHEAD_FROM {
                scope.spawn(|| pieces.chunks().for_each(make_resident));
            }
            pieces.write_to(&mut output)
        })?;
        output.commit()
    }

    /// The temporary file, to check or adjust before the commit. `None` for a pipe or a device.
    pub fn staged_path(&self) -> Option<&Path> {
        if let Sink::Staged { staged, .. } = &self.sink { Some(staged.path()) } else { None }
    }

    /// Makes the output appear. If it replaces a file, it takes that file's permissions.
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
        let destination = match Destination::of(path) {
            Destination::Stdout => return Ok(Self::Stdout(io::stdout())),
            Destination::Descriptor => return File::options().append(true).open(path).map(Self::Device),
            Destination::Path(destination) => destination,
        };
        match fs::metadata(&destination) {
            Ok(existing) if !existing.is_file() => return File::options().write(true).open(path).map(Self::Device),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let (staged, file) = Staged::create(destination.parent().unwrap_or(Path::new("")), size)?;
        // Before the first byte, so that a private file's successor is never open to others.
        staged.take_permissions_of(&destination)?;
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

/// Only a staged file can be sought in.
impl Seek for Output {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        match &mut self.sink {
            Sink::Staged { file, .. } => file.seek(position),
            Sink::Device(_) | Sink::Stdout(_) => Err(io::ErrorKind::NotSeekable.into()),
        }
    }
}
