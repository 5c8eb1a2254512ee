//! `gfxbin kernels` and `gfxbin inspect`.

use serde_json::json;

use crate::{
    binaries::{MACHINE_OFFSET, replaced},
    support::{Sandbox, fixture, gfxbin, snapshot},
};

#[test]
fn the_table_fits_80_columns() {
    snapshot!("table", gfxbin("kernels sample/libsample.so --sort LDS"));
    snapshot!("markdown", gfxbin("kernels sample/libsample.so --target gfx942 --format markdown"));
    snapshot!(
        "json",
        gfxbin("kernels sample/libsample.so --target GFX90A --kernel transpose --demangle --format json")
    );
}

#[test]
fn every_code_object_version_gives_its_kernels() {
    for (file, target) in [
        ("v3-gfx906.hsaco", "gfx906:sramecc+:xnack+"),
        ("v4-gfx906.hsaco", "gfx906"),
        ("v5-gfx906.hsaco", "gfx906"),
        ("kernels-gfx90a_xnack-.hsaco", "gfx90a:xnack-"),
        ("kernels-gfx1250.hsaco", "gfx1250"),
        ("kernels-gfx11-generic.hsaco", "gfx11-generic"),
        ("two-notes-gfx1030.hsaco", "gfx1030"),
    ] {
        let table = gfxbin(&format!("kernels objects/{file} --format json")).exits(0).json();
        let kernels = table["kernels"].as_array().unwrap();
        assert_eq!(kernels.len(), 4, "{file}");
        assert!(kernels.iter().all(|kernel| kernel["target"] == target && kernel["occupancy"].is_object()), "{file}");
    }
    snapshot!("version_2", gfxbin("kernels objects/v2-gfx906.hsaco"));
}

#[test]
fn a_processor_newer_than_the_table_is_named_by_its_metadata() {
    let mut object = replaced(fixture("objects/kernels-gfx1100.hsaco"), b"--gfx1100", b"--gfx1499");
    object[MACHINE_OFFSET] = 0xfe;
    let sandbox = Sandbox::new().with("new.hsaco", object);
    let kernel = &sandbox.gfxbin("kernels new.hsaco --format json").exits(0).json()["kernels"][0];
    assert_eq!((&kernel["target"], &kernel["occupancy"]), (&json!("gfx1499"), &json!(null)));
    sandbox.gfxbin("bundle new.hsaco -o new.hipfb").exits(0);
    sandbox.gfxbin("validate new.hipfb").exits(0);
    sandbox.gfxbin("unbundle new.hipfb --target gfx1499 -o out").exits(0);
    assert_eq!(sandbox.read("out/new.gfx1499.hsaco"), sandbox.read("new.hsaco"));
}

#[test]
fn the_pattern_matches_mangled_and_demangled_names() {
    for pattern in ["scale<double>", "_Z5scaleId"] {
        let table = gfxbin(&format!("kernels bundles/zstd-v3.hipfb --kernel {pattern} --format json")).exits(0).json();
        assert_eq!(table["kernels"].as_array().unwrap().len(), 2, "{pattern}");
    }
    snapshot!("no_match", gfxbin("kernels sample/libsample.so --target gfx1030"));
}

#[test]
fn inspect_tells_the_whole_story() {
    snapshot!("inspect", gfxbin("inspect objects/arguments-gfx942.hsaco"));
    snapshot!("inspect_json", gfxbin("inspect objects/kernels-gfx1250.hsaco --kernel saxpy --format json"));
}

#[test]
fn hostile_names_stay_text() {
    let hostile = replaced(fixture("objects/arguments-gfx942.hsaco"), b"every_key", b"\x1b[H<b>|\xc2\x9b");
    let sandbox = Sandbox::new().with("k.hsaco", hostile);
    for command in ["kernels", "inspect"] {
        for format in ["table", "json", "markdown"] {
            let text = sandbox.gfxbin(&format!("{command} k.hsaco --format {format}")).exits(0).stdout;
            assert!(!text.contains(['\x1b', '\u{9b}']), "{command} {format}");
            assert_eq!(text.contains("<b>|"), format != "markdown", "{command} {format}");
        }
    }
}
