//! The memory that one question may fill with inflated data.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// An allocator gives buffers this large back to the system, which clears every page before it hands it out again.
const REUSE_FROM: usize = 4 << 20;

/// How many inflated bytes may be in memory at once, 256 MiB by default. The rest go to temporary files that have no name.
///
/// Clones share one count. The size changes no result.
#[derive(Clone)]
pub struct MemoryBudget(Arc<Mutex<Account>>);

struct Account {
    /// What neither a buffer in use nor a spare one takes.
    free: usize,
    /// Buffers that are done with, each with the bytes that it takes.
    spares: Vec<(Vec<u8>, usize)>,
    /// The number of [`Reuse`] guards.
    reusers: usize,
}

impl Account {
    fn release_spares(&mut self) {
        for (_, claimed) in self.spares.drain(..) {
            self.free += claimed;
        }
    }
}

impl MemoryBudget {
    /// A budget of `size` bytes.
    pub fn new(size: usize) -> Self {
        Self(Arc::new(Mutex::new(Account { free: size, spares: Vec::new(), reusers: 0 })))
    }

    /// The bytes that are not taken now.
    pub fn available(&self) -> usize {
        self.account().free
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps large buffers for their next use while the result lives. Outside that, a budget holds no idle memory.
    pub(crate) fn reuse_buffers(&self) -> Reuse<'_> {
        self.account().reusers += 1;
        Reuse(self)
    }
}

impl Default for MemoryBudget {
    fn default() -> Self {
        Self::new(256 << 20)
    }
}

impl fmt::Debug for MemoryBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MemoryBudget({} bytes free)", self.available())
    }
}

/// See [`MemoryBudget::reuse_buffers`].
pub(crate) struct Reuse<'a>(&'a MemoryBudget);

impl Drop for Reuse<'_> {
    fn drop(&mut self) {
        let mut account = self.0.account();
        account.reusers -= 1;
        if account.reusers == 0 {
            account.release_spares();
        }
    }
}

/// Bytes in memory that count against a budget while they live.
pub(super) struct Buffer {
    pub(super) bytes: Vec<u8>,
    pub(super) budget: MemoryBudget,
    claimed: usize,
}

impl Buffer {
    pub(super) fn empty(budget: &MemoryBudget) -> Self {
        Self { bytes: Vec::new(), budget: budget.clone(), claimed: 0 }
    }

    /// An empty buffer with room for `size` bytes, if the budget allows.
    pub(super) fn with_room(size: usize, budget: &MemoryBudget) -> Option<Self> {
        let mut buffer = Self::empty(budget);
        let mut capacity = size;
        if size >= REUSE_FROM {
            let mut account = budget.account();
            // A small user must not hold on to most of the budget.
            let fits = |(bytes, claimed): &(Vec<u8>, usize)| bytes.capacity() >= size && claimed / 2 <= size;
            match account.spares.iter().position(fits) {
                Some(position) => (buffer.bytes, buffer.claimed) = account.spares.swap_remove(position),
                None => account.release_spares(),
            }
            // Pages cost nothing until they are written, and the next user may be a little larger.
            capacity = size.saturating_add(size / 4);
        }
        if !buffer.claim(size) {
            return None;
        }
        if buffer.bytes.capacity() < size {
            buffer.bytes.reserve_exact(capacity);
        }
        Some(buffer)
    }

    /// Counts `size` bytes in all against the budget, if it allows.
    pub(super) fn claim(&mut self, size: usize) -> bool {
        if size <= self.claimed {
            return true;
        }
        let (more, mut account) = (size - self.claimed, self.budget.account());
        if more > account.free {
            account.release_spares();
        }
        if more > account.free {
            return false;
        }
        account.free -= more;
        self.claimed = size;
        true
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut account = self.budget.account();
        if account.reusers > 0 && self.claimed >= REUSE_FROM {
            self.bytes.clear();
            account.spares.push((std::mem::take(&mut self.bytes), self.claimed));
        } else {
            account.free += self.claimed;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_share_their_own_budget_and_no_other() {
        let (budget, other) = (MemoryBudget::new(100), MemoryBudget::new(100));
        let held = Buffer::with_room(60, &budget);
        assert!(held.is_some() && Buffer::with_room(60, &other).is_some());
        assert!(Buffer::with_room(60, &budget.clone()).is_none());
        drop(held);
        assert!(Buffer::with_room(100, &budget).is_some());
    }

    #[test]
    fn a_spare_is_used_again_and_never_keeps_another_buffer_out() {
        let budget = MemoryBudget::new(2 * REUSE_FROM);
        let capacity = |size| Buffer::with_room(size, &budget).map(|buffer| buffer.bytes.capacity());
        let reuse = budget.reuse_buffers();
        let first = capacity(REUSE_FROM);
        assert!(first.is_some() && capacity(REUSE_FROM + 100) == first);
        assert!(Buffer::empty(&budget).claim(2 * REUSE_FROM));
        assert_eq!(budget.available(), 0);
        drop(reuse);
        assert_eq!(budget.available(), 2 * REUSE_FROM);
    }
}
