//! `gfxbin replace`. `cargo xtask prune` loads files whose device code has grown.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

use crate::{
    binaries::{bundle_of, compiled_for, payloads, replaced},
    support::{Sandbox, fixture, snapshot},
};

/// The code object of `in` for `target` in `bundle`.
fn code_of(sandbox: &Sandbox, bundle: usize, target: &str) -> Vec<u8> {
    let mut entries = payloads(sandbox, "in").into_iter();
    entries.find(|(index, label, _)| *index == bundle && label == target).unwrap().2
}

/// `code` with bytes after it that do not compress.
fn enlarged(mut code: Vec<u8>, more: u32) -> Vec<u8> {
    let mut state = 1_u32;
    for _ in 0..more {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        code.push(state.to_be_bytes()[0]);
    }
    code
}

#[test]
fn code_of_any_size_goes_into_every_container() {
    for (name, bundle) in [
        ("bundles/plain.hipfb", 0),
        ("bundles/zstd-v3.hipfb", 0),
        ("sample/libsample.so", 0),
        ("sample/libsample.so", 1),
        ("hosts/libmixed.so", 1),
        ("hosts/libpowerpc64le.so", 0),
        ("hosts/libmixed.a", 1),
        ("hosts/vector.o", 0),
        ("hosts/vector.obj", 0),
        ("hosts/sample.dll", 0),
        ("hosts/sample.dll", 1),
    ] {
        for more in [8, 200_000] {
            let sandbox = Sandbox::new().with("in", fixture(name));
            let code = enlarged(code_of(&sandbox, bundle, "gfx90a"), more);
            let sandbox = sandbox.with("new.hsaco", &code);
            sandbox.gfxbin("replace in new.hsaco -o out").exits(0);
            let mut expected = payloads(&sandbox, "in");
            expected.iter_mut().find(|(index, target, _)| *index == bundle && target == "gfx90a").unwrap().2 = code;
            assert!(payloads(&sandbox, "out") == expected, "{name} and {more} bytes");
            sandbox.gfxbin("validate out").exits(0);
            sandbox.gfxbin("prune out --keep gfx1100 -o smaller").exits(0);
        }
    }
}

#[test]
fn a_dropped_target_can_be_added_again() {
    for name in ["hosts/libmixed.so", "hosts/libmixed.a", "containers/rdc.o", "containers/rdc.obj"] {
        let sandbox = Sandbox::new().with("in", fixture(name));
        sandbox.gfxbin("prune in --drop gfx90a -o fewer").exits(0);
        sandbox.gfxbin("unbundle in --target gfx90a -o code").exits(0);
        let code: Vec<String> = sandbox.names("code").iter().map(|name| format!("code/{name}")).collect();
        sandbox.gfxbin(&format!("replace fewer {} -o out", code.join(" "))).exits(0);
        let [mut before, mut after] = ["in", "out"].map(|file| payloads(&sandbox, file));
        before.sort();
        after.sort();
        assert!(before == after, "{name}");
    }
}

#[test]
fn code_for_both_settings_replaces_that_for_each() {
    let [any, on, off] = ["gfx90a", "gfx90a:xnack+", "gfx90a:xnack-"].map(compiled_for);
    let sandbox = Sandbox::new().with("in", bundle_of(&[("gfx90a:xnack+", &on), ("gfx90a:xnack-", &off)]));
    let sandbox = sandbox.with("any.hsaco", &any).with("on.hsaco", &on);
    sandbox.gfxbin("replace in any.hsaco -o out").exits(0);
    assert!(payloads(&sandbox, "out") == [(0, "gfx90a".to_owned(), any)]);
    assert!(sandbox.gfxbin("replace out on.hsaco -o narrower").exits(2).stderr.contains("serves fewer GPUs"));
}

#[test]
fn a_new_error_is_refused_and_an_old_one_is_not() {
    let sandbox = Sandbox::new().with("in", fixture("sample/libsample.so"));
    let renamed = replaced(code_of(&sandbox, 0, "gfx942"), b"saxpy", b"daxpy");
    let sandbox = sandbox.with("renamed.hsaco", renamed);
    let refused = sandbox.gfxbin("replace in renamed.hsaco --deny warnings -o out").exits(1);
    assert!(refused.stdout.contains("saxpy") && refused.stdout.contains("nothing was written"), "{refused}");
    assert!(!sandbox.path("out").exists());

    let sandbox = sandbox.with("in", fixture("launch/arg-count.so"));
    sandbox.gfxbin("validate in").exits(1);
    let (bundle, target, code) = payloads(&sandbox, "in").remove(0);
    let sandbox = sandbox.with("same.hsaco", enlarged(code, 8));
    let report = sandbox.gfxbin("replace in same.hsaco -o out --format json").exits(0).json();
    assert_eq!((&report["entries"][0]["bundle"], &report["entries"][0]["target"]), (&bundle.into(), &target.into()));
}

#[test]
fn reports_and_refusals() {
    let mut twice = fixture("bundles/plain.hipfb");
    twice.resize(twice.len().next_multiple_of(4096), 0);
    let sandbox = Sandbox::new().with("in", fixture("sample/libsample.so")).with("twice", twice.repeat(2));
    let code = code_of(&sandbox, 1, "gfx90a");
    let sandbox = sandbox
        .with("k.hsaco", enlarged(code.clone(), 5000))
        .with("cut.hsaco", &code[..1000])
        .with("stranger.hsaco", fixture("objects/arguments-gfx942.hsaco"))
        .with("big-endian.so", fixture("hosts/libs390x.so"))
        .with("huge.hsaco", enlarged(fixture("objects/kernels-gfx90a.hsaco"), 100_000));
    let mut transcript = Vec::new();
    for (arguments, status) in [
        ("in k.hsaco -o out", 0),
        ("twice huge.hsaco -o out", 2),
        ("twice huge.hsaco --bundle 1 -o out", 0),
        ("in k.hsaco --bundle 2 -o out", 2),
        ("in k.hsaco k.hsaco -o out", 2),
        ("in stranger.hsaco -o out", 2),
        ("in cut.hsaco -o out", 2),
        ("in k.hsaco -o k.hsaco", 2),
        ("big-endian.so huge.hsaco --bundle 0 -o out", 2),
    ] {
        let run = sandbox.gfxbin(&format!("replace {arguments}")).exits(status);
        transcript.push(format!("$ gfxbin replace {arguments}\n{run}"));
    }
    snapshot!("transcript", transcript.join("\n\n"));
}
