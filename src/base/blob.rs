//! Shared, read-only bytes: a mapped file, or data that had to be inflated or read from a pipe.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    ops::{Deref, Range},
    path::Path,
    sync::Arc,
};

use memmap2::Mmap;

use crate::{
    Error, MemoryBudget, Result, Spool,
    base::{bytes, memory::Buffer},
};

/// Below this, reading a file is cheaper than mapping it.
const MAP_FROM: u64 = 64 << 10;

/// A range of bytes that is cheap to clone and to slice. It dereferences to `[u8]`.
///
/// What is inflated from it counts against its [`MemoryBudget`], which is a new one unless another is given.
#[derive(Clone)]
pub struct Blob {
    backing: Arc<Backing>,
    range: Range<usize>,
    budget: MemoryBudget,
}

pub(super) enum Backing {
    Owned(Vec<u8>),
    Spooled(Buffer),
    Mapped { map: Mmap, file: Option<File> },
}

impl Backing {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Spooled(memory) => &memory.bytes,
            Self::Mapped { map, .. } => map,
        }
    }
}

impl Blob {
    pub(super) fn new(backing: Backing, budget: MemoryBudget) -> Self {
        Self { range: 0..backing.bytes().len(), backing: Arc::new(backing), budget }
    }

    /// The contents of a file. A pipe or a device is read to its end, and `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_within(path, &MemoryBudget::default())
    }

    /// As [`Blob::open`], under `budget`.
    pub fn open_within(path: &Path, budget: &MemoryBudget) -> Result<Self> {
        let open = || {
            if path == Path::new("-") {
                return Self::read(&mut io::stdin().lock(), budget);
            }
            let mut file = File::open(path)?;
            let metadata = file.metadata()?;
            match metadata.len() {
                size if metadata.is_file() && size >= MAP_FROM => {
                    Ok(Self::new(Backing::Mapped { map: map(&file)?, file: Some(file) }, budget.clone()))
                }
                size if metadata.is_file() => {
                    let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or_default());
                    (&file).take(MAP_FROM).read_to_end(&mut bytes)?;
                    Ok(Self::new(Backing::Owned(bytes), budget.clone()))
                }
                _ => Self::read(&mut file, budget),
            }
        };
        open().map_err(|error| error.in_file(path.display()))
    }

    /// Everything that `reader` yields, through a [`Spool`].
    pub fn read(reader: &mut dyn Read, budget: &MemoryBudget) -> Result<Self> {
        let mut spool = io::BufWriter::with_capacity(1 << 17, Spool::new(budget));
        io::copy(reader, &mut spool)?;
        spool.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
    }

    /// Everything that `reader` yields, which must be `size` bytes.
    pub fn read_exactly(reader: &mut dyn Read, size: u64, budget: &MemoryBudget) -> Result<Self> {
        let (mut spool, mut reader) = (Spool::expecting(size, budget)?, reader.take(size + 1));
        match spool.fill_from(&mut reader, size)? {
            found if found < size => Err(Error::truncated("the data", size, found)),
            found if found > size => Err(Error::invalid("the stated size", size, "more: the data goes on past that")),
            _ => spool.finish(),
        }
    }

    /// The `size` bytes at `offset`, or an error that names `what`.
    pub fn slice(&self, offset: u64, size: u64, what: &'static str) -> Result<Self> {
        bytes::slice(self, offset, size, what).map(|part| self.share(part))
    }

    /// The blob for `part`, which must be a subslice of this one.
    #[must_use]
    pub fn share(&self, part: &[u8]) -> Self {
        let start = part.as_ptr().addr().wrapping_sub(self.as_ptr().addr()).min(self.len());
        let end = start + part.len().min(self.len() - start);
        Self { range: self.range.start + start..self.range.start + end, ..self.clone() }
    }

    /// The same bytes, under `budget`.
    #[must_use]
    pub fn within(self, budget: &MemoryBudget) -> Self {
        Self { budget: budget.clone(), ..self }
    }

    /// What anything that is inflated or made from these bytes counts against.
    pub fn budget(&self) -> &MemoryBudget {
        &self.budget
    }

    /// The same bytes, without holding the file open. For callers that keep thousands of files at once.
    pub fn detached(mut self) -> Self {
        if let Some(Backing::Mapped { file, .. }) = Arc::get_mut(&mut self.backing) {
            *file = None;
        }
        self
    }

    /// The open file behind these bytes, and where they start in it.
    pub fn file(&self) -> Option<(&File, u64)> {
        match &*self.backing {
            Backing::Mapped { file: Some(file), .. } => Some((file, self.range.start as u64)),
            _ => None,
        }
    }

    /// Copies up to `buffer.len()` leading bytes. Touching a map would make a whole run of pages resident.
    pub(crate) fn peek<'b>(&self, buffer: &'b mut [u8]) -> &'b [u8] {
        let size = self.len().min(buffer.len());
        let (buffer, _) = buffer.split_at_mut(size);
        #[cfg(unix)]
        if let Some((file, start)) = self.file()
            && std::os::unix::fs::FileExt::read_exact_at(file, buffer, start).is_ok()
        {
            return buffer;
        }
        buffer.copy_from_slice(self.split_at(size).0);
        buffer
    }
}

#[expect(unsafe_code, reason = "the only way to map a file")]
pub(super) fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: the bytes change if another process writes the file, and reading faults if it truncates it. Every linker
    // takes that risk; copying gigabytes to avoid it would cost more than most commands do.
    unsafe { Mmap::map(file) }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self::new(Backing::Owned(bytes), MemoryBudget::default())
    }
}

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.backing.bytes().get(self.range.clone()).unwrap_or_default()
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blob({} bytes)", self.len())
    }
}
