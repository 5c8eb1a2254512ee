//! Collecting a stream of any size without running out of memory.

use std::{
    fs::File,
    io::{self, Read, Write},
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
};

use super::{
    blob::{Backing, map},
    limits,
};
use crate::{Blob, Error, Result};

/// Spooled bytes that the whole process keeps in memory. The rest go to unnamed temporary files.
const MEMORY_BUDGET: usize = 256 << 20;

/// From this size on, a stream is stored by a second thread, in chunks of [`CHUNK_SIZE`].
const PIPELINE_FROM: u64 = 4 << 20;
const CHUNK_SIZE: u64 = 256 << 10;
const CHUNKS_IN_FLIGHT: usize = 16;

/// Memory is the process's, whichever question holds it, so this is counted for the process. It changes no result.
static IN_MEMORY: AtomicUsize = AtomicUsize::new(0);

/// Bytes in memory that count against [`MEMORY_BUDGET`] while they live.
#[derive(Default)]
pub(super) struct Budgeted {
    pub(super) bytes: Vec<u8>,
    claimed: usize,
}

impl Budgeted {
    /// Makes room for `size` bytes in all, if the budget allows.
    fn claim(&mut self, size: usize) -> bool {
        let more = size.saturating_sub(self.claimed);
        let within_budget = |used: usize| used.checked_add(more).filter(|total| *total <= MEMORY_BUDGET);
        let granted = more == 0 || IN_MEMORY.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within_budget).is_ok();
        self.claimed += if granted { more } else { 0 };
        granted
    }
}

impl Drop for Budgeted {
    fn drop(&mut self) {
        IN_MEMORY.fetch_sub(self.claimed, Ordering::Relaxed);
    }
}

/// Collects a stream into a [`Blob`]: in memory while the process holds less than 256 MiB that way, otherwise in a temporary
/// file that has no name and so is never left behind.
#[derive(Default)]
pub struct Spool {
    memory: Budgeted,
    file: Option<File>,
    size: u64,
}

impl Spool {
    /// A spool for about `size` bytes. A false size costs nothing.
    pub fn expecting(size: u64) -> Result<Self> {
        let mut spool = Self::default();
        match usize::try_from(limits::INFLATED_SIZE.check(size)?) {
            Ok(size) if spool.memory.claim(size) => spool.memory.bytes.reserve_exact(size),
            _ => spool.file = Some(temporary_file()?),
        }
        Ok(spool)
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
            let mut writer =
                io::BufWriter::with_capacity(usize::try_from(expected.min(CHUNK_SIZE)).unwrap_or_default(), self);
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
                let mut chunk: Vec<u8> = stored.try_recv().unwrap_or_default();
                chunk.clear();
                let size = reader.take(CHUNK_SIZE).read_to_end(&mut chunk)?;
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
        Ok(Blob::new(match self.file {
            Some(file) => Backing::Mapped { map: map(&file)?, file: None },
            None => Backing::Spooled(self.memory),
        }))
    }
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
            let held = std::mem::take(&mut self.memory);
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
