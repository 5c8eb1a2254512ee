//! Seeded property tests: round trips, and damage that must never panic.

#[path = "../../fuzz/src/lib.rs"]
mod parsers;

use gfxbin::{
    bundle::{
        compressed::{self, HashCheck, Method},
        plain,
    },
    target::{EntryId, TargetId},
};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};

use crate::{
    binaries::{offset_in, parse},
    support::fixture,
};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A fixture, and the parser that it is for.
type Sample = (&'static str, fn(&[u8]));

const SAMPLES: &[Sample] = &[
    ("bundles/zstd-v2.hipfb", parsers::containers),
    ("containers/vector.hipi", parsers::containers),
    ("containers/new-driver.o", parsers::containers),
    ("hosts/vector.obj", parsers::containers),
    ("bundles/zstd-v3.hipfb", parsers::embedded),
    ("objects/v4-gfx906.hsaco", parsers::embedded),
    ("objects/arguments-gfx942.hsaco", parsers::code_object),
    ("code/lines.hsaco", parsers::control_flow),
    ("code/long-jump.hsaco", parsers::decoder),
    ("containers/library.bc", parsers::bitcode),
    ("launch/clean.dll", parsers::launch),
    ("launch/clean-aarch64.so", parsers::launch),
    ("launch/clean-debug.so", parsers::launch),
    ("launch/clean-unoptimized.o", parsers::commands),
    ("assembly/clean.hsaco", parsers::commands),
    ("kpack/.kpack/demo_lib_gfx1100.kpack", parsers::packages),
    ("launch/clean.so", parsers::rewrite),
    ("containers/rdc.o", parsers::rewrite),
    ("machines/desktop.txt", parsers::text),
];

#[test]
fn a_file_cut_at_any_length_is_never_taken_for_whole() {
    for name in ["bundles/plain.hipfb", "bundles/zstd-v3.hipfb", "assembly/clean.hsaco", "launch/clean.so"] {
        let whole = fixture(name);
        for length in 0..whole.len() {
            assert!(!parse(&whole[..length]).is_ok_and(|artifact| artifact.has_amd_code()), "{name} cut to {length}");
        }
    }
}

#[test]
fn bitcode_cut_at_any_length_never_panics() {
    let whole = fixture("containers/library.bc");
    for length in (0..whole.len()).step_by(4) {
        parsers::bitcode(&whole[..length]);
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn any_instructions_are_traced(
        name in select(&["vgpr", "agpr", "gap", "bank"][..]),
        noise in vec(any::<u32>(), 3),
        flips in vec(0..96_usize, 0..4),
    ) {
        let mut bytes = fixture(&format!("code/{name}.hsaco"));
        let object = gfxbin::code_object::CodeObject::parse(&bytes).unwrap();
        let text = object.sections().unwrap().into_iter().find(|section| section.executable).unwrap();
        let start = offset_in(&bytes, text.data);
        for bit in flips {
            bytes[start + bit / 8] ^= 1 << (bit % 8);
        }
        parsers::control_flow(&bytes);
        parsers::decoder(&noise.iter().flat_map(|dword| dword.to_le_bytes()).collect::<Vec<_>>());
    }

    #[test]
    fn flipped_bytes_never_panic((name, parser) in select(SAMPLES), flips in vec((any::<Index>(), 1..=255_u8), 1..12)) {
        let mut bytes = fixture(name);
        for (place, mask) in flips {
            *place.get_mut(&mut bytes) ^= mask;
        }
        parser(&bytes);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn bundles_round_trip(
        entries in vec((900..1300_u32, vec(any::<u8>(), 0..300)), 0..6),
        alignment in 1..5000_u32,
        method in select(&[None, Some(Method::Zlib), Some(Method::Zstd)][..]),
    ) {
        let id = |number| EntryId::for_gpu("hipv4", &TargetId::new(&format!("gfx{number}")));
        let entries: Vec<_> = entries.into_iter().map(|(number, payload)| (id(number), payload)).collect();
        let parts: Vec<_> = entries.iter().map(|(id, payload)| (id, &payload[..])).collect();
        let options = method.map(|method| compressed::Options { method, ..Default::default() });
        let bundle = plain::layout(&parts, alignment)?;
        let stored = gfxbin::pack::with_compression(&bundle, options, |bundle, _| Ok(bundle.to_vec()))?;

        let artifact = parse(stored)?;
        let contents = artifact.bundles[0].open(HashCheck::Verify)?;
        let mut read = Vec::new();
        for entry in &artifact.bundles[0].entries {
            read.push((entry.id.clone(), contents.payload(entry)?.to_vec()));
        }
        prop_assert_eq!(read, entries);
    }

    #[test]
    fn target_ids_round_trip(number in 600..1500_u32, sramecc in any::<Option<bool>>(), xnack in any::<Option<bool>>()) {
        let target = TargetId::new(&format!("gfx{number}")).with_feature("xnack", xnack).with_feature("sramecc", sramecc);
        prop_assert_eq!(EntryId::for_gpu("hip", &target).canonical().target(), Some(target));
    }
}
