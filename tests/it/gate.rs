//! The release gate: coverage, ROCm releases, and kernels that are kept beside a library.

use std::io::Write;

use crate::{
    binaries::{bundle_for, bundle_of, compiled_for, relabelled_for, replaced, uneven_library},
    packages::{aks2, zip},
    support::{Run, Sandbox, command, fixture, gfxbin, snapshot, testdata},
};

#[test]
fn required_targets_are_read_as_build_systems_write_them() {
    for list in ["gfx90a;gfx942", "GFX90A, gfx1100", "gfx90a:xnack+ gfx942:sramecc+:xnack-"] {
        Run::of(command(&testdata("")).args(["validate", "sample/libsample.so", "--require", list])).exits(0);
    }
    snapshot!(
        "target_missing",
        gfxbin("validate sample/libsample.so --require gfx90a,gfx1201 --require gfx950").exits(1)
    );
    assert!(gfxbin("validate sample --require gxf90a").exits(2).stderr.contains("did you mean \"gfx90a"));
    gfxbin("validate sample --require MI300X,Navi31").exits(0);
    assert!(gfxbin("validate sample --require gfx110X-all").exits(1).stdout.contains("the required gfx1101, gfx1102,"));
    assert!(gfxbin("validate sample --require=").exits(2).stderr.contains("empty"));
}

#[test]
fn a_bare_processor_is_that_gpu_as_it_runs_by_default() {
    let [off, on] =
        ["gfx90a:xnack-", "gfx90a:xnack+"].map(|target| Sandbox::new().with("k", bundle_for(&[target], compiled_for)));
    off.gfxbin("validate k --require gfx90a").exits(0);
    off.gfxbin("validate k --require gfx90a:xnack+").exits(1);
    snapshot!("xnack", on.gfxbin("validate k --require gfx90a").exits(1));
}

#[test]
fn generic_code_and_spirv_cover_only_in_releases_that_take_them() {
    let spirv = fixture("containers/vector.spv");
    let sandbox = Sandbox::new().with("generic", bundle_of(&[("gfx11-generic", &compiled_for("gfx11-generic"))])).with(
        "spirv",
        bundle_of(&[("gfx90a", &compiled_for("gfx90a")), ("hip-spirv64-amd-amdhsa--amdgcnspirv", &spirv)]),
    );
    sandbox.gfxbin("validate generic spirv --require gfx1102,gfx1152,gfx11-generic").exits(0);
    sandbox.gfxbin("validate generic spirv --require gfx1102 --rocm 6.4").exits(0);
    sandbox.gfxbin("validate spirv --rocm 6.3").exits(0);
    for (arguments, finding) in [
        ("generic --require gfx1102 --rocm 6.3", "runtime-too-old: ROCm 6.3 cannot read gfx11-generic"),
        ("generic --require gfx1152 --rocm 6.4", "runtime-too-old: ROCm 6.4 cannot read gfx11-generic on gfx1152"),
        ("spirv --require gfx1102 --rocm 6.3", "runtime-too-old: ROCm 6.3 cannot read SPIR-V in this bundle"),
        ("generic --require gfx1200", "target-missing: there is no code for the required gfx1200"),
    ] {
        assert_eq!(sandbox.findings(arguments), [finding]);
    }
}

#[test]
fn a_release_that_is_too_old_is_told_what_it_cannot_read() {
    gfxbin("validate bundles/zstd-v2.hipfb --rocm 6.2").exits(0);
    let runs = ["bundles/zstd-v3.hipfb --rocm 6.4.3", "sample/libsample.so --rocm 5.7", "kpack/lib --rocm 7.2"];
    snapshot!("too_old", runs.map(|it| gfxbin(&format!("validate {it}")).exits(1).stdout).join("\n"));
}

#[test]
fn odd_bundles_are_named_by_their_kernels() {
    let sandbox = Sandbox::new().with("lib.so", uneven_library());
    snapshot!("uneven", sandbox.gfxbin("validate lib.so").exits(0));
    let required = sandbox.findings("lib.so --require gfx942");
    assert_eq!(required, ["target-missing: 1 of 2 bundles has no code for the required gfx942"]);
}

#[test]
fn other_libraries_are_no_gap_and_an_unreadable_one_never_passes() {
    let [hip, cuda, cpu] = ["sample/libsample.so", "hosts/cuda.o", "hosts/host-only.o"].map(fixture);
    let sandbox = Sandbox::new()
        .with("good.whl", zip(&[("hip.so", &hip), ("cuda.so", &cuda), ("cpu.so", &cpu)]))
        .with("cpu.whl", zip(&[("cuda.so", &cuda), ("cpu.so", &cpu)]))
        .with("cut.whl", zip(&[("hip.so", &hip), ("cut.so", &hip[..5000])]));
    sandbox.gfxbin("validate good.whl --require gfx942").exits(0);
    sandbox.gfxbin("validate cut.whl --require gfx942").exits(2);
    snapshot!("no_device_code", sandbox.gfxbin("validate cpu.whl --require gfx942").exits(1));
}

#[test]
fn valid_files_that_runtimes_mishandle_are_warned_of() {
    let code = compiled_for("gfx90a");
    let ids: Vec<String> = (1400..1490).map(|number| format!("openmp-nvptx64-nvidia-cuda--sm_{number}")).collect();
    let long: Vec<(&str, &[u8])> = ids.iter().map(|id| (id.as_str(), &b"x"[..])).chain([("gfx90a", &*code)]).collect();
    let v2 = fixture("bundles/zstd-v2.hipfb");
    // Stored blocks keep the bytes of the payload as they are.
    let with_magic = bundle_of(&[("gfx90a", &code), ("host-x86_64-unknown-linux-gnu-", b"CCOB")]);
    let mut stored = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::none());
    stored.write_all(&with_magic).unwrap();
    let stream = stored.finish().unwrap();
    let [total, inflated] =
        [stream.len() + 24, with_magic.len()].map(|size| u32::try_from(size).unwrap().to_le_bytes());
    let hash = <md5::Md5 as md5::Digest>::digest(&with_magic);
    let sandbox = Sandbox::new()
        .with("spelling", bundle_of(&[("hip-amdgcn-amd-amdhsa-gfx90a", &code)]))
        .with("rivals", bundle_of(&[("gfx90a", &code), ("gfx90a:xnack-", &compiled_for("gfx90a:xnack-"))]))
        .with("long", bundle_of(&long))
        .with("v1", [b"CCOB\x01\0", &v2[6..8], &v2[12..]].concat())
        .with("magic", [&b"CCOB\x02\0\0\0"[..], &total, &inflated, &hash[..8], &stream].concat());
    snapshot!("mishandled", sandbox.gfxbin("validate spelling rivals long v1 magic").exits(0));
    for file in ["spelling", "long"] {
        sandbox.gfxbin(&format!("validate {file} --require gfx90a")).exits(1);
    }
}

#[test]
fn a_split_library_is_checked_with_its_archives_across_wheels() {
    let archive = |target: &str| {
        (format!("x/.kpack/demo_lib_{target}.kpack"), fixture(&format!("kpack/.kpack/demo_lib_{target}.kpack")))
    };
    let ((cdna_path, cdna), (rdna_path, rdna)) = (archive("gfx942"), archive("gfx1100"));
    let sandbox = Sandbox::new()
        .with("host.whl", zip(&[("x/lib/libdemo.so", &fixture("kpack/lib/libdemo.so"))]))
        .with("gfx942.whl", zip(&[(&cdna_path, &cdna)]))
        .with("gfx1100.whl", zip(&[(&rdna_path, &rdna)]))
        .with("stale.whl", zip(&[(&cdna_path, &replaced(cdna.clone(), b"#1", b"#7"))]));
    let whole =
        sandbox.gfxbin("validate host.whl gfx942.whl gfx1100.whl --require gfx942,gfx1100 --format json").exits(0);
    assert_eq!(whole.json()["summary"]["stubs_decoded"], 2);
    assert_eq!(
        sandbox.findings("host.whl gfx942.whl --require gfx942,gfx1100"),
        ["target-missing: there is no code for the required gfx1100"]
    );
    sandbox.gfxbin("validate gfx942.whl gfx1100.whl --require gfx942,gfx1100").exits(0);
    snapshot!("kpack_archive", sandbox.gfxbin("validate host.whl").exits(1));
    snapshot!("kpack_index", sandbox.gfxbin("validate host.whl stale.whl").exits(1));
}

#[test]
fn files_for_one_processor_each_cover_a_gpu_together() {
    let images = |processor| aks2(&[("attention", &relabelled_for(processor))]);
    let wheel = zip(&[
        ("t/aotriton.images/amd-gfx110x/flash/k.aks2", &images("gfx1101")),
        ("t/aotriton.images/amd-gfx103x/flash/k.zip", &zip(&[("k.aks2", &images("gfx1030"))])),
        ("t/triton/1f/k.hsaco", &relabelled_for("gfx1101")),
        ("t/triton/2e/k.hsaco", &relabelled_for("gfx1030")),
        ("t/triton/3d/k.hsaco", &relabelled_for("gfx1100")),
        ("t/asm/a.co", &relabelled_for("gfx1101")),
        ("t/asm/b.co", &relabelled_for("gfx1030")),
        ("t/asm/c.co", &relabelled_for("gfx1100")),
    ]);
    let sandbox = Sandbox::new().with("t.whl", wheel);
    sandbox.gfxbin("validate t.whl --require gfx1030,gfx1101").exits(0);
    snapshot!("aotriton", sandbox.gfxbin("validate t.whl --require gfx1100").exits(1));
}
