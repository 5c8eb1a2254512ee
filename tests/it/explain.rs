//! `gfxbin explain`.
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a helper that fails should fail its test")]

use gfxbin::code_object::CodeObject;

use crate::{
    binaries::{bundle_for, bundle_of, patched, relabelled_for, tensile_directory, uneven_library},
    support::{Sandbox, fixture, gfxbin, snapshot, texts},
};

fn built_for(processors: &[&str]) -> Sandbox {
    Sandbox::new().with("k", bundle_for(processors, relabelled_for))
}

/// The verdict, and the settings of the fixes that change the environment.
fn advice(sandbox: &Sandbox, variables: &str, arguments: &str) -> String {
    let answer = sandbox.gfxbin_under(variables, &format!("explain {arguments} --format json")).json();
    let mut words = vec![answer["verdict"].as_str().unwrap().to_owned()];
    for fix in answer["fixes"].as_array().unwrap() {
        if fix["kind"] != "rebuild" {
            words.extend(texts(&fix["settings"], ""));
        }
    }
    words.join(" ")
}

#[test]
fn the_verdict_comes_first_then_cause_error_and_fixes() {
    snapshot!("runs", gfxbin("explain sample/libsample.so --gpu MI300X").exits(0));
    let sandbox = built_for(&["gfx1030", "gfx1100"]);
    snapshot!("fails", sandbox.gfxbin("explain k --gpu rx6700xt --rocm 6.4").exits(1));
    snapshot!("markdown", sandbox.gfxbin("explain k --gpu gfx1031 --format markdown").exits(1));
    snapshot!("no_code", gfxbin("explain hosts/cuda.o --gpu gfx90a").exits(1));
}

#[test]
fn missing_bundles_are_a_partial_result_and_kernels_left_out_a_caveat() {
    snapshot!(
        "bundles",
        Sandbox::new().with("lib.so", uneven_library()).gfxbin("explain lib.so --gpu gfx942").exits(1)
    );
    snapshot!("kernels", gfxbin("explain launch/kernel-missing.so --gpu gfx1100 --gpu gfx90a").exits(0));
    let unread = gfxbin("explain sample absent.so --gpu gfx942").exits(2);
    assert!(unread.stdout.starts_with("Runs in part: 1 input could not be read"), "{unread}");
}

#[test]
fn code_with_an_undefined_symbol_does_not_run() {
    let explain = |name: &str| {
        let object = fixture(&format!("assembly/{name}.hsaco"));
        let target = CodeObject::parse(&object).unwrap().target().to_string();
        Sandbox::new().with("k", bundle_of(&[(&target, &object)])).gfxbin(&format!("explain k --gpu {target}"))
    };
    explain("clean").exits(0);
    snapshot!("undefined", explain("no-device-libraries").exits(1));
}

#[test]
fn exact_code_goes_before_generic_code_and_spirv() {
    let [generic, exact, spirv] =
        ["objects/kernels-gfx11-generic.hsaco", "objects/kernels-gfx1100.hsaco", "containers/vector.spv"].map(fixture);
    let entries = [("hip-spirv64-amd-amdhsa--amdgcnspirv", &*spirv), ("gfx11-generic", &generic), ("gfx1100", &exact)];
    let sandbox = Sandbox::new().with("k", bundle_of(&entries));
    for (arguments, chosen) in [
        ("gfx1100", r#"["gfx1100"]"#),
        ("gfx1102", r#"["gfx11-generic"]"#),
        ("gfx942", r#"["amdgcnspirv"]"#),
        ("gfx1100 --rocm 6.4", r#"["gfx11-generic"]"#),
        ("gfx942 --rocm 6.4", "[]"),
        ("gfx1100 --rocm 6.3", r#"["gfx1100"]"#),
    ] {
        let answer = sandbox.gfxbin(&format!("explain k --gpu {arguments} --format json")).json();
        assert_eq!(answer["libraries"][0]["outcomes"][0]["chosen"].to_string(), chosen, "{arguments}");
    }
    snapshot!("too_old", gfxbin("explain bundles/zstd-v3.hipfb --gpu gfx90a --rocm 6.4").exits(1));
}

#[test]
fn xnack_is_switched_where_that_helps() {
    let only = |sign| Sandbox::new().with("k", fixture(&format!("objects/kernels-gfx90a_xnack{sign}.hsaco")));
    snapshot!("xnack", only('+').gfxbin("explain k --gpu MI250X").exits(1));
    assert_eq!(advice(&only('+'), "HSA_XNACK=1", "k --gpu gfx90a"), "runs");
    assert_eq!(advice(&only('-'), "HSA_XNACK=1", "k --gpu gfx90a"), "fails HSA_XNACK=0");
    assert_eq!(advice(&only('+'), "", "k --gpu gfx90a,gfx1100"), "fails");
}

#[test]
fn an_override_is_suggested_only_within_one_instruction_set() {
    let sandbox = built_for(&["gfx1030", "gfx1100"]);
    for (variables, gpu, expected) in [
        ("", "gfx1032", "fails HSA_OVERRIDE_GFX_VERSION=10.3.0"),
        ("", "gfx1102", "fails HSA_OVERRIDE_GFX_VERSION=11.0.0"),
        ("", "gfx1010", "fails"),
        ("", "gfx1151", "fails"),
        ("", "gfx1201", "fails"),
        ("HSA_OVERRIDE_GFX_VERSION=10.3.0", "gfx1032", "runs"),
        ("HSA_OVERRIDE_GFX_VERSION=10.3.1", "gfx1030", "fails unset HSA_OVERRIDE_GFX_VERSION"),
        ("", "gfx1100,gfx1036", "partial HIP_VISIBLE_DEVICES=0 HSA_OVERRIDE_GFX_VERSION=10.3.0 HIP_VISIBLE_DEVICES=1"),
    ] {
        assert_eq!(advice(&sandbox, variables, &format!("k --gpu {gpu}")), expected, "{variables} {gpu}");
    }
    snapshot!(
        "wrong_override",
        sandbox.gfxbin_under("HSA_OVERRIDE_GFX_VERSION=10.3.0", "explain k --gpu gfx1100").exits(1)
    );
}

#[test]
fn an_override_needs_the_registers_too() {
    let code = relabelled_for("gfx1100");
    let object = CodeObject::parse(&code).unwrap();
    let kernel = object.metadata().unwrap().kernels.into_iter().find(|it| it.max_flat_workgroup_size == Some(1024));
    let descriptor = object.descriptor(&object.symbols().unwrap(), &kernel.unwrap()).unwrap();
    let granules = memchr::memmem::find(&code, descriptor.bytes()).unwrap() + 48;
    // 1,024 work-items fill the smaller register file at 128 VGPRs each.
    let with_vgprs = |count: u8| Sandbox::new().with("k", patched(code.clone(), granules, &[count / 8 - 1]));
    assert_eq!(advice(&with_vgprs(128), "", "k --gpu gfx1102"), "fails HSA_OVERRIDE_GFX_VERSION=11.0.0");
    assert_eq!(advice(&with_vgprs(136), "", "k --gpu gfx1101"), "fails HSA_OVERRIDE_GFX_VERSION=11.0.0");
    snapshot!("registers", with_vgprs(136).gfxbin("explain k --gpu gfx1102").exits(1));
    let posing = advice(&with_vgprs(136), "HSA_OVERRIDE_GFX_VERSION=11.0.0", "k --gpu gfx1102");
    assert_eq!(posing, "partial unset HSA_OVERRIDE_GFX_VERSION");
}

#[test]
fn an_unsupported_gpu_listed_first_breaks_a_supported_one() {
    snapshot!("integrated", gfxbin("explain sample/libsample.so --rocminfo machines/desktop.txt --rocm 10.0").exits(1));
    let sandbox = built_for(&["gfx1030", "gfx1100"])
        .with("info", fixture("machines/desktop.txt"))
        .with("packed", fixture("bundles/zstd-v2.hipfb"))
        .with("old", fixture("hosts/vector.o"));
    for (variables, arguments, expected) in [
        ("", "k --rocminfo info", "partial HIP_VISIBLE_DEVICES=1 HSA_OVERRIDE_GFX_VERSION_1=10.3.0"),
        ("", "k --rocminfo info --rocm 7.2", "fails HIP_VISIBLE_DEVICES=1 HSA_OVERRIDE_GFX_VERSION_1=10.3.0"),
        ("HIP_VISIBLE_DEVICES=1", "k --rocminfo info", "runs"),
        ("HSA_OVERRIDE_GFX_VERSION_1=10.3.0", "k --rocminfo info", "runs"),
        ("", "packed --rocminfo info --rocm 6.4", "partial HIP_VISIBLE_DEVICES=1"),
        ("", "old --gpu gfx1100,gfx1036", "partial HIP_VISIBLE_DEVICES=0"),
        ("", "old --gpu gfx1100,gfx1036 --rocm 5.7", "fails HIP_VISIBLE_DEVICES=0"),
    ] {
        assert_eq!(advice(&sandbox, variables, arguments), expected, "{variables} {arguments}");
    }
}

#[test]
fn every_container_is_explained() {
    for file in [
        "containers/libopenmp.so",
        "containers/new-driver.o",
        "containers/rdc.o",
        "containers/vector.hipi",
        "hosts/libmixed.a",
        "hosts/sample.dll",
        "hosts/libs390x.so",
        "kpack/lib/libdemo.so",
        "kpack/.kpack",
        "objects",
    ] {
        gfxbin(&format!("explain {file} --gpu gfx1100")).exits(0);
        assert_eq!(gfxbin(&format!("explain {file} --gpu gfx1201 --format json")).exits(1).json()["verdict"], "fails");
    }

    let split = Sandbox::new().with("lib/libdemo.so", fixture("kpack/lib/libdemo.so"));
    let runs = [
        gfxbin("explain containers/libopenmp.so --gpu gfx942"),
        gfxbin("explain containers/vector-gfx90a.bc --gpu gfx90a"),
        gfxbin("explain containers/vector.spv --gpu gfx1201"),
        gfxbin("explain kpack/lib --gpu gfx942 --gpu gfx1100 --rocm 7.14"),
        split.gfxbin("explain lib --gpu gfx942"),
        tensile_directory().gfxbin("explain library --gpu gfx1102"),
    ];
    snapshot!("containers", runs.map(|run| run.to_string()).join("\n\n"));
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn shared_libraries_are_followed_without_running_the_program() {
    let sandbox = Sandbox::new()
        .with("deep/libsample.so", fixture("sample/libsample.so"))
        .with("empty.c", "int main(void) { return 0; }")
        .with("lib/.keep", "");
    let link = |arguments: &str| {
        let common = "empty.c -Wl,--no-as-needed,--allow-shlib-undefined,-rpath-link,deep -Ldeep -Llib";
        sandbox.shell(&format!("cc {common} {arguments}")).exits(0)
    };
    link("-shared -o lib/libmiddle.so -lsample");
    link("-o inherits -lmiddle -Wl,--disable-new-dtags,-rpath,'$ORIGIN/lib:$ORIGIN/deep'");
    link("-o own -lmiddle -Wl,--enable-new-dtags,-rpath,'$ORIGIN/lib:$ORIGIN/deep'");

    snapshot!("dependency", sandbox.gfxbin("explain inherits --gpu gfx1201").exits(1));
    // RUNPATH, unlike RPATH, does not reach a dependency's dependencies.
    let unfound = sandbox.gfxbin("explain own --gpu gfx942").exits(1);
    assert!(unfound.stdout.contains("not found and so not checked: libsample.so"), "{unfound}");
    sandbox.gfxbin_under("LD_LIBRARY_PATH=deep", "explain own --gpu gfx942").exits(0);
}
