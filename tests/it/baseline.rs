//! `gfxbin validate --baseline`.

use crate::{
    binaries::replaced,
    packages::zip,
    support::{Sandbox, fixture, snapshot},
};

/// A wheel of these paths, each with the contents of a fixture.
fn wheel(files: &[(&str, &str)]) -> Vec<u8> {
    let contents: Vec<Vec<u8>> = files.iter().map(|(_, name)| fixture(name)).collect();
    let members: Vec<_> = files.iter().zip(&contents).map(|((path, _), content)| (*path, &content[..])).collect();
    zip(&members)
}

fn releases() -> Sandbox {
    let old = [("p.libs/liba-0a1b2c3d.so", "launch/arg-size.so"), ("p/b.so", "launch/arg-count.so")];
    let same = [("p/b.so", "launch/arg-count.so"), ("p.libs/liba-99ffee00.so", "launch/arg-size.so")];
    let new = [
        ("p.libs/liba-99ffee00.so", "launch/arg-size.so"),
        ("p/b.so", "launch/clean.so"),
        ("p/c.so", "launch/arg-count.so"),
    ];
    Sandbox::new()
        .with("p-1.0-py3-none-any.whl", wheel(&old))
        .with("p-1.1-py3-none-any.whl", wheel(&same))
        .with("p-2.0-py3-none-any.whl", wheel(&new))
}

#[test]
fn only_new_findings_fail_whatever_the_versions_and_hashes() {
    let sandbox = releases();
    let report = sandbox.gfxbin("validate p-1.0-py3-none-any.whl --format json").exits(1).stdout;
    let sandbox =
        sandbox.with("old.json", &report).with("windows.txt", format!("\u{feff}{}", report.replace('\n', "\r\n")));
    for baseline in ["p-1.0-py3-none-any.whl", "old.json", "windows.txt"] {
        let same = sandbox.gfxbin(&format!("validate p-1.1-py3-none-any.whl --baseline {baseline}")).exits(0);
        assert!(same.stdout.contains("3 known, 0 new, 0 fixed"), "{same}");
        snapshot!("new", sandbox.gfxbin(&format!("validate p-2.0-py3-none-any.whl --baseline {baseline}")).exits(1));
    }
}

#[test]
fn a_known_finding_does_not_excuse_another_kernel() {
    let old = fixture("assembly/few-vgprs.hsaco");
    let sandbox = Sandbox::new().with("old.hsaco", &old).with("new.hsaco", replaced(old, b"fill", b"fell"));
    assert!(
        sandbox.gfxbin("validate new.hsaco --baseline old.hsaco").exits(1).stdout.contains("0 known, 1 new, 1 fixed")
    );
}

#[test]
fn a_report_of_schema_version_1_is_a_baseline() {
    let report = include_str!("stored/validate-1.json");
    let sandbox = Sandbox::new().with("old.json", report).with("d/arg-size.so", fixture("launch/arg-size.so"));
    let sandbox = sandbox.with("d/few-vgprs.hsaco", fixture("assembly/few-vgprs.hsaco"));
    let run = sandbox.gfxbin("validate d --require gfx1201 --baseline old.json").exits(0);
    assert!(run.stdout.contains("5 known, 0 new, 0 fixed"), "{run}");
}

#[test]
fn the_settings_may_name_the_baseline_and_a_bad_one_is_an_error() {
    let sandbox = releases().with("ci/gfxbin.toml", "baseline = '../p-1.0-py3-none-any.whl'").with("other.json", "{}");
    sandbox.gfxbin("validate p-1.1-py3-none-any.whl --config ci/gfxbin.toml").exits(0);
    for (baseline, cause) in [("absent.json", "absent.json"), ("other.json", "not a JSON report")] {
        let run = sandbox.gfxbin(&format!("validate p-1.1-py3-none-any.whl --baseline {baseline}")).exits(2);
        assert!(run.stderr.contains(cause), "{run}");
    }
}
