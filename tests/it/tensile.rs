//! Tensile directories, as rocBLAS and hipBLASLt have them.

use std::io::Write;

use crate::{
    binaries::{compiled_for, relabelled_for, tensile_directory},
    packages::tar,
    support::{Sandbox, fixture, snapshot},
};

#[test]
fn a_tensile_directory_needs_an_index_and_every_file_that_it_names() {
    let sandbox = tensile_directory();
    sandbox.gfxbin("validate library --require gfx90a,gfx1100").exits(0);
    assert_eq!(
        sandbox.findings("library --require gfx90a:xnack+"),
        ["target-missing: the Tensile library has no usable code for the required gfx90a:xnack+"]
    );
    for lost in ["TensileLibrary_lazy_gfx1100.dat", "TensileLibrary_SS_gfx90a.co"] {
        std::fs::remove_file(sandbox.path(&format!("library/{lost}"))).unwrap();
    }
    snapshot!("incomplete", sandbox.gfxbin("validate library --require gfx90a,gfx1100").exits(1));
    sandbox.gfxbin("validate library/TensileLibrary_SS_gfx1100.co --require gfx1100").exits(0);
}

#[test]
fn tensile_indexes_may_be_compressed_or_yaml_and_must_be_whole() {
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(b"\x81\xa1v\xb7TensileLibrary_fallback").unwrap();
    for (name, index, status) in [
        ("dat.zlib", zlib.finish().unwrap(), 1),
        ("yaml", b"library: {type: Placeholder, value: TensileLibrary_fallback}\n".to_vec(), 1),
        ("dat", b"\x82\xa1v".to_vec(), 2),
    ] {
        let sandbox = Sandbox::new()
            .with(&format!("library/gfx1100/TensileLibrary_lazy_gfx1100.{name}"), index)
            .with("library/gfx1100/Kernels.so-000-gfx1100.hsaco", compiled_for("gfx1100"));
        sandbox.gfxbin("validate library --require gfx1100").exits(status);
        let sandbox = sandbox.with("library/gfx1100/TensileLibrary_fallback.dat", b"\x80");
        sandbox.gfxbin("validate library --require gfx1100").exits(status);
        let sandbox = sandbox.with("library/gfx1100/TensileLibrary_fallback_gfx1100.hsaco", compiled_for("gfx1100"));
        sandbox.gfxbin("validate library --require gfx1100").exits(if status == 2 { 2 } else { 0 });
    }
}

#[test]
fn a_tensile_file_counts_only_if_it_holds_code_for_the_gpu_in_the_directory_that_is_used() {
    let helpers = "library/Kernels.so-000-gfx1100.hsaco";
    tensile_directory().gfxbin("validate library --require gfx1100 --deny warnings").exits(0);
    let without_helpers = tensile_directory();
    std::fs::remove_file(without_helpers.path(helpers)).unwrap();
    let for_another = tensile_directory().with(helpers, relabelled_for("gfx1030"));
    let hidden = tensile_directory().with("library/gfx1100/TensileLibrary_SS_gfx1100.dat", b"\x80");
    for sandbox in [without_helpers, for_another, hidden] {
        sandbox.gfxbin("validate library --require gfx1100").exits(1);
        sandbox.gfxbin("explain library --gpu gfx1100").exits(1);
        sandbox.gfxbin("explain library --gpu gfx90a").exits(0);
    }
}

#[cfg(unix)]
#[test]
fn a_subdirectory_for_one_processor_may_be_a_link() {
    let (for_gfx1100, for_gfx90a) = (relabelled_for("gfx1100"), fixture("objects/kernels-gfx90a.hsaco"));
    // The place of gfx90a's files, the link to it, their code, and the exit status.
    for (place, link, target, code, status) in [
        ("store/1f3a", "library/gfx90a", "../store/1f3a", &for_gfx90a, 0),
        ("store/gfx90a", "library/gfx90a", "../store/gfx90a", &for_gfx90a, 0),
        ("library/gfx90a", "library/gfx90a-xnack-", "gfx90a", &for_gfx90a, 0),
        ("store/1f3a", "library/gfx90a", "../store/1f3a", &for_gfx1100, 1),
        ("store/1f3a", "library/gfx90a", "../nowhere", &for_gfx90a, 1),
    ] {
        let (index, helpers) =
            (format!("{place}/TensileLibrary_gfx90a.dat"), format!("{place}/Kernels.so-000-gfx90a.hsaco"));
        let files: [(&str, &[u8]); _] = [
            ("library/gfx1100/TensileLibrary_gfx1100.dat", b"\x80"),
            ("library/gfx1100/Kernels.so-000-gfx1100.hsaco", &for_gfx1100),
            (&index, b"\x80"),
            (&helpers, code),
        ];
        let link_member = format!("{link} -> {target}");
        let package = tar(&[&files[..], &[(&link_member, b"")]].concat());
        let sandbox = Sandbox::new().with("x.tar", package).with_tree("tree", &files);
        std::os::unix::fs::symlink(target, sandbox.path(&format!("tree/{link}"))).unwrap();
        for input in ["x.tar", "tree"] {
            sandbox.gfxbin(&format!("validate {input} --require gfx90a,gfx1100")).exits(status);
            sandbox.gfxbin(&format!("explain {input} --gpu gfx90a")).exits(status);
            sandbox.gfxbin(&format!("validate {input} --require gfx942")).exits(1);
        }
    }
}
