//! How far the reading has got, for a progress bar on another thread.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static DONE: AtomicU64 = AtomicU64::new(0);
static TOTAL: AtomicU64 = AtomicU64::new(0);

/// Bytes of input on disk, summed over every [`scan`](super::scan) of this process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// Those that have been read.
    pub done: u64,
    /// Those that have been found.
    pub total: u64,
}

impl Progress {
    /// The figures at this moment.
    pub fn now() -> Self {
        Self { done: DONE.load(Relaxed), total: TOTAL.load(Relaxed) }
    }

    pub(super) fn expect(size: u64) {
        TOTAL.fetch_add(size, Relaxed);
    }

    pub(super) fn advance(size: u64) {
        DONE.fetch_add(size, Relaxed);
    }
}
