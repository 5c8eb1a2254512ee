//! `gfxbin diff`.
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a helper that fails should fail its test")]

use serde_json::Value;

use crate::{
    binaries::{bundle_for, bundle_of, compiled_for, replaced},
    packages::{deb, gzip, tar, zip},
    support::{Run, Sandbox, column, fixture, gfxbin, snapshot},
};

const RELEASES: &str = "diff diff/old.so diff/new.so";

/// `severity rule` for each rule that was reported, in order.
fn rules(run: &Run) -> Vec<String> {
    let mut rules = Vec::new();
    for finding in run.json()["findings"].as_array().unwrap() {
        rules.push(format!("{} {}", finding["severity"].as_str().unwrap(), finding["rule"].as_str().unwrap()));
    }
    rules.dedup();
    rules
}

fn releases() -> Sandbox {
    Sandbox::new().with_fixtures(&["diff/old.so", "diff/new.so"])
}

#[test]
fn each_kind_of_change_is_reported_worst_first() {
    snapshot!("table", gfxbin(RELEASES).exits(1));
    snapshot!("verbose", gfxbin(&format!("{RELEASES} --verbose")).exits(1));
    snapshot!("markdown", gfxbin(&format!("{RELEASES} --format markdown")).exits(1));
    let run = gfxbin(&format!("{RELEASES} --format json")).exits(1);
    assert_eq!(rules(&run)[..3], ["error target-lost", "error arg-layout-changed", "error spill-new"]);
    let file = &run.json()["files"][0];
    assert_eq!((&file["targets_lost"][0], &file["targets_gained"][0]), (&"gfx906".into(), &"gfx942".into()));
    assert_eq!([&file["kernels_compared"], &file["kernels_added"], &file["kernels_removed"]], [12, 2, 2]);
}

#[test]
fn sarif_and_junit_carry_the_same_findings() {
    let findings = gfxbin(&format!("{RELEASES} --format json")).json()["findings"].take();
    let sarif = gfxbin(&format!("{RELEASES} --format sarif")).exits(1).json();
    assert_eq!(column(&sarif["runs"][0]["results"], "/ruleId"), column(&findings, "/rule"));
    let junit = gfxbin(&format!("{RELEASES} --format junit")).exits(1).stdout;
    assert_eq!(junit.matches("<failure").count(), 3, "{junit}");
}

#[test]
fn spills_that_go_away_are_no_regression() {
    let run = gfxbin("diff diff/new.so diff/old.so --format json -A target-lost,arg-layout-changed").exits(0);
    assert!(!rules(&run).iter().any(|rule| rule.contains("spill") || rule.contains("scratch")), "{run}");
}

#[test]
fn more_spills_or_scratch_only_warn() {
    let spills = fixture("assembly/spills.hsaco");
    let more = replaced(spills.clone(), b".vgpr_spill_count\x03", b".vgpr_spill_count\x09");
    let sandbox = Sandbox::new().with("old", spills).with("new", more);
    assert_eq!(rules(&sandbox.gfxbin("diff old new --format json").exits(0)), ["warning spill-grew"]);
    let run = gfxbin("diff assembly/clean.hsaco assembly/scratch-differs.hsaco --format json").exits(0);
    assert_eq!(rules(&run), ["warning scratch-grew"]);
}

#[test]
fn a_rebuild_or_a_repacked_copy_changes_no_kernel() {
    let names = |file: &str| gfxbin(&format!("kernels diff/{file} --kernel clear --format json")).json();
    assert_ne!(names("old.so")["kernels"][0]["name"], names("rebuilt.so")["kernels"][0]["name"]);

    let sandbox = releases().with("rebuilt.so", fixture("diff/rebuilt.so"));
    sandbox.gfxbin("prune old.so --decompress -o plain.so").exits(0);
    for other in ["old.so", "rebuilt.so", "plain.so"] {
        let run = sandbox.gfxbin(&format!("diff old.so {other} --deny warnings --format json")).exits(0);
        let file = &run.json()["files"][0];
        assert_eq!([&file["kernels_compared"], &file["kernels_added"], &file["kernels_removed"]], [21, 0, 0]);
        assert_eq!(file["kernels_changed"], Value::Array(vec![]));
    }
    snapshot!("repacked", sandbox.gfxbin("diff old.so plain.so"));
}

#[test]
fn the_order_of_bundles_does_not_matter() {
    // Both bundles hold kernels of the same names for gfx906, with other resources.
    let [one, other] = ["v3", "v5"].map(|version| {
        let mut bundle = bundle_of(&[("gfx906", &fixture(&format!("objects/{version}-gfx906.hsaco")))]);
        bundle.resize(bundle.len().next_multiple_of(4096), 0);
        bundle
    });
    let sandbox = Sandbox::new().with("a", [&*one, &other].concat()).with("b", [&*other, &one].concat());
    assert_eq!(rules(&sandbox.gfxbin("diff a b --format json").exits(0)), [""; 0]);
    let sandbox = sandbox.with("one", one).with("other", other);
    let rules = rules(&sandbox.gfxbin("diff one other --format json").exits(0));
    assert!(["warning version-changed", "note resources-changed"].iter().all(|rule| rules.contains(&rule.to_string())));
}

#[test]
fn a_target_is_lost_only_if_some_gpu_loses_its_code() {
    for (old, new, status) in [
        (&["gfx1100"][..], &["gfx11-generic"][..], 0),
        (&["gfx11-generic"], &["gfx1100"], 1),
        (&["gfx90a"], &["gfx90a:xnack+", "gfx90a:xnack-"], 0),
        (&["gfx90a:xnack+", "gfx90a:xnack-"], &["gfx90a"], 0),
        (&["gfx90a"], &["gfx90a:xnack-"], 1),
    ] {
        let sandbox =
            Sandbox::new().with("old", bundle_for(old, compiled_for)).with("new", bundle_for(new, compiled_for));
        let run = sandbox.gfxbin("diff old new --format json").exits(status);
        assert_eq!(rules(&run).contains(&"error target-lost".into()), status == 1, "{old:?} to {new:?}");
        assert_ne!(run.json()["files"][0]["kernels_compared"], 0, "{old:?} to {new:?}");
    }
}

#[test]
fn a_library_that_lost_all_device_code_fails() {
    snapshot!("emptied", gfxbin("diff hosts/vector.o hosts/host-only.o").exits(1));
    assert_eq!(rules(&gfxbin("diff hosts/cuda.o hosts/host-only.o --format json").exits(1)), ["error no-device-code"]);
}

#[test]
fn files_pair_across_versions_and_hashes_in_directories_and_packages() {
    let (old, new, sample) = (fixture("diff/old.so"), fixture("diff/rebuilt.so"), fixture("sample/libsample.so"));
    let (gone, added) = (fixture("objects/kernels-gfx1250.hsaco"), fixture("objects/arguments-gfx942.hsaco"));
    let before: &[(&str, &[u8])] =
        &[("demo-1.0/liba.so.1.0", &old), ("demo.libs/libb-1f7b8bcc.so", &sample), ("k/gfx1250.co", &gone)];
    let after: &[(&str, &[u8])] =
        &[("k/gfx942.co", &added), ("demo.libs/libb-0a1b2c3d.so", &sample), ("demo-1.1/liba.so.1.1", &new)];
    let mut sandbox = Sandbox::new();
    for (side, files) in [("old", before), ("new", after)] {
        sandbox = sandbox
            .with_tree(side, files)
            .with(&format!("{side}.whl"), zip(files))
            .with(&format!("{side}.deb"), deb("data.tar.gz", &gzip(&tar(files))));
    }
    snapshot!("directories", sandbox.gfxbin("diff old new").exits(1));
    let expected = rules(&sandbox.gfxbin("diff old new --format json"));
    for pair in ["old/ ./new/", "old.whl new.whl", "old.deb new.deb", "old new.whl", "old.whl new.deb"] {
        let run = sandbox.gfxbin(&format!("diff {pair} --format json")).exits(1);
        assert_eq!((rules(&run), run.json()["files"].as_array().unwrap().len()), (expected.clone(), 2), "{pair}");
    }
}

#[test]
fn rule_switches_and_settings_apply() {
    let accepted = "diff old.so new.so -A target-lost -W arg-layout-changed,spill-new";
    releases().gfxbin(accepted).exits(0);
    releases().gfxbin(&format!("{accepted} -D occupancy-fell")).exits(1);
    releases().gfxbin(&format!("{accepted} -D warnings")).exits(1);

    let settings = |kernel: &str| {
        let exempt = "[[exempt]]\nrule = 'target-lost'\ntarget = 'gfx906'\n[[exempt]]\nrule = 'spill-new'";
        releases().with("gfxbin.toml", format!("[rules]\narg-layout-changed = 'note'\n{exempt}\nkernel = '{kernel}'"))
    };
    settings("reverse").gfxbin("diff old.so new.so").exits(0);
    settings("reverse").gfxbin("diff old.so new.so --no-config").exits(1);
    let run = settings("reverse<28>").gfxbin("diff old.so new.so").exits(1);
    assert!(run.stdout.contains("reverse: new spills in 1 kernel"), "{run}");
}

#[test]
fn an_unreadable_input_is_not_taken_for_a_loss() {
    let sandbox = releases().with("cut.hipfb", &fixture("bundles/plain.hipfb")[..5000]);
    for other in ["cut.hipfb", "absent.so"] {
        let run = sandbox.gfxbin(&format!("diff old.so {other} --format json")).exits(2);
        assert!(run.stderr.contains(other) && rules(&run).is_empty(), "{run}");
    }
}
