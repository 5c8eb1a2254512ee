//! `gfxbin prune`. `cargo xtask prune` covers other linkers, and other tools' view of the result.

use gfxbin::{Artifact, artifact::Bundle, prune};
use object::{Object, ObjectSection};

use crate::{
    binaries::{bundle_of, patched, payloads, replaced},
    support::{Run, Sandbox, fixture, snapshot, testdata},
};

#[test]
fn every_container_keeps_its_code_and_shrinks() {
    for name in [
        "bundles/plain.hipfb",
        "bundles/zstd-v3.hipfb",
        "sample/libsample.so",
        "hosts/libmixed.a",
        "hosts/vector.o",
        "hosts/vector.obj",
        "hosts/sample.dll",
        "containers/rdc.obj",
        "containers/rdc.o",
        "containers/new-driver.o",
        "containers/new-driver-merged.o",
    ] {
        let sandbox = Sandbox::new().with("in", fixture(name));
        sandbox.gfxbin("prune in --keep gfx90a -o out").exits(0);
        let mut expected = payloads(&sandbox, "in");
        expected.retain(|(_, target, _)| target.starts_with("gfx90a"));
        assert!(!expected.is_empty() && payloads(&sandbox, "out") == expected, "{name}");
        assert!(sandbox.read("out").len() < sandbox.read("in").len(), "{name}");
        assert_eq!(sandbox.read("in"), fixture(name));
        sandbox.gfxbin("validate out").exits(0);
    }
}

#[test]
fn bundles_that_cannot_move_are_zeroed() {
    let no_wrappers = replaced(fixture("hosts/libmixed.so"), b".hipFatBinSegment", b".xipFatBinSegment");
    let renamed = replaced(fixture("sample/libsample.so"), b".hip_fatbin", b".my_kernels");
    for input in [no_wrappers, renamed, fixture("hosts/libs390x.so")] {
        let sandbox = Sandbox::new().with("in", &input);
        let report = sandbox.gfxbin("prune in --keep gfx90a -o out --format json").exits(0).json();
        let [before, after] = ["in", "out"].map(|name| Artifact::open(&sandbox.path(name)).unwrap());
        assert_eq!(report["zeroed_bundles"], before.bundles.len());
        let mut expected = payloads(&sandbox, "in");
        expected.retain(|(_, target, _)| target == "gfx90a");
        assert!(payloads(&sandbox, "out") == expected);

        let zeros = |data: &[u8]| data.iter().filter(|byte| **byte == 0).count();
        assert!(after.data.len() == input.len() && zeros(&after.data) > zeros(&input) + 1000);
        let places = |artifact: &Artifact| -> Vec<_> {
            let kept = |bundle: &Bundle| bundle.offset_of(bundle.entries.iter().find(|it| it.label() == "gfx90a")?);
            artifact.bundles.iter().map(|bundle| (bundle.offset, kept(bundle))).collect()
        };
        assert_eq!(places(&after), places(&before));
    }
}

#[test]
fn a_windows_signature_is_removed() {
    let mut signed = fixture("hosts/sample.dll");
    let file = object::read::pe::PeFile64::parse(&*signed).unwrap();
    let directory = file.data_directories().iter().nth(object::pe::IMAGE_DIRECTORY_ENTRY_SECURITY).unwrap();
    let at = std::ptr::from_ref(directory).addr() - signed.as_ptr().addr();
    let fields = [u32::try_from(signed.len()).unwrap().to_le_bytes(), 16_u32.to_le_bytes()].concat();
    signed.splice(at..at + 8, fields);
    signed.extend(b"a signature here");
    let sandbox = Sandbox::new().with("signed", signed).with("plain", fixture("hosts/sample.dll"));
    for name in ["signed", "plain"] {
        sandbox.gfxbin(&format!("prune {name} --keep gfx90a -o {name}.out")).exits(0);
    }
    assert!(sandbox.read("signed.out") == sandbox.read("plain.out"));
}

#[test]
fn reports() {
    let sandbox = Sandbox::new().with("lib.so", fixture("sample/libsample.so"));
    snapshot!("table", sandbox.gfxbin("prune lib.so --keep gfx942;GFX1201 -o out.so"));
    snapshot!("json", sandbox.gfxbin("prune lib.so --drop gfx90a -o out.so --format json"));
    snapshot!("emptied", sandbox.gfxbin("prune lib.so --keep gfx1030 --allow-empty -o out.so"));
}

#[test]
fn keep_takes_what_the_gpu_would_use() {
    let spirv = "hip-spirv64-amd-amdhsa--amdgcnspirv";
    let ids = ["gfx906:xnack+", "gfx90a:xnack+", "gfx90a:xnack-", "gfx1100", "gfx9-generic", "gfx11-generic", spirv];
    let sandbox = Sandbox::new().with("in", bundle_of(&ids.map(|id| (id, &b"code"[..]))));
    for (flags, expected) in [
        ("--keep gfx1100", "gfx1100"),
        ("--keep gfx1102", "gfx11-generic"),
        ("--keep gfx11-generic", "gfx11-generic"),
        ("--keep gfx90a", "gfx90a:xnack+ gfx90a:xnack-"),
        ("--keep gfx90a:xnack-", "gfx90a:xnack-"),
        ("--keep gfx906", "gfx906:xnack+ gfx9-generic"),
        ("--keep gfx1201", "amdgcnspirv"),
        ("--keep gfx1100 --drop gfx1100", "gfx11-generic"),
        ("--drop gfx90a,gfx906:xnack-,amdgcnspirv", "gfx906:xnack+ gfx1100 gfx9-generic gfx11-generic"),
    ] {
        sandbox.gfxbin(&format!("prune in {flags} -o out")).exits(0);
        let kept: Vec<_> = payloads(&sandbox, "out").into_iter().map(|(_, target, _)| target).collect();
        assert_eq!(kept.join(" "), expected, "{flags}");
    }
}

#[test]
fn compression_stays_unless_asked() {
    let sandbox = Sandbox::new().with("in", fixture("hosts/libmixed.so"));
    for (flags, expected) in
        [("--keep gfx90a", [None, Some(3)]), ("--compress", [Some(2), Some(2)]), ("--decompress", [None, None])]
    {
        sandbox.gfxbin(&format!("prune in {flags} -o out")).exits(0);
        let output = Artifact::open(&sandbox.path("out")).unwrap();
        let versions: Vec<_> = output.bundles.iter().map(|bundle| bundle.compression().map(|it| it.version)).collect();
        assert_eq!(versions, expected, "{flags}");
    }
    assert_eq!(payloads(&sandbox, "out"), payloads(&sandbox, "in"));
}

#[test]
fn other_addresses_stay() {
    let addresses = |data: &[u8]| -> Vec<(String, u64)> {
        let file = object::File::parse(data).unwrap();
        let sections = file.sections().map(|section| (section.name().unwrap().to_owned(), section.address()));
        sections.filter(|(name, _)| name != ".hip_fatbin").collect()
    };
    for name in ["sample/libsample.so", "hosts/libmixed.so", "hosts/libpowerpc64le.so"] {
        let sandbox = Sandbox::new().with("0", fixture(name));
        for (step, flags) in ["--decompress", "--keep gfx90a", "--compress", "--decompress"].iter().enumerate() {
            sandbox.gfxbin(&format!("prune {step} {flags} -o {}", step + 1)).exits(0);
            assert_eq!(addresses(&sandbox.read(&(step + 1).to_string())), addresses(&fixture(name)), "{name} {flags}");
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_result_loads_and_keeps_its_mode() {
    use std::{fs, os::unix::fs::PermissionsExt, process::Command};

    let sandbox = Sandbox::new().with("in.so", fixture("hosts/libmixed.so"));
    fs::set_permissions(sandbox.path("in.so"), fs::Permissions::from_mode(0o4550)).unwrap();
    let standin = sandbox.path("standin");
    Run::of(
        Command::new("cc").args(["-DSTANDIN_MAIN", "-rdynamic", "-o"]).arg(&standin).arg(testdata("src/standin.c")),
    )
    .exits(0);
    let kernels = |name| {
        let run =
            Run::of(Command::new(&standin).arg(sandbox.path(name)).env("STANDIN_SAVE", sandbox.path(""))).exits(0);
        run.stdout.lines().filter(|line| line.starts_with("kernel")).map(str::to_owned).collect::<Vec<_>>()
    };
    let registered = kernels("in.so");
    assert_eq!(registered.len(), 4);
    for flags in ["", "--compress", "--decompress"] {
        sandbox.gfxbin(&format!("prune in.so --keep gfx1100 {flags} -o out.so")).exits(0);
        assert_eq!(kernels("out.so"), registered);
        for (bundle, target, payload) in payloads(&sandbox, "out.so") {
            assert_eq!(payloads(&sandbox, &format!("{bundle}.bundle")), [(0, target, payload)]);
        }
        assert_eq!(fs::metadata(sandbox.path("out.so")).unwrap().permissions().mode() & 0o7777, 0o550);
    }
}

#[test]
fn refusals_write_nothing() {
    let mut wrong_hash = fixture("bundles/zstd-v2.hipfb");
    wrong_hash[16] ^= 1;
    let sandbox = Sandbox::new().with("wrong-hash", wrong_hash).with("notes", "text").with_fixtures(&[
        "sample/libsample.so",
        "hosts/host-only.o",
        "containers/libopenmp.so",
        "containers/rdc.o",
        "containers/vector.hipi",
        "objects/kernels-gfx90a.hsaco",
    ]);
    let refusals = [
        "libsample.so --keep gfx1030 -o out",
        "libsample.so --keep gfx90a -o ./libsample.so",
        "host-only.o --keep gfx90a -o out",
        "libopenmp.so --keep gfx90a -o out",
        "rdc.o --compress -o out",
        "vector.hipi --keep gfx90a -o out",
        "kernels-gfx90a.hsaco --compress -o out",
        "wrong-hash --keep gfx90a -o out",
        "notes --keep gfx90a -o out",
    ];
    snapshot!("refusals", sandbox.refusals("prune", &refusals));
    sandbox.gfxbin("prune wrong-hash --keep gfx90a --no-verify -o out").exits(0);
}

/// Whatever a header says, the answer is a checked result or an error.
#[test]
fn damaged_headers_never_panic() {
    let sandbox = Sandbox::new();
    let choice = prune::Choice { keep: vec!["gfx90a".parse().unwrap()], drop: Vec::new() };
    for packing in [prune::Packing::AsBefore, prune::Packing::Plain] {
        let options = prune::Options { choice: choice.clone(), packing, ..Default::default() };
        let sound = fixture("hosts/libmixed.so");
        // The ELF header and the program headers, then the section table.
        let fields = (32..640).step_by(8).chain((sound.len() - 1024..sound.len()).step_by(8));
        for offset in fields {
            for value in [0, 0x3001, u64::MAX - 7] {
                std::fs::write(sandbox.path("in"), patched(sound.clone(), offset, &value.to_le_bytes())).unwrap();
                if prune::prune(&sandbox.path("in"), &options, &sandbox.path("out")).is_ok() {
                    assert!(sandbox.read("out").len() < 4 * sound.len(), "{offset:#x} = {value:#x}");
                }
            }
        }
    }
}
