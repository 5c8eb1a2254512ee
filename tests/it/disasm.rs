//! `gfxbin disasm`, `kernels --code`, and `diff` of instructions.

use serde_json::{Value, json};

use crate::{
    binaries::{MACHINE_OFFSET, patched, replaced},
    support::{Run, Sandbox, column, command, fixture, gfxbin, snapshot, testdata},
};

#[test]
fn a_listing_names_arguments_loops_callees_and_scratch() {
    snapshot!("loops", gfxbin("disasm code/study.hipfb --target gfx942 --kernel nested --live"));
    snapshot!("callee", gfxbin("disasm code/study.hipfb --target gfx1250 --kernel calls"));
    snapshot!("scratch", gfxbin("disasm code/edited.hipfb --target gfx906 --kernel sum"));
    snapshot!("source", gfxbin("disasm code/lines.hsaco --kernel tuned"));
    snapshot!("dot", gfxbin("disasm code/study.hipfb --target gfx1100 --kernel sum --format dot"));
    snapshot!("halves", gfxbin("disasm code/sound-halves.hsaco"));
    snapshot!("named", gfxbin("disasm code/sound-widened.hsaco --format markdown"));
}

#[test]
fn each_callee_is_listed_once() {
    let all = gfxbin("disasm code/study.hipfb --target gfx1100 --format json").exits(0).json();
    let names =
        ["calls", "shifted(float)", "sum(float*, float const*, int)", "nested", "attend", "unsupported()", "tuned"];
    assert_eq!(column(&all["functions"], "/demangled"), names);
}

#[test]
fn unknown_words_and_processors_are_shown_as_data() {
    let code = gfxbin("disasm code/unknown-word.hsaco --format json").exits(0).json();
    assert_eq!(
        column(&code["functions"][0]["instructions"], "/text"),
        [".long 0xffffffff", ".long 0xffffffff", "s_endpgm"]
    );

    let sandbox = Sandbox::new().with("new.hsaco", patched(fixture("code/gap.hsaco"), MACHINE_OFFSET, &[0xfe]));
    let code = sandbox.gfxbin("disasm new.hsaco --format json").exits(0).json();
    assert_eq!(code["functions"][0]["instructions"][3]["text"], ".long 0xbfb00000");
    assert_eq!(code["not_decoded"].as_array().unwrap().len(), 1);
    let unchecked = &sandbox.gfxbin("validate new.hsaco --format json").json()["summary"]["unchecked"];
    assert!(column(unchecked, "/what").contains(&json!("kernel body")), "{unchecked}");
}

#[test]
fn a_bad_input_hides_no_other_and_no_match_is_a_no() {
    assert!(gfxbin("disasm absent code/gap.hsaco").exits(2).stdout.contains("s_endpgm"));
    gfxbin("disasm code/gap.hsaco --kernel other").exits(1);
    gfxbin("diff code/study.hipfb code/edited.hipfb --kernel other").exits(1);
}

#[test]
fn hostile_names_stay_text() {
    let hostile = replaced(fixture("objects/arguments-gfx942.hsaco"), b"every_key", b"\x1b[H\"\n\\|\xc2\x9b");
    let sandbox = Sandbox::new().with("k.hsaco", hostile);
    for format in ["text", "json", "markdown", "dot"] {
        let text = sandbox.gfxbin(&format!("disasm k.hsaco --format {format}")).exits(0).stdout;
        assert!(!text.contains(['\x1b', '\u{9b}']) && !text.contains("H\"\n"), "{format}");
    }
}

#[test]
fn a_pasted_signature_selects_its_kernel() {
    for typed in [
        "sum(float*, float const*, int)",
        "void sum(float *, const float *, int) [clone .kd]",
        "_Z3sumPfPKfi.kd",
        "^(sum|other)",
    ] {
        let mut command = command(&testdata(""));
        let run = Run::of(command.args(["kernels", "code/lines.hsaco", "--format=json", "--kernel", typed]));
        assert_eq!(column(&run.exits(0).json()["kernels"], "/name"), ["_Z3sumPfPKfi"], "{typed}");
    }
    gfxbin("kernels code/lines.hsaco --kernel sum[").exits(2);
}

#[test]
fn kernels_code_follows_calls_and_finds_scratch_in_loops() {
    snapshot!("table", gfxbin("kernels code/edited.hipfb --code --target gfx1100 --format markdown"));
    let bodies = |kernel: &str| {
        let table = gfxbin(&format!("kernels code/study.hipfb -c -k {kernel} -s target --format json")).json();
        column(&table["kernels"], "/code/body")
    };
    assert_eq!(bodies("attend"), ["works", "works", "traps", "works", "works"]);
    assert_eq!(bodies("tuned"), ["works", "works", "empty", "works", "works"]);
    // gfx906 reaches scratch through buffer instructions.
    let worst = gfxbin("kernels code/edited.hipfb --sort scratch-in-loops --top 5 --format json").json();
    assert_eq!(column(&worst["kernels"], "/code/scratch_in_loops"), [1; 5]);
    assert_eq!(worst["left_out"], 20);
}

#[test]
fn only_kernels_that_spill() {
    let table = gfxbin("kernels diff/new.so --spilling --top 1 --format json").exits(0).json();
    assert_eq!((column(&table["kernels"], "/vgpr_spill_count"), &table["left_out"]), (vec![json!(10)], &json!(1)));
    assert!(gfxbin("disasm diff/new.so --target gfx1100 --kernel reverse<32>").stdout.contains("  spill\n"));
}

#[test]
fn inspect_says_what_would_raise_occupancy() {
    let kernel = |arguments| {
        gfxbin(&format!("inspect {arguments} --format json")).json()["entries"][0]["code_object"]["kernels"][0].clone()
    };
    let advice = json!({"waves": 5, "vgprs": null, "sgprs": null, "lds": 13056});
    assert_eq!(kernel("sample/libsample.so -t gfx942 -k transpose")["advice"], advice);
    assert_eq!(kernel("sample/libsample.so -t gfx942 -k saxpy")["advice"], Value::Null);
}

#[test]
fn diff_sees_callees_and_ignores_movement() {
    let changed = |new: &str| {
        let diff = gfxbin(&format!("diff code/study.hipfb code/{new}.hipfb --format json")).json();
        assert_eq!(diff["files"][0]["code_not_compared"], 0);
        let mut kernels = Vec::new();
        for finding in diff["findings"].as_array().unwrap() {
            if finding["rule"] == "code-changed" {
                kernels.push((finding["kernels"][0].clone(), finding["targets"].as_array().unwrap().len()));
            }
        }
        kernels
    };
    assert_eq!(changed("edited"), [(json!("_Z3sumPfPKfi"), 5), (json!("calls"), 5)]);
    assert_eq!(changed("moved"), []);
    snapshot!("diff", gfxbin("diff code/study.hipfb code/edited.hipfb --target gfx942 --kernel sum"));
}

#[test]
fn diff_sees_a_first_instruction_that_ends_the_kernel() {
    let old = fixture("code/sgpr.hsaco");
    let new = replaced(old.clone(), &[0x80, 0, 0xa8, 0xbe], &[0, 0, 0x81, 0xbf]);
    let sandbox = Sandbox::new().with("old.hsaco", old).with("new.hsaco", new);
    sandbox.gfxbin("diff old.hsaco new.hsaco").exits(0);
    assert!(
        sandbox.gfxbin("diff old.hsaco new.hsaco --deny code-changed").exits(1).stdout.contains("instructions 2 → 1")
    );
}

#[test]
fn diff_fails_on_an_error_that_the_old_build_lacks() {
    let rules = |builds| column(&gfxbin(&format!("diff {builds} --format json")).json()["findings"], "/rule");
    assert_eq!(rules("code/sound-widened.hsaco code/vgpr.hsaco")[0], "register-overrun");
    assert!(!rules("code/callee.hsaco code/vgpr.hsaco").contains(&json!("register-overrun")));
    gfxbin("diff code/sound-widened.hsaco code/vgpr.hsaco").exits(1);
}

#[test]
fn a_file_that_became_a_hard_link_is_not_removed() {
    let object = fixture("code/lines.hsaco");
    let sandbox = Sandbox::new().with("old/a.co", &object).with("old/b.co", &object).with("new/a.co", &object);
    std::fs::hard_link(sandbox.path("new/a.co"), sandbox.path("new/b.co")).unwrap();
    for builds in ["old new", "new old"] {
        let diff = sandbox.gfxbin(&format!("diff {builds} --format json")).exits(0).json();
        assert_eq!((&diff["findings"], diff["files"].as_array().unwrap().len()), (&json!([]), 2), "{builds}");
    }
}

#[test]
fn a_comment_fits_a_pull_request_however_much_changed() {
    let mut sandbox = Sandbox::new();
    for copy in 0..60 {
        for build in ["old", "new"] {
            sandbox = sandbox.with(&format!("{build}/lib{copy}x.so"), fixture(&format!("diff/{build}.so")));
        }
    }
    let comment = sandbox.gfxbin("diff old new --target gfx906,gfx1100 --format markdown").exits(1).stdout;
    assert!(comment.starts_with("### Failed") && comment.contains("more lines"));
    assert!(comment.len() < 65_536, "{} bytes", comment.len());
    assert_eq!(comment.matches("<details").count(), comment.matches("</details>").count());
}

#[test]
fn inspect_finds_a_kernel_that_only_the_host_has() {
    let missing = &gfxbin("validate launch/kernel-missing.so --format json").json()["findings"][0];
    let (kernel, target) = (missing["kernels"][0].as_str().unwrap(), missing["targets"][0].as_str().unwrap());
    let inspect = |options: &str| gfxbin(&format!("inspect launch/kernel-missing.so -k {kernel} {options}")).exits(0);
    assert_eq!(inspect(&format!("-t {target} --format json")).json()["host_only"][0]["name"], kernel);
    assert_eq!(inspect("--format json").json()["host_only"], json!([]));
    snapshot!("host_only", inspect(&format!("-t {target}")));
}
