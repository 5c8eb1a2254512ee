//! Finding out which GPUs there are, and `gpus`.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

use crate::{
    binaries::utf16,
    support::{Run, Sandbox, command, fixture, gfxbin, snapshot, testdata},
};

fn sample() -> Sandbox {
    Sandbox::new().with("lib.so", fixture("sample/libsample.so"))
}

/// `index=target` for each GPU.
fn gpus(run: &Run) -> String {
    let mut gpus = Vec::new();
    for gpu in run.json().get("gpus").unwrap().as_array().unwrap() {
        gpus.push(format!("{}={}", gpu["index"], gpu["target"].as_str().unwrap()));
    }
    gpus.join(" ")
}

/// A sysfs tree with a CPU at node 0, and a GPU for each node, `gfx_target_version` and `capability`.
fn with_sysfs(mut sandbox: Sandbox, nodes: &[(u32, u32, u32)]) -> Sandbox {
    for (node, version, capability) in nodes.iter().chain(&[(0, 0, 0)]) {
        let simds = if *version == 0 { 0 } else { 96 };
        let text = format!(
            "cpu_cores_count 0\nsimd_count {simds}\ngfx_target_version {version}\ncapability {capability}\nunique_id {node}\n"
        );
        sandbox = sandbox.with(&format!("sys/class/kfd/kfd/topology/nodes/{node}/properties"), text);
    }
    sandbox
}

#[test]
fn a_gpu_is_a_target_an_isa_name_or_a_product() {
    let explain = |gpu| Run::of(command(&testdata("")).args(["explain", "sample", "--format=json", "--gpu", gpu]));
    for (typed, meant) in [
        ("GFX1031", "0=gfx1031"),
        ("amdgcn-amd-amdhsa--gfx90a:sramecc-:xnack+", "0=gfx90a:sramecc-:xnack+"),
        ("RX 6700 XT", "0=gfx1031"),
        ("AMD Radeon(TM) rx6700xt", "0=gfx1031"),
        ("AMD Instinct MI300X OAM", "0=gfx942:sramecc+:xnack-"),
        ("mi300", "0=gfx942:sramecc+:xnack-"),
        ("RX 7700", "0=gfx1101"),
        ("RX 560", "0=gfx803"),
        ("Strix Halo", "0=gfx1151"),
        ("780M, RX 7900", "0=gfx1103 1=gfx1100"),
    ] {
        assert_eq!(gpus(&explain(typed)), meant, "{typed}");
    }
    let refused = ["RX 6700 TX", "gxf1030", "gfx90b", "5600M", "gfx11-generic", "XT", ""];
    snapshot!("refused", refused.map(|typed| explain(typed).exits(2).stderr).concat());
}

#[test]
fn rocminfo_is_read_however_it_was_saved() {
    let text = String::from_utf8(fixture("machines/desktop.txt")).unwrap();
    let lines = |change: fn(&str) -> Option<String>| text.lines().filter_map(change).collect::<String>().into_bytes();
    for (variant, bytes) in [
        ("as written", text.clone().into_bytes()),
        ("CRLF", lines(|line| Some(format!("{line}\r\n")))),
        ("no indentation", lines(|line| Some(format!("{}\n", line.trim())))),
        ("quoted", lines(|line| Some(format!("> {line}\n")))),
        ("grep gfx", lines(|line| line.contains("gfx").then(|| format!("{line}\n")))),
        ("UTF-16", utf16(&text)),
    ] {
        let run = sample().with("info", bytes).gfxbin("explain lib.so --rocminfo info --format json");
        assert_eq!(gpus(&run), "0=gfx1036 1=gfx1100", "{variant}");
    }
    let instinct =
        sample().with("info", text.replace("--gfx1100", "--gfx90a:sramecc-:xnack+").replace("gfx1100", "gfx90a"));
    assert_eq!(
        gpus(&instinct.gfxbin("explain lib.so --rocminfo info --format json")),
        "0=gfx1036 1=gfx90a:sramecc-:xnack+"
    );
    assert!(sample().gfxbin("explain lib.so --rocminfo lib.so").exits(2).stderr.contains("no AMD GPU is listed"));
}

#[test]
fn sysfs_and_the_environment_give_what_the_runtime_sees() {
    let instinct = &[(1, 90010, 1 << 26)][..];
    let mixed = &[(10, 90010, 1 << 19), (2, 100_306, 0)][..];
    for (nodes, variables, seen) in [
        (instinct, "", "0=gfx90a:sramecc+:xnack-"),
        (instinct, "HSA_XNACK=1", "0=gfx90a:sramecc+:xnack+"),
        (instinct, "HSA_XNACK=yes", "0=gfx90a:sramecc+:xnack-"),
        (&[(1, 90006, 0)], "HSA_XNACK=1", "0=gfx906:sramecc-:xnack-"),
        (instinct, "HSA_ENABLE_SRAMECC=0", "0=gfx90a:sramecc-:xnack-"),
        (&[(1, 120_500, 0)], "HSA_XNACK=0", "0=gfx1250:sramecc-"),
        (&[(1, 90012, 0)], "", "0=gfx90c:xnack-"),
        (&[(1, 90012, 0)], "HSA_OVERRIDE_GFX_VERSION=9.0.0", "0=gfx900:xnack-"),
        (mixed, "HSA_XNACK=1", "0=gfx1036 1=gfx90a:sramecc-:xnack-"),
        (mixed, "HSA_OVERRIDE_GFX_VERSION_2=10.3.0", "0=gfx1030 1=gfx90a:sramecc-:xnack-"),
        (mixed, "HIP_VISIBLE_DEVICES=1", "1=gfx90a:sramecc-:xnack-"),
        (mixed, "CUDA_VISIBLE_DEVICES=1", "1=gfx90a:sramecc-:xnack-"),
        (mixed, "CUDA_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=0", "0=gfx1036"),
        (mixed, "HIP_VISIBLE_DEVICES=GPU-000000000000000A", "1=gfx90a:sramecc-:xnack-"),
        (mixed, "ROCR_VISIBLE_DEVICES=1 HSA_XNACK=1", "0=gfx90a:sramecc-:xnack+"),
    ] {
        let run = with_sysfs(sample(), nodes).gfxbin_under(variables, "explain lib.so --sysfs sys --format json");
        assert_eq!(gpus(&run), seen, "{variables}");
    }
    let retrying = with_sysfs(sample(), instinct).with("sys/module/amdgpu/parameters/noretry", "0\n");
    assert_eq!(gpus(&retrying.gfxbin("explain lib.so --sysfs sys --format json")), "0=gfx90a:sramecc+:xnack+");

    let mut errors = String::new();
    for (nodes, variables) in [
        (&[][..], ""),
        (instinct, "HSA_OVERRIDE_GFX_VERSION=gfx90a"),
        (instinct, "HSA_OVERRIDE_GFX_VERSION=10.3.9"),
        (instinct, "HSA_OVERRIDE_GFX_VERSION="),
        (instinct, "HIP_VISIBLE_DEVICES=-1"),
        (instinct, "ROCR_VISIBLE_DEVICES="),
    ] {
        errors += &with_sysfs(sample(), nodes).gfxbin_under(variables, "explain lib.so --sysfs sys").exits(2).stderr;
    }
    snapshot!("no_gpu", errors);
}

#[test]
fn gpus_looks_both_ways_and_gives_the_shortest_list() {
    snapshot!("gpus", gfxbin("gpus 7900xtx rx7600 MI300X").exits(0));
    snapshot!("product", gfxbin("gpus Radeon RX 6700 XT").exits(0));
    for (arguments, list) in [
        ("gfx1030 gfx1031 gfx90a gfx1100", r#"["gfx90a","gfx1100","gfx10-3-generic"]"#),
        ("gfx1030;gfx1031 --rocm 6.3", r#"["gfx1030","gfx1031"]"#),
        ("gfx1100 gfx1101 gfx1152 --rocm 6.4", r#"["gfx1152","gfx11-generic"]"#),
        ("gfx900 gfx906", r#"["gfx900","gfx906"]"#),
        ("gfx12-generic", r#"["gfx12-generic"]"#),
        ("", "[]"),
    ] {
        let answer = gfxbin(&format!("gpus {arguments} --format json")).exits(0).json();
        assert_eq!(answer["offload_arch"].to_string(), list, "{arguments}");
    }
    assert!(gfxbin("gpus MI300X gfx9o0").exits(2).stderr.contains("\"gfx9o0\""));
}
