//! The kernels whose launches are looked for.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use crate::analysis::launch::size::{Passed, SizeRange};

/// By handle: what the stub shows of the arguments, for each kernel of which more is to be learnt.
pub type Wanted = HashMap<u64, Vec<(Passed, SizeRange)>>;

/// The registered kernels of a file.
#[derive(Default)]
pub struct Kernels {
    handles: HashSet<u64>,
    /// The handle of every stub.
    stubs: HashMap<u64, u64>,
    wanted: Wanted,
    /// From the lowest handle to the highest, which spares most numbers a search.
    span: Option<RangeInclusive<u64>>,
}

impl Kernels {
    pub fn add(&mut self, handle: u64, stub: u64) {
        let span = self.span.take().unwrap_or(handle..=handle);
        self.span = Some(handle.min(*span.start())..=handle.max(*span.end()));
        self.handles.insert(handle);
        self.stubs.insert(stub, handle);
    }

    pub fn want(&mut self, wanted: Wanted) {
        self.wanted = wanted;
    }

    #[inline]
    pub(super) fn is_handle(&self, number: u64) -> bool {
        self.span.as_ref().is_some_and(|span| span.contains(&number)) && self.handles.contains(&number)
    }

    pub(super) fn wanted(&self, handle: u64) -> Option<&[(Passed, SizeRange)]> {
        self.wanted.get(&handle).map(Vec::as_slice)
    }

    pub(super) fn wants_any(&self, handles: &[u64]) -> bool {
        handles.iter().any(|handle| self.wanted.contains_key(handle))
    }

    pub(super) fn handle_of_stub(&self, address: u64) -> Option<u64> {
        self.stubs.get(&address).copied()
    }

    /// The handle of the kernel that code names by `address`, which may be that of its stub.
    pub(super) fn named_by(&self, address: u64) -> Option<u64> {
        self.handles.get(&address).copied().or_else(|| self.handle_of_stub(address))
    }
}
