//! Kernels that were traced before. Related targets, and instances of a template, often have the very same bytes.

use std::{
    hash::BuildHasher,
    sync::{Arc, Mutex, PoisonError},
};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::{decode::Decoder, function::Function, scalars::Launch};

/// The traces of one bundle's kernels. It may be shared between threads.
#[derive(Debug)]
pub(crate) struct KnownTraces {
    /// Random, so that no file can be made to have two kernels with one digest.
    seed: u64,
    by_digest: Mutex<HashMap<(u128, Launch, usize), Arc<Trace>>>,
}

#[derive(Debug)]
struct Trace {
    /// Without its bytes.
    function: Function<'static>,
    size: usize,
}

impl Default for KnownTraces {
    fn default() -> Self {
        Self { seed: foldhash::fast::RandomState::default().hash_one(0), by_digest: Mutex::default() }
    }
}

impl KnownTraces {
    /// What `trace` would give for the kernel whose `code` lies at `address`.
    pub(super) fn get<'a>(
        &self,
        (address, code): (u64, &'a [u8]),
        decoder: &'static Decoder,
        launch: Launch,
        trace: impl FnOnce() -> Function<'a>,
    ) -> Function<'a> {
        let key = (xxh3_128_with_seed(code, self.seed), launch, decoder.family());
        let known = || self.by_digest.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = known().get(&key).cloned();
        if let Some(earlier) = earlier
            && decoder.is_among(earlier.function.columns)
            && let Some(code) = code.get(..earlier.size)
        {
            return earlier.function.moved_to(address, code, decoder);
        }
        let function = trace();
        if function.can_move() {
            let trace = Trace { function: function.moved_to(address, &[], decoder), size: function.code.len() };
            known().insert(key, Arc::new(trace));
        }
        function
    }
}
