//! The limit on what one input may inflate to, and the progress of reading it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Progress, Result, base::limits};

/// The account of one file on disk, and of all the packages inside it.
pub(crate) struct Meter {
    limit: limits::Limit,
    progress: Progress,
    unpacked: AtomicU64,
    /// Its bytes that [`Progress`] still waits for.
    unread: AtomicU64,
}

impl Meter {
    /// `expected` is the size that was announced to [`Progress`].
    pub(crate) fn new(size: u64, expected: u64, progress: Progress) -> Self {
        Self { limit: limits::unpacked_size(size), progress, unpacked: 0.into(), unread: expected.into() }
    }

    /// Fails if `size` more bytes would be too many, so that a false size is refused before any work.
    pub(crate) fn expect(&self, size: u64) -> Result<()> {
        self.progress.carry_on()?;
        // Alone first, so that the figure in the error does not depend on how far other threads are.
        self.limit.check(size)?;
        self.limit.check(self.unpacked.load(Relaxed).saturating_add(size)).map(drop)
    }

    pub(crate) fn charge(&self, size: u64) -> Result<()> {
        self.unpacked.update(Relaxed, Relaxed, |unpacked| unpacked.saturating_add(size));
        self.expect(0)
    }

    pub(crate) fn advance(&self, size: u64) {
        let unread = self.unread.update(Relaxed, Relaxed, |unread| unread.saturating_sub(size));
        self.progress.advance(unread.min(size));
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.advance(u64::MAX);
    }
}
