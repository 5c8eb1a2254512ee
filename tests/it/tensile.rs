//! Tensile directories, as rocBLAS and hipBLASLt have them.

use crate::{
    packages::tar,
    support::{Sandbox, fixture, object_for},
};

#[cfg(unix)]
#[test]
fn a_subdirectory_for_one_processor_may_be_a_link() {
    let (for_gfx1100, for_gfx90a) = (object_for("gfx1100"), fixture("objects/kernels-gfx90a.hsaco"));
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
        let mut sandbox = Sandbox::new().with("x.tar", tar(&[&files[..], &[(&link_member, b"")]].concat()));
        for (name, data) in files {
            sandbox = sandbox.with(&format!("tree/{name}"), data);
        }
        std::os::unix::fs::symlink(target, sandbox.path(&format!("tree/{link}"))).unwrap();
        for input in ["x.tar", "tree"] {
            sandbox.gfxbin(&format!("validate {input} --require gfx90a,gfx1100")).exits(status);
            sandbox.gfxbin(&format!("explain {input} --gpu gfx90a")).exits(status);
            sandbox.gfxbin(&format!("validate {input} --require gfx942")).exits(1);
        }
    }
}
