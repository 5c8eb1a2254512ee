//! Collecting a stream of any size without running out of memory.

use std::{
    fs::File,
    io::{self, Read, Write},
    sync::mpsc,
    thread,
};

use super::{
    blob::{Backing, map},
    limits,
    memory::Buffer,
};
use crate::{Blob, Error, MemoryBudget, Result};

/// From this size on, a stream is stored by a second thread, in chunks of [`CHUNK_SIZE`].
const PIPELINE_FROM: u64 = 2 << 20;
const CHUNK_SIZE: usize = 1 << 20;
const CHUNKS_IN_FLIGHT: usize = 8;

/// Collects a stream into a [`Blob`]: in memory while its [`MemoryBudget`] allows, otherwise in a temporary file that has no
/// name and so is never left behind.
pub struct Spool {
    memory: Buffer,
    file: Option<File>,
    size: u64,
}

impl Spool {
    /// A spool for any number of bytes.
    pub fn new(budget: &MemoryBudget) -> Self {
        Self { memory: Buffer::empty(budget), file: None, size: 0 }
    }

    /// A spool for about `size` bytes. A false size costs nothing.
    pub fn expecting(size: u64, budget: &MemoryBudget) -> Result<Self> {
        let size = usize::try_from(limits::INFLATED_SIZE.check(size)?).unwrap_or(usize::MAX);
        Ok(match Buffer::with_room(size, budget) {
            Some(memory) => Self { memory, file: None, size: 0 },
            None => Self { file: Some(temporary_file()?), ..Self::new(budget) },
        })
    }

    /// Lets `fill` write straight into the memory that [`Spool::expecting`] set aside. Nothing is kept unless it returns true.
    pub(crate) fn fill_in_memory(&mut self, fill: impl FnOnce(&mut Vec<u8>) -> bool) -> bool {
        let is_filled = self.file.is_none() && fill(&mut self.memory.bytes);
        if !is_filled {
            self.memory.bytes.clear();
        }
        is_filled
    }

    /// Adds all that `reader` yields, which is about `expected` bytes, and returns how many there were.
    pub(super) fn fill_from(&mut self, reader: &mut dyn Read, expected: u64) -> Result<u64> {
        if expected < PIPELINE_FROM {
            let capacity = usize::try_from(expected).unwrap_or_default().min(CHUNK_SIZE / 4);
            let mut writer = io::BufWriter::with_capacity(capacity, self);
            let size = io::copy(reader, &mut writer)?;
            writer.flush()?;
            return Ok(size);
        }
        // The system takes as long to provide fresh memory, or a file, as zstd takes to fill it.
        let (to_store, chunks) = mpsc::sync_channel::<Vec<u8>>(CHUNKS_IN_FLIGHT);
        let (to_reuse, stored) = mpsc::channel();
        thread::scope(|scope| {
            let storing = scope.spawn(move || {
                for chunk in chunks {
                    self.write_all(&chunk)?;
                    // The reader may have finished.
                    let _ = to_reuse.send(chunk);
                }
                Ok(self.size)
            });
            loop {
                let mut chunk = stored.try_recv().unwrap_or_else(|_| vec![0; CHUNK_SIZE]);
                let size = read_over(reader, &mut chunk)?;
                chunk.truncate(size);
                // If the other thread has stopped, its result says why.
                if size == 0 || to_store.send(chunk).is_err() {
                    break;
                }
            }
            drop(to_store);
            storing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// What was written.
    pub fn finish(self) -> Result<Blob> {
        let budget = self.memory.budget.clone();
        let backing = match self.file {
            Some(file) => Backing::Mapped { map: map(&file)?, file: None },
            None => Backing::Spooled(self.memory),
        };
        Ok(Blob::new(backing, budget))
    }
}

/// Fills as much of `chunk` as `reader` can, and returns how much that is. `read_to_end` would first clear it each time.
fn read_over(reader: &mut dyn Read, chunk: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < chunk.len() {
        match reader.read(chunk.split_at_mut(filled).1)? {
            0 => break,
            size => filled += size,
        }
    }
    Ok(filled)
}

fn temporary_file() -> Result<File> {
    tempfile::tempfile().map_err(in_temporary_directory)
}

fn in_temporary_directory(error: io::Error) -> Error {
    let message = format!("cannot use the temporary directory {}: {error}", std::env::temp_dir().display());
    io::Error::new(error.kind(), message).into()
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.size = limits::INFLATED_SIZE.check(self.size + bytes.len() as u64)?;
        if self.file.is_none() && !self.memory.claim(self.memory.bytes.len() + bytes.len()) {
            let empty = Buffer::empty(&self.memory.budget);
            let held = std::mem::replace(&mut self.memory, empty);
            self.file.insert(temporary_file()?).write_all(&held.bytes).map_err(in_temporary_directory)?;
        }
        match &mut self.file {
            Some(file) => file.write_all(bytes).map_err(in_temporary_directory)?,
            None => self.memory.bytes.extend_from_slice(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
