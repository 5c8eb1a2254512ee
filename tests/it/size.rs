//! `gfxbin size`.

use std::fs;

use gfxbin::size::{Bytes, Sizes, size};

use crate::support::{Sandbox, fixture, gfxbin, snapshot, testdata};

#[test]
fn tables() {
    snapshot!("library", gfxbin("size sample/libsample.so").exits(0));
    snapshot!("compressed", gfxbin("size hosts/libmixed.so --by target,bundle --format markdown").exits(0));
    snapshot!("json", gfxbin("size hosts/vector.o --format json").exits(0));
    snapshot!("no_device_code", gfxbin("size hosts/host-only.o"));
}

#[test]
fn every_breakdown_of_every_fixture_adds_up_to_the_file() {
    let files = size(&[testdata("")]).files;
    assert!(files.len() > 80);
    for file in files {
        let sizes = size(&[file.path.clone().into()]);
        assert_eq!(sizes.total.stored, fs::metadata(&file.path).unwrap().len(), "{}", file.path);
        for rows in [&sizes.targets, &sizes.templates, &sizes.kinds] {
            assert_eq!(rows.iter().map(|row| row.bytes).sum::<Bytes>(), sizes.total, "{}", file.path);
        }
        let bundles: Bytes = file.bundles.iter().map(|bundle| bundle.bytes).sum();
        assert_eq!(bundles + Bytes::plain(file.outside_bundles), sizes.total, "{}", file.path);
    }
}

#[test]
fn a_compressed_bundle_inflates_to_the_plain_one() {
    let [plain, compressed] = ["plain", "zstd-v2"].map(|name| size(&[testdata(&format!("bundles/{name}.hipfb"))]));
    let object = fixture("objects/kernels-gfx90a.hsaco").len() as u64;
    for sizes in [&plain, &compressed] {
        assert_eq!(sizes.targets.iter().find(|row| row.name == "gfx90a").unwrap().bytes.inflated, object);
    }
    assert!(compressed.total.stored * 4 < compressed.total.inflated);
}

#[test]
fn debug_information_has_its_own_rows() {
    let kinds = |path| size(&[testdata(path)]).kinds.into_iter().map(|row| row.name).collect::<Vec<_>>();
    assert!(kinds("launch/clean-debug.so").contains(&"host debug".into()));
    assert!(!kinds("launch/clean.so").contains(&"host debug".into()));
}

#[test]
fn objects_show_duplicates_and_the_size_of_their_link() {
    let object = fixture("hosts/vector.o");
    let sandbox = Sandbox::new().with("build/a.o", &object).with("build/b.o", &object);
    snapshot!("objects", sandbox.gfxbin("size build").exits(0));
    let (one, both) = (size(&[sandbox.path("build/a.o")]), size(&[sandbox.path("build")]));
    assert!(one.duplicates.is_empty());
    let kernels = one.templates.iter().filter(|row| !row.name.starts_with('('));
    assert_eq!(
        both.duplicates.iter().map(|it| it.wasted).sum::<u64>(),
        kernels.map(|row| row.bytes.stored).sum::<u64>()
    );

    // libmixed.so is the link of libmixed.a.
    let estimate = size(&[testdata("hosts/libmixed.a")]).link.unwrap();
    let linked = size(&[testdata("hosts/libmixed.so")]);
    let bundles: u64 = linked.files[0].bundles.iter().map(|bundle| bundle.bytes.stored).sum();
    assert!(linked.link.is_none() && (bundles..bundles + 2 * 4096).contains(&estimate.device), "{estimate:?}");
    assert_eq!(size(&[testdata("containers/rdc.o")]).link.unwrap().not_yet_compiled, 1);
}

#[test]
fn a_split_library_and_its_archives_each_count_once() {
    let sizes = size(&["kpack/lib", "kpack/.kpack"].map(testdata));
    let files = ["lib/libdemo.so", ".kpack/demo_lib_gfx942.kpack", ".kpack/demo_lib_gfx1100.kpack"];
    assert_eq!(
        sizes.total.stored,
        files.map(|file| fixture(&format!("kpack/{file}")).len() as u64).iter().sum::<u64>()
    );
    assert_eq!(sizes.inputs.other_files, []);
    let code = |sizes: &Sizes| sizes.kinds.iter().find(|row| row.name == "code").unwrap().bytes.inflated;
    assert_eq!(code(&sizes), code(&size(&[testdata("kpack/unsplit-libdemo.so")])));
}
