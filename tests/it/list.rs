//! `gfxbin list`, and through it every container.

use serde_json::json;

use crate::{
    binaries::{bundle_for, bundle_of, compiled_for, relabelled_for, uneven_library, without_section_table},
    support::{Sandbox, column, fixture, gfxbin, snapshot},
};

#[test]
fn a_library_is_a_few_lines() {
    snapshot!("table", gfxbin("list sample/libsample.so"));
    snapshot!("markdown", gfxbin("list sample/libsample.so --format markdown"));
    snapshot!("entries", gfxbin("list hosts/libmixed.a --entries"));
    snapshot!("json", gfxbin("list hosts/libmixed.so --format json"));
    assert_eq!(gfxbin("list sample --targets").exits(0).stdout, "gfx90a\ngfx942\ngfx1100\n");
}

#[test]
fn every_host_format_yields_its_bundles_whatever_its_suffix() {
    for (name, bundles) in [
        ("libmixed.so", 2),
        ("libmixed.a", 2),
        ("vector.o", 1),
        ("vector.obj", 1),
        ("sample.dll", 2),
        ("libpowerpc64le.so", 2),
        ("libs390x.so", 2),
    ] {
        let sandbox = Sandbox::new().with("misnamed.txt", fixture(&format!("hosts/{name}")));
        let listing = sandbox.gfxbin("list misnamed.txt --format json").exits(0).json();
        let targets = listing["files"][0]["targets"].as_array().unwrap();
        let coverage: Vec<_> = targets.iter().map(|target| json!([target["target"], target["bundles"]])).collect();
        assert_eq!(coverage, [json!(["gfx90a", bundles]), json!(["gfx1100", bundles])], "{name}");
    }
}

#[test]
fn a_library_without_a_section_table_is_still_read() {
    let library = without_section_table(fixture("sample/libsample.so"));
    let listing = Sandbox::new().with("lib.so", library).gfxbin("list lib.so --format json").exits(0).json();
    assert_eq!(listing["files"][0]["bundles"].as_array().unwrap().len(), 2);
}

#[test]
fn bundles_are_walked_by_length_at_any_alignment() {
    let decoy = [fixture("bundles/zstd-v3.hipfb"), b"CCOB\x02\0\x01\0".to_vec()].concat();
    let run = [
        bundle_of(&[("gfx9999", &decoy)]),
        vec![0; 3],
        fixture("bundles/zstd-v2.hipfb"),
        fixture("bundles/plain.hipfb"),
    ];
    let listing = Sandbox::new().with("run", run.concat()).gfxbin("list run --format json").exits(0).json();
    let bundles = &listing["files"][0]["bundles"];
    assert_eq!(column(bundles, "/offset"), [0, run[0].len() + 3, run[0].len() + 3 + run[2].len()]);
    assert_eq!(bundles[0]["entries"][0]["target"], "gfx9999");
}

#[test]
fn a_uri_from_the_listing_names_the_code_object() {
    let lines = gfxbin("list sample/libsample.so --uris").exits(0).stdout;
    snapshot!("uris", lines);
    let uri = lines.lines().find(|line| line.contains("gfx942")).unwrap().split_whitespace().last().unwrap();
    assert_eq!(gfxbin(&format!("list --targets {uri}")).exits(0).stdout, "gfx942\n");
}

#[test]
fn files_without_amd_code_say_what_they_are() {
    snapshot!("no_amd_code", gfxbin("list hosts/cuda.o hosts/host-only.o"));
    assert_eq!(gfxbin("list hosts/cuda.o --format json").exits(0).json()["files"], json!([]));
}

#[test]
fn version_2_is_listed_with_its_target() {
    snapshot!("version_2", gfxbin("list objects/v2-gfx906.hsaco"));
}

#[test]
fn many_files_make_a_matrix_that_shows_each_gap() {
    let mut sandbox = Sandbox::new()
        .with("lib/whole.so", fixture("sample/libsample.so"))
        .with("lib/uneven.so", uneven_library())
        .with("lib/mixed.so", fixture("hosts/libmixed.so"))
        .with("lib/k.hipfb", bundle_for(&["gfx90a:xnack+", "gfx11-generic"], compiled_for));
    for number in 0..10 {
        let processor = format!("gfx103{}", number % 7);
        sandbox = sandbox.with(&format!("lib/asm/{processor}/{number}.co"), relabelled_for(&processor));
    }
    snapshot!("matrix", sandbox.gfxbin("list lib").exits(0));
    snapshot!(
        "matrix_markdown",
        sandbox.gfxbin("list lib/whole.so lib/uneven.so lib/mixed.so lib/k.hipfb --format md").exits(0)
    );
}
