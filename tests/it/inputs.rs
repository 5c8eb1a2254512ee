//! Directories and packages as inputs.

use crate::{
    packages::{aks2, deb, gzip, tar, xz, zip, zip_with, zstd},
    support::{Run, Sandbox, command, fixture, snapshot},
};

fn listed(run: &Run) -> Vec<String> {
    let files = run.json().get("files").and_then(|files| files.as_array().cloned()).unwrap_or_default();
    files.iter().filter_map(|file| file["path"].as_str().map(str::to_owned)).collect()
}

fn list(name: &str, package: &[u8]) -> Run {
    Sandbox::new().with(name, package).gfxbin(&format!("list {name} --format json"))
}

#[test]
fn every_package_format_yields_its_library_whatever_its_suffix() {
    let library = fixture("sample/libsample.so");
    let files: &[(&str, &[u8])] = &[("./pkg/notes.txt", b"MZ is no program"), ("pkg/lib.so", &library), ("pkg/e", b"")];
    let plain = tar(files);
    let (first, second) = plain.split_at(3000);
    let conda = zip(&[("metadata.json", b"{}"), ("info-x.tar.zst", &zstd(&plain)), ("pkg-x.tar.zst", &zstd(&plain))]);
    for (format, package) in [
        ("zip", zip(files)),
        ("zip64", zip_with(files, true)),
        ("gzip", gzip(&plain)),
        ("gzip in parts", [gzip(first), gzip(second)].concat()),
        ("xz", xz(&plain)),
        ("xz in parts", [xz(first), vec![0; 4], xz(second)].concat()),
        ("zstd", zstd(&plain)),
        ("deb with xz", deb("data.tar.xz", &xz(&plain))),
        ("deb with zstd", deb("data.tar.zst", &zstd(&plain))),
        ("plain deb", deb("data.tar", &plain)),
        ("conda", conda),
        ("tar", plain.clone()),
    ] {
        assert_eq!(listed(&list("x", &package).exits(0)), ["x!/pkg/lib.so"], "{format}");
    }
}

#[test]
fn packages_nest_up_to_the_limit() {
    let library = fixture("sample/libsample.so");
    let inner = gzip(&tar(&[("dist/x.whl", &zip(&[("pkg/lib.so", &library)]))]));
    let run = list("all.zip", &zip(&[("build.tgz", &inner)])).exits(0);
    assert_eq!(listed(&run), ["all.zip!/build.tgz!/dist/x.whl!/pkg/lib.so"]);

    let nested = |depth| (0..depth).fold(library.clone(), |inner, _| zip(&[("z", &inner)]));
    assert_eq!(listed(&list("z", &nested(8)).exits(0)).len(), 1);
    snapshot!("too_deep", list("z", &nested(9)).exits(2).stderr);
}

#[test]
fn a_package_can_come_from_a_pipe_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new().with("x.whl", zip(&[("lib.so", &fixture("sample/libsample.so"))])).with("tmp/.k", "");
    let input = std::fs::File::open(sandbox.path("x.whl")).unwrap();
    let mut list = command(&sandbox.path(""));
    let run = Run::of(list.args(["list", "-", "--format", "json"]).env("TMPDIR", sandbox.path("tmp")).stdin(input));
    assert_eq!(listed(&run.exits(0)), ["<stdin>!/lib.so"]);
    assert_eq!(sandbox.names("tmp"), [".k"]);
}

#[test]
fn damage_is_an_error_that_names_the_member_and_spares_the_others() {
    let library = fixture("sample/libsample.so");
    let files: &[(&str, &[u8])] = &[("a.so", &library), ("b.so", &library)];
    let cut = |package: Vec<u8>, lost: usize| package[..package.len() - lost].to_vec();
    let patched = |offset_in_last_record: usize, value: u32| {
        let mut package = zip(files);
        let at = memchr::memmem::rfind(&package, b"PK\x01\x02").unwrap() + offset_in_last_record;
        package[at..at + 4].copy_from_slice(&value.to_le_bytes());
        package
    };
    let mut errors = String::new();
    for (name, package, spared) in [
        ("cut.whl", cut(zip(files), 100), 0),
        ("crc.whl", patched(16, 1), 1),
        ("smaller.whl", patched(24, 1000), 1),
        ("larger.whl", patched(24, 1 << 20), 1),
        ("bomb.whl", patched(24, 0xf000_0000), 1),
        ("overlap.whl", patched(42, 0), 0),
        ("member.whl", zip(&[("a.so", &library), ("b.so", &library[..5000])]), 1),
        ("cut.tar", cut(tar(files), 9000), 1),
        ("cut.tar.gz", cut(gzip(&tar(files)), 2000), 1),
        ("no-checksum.tar.gz", cut(gzip(&tar(files)), 6), 2),
        ("cut.deb", cut(deb("data.tar", &tar(files)), 9000), 0),
        ("old.tar.bz2", b"BZh91AY&SY".to_vec(), 0),
        ("text.gz", gzip(b"only words"), 0),
    ] {
        let run = list(name, &package).exits(2);
        assert_eq!(listed(&run).len(), spared, "{name}");
        errors += &run.stderr;
    }
    snapshot!("damaged", errors);
}

#[test]
fn a_tar_bomb_is_refused_from_its_header() {
    let mut header = tar::Header::new_gnu();
    header.set_path("zeros").unwrap();
    header.set_size(1 << 40);
    header.set_cksum();
    assert!(list("x.tgz", &gzip(header.as_bytes())).exits(2).stderr.contains("over the limit"));
}

#[test]
fn a_member_named_outside_its_package_is_unbundled_inside_the_output() {
    let sandbox = Sandbox::new().with("in/x.zip", zip(&[("../../up.so", &fixture("sample/libsample.so"))]));
    sandbox.gfxbin("unbundle in/x.zip -o in/out").exits(0);
    assert_eq!((sandbox.names(""), sandbox.names("in")), (vec!["in".into()], vec!["out".into(), "x.zip".into()]));
}

#[cfg(unix)]
#[test]
fn each_file_is_read_once_however_many_links_lead_to_it() {
    let library = fixture("sample/libsample.so");
    let sandbox = ["tree/lib/libx.so.1", "outside/liby.so", "store/libz.so", "unrelated.so"]
        .into_iter()
        .fold(Sandbox::new(), |sandbox, name| sandbox.with(name, &library));
    std::fs::hard_link(sandbox.path("tree/lib/libx.so.1"), sandbox.path("tree/lib/same.so")).unwrap();
    for (link, to) in [
        ("lib/libx.so", "libx.so.1"),
        ("a-lib64", "lib"),
        ("lib/loop", ".."),
        ("above", ".."),
        ("itself", "itself"),
        ("dangling.so", "nowhere"),
        ("liby.so", "../outside/liby.so"),
        ("store", "../store"),
    ] {
        std::os::unix::fs::symlink(to, sandbox.path(&format!("tree/{link}"))).unwrap();
    }
    let run = sandbox.gfxbin("list tree tree/lib/libx.so --format json").exits(0);
    assert_eq!(listed(&run), ["tree/lib/libx.so.1", "tree/liby.so", "tree/store/libz.so"]);
}

#[test]
fn a_thin_archive_leads_to_its_members() {
    let object = fixture("hosts/vector.o");
    let archive = format!("!<thin>\n{:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", "v.o/", 0, 0, 0, 644, object.len());
    let sandbox = Sandbox::new().with("lib/thin.a", archive);
    assert!(sandbox.gfxbin("list lib/thin.a").exits(2).stderr.contains("names lib/v.o, which is not a file"));
    let run = sandbox.with("lib/v.o", object).gfxbin("list lib/thin.a --format json").exits(0);
    assert_eq!(listed(&run), ["lib/thin.a!/v.o"]);
}

#[test]
fn aotriton_images_are_read_from_aks2_files_alone_or_in_a_zip() {
    let images = aks2(&[("fast", &fixture("objects/kernels-gfx1100.hsaco")), ("failed", b"")]);
    assert_eq!(listed(&list("k.aks2", &images).exits(0)), ["k.aks2!/fast"]);
    assert_eq!(listed(&list("k.zip", &zip(&[("v.aks2", &images)])).exits(0)), ["k.zip!/v.aks2!/fast"]);
    assert!(list("k.aks2", &images[..200]).exits(2).stderr.contains("k.aks2: the compressed stream is damaged"));
}
