//! How far a question has got, and the means to stop it, for another thread.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use crate::{Cause, Result};

/// A handle on the work of a question. Clones share one state.
#[derive(Debug, Clone, Default)]
pub struct Progress(Arc<State>);

#[derive(Debug, Default)]
struct State {
    done: AtomicU64,
    total: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Progress {
    /// The bytes of input that have been read.
    pub fn done(&self) -> u64 {
        self.0.done.load(Relaxed)
    }

    /// The bytes of input that have been found.
    pub fn total(&self) -> u64 {
        self.0.total.load(Relaxed)
    }

    /// Makes the question return soon. What it has not read by then is an error with [`Cause::Cancelled`].
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    /// Fails once the work is cancelled.
    pub(crate) fn carry_on(&self) -> Result<()> {
        if self.0.is_cancelled.load(Relaxed) { Err(Cause::Cancelled.into()) } else { Ok(()) }
    }

    pub(crate) fn expect(&self, size: u64) {
        self.0.total.fetch_add(size, Relaxed);
    }

    pub(crate) fn advance(&self, size: u64) {
        self.0.done.fetch_add(size, Relaxed);
    }
}
