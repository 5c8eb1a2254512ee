//! One verdict: `validate`, `explain` and `supports` agree, pass what works, and fail what would not load.
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a helper that fails should fail its test")]

use std::{collections::BTreeSet, path::PathBuf};

use gfxbin::{
    Inputs,
    explain::{Verdict, explain},
    hardware::Machine,
    supports::supports,
    validate::{Options, Severity, validate},
};

use crate::{
    binaries::{bundle_of, patched, relabelled_for, replaced},
    packages::zip,
    support::{Sandbox, fixture, gfxbin, snapshot, testdata, texts},
};

/// The rules of the findings, and the exit status.
fn rules(sandbox: &Sandbox, arguments: &str) -> (Vec<String>, i32) {
    let run = sandbox.gfxbin(&format!("validate {arguments} --format json"));
    let mut rules = texts(&run.json()["findings"], "/rule");
    rules.sort();
    rules.dedup();
    (rules, run.status)
}

fn rules_of(bytes: Vec<u8>, options: &str) -> (Vec<String>, i32) {
    rules(&Sandbox::new().with("input", bytes), &format!("input {options}"))
}

fn only(rule: &str, status: i32) -> (Vec<String>, i32) {
    (vec![rule.to_owned()], status)
}

const CLEAN: (Vec<String>, i32) = (Vec::new(), 0);

fn every_fixture() -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(testdata("")).into_iter().filter_entry(|entry| entry.file_name() != "src") {
        let entry = entry.unwrap();
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    files
}

#[test]
fn the_three_views_agree_on_every_fixture() {
    let mut seen = BTreeSet::new();
    for path in every_fixture() {
        let paths = [path];
        let support = supports(&paths, None);
        for gpu in ["gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100"] {
            let validation = validate(&paths, &Options { require: vec![gpu.parse().unwrap()], ..Options::default() });
            let errors = validation.findings.iter().filter(|finding| finding.severity == Severity::Error);
            let is_touched = errors.flat_map(|finding| &finding.gpus).any(|touched| touched.name() == gpu);
            let verdict = explain(&paths, &Machine::named(&[gpu]).unwrap(), None).verdict;
            let place = format!("{} on {gpu}", paths[0].display());
            assert_eq!(verdict == Verdict::Runs, !is_touched && validation.inputs.errors.is_empty(), "{place}");
            assert_eq!(verdict == Verdict::Runs, support.fully().any(|it| it.target.to_string() == gpu), "{place}");
            seen.insert(verdict);
        }
    }
    assert_eq!(seen.len(), 4, "the fixtures reach each verdict");
}

#[test]
fn a_twin_counts_only_if_it_has_a_body() {
    assert_eq!(rules_of(fixture("verdict/instances.so"), "--require gfx942,gfx1100,gfx1250"), CLEAN);
    assert_eq!(rules_of(fixture("launch/kernel-mismatch.so"), ""), only("kernel-mismatch", 1));
}

#[test]
fn registers_must_fit_the_largest_block() {
    assert_eq!(rules_of(fixture("verdict/block-512.hsaco"), ""), CLEAN);
    snapshot!("block", gfxbin("validate verdict/block-1024.hsaco").exits(0));
}

#[test]
fn builds_for_different_releases_are_alternatives_only_side_by_side() {
    let [older, newer] = ["verdict/older.so", "verdict/newer.so"].map(fixture);
    let sandbox = Sandbox::new()
        .with("together/a.so", &older)
        .with("together/b.so", &newer)
        .with("apart/a/a.so", &older)
        .with("apart/b/b.so", &newer)
        .with("unrelated/a.so", fixture("sample/libsample.so"))
        .with("unrelated/b.so", &newer);
    assert_eq!(rules(&sandbox, "together --require gfx1030 --rocm 5.7"), CLEAN);
    assert_eq!(rules(&sandbox, "together --require gfx1201"), only("uneven-coverage", 0));
    assert_eq!(rules(&sandbox, "together --require gfx1100"), only("target-missing", 1));
    assert_eq!(rules(&sandbox, "apart --require gfx1201"), only("target-missing", 1));
    assert_eq!(rules(&sandbox, "unrelated --require gfx1201"), only("target-missing", 1));
}

#[test]
fn a_build_for_another_major_release_is_not_said_to_be_used() {
    let library = fixture("verdict/older.so");
    let sandbox = Sandbox::new().with("d/lib_rocm57.so", &library).with("d/lib_rocm64.so", &library);
    for (rocm, used) in [("5.7", "d/lib_rocm57.so"), ("6.2", "d/lib_rocm64.so")] {
        let answer = sandbox.gfxbin(&format!("explain d --gpu gfx1030 --rocm {rocm} --format json")).exits(0).json();
        let libraries: Vec<_> = answer["libraries"].as_array().unwrap().iter().map(|it| &it["path"]).collect();
        assert_eq!(libraries, [used]);
    }
}

#[test]
fn hosts_that_would_not_load_fail() {
    assert_eq!(rules_of(fixture("verdict/no-device-link.so"), ""), only("host-not-loadable", 1));
    // The address of the second program header, which is a PT_LOAD.
    let out_of_step = patched(fixture("verdict/newer.so"), 64 + 56 + 16, &[1]);
    assert_eq!(rules_of(out_of_step, ""), only("host-not-loadable", 1));
    gfxbin("validate verdict/libinner.so").exits(0);
    snapshot!("interposed", gfxbin("validate verdict/libouter.so verdict/libinner.so").exits(1));
}

#[test]
fn bare_code_that_no_runtime_loads_is_reported() {
    assert_eq!(rules_of(fixture("objects/unlinked-gfx1030.o"), "--require gfx1030").1, 1);
    let (rules, _) = rules_of(patched(relabelled_for("gfx1100"), 8, &[9]), "");
    assert!(rules.contains(&"unknown-version".to_owned()), "{rules:?}");
}

#[test]
fn the_names_of_directories_above_an_input_do_not_matter() {
    for directory in ["dist", "dist-gfx1030-gfx1100"] {
        let sandbox = Sandbox::new()
            .with(&format!("{directory}/a.hipfb"), bundle_of(&[("gfx1030", &relabelled_for("gfx1030"))]))
            .with(&format!("{directory}/b.hipfb"), bundle_of(&[("gfx1100", &relabelled_for("gfx1100"))]));
        assert_eq!(rules(&sandbox, &format!("{directory} --require gfx1030,gfx1100")), only("target-missing", 1));
    }
}

#[test]
fn a_file_that_is_not_what_it_is_named_is_reported() {
    for content in ["", "version https://git-lfs.github.com/spec/v1\n", "<!DOCTYPE html>"] {
        let sandbox = Sandbox::new().with("d/good.so", fixture("sample/libsample.so")).with("d/libbad.so", content);
        assert_eq!(rules(&sandbox, "d --deny warnings"), only("misnamed-file", 1), "{content}");
    }
}

#[test]
fn a_package_that_compiles_at_run_time_is_neither_passed_nor_failed_for_a_gpu() {
    let sandbox = Sandbox::new().with("jit.so", fixture("verdict/compiles.so"));
    assert_eq!(rules(&sandbox, "jit.so"), only("compiled-at-run-time", 0));
    assert_eq!(rules(&sandbox, "jit.so --require gfx942"), only("no-device-code", 1));
    snapshot!("compiles", sandbox.gfxbin("explain jit.so --gpu gfx942").exits(1));
}

#[cfg(target_os = "linux")]
#[test]
fn the_helper_kernels_of_a_bundled_runtime_fail_nothing() {
    let bytes: Vec<String> = fixture("assembly/few-vgprs.hsaco").iter().map(u8::to_string).collect();
    for (export, status) in [("hsa_executable_freeze", 0), ("other", 1)] {
        let source = format!("const unsigned char helper[] = {{{}}}; void {export}(void) {{}}", bytes.join(","));
        let sandbox = Sandbox::new().with("r.c", source).with("d/lib.so", fixture("sample/libsample.so"));
        sandbox.shell("cc -shared -fPIC r.c -o d/r.so").exits(0);
        sandbox.gfxbin("validate d --require gfx942").exits(status);
    }
}

#[test]
fn bitcode_from_before_string_tables_is_an_error_only_if_it_is_for_amd() {
    // Each of the first two blocks states its length in words. The string table follows them.
    let without_names = |name: &str| {
        let mut bytes = fixture(name);
        let end = |start: usize| start + 8 + 4 * usize::from(u16::from_le_bytes([bytes[start + 4], bytes[start + 5]]));
        bytes.truncate(end(end(4)));
        Sandbox::new().with("d/good.so", fixture("sample/libsample.so")).with("d/library.bc", bytes)
    };
    assert_eq!(rules(&without_names("verdict/other-machine.bc"), "d"), CLEAN);
    assert!(without_names("containers/portable.bc").gfxbin("validate d").exits(2).stderr.contains("no string table"));
}

#[test]
fn a_damaged_archive_hurts_only_its_own_gpu() {
    let archive = |processor: &str| fixture(&format!("kpack/.kpack/demo_lib_{processor}.kpack"));
    let sandbox = Sandbox::new()
        .with("lib/libdemo.so", fixture("kpack/lib/libdemo.so"))
        .with(".kpack/demo_lib_gfx942.kpack", archive("gfx942"))
        .with(".kpack/demo_lib_gfx1100.kpack", &archive("gfx1100")[..100]);
    sandbox.gfxbin("explain lib --gpu gfx942").exits(0);
    sandbox.gfxbin("explain lib --gpu gfx1100").exits(2);
}

#[test]
fn an_archive_that_lacks_the_library_hides_the_next_one_up_to_rocm_10_0() {
    let archive = fixture("kpack/.kpack/demo_lib_gfx942.kpack");
    // The table of contents is last in the file, so its MessagePack strings may grow.
    let mut hollow = replaced(archive.clone(), b"libdemo", b"libelse");
    while let Some(at) = memchr::memmem::find(&hollow, b"\xa6gfx942") {
        hollow.splice(at..at + 7, *b"\xadgfx942:xnack-");
    }
    let sandbox = Sandbox::new()
        .with("lib/libdemo.so", fixture("kpack/lib/libdemo.so"))
        .with(".kpack/demo_lib_gfx942.kpack", &archive)
        .with(".kpack/demo_lib_gfx942:xnack-.kpack", hollow);
    assert_eq!(rules(&sandbox, "lib --require gfx942 --rocm 7.14"), only("target-missing", 1));
    assert_eq!(rules(&sandbox, "lib"), only("kpack-archive-hollow", 0));
    assert_eq!(rules(&sandbox, "lib --require gfx942 --rocm 10.1").1, 0);
}

#[test]
fn sarif_results_are_the_same_in_another_version_of_a_wheel() {
    let results = |version: &str, hash: &str| {
        let (name, member) = (format!("p-{version}-py3-none-any.whl"), format!("p.libs/libk-{hash}.so"));
        let sandbox = Sandbox::new().with(&name, zip(&[(&member, &fixture("launch/arg-count.so"))]));
        let result = sandbox.gfxbin(&format!("validate {name} --format sarif")).json()["runs"][0]["results"][0].take();
        (result["partialFingerprints"].clone(), result["locations"][0]["physicalLocation"].clone())
    };
    assert!(results("1.0", "0a1b2c3d").0.is_object());
    assert_eq!(results("1.0", "0a1b2c3d"), results("2.1", "99ffee00"));
}

#[test]
fn settings_that_match_nothing_are_reported_and_exemptions_counted() {
    let with = |settings: &str| {
        let wheel = zip(&[("p/lib.so", &fixture("launch/arg-size.so"))]);
        Sandbox::new().with("p.whl", wheel).with("gfxbin.toml", settings)
    };
    let exempt = "[[exempt]]\nrule = 'arg-size'\n";
    assert!(with(exempt).gfxbin("validate p.whl").exits(0).stdout.contains("exempted"));
    assert_eq!(
        rules(&with(&format!("{exempt}[[budget]]\nkernel = 'absent'\nspills = 0")), "p.whl"),
        only("unused-setting", 0)
    );
    assert_eq!(
        rules(&with(&format!("{exempt}[[budget]]\npath = '*.whl'\nsize = 10")), "p.whl"),
        only("size-budget", 1)
    );
}

#[test]
fn bytes_in_memory_get_the_verdict_of_their_file() {
    for (name, passes) in [("launch/clean.so", true), ("launch/arg-size.so", false)] {
        let inputs = Inputs::bytes("built.so", fixture(name));
        assert_eq!(validate(inputs, &Options::default()).passed(), passes, "{name}");
    }
}

#[test]
fn a_cancelled_run_does_not_pass() {
    let inputs = Inputs::from(&[testdata("sample/libsample.so")]);
    assert!(validate(inputs.clone(), &Options::default()).passed());
    inputs.progress.cancel();
    assert!(!validate(inputs, &Options::default()).passed());
}
