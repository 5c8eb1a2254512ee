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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        analysis::isa::{
            Layout,
            trace::{Start, trace},
        },
        format::code_object::CodeObject,
    };

    /// `s_load_dword s6, s[0:1], 0`, `v_mov_b32 v9, s6`, `v_dot2_f32_f16`, which gfx900 lacks, and `s_endpgm`.
    const CODE: [u32; 6] = [0xc002_0180, 0, 0x7e12_0206, 0xd3a3_4000, 0x1c0e_0501, 0xbf81_0000];

    #[test]
    fn a_trace_is_shared_only_where_tracing_again_would_give_the_same() {
        let file = std::fs::read("testdata/code/past-end.hsaco").unwrap();
        let object = CodeObject::parse(&file).unwrap();
        let (symbols, metadata) = (object.symbols().unwrap(), object.metadata().unwrap());
        let launch = Launch::of(&object.descriptor(&symbols, &metadata.kernels[0]).unwrap());
        let (layout, code) = (Layout::new(&object, &symbols).unwrap(), CODE.map(u32::to_le_bytes).concat());
        let known = KnownTraces::default();
        for (processor, address, is_shared) in [("gfx906", 256, false), ("gfx908", 512, true), ("gfx900", 768, false)] {
            let decoder = Decoder::new(processor, 64).unwrap();
            let fresh =
                || trace(&layout, decoder, Start { address, code: &code, scalars: launch.scalars(), is_kernel: true });
            let mut was_traced = false;
            let found = known.get((address, &code), decoder, launch, || {
                was_traced = true;
                fresh()
            });
            assert_eq!(was_traced, !is_shared, "{processor}");
            assert_eq!(found.argument_uses[0].load.address, address);
            assert_eq!(found.unknown.len(), usize::from(processor == "gfx900"));
            assert_eq!(format!("{found:?}"), format!("{:?}", fresh()));
        }
    }
}
