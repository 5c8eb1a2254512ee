//! `gfxbin supports`, and the coverage that `list` shows.

use crate::{
    binaries::{MACHINE_OFFSET, bundle_of, patched, uneven_library},
    support::{Sandbox, fixture, gfxbin, snapshot},
};

#[test]
fn each_gpu_has_its_products_its_coverage_and_its_oldest_release() {
    let sandbox = Sandbox::new().with("lib.so", uneven_library());
    snapshot!("table", sandbox.gfxbin("supports lib.so").exits(0));
    snapshot!("markdown", sandbox.gfxbin("supports lib.so --format markdown").exits(0));
}

#[test]
fn targets_are_only_those_that_everything_runs_on() {
    let sandbox = Sandbox::new().with("lib.so", uneven_library());
    assert_eq!(sandbox.gfxbin("supports lib.so --targets").exits(0).stdout, "gfx90a\ngfx1100\n");
    assert_eq!(sandbox.gfxbin("list lib.so --targets").exits(0).stdout, "gfx90a\ngfx942\ngfx1100\n");
    assert_eq!(gfxbin("supports launch/kernel-mismatch.so --targets").stdout, "");
}

#[test]
fn generic_code_stands_for_its_members_in_the_releases_that_take_it() {
    let targets =
        |options: &str| gfxbin(&format!("supports objects/kernels-gfx11-generic.hsaco --targets {options}")).stdout;
    assert!(targets("").starts_with("gfx1100\ngfx1101\ngfx1102\n"));
    assert_eq!(targets("--rocm 6.1"), "");
}

#[test]
fn the_matrix_shows_the_features_that_code_needs() {
    // The sramecc bits of e_flags, set to off.
    let object = patched(fixture("objects/kernels-gfx90a.hsaco"), MACHINE_OFFSET + 1, &[0x09]);
    let mut sandbox = Sandbox::new().with("d/off.hipfb", bundle_of(&[("gfx90a:sramecc-", &object)]));
    for name in ["a", "b", "c"] {
        sandbox = sandbox.with(&format!("d/{name}.so"), fixture("sample/libsample.so"));
    }
    snapshot!("matrix", sandbox.gfxbin("list d").exits(0));
}
