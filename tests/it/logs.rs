//! `gfxbin explain --log`, and Python environments.

use crate::{
    binaries::utf16,
    support::{Sandbox, fixture, snapshot},
};

#[test]
fn the_log_gives_the_gpu_and_the_release() {
    let log =
        "PyTorch version: 2.8.0+rocm6.4\ngcnArchName='gfx1102'\nRuntimeError: HIP error: invalid device function\n";
    let with = |log: &[u8]| Sandbox::new().with("lib.so", fixture("sample/libsample.so")).with("log", log);
    let plain = with(log.as_bytes()).gfxbin("explain lib.so --log log").exits(1);

    for variant in [log.replace('\n', "\r\n").into_bytes(), utf16(log)] {
        assert_eq!(with(&variant).gfxbin("explain lib.so --log log").stdout, plain.stdout);
    }
    snapshot!("no_code", plain);
    snapshot!("unexplained", with(log.as_bytes()).gfxbin("explain lib.so --log log --gpu gfx1100"));
}

#[test]
fn a_kernel_that_the_log_names_and_the_target_lacks_is_the_cause() {
    let sandbox = Sandbox::new().with("lib.so", fixture("launch/kernel-missing.so"));
    let findings = sandbox.gfxbin("validate lib.so --format json").json();
    let kernel = findings["findings"][0]["kernels"][0].as_str().unwrap();
    let sandbox = sandbox.with("log", format!(":0:hip_global.cpp :114 : Cannot find Symbol with name: {kernel}\n"));
    sandbox.gfxbin("explain lib.so --gpu gfx1100").exits(0);
    snapshot!("symbol", sandbox.gfxbin("explain lib.so --gpu gfx1100 --log log").exits(1));
}

#[test]
fn every_installed_distribution_is_named_with_the_fixes_that_help_it() {
    let mut sandbox = Sandbox::new();
    for number in 0..10 {
        let library = if number == 0 { "verdict/older.so" } else { "sample/libsample.so" };
        sandbox = sandbox
            .with(&format!("site/p{number}/lib.so"), fixture(library))
            .with(&format!("site/p{number}-1.{number}.dist-info/RECORD"), format!("p{number}/lib.so,,\n"));
    }
    snapshot!("distributions", sandbox.gfxbin("explain site --gpu gfx1101").exits(1));
}
