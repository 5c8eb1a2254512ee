//! `gfxbin unbundle`.

use crate::{
    binaries::{bundle_for, bundle_of, compiled_for, patched},
    support::{Sandbox, fixture, snapshot},
};

#[test]
fn every_entry_comes_out_as_it_went_in() {
    for name in ["plain", "zstd-v2", "zstd-v3"] {
        let sandbox = Sandbox::new().with("k.hipfb", fixture(&format!("bundles/{name}.hipfb")));
        snapshot!("table", sandbox.gfxbin("unbundle k.hipfb -o out"));
        assert_eq!(sandbox.names("out"), ["k.gfx1100.hsaco", "k.gfx90a.hsaco"]);
        assert_eq!(sandbox.read("out/k.gfx90a.hsaco"), fixture("objects/kernels-gfx90a.hsaco"));
        assert_eq!(sandbox.read("out/k.gfx1100.hsaco"), fixture("objects/kernels-gfx1100.hsaco"));
    }
}

#[test]
fn a_large_compressed_bundle_is_split_across_chunks() {
    let payloads =
        [0_u32, 1].map(|seed| (0..900_001_u32).flat_map(|word| (word ^ seed).to_le_bytes()).collect::<Vec<u8>>());
    let sandbox = Sandbox::new().with("a", &payloads[0]).with("b", &payloads[1]);
    sandbox.gfxbin("bundle gfx900=a gfx906=b --compress --align 1 -o k").exits(0);
    sandbox.gfxbin("unbundle k -o out").exits(0);
    assert!([sandbox.read("out/k.gfx900.bin"), sandbox.read("out/k.gfx906.bin")] == payloads);
}

#[test]
fn targets_and_kernels_choose_entries() {
    let bundle = bundle_for(&["gfx90a:xnack+", "gfx90a:xnack-", "gfx11-generic"], compiled_for);
    let sandbox = Sandbox::new().with("k", bundle).with("lib.so", fixture("sample/libsample.so"));
    let cases = [
        ("k --target gfx90a", &["k.gfx90a_xnack+.hsaco", "k.gfx90a_xnack-.hsaco"][..]),
        ("k --target GFX90A:XNACK-", &["k.gfx90a_xnack-.hsaco"]),
        ("k --target gfx1102;gfx803", &["k.gfx11-generic.hsaco"]),
        ("lib.so --target gfx942 --kernel transpose<64>", &["lib.1.gfx942.hsaco"]),
    ];
    for (index, (arguments, expected)) in cases.into_iter().enumerate() {
        sandbox.gfxbin(&format!("unbundle {arguments} -o {index}")).exits(0);
        assert_eq!(sandbox.names(&index.to_string()), expected);
    }
    snapshot!("no_match", sandbox.gfxbin("unbundle k --target gfx1030 -o none"));
    assert!(!sandbox.path("none").exists());
}

#[test]
fn names_are_legal_everywhere_and_never_collide() {
    let ids = ["gfx900", "gfx900", "hip-amdgcn-amd-amdhsa--gfx900/../../x", "openmp-amdgcn-amd-amdhsa--GFX900"];
    let bundle = bundle_of(&ids.map(|id| (id, id.as_bytes())));
    let sandbox = Sandbox::new().with("in/a/nul.bin", &bundle).with("in/b/nul.bin", [bundle, vec![0]].concat());
    sandbox.gfxbin("unbundle in -o out").exits(0);
    snapshot!("names", sandbox.names("out").join("\n"));
    assert_eq!(sandbox.names(""), ["in", "out"]);
}

#[test]
fn a_wrong_hash_leaves_nothing_unless_the_check_is_off() {
    let damaged = [fixture("bundles/plain.hipfb"), patched(fixture("bundles/zstd-v2.hipfb"), 16, &[0; 8])].concat();
    let sandbox = Sandbox::new().with("k", damaged);
    let error = sandbox.gfxbin("unbundle k -o deep/out").exits(2).stderr;
    assert!(error.starts_with("error: k: bundle 1, offset 0x5fd8: the stored hash is 0x0000000000000000"), "{error}");
    assert_eq!(sandbox.names(""), ["k"]);
    sandbox.gfxbin("unbundle k -o out --no-verify").exits(0);
    assert_eq!(sandbox.names("out").len(), 4);
}

#[test]
fn an_input_is_never_replaced() {
    let sandbox = Sandbox::new().with("k.gfx90a.hsaco", fixture("bundles/plain.hipfb"));
    assert!(sandbox.gfxbin("unbundle k.gfx90a.hsaco -o .").exits(2).stderr.contains("also an input"));
    assert_eq!(sandbox.names(""), ["k.gfx90a.hsaco"]);
    assert_eq!(sandbox.read("k.gfx90a.hsaco"), fixture("bundles/plain.hipfb"));
}
