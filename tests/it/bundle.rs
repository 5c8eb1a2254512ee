//! `gfxbin bundle`.

use std::process::Stdio;

use gfxbin::bundle::{
    Pieces,
    compressed::{self, Compressed, HashCheck, Header, Method},
};

use crate::support::{Sandbox, command, fixture, snapshot};

fn two_objects() -> Sandbox {
    Sandbox::new()
        .with("a.hsaco", fixture("objects/kernels-gfx90a.hsaco"))
        .with("b.hsaco", fixture("objects/kernels-gfx1100.hsaco"))
}

#[test]
fn a_plain_bundle_equals_llvms() {
    let sandbox = two_objects();
    snapshot!("table", sandbox.gfxbin("bundle a.hsaco b.hsaco -o k.hipfb"));
    assert_eq!(sandbox.read("k.hipfb"), fixture("bundles/plain.hipfb"));

    let sandbox = sandbox.with("empty", "");
    let named = "host-x86_64-unknown-linux-gnu=empty GFX90A=a.hsaco hipv4-amdgcn-amd-amdhsa-gfx1100=b.hsaco";
    sandbox.gfxbin(&format!("bundle {named} -o named.hipfb")).exits(0);
    assert_eq!(sandbox.read("named.hipfb"), fixture("bundles/plain.hipfb"));

    let piped = command(&sandbox.path(""))
        .args("bundle a.hsaco b.hsaco -o -".split(' '))
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert_eq!(piped.stdout, fixture("bundles/plain.hipfb"));
}

#[test]
fn a_compressed_bundle_has_header_v2_and_llvms_hash() {
    let sandbox = two_objects();
    for (flags, reference) in [("", "zstd-v2"), ("--header-version 3", "zstd-v3")] {
        sandbox.gfxbin(&format!("bundle a.hsaco b.hsaco --compress {flags} -o k.hipfb")).exits(0);
        let (ours, llvms) = (sandbox.read("k.hipfb"), fixture(&format!("bundles/{reference}.hipfb")));
        let (ours, llvms) = (Compressed::parse(&ours).unwrap(), Compressed::parse(&llvms).unwrap());
        assert_eq!(Header { total_size: 0, ..ours.header }, Header { total_size: 0, ..llvms.header });
        let mut inflated = Vec::new();
        ours.inflate_to(&mut inflated, HashCheck::Verify).unwrap();
        assert_eq!(inflated, fixture("bundles/plain.hipfb"));
    }
}

#[test]
fn every_header_version_and_method_is_read_in_a_run() {
    let plain = Pieces::of(fixture("bundles/plain.hipfb"));
    let mut run = Vec::new();
    for method in [Method::Zlib, Method::Zstd] {
        let mut stream = Vec::new();
        let header =
            compressed::compress(&plain, compressed::Options { method, ..Default::default() }, &mut stream).unwrap();
        for version in [1, 2, 3] {
            let header = Header { version, ..header };
            run.extend(Header { total_size: header.size() + stream.len() as u64, ..header }.to_bytes());
            run.extend(&stream);
        }
    }
    let sandbox = Sandbox::new().with("run", run);
    sandbox.gfxbin("unbundle run --target gfx1100 -o out").exits(0);
    let names = sandbox.names("out");
    assert_eq!(names.len(), 6);
    assert!(names.iter().all(|name| sandbox.read(&format!("out/{name}")) == fixture("objects/kernels-gfx1100.hsaco")));
}

#[test]
fn contradictions_are_refused_and_nothing_is_written() {
    let sandbox =
        two_objects().with("on.hsaco", fixture("objects/kernels-gfx90a_xnack+.hsaco")).with("notes.txt", "hello");
    let refusals = [
        "a.hsaco a.hsaco -o k",
        "a.hsaco on.hsaco -o k",
        "gfx942=a.hsaco -o k",
        "gfx90a:xnack-=on.hsaco -o k",
        "gfx90a=on.hsaco -o k",
        "gxf90a=a.hsaco missing.hsaco notes.txt -o k",
        "a.hsaco -o ./a.hsaco",
    ];
    snapshot!("refusals", sandbox.refusals("bundle", &refusals));
    assert_eq!(sandbox.read("a.hsaco"), fixture("objects/kernels-gfx90a.hsaco"));
}

#[test]
fn feature_variants_that_exclude_each_other_share_a_bundle() {
    let sandbox = Sandbox::new()
        .with("on", fixture("objects/kernels-gfx90a_xnack+.hsaco"))
        .with("off", fixture("objects/kernels-gfx90a_xnack-.hsaco"));
    sandbox.gfxbin("bundle on off -o k").exits(0);
    assert_eq!(sandbox.gfxbin("list k --targets").stdout, "gfx90a:xnack-\ngfx90a:xnack+\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error_and_a_device_stays_a_device() {
    let sandbox = two_objects();
    assert_eq!(
        sandbox.gfxbin("bundle a.hsaco -o /dev/full").exits(2).stderr,
        "error: /dev/full: No space left on device (os error 28)\n"
    );
    sandbox.gfxbin("bundle a.hsaco -o /dev/null").exits(0);
    assert!(!std::path::Path::new("/dev/null").is_file());
}
