//! Directories and packages as inputs.

use gfxbin::{Inputs, MemoryBudget, bundle::compressed::HashCheck};

use crate::{
    binaries::patched,
    packages::{aks2, ar_header, bzip2, cpio, deb, gzip, rpm, tar, xz, zip, zip_with, zstd},
    support::{Run, Sandbox, command, fixture, snapshot, testdata, texts},
};

fn listed(run: &Run) -> Vec<String> {
    texts(run.json().get("files").unwrap_or_default(), "/path")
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
        ("bzip2 in parts", [bzip2(first), bzip2(second)].concat()),
        ("cpio", cpio(files)),
        ("cpio with gzip", gzip(&cpio(files))),
        ("joined cpio", [cpio(&[("first", b"text")]), vec![0; 100], cpio(files)].concat()),
        ("rpm", rpm(&[], &zstd(&cpio(files)))),
        ("plain rpm", rpm(&[], &cpio(files))),
        ("joined tar", [tar(&[("first", b"text")]), plain.clone()].concat()),
        ("joined tar with gzip", [gzip(&tar(&[("first", b"text")])), gzip(&plain)].concat()),
        ("zip after a script's first line", [b"#!/bin/sh\n", &*zip(files)].concat()),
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

    let mut nested = library;
    for _ in 0..8 {
        nested = zip(&[("z", &nested)]);
    }
    assert_eq!(listed(&list("z", &nested).exits(0)).len(), 1);
    snapshot!("too_deep", list("z", &zip(&[("z", &nested)])).exits(2).stderr);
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
    let with_field = |offset_in_last_record: usize, value: u32| {
        let mut package = zip(files);
        let at = memchr::memmem::rfind(&package, b"PK\x01\x02").unwrap() + offset_in_last_record;
        package[at..at + 4].copy_from_slice(&value.to_le_bytes());
        package
    };
    let mut errors = String::new();
    for (name, package, spared) in [
        ("cut.whl", cut(zip(files), 100), 0),
        ("crc.whl", with_field(16, 1), 1),
        ("smaller.whl", with_field(24, 1000), 1),
        ("larger.whl", with_field(24, 1 << 20), 1),
        ("bomb.whl", with_field(24, 0xf000_0000), 1),
        ("overlap.whl", with_field(42, 0), 0),
        ("member.whl", zip(&[("a.so", &library), ("b.so", &library[..5000])]), 1),
        ("cut.tar", cut(tar(files), 9000), 1),
        ("cut.tar.gz", cut(gzip(&tar(files)), 2000), 1),
        ("no-checksum.tar.gz", cut(gzip(&tar(files)), 6), 2),
        ("cut.deb", cut(deb("data.tar", &tar(files)), 9000), 0),
        ("cut.tar.bz2", cut(bzip2(&tar(files)), 2000), 0),
        ("between-members.tar", cut(tar(files), 1024), 2),
        ("between-members.tgz", gzip(&cut(tar(files), 1024)), 2),
        ("followed.tar", [tar(files), vec![b'x'; 512]].concat(), 2),
        ("twice.whl", zip(&[("a.so", &library[..5000]), ("a.so", &library)]), 1),
        ("joined.whl", [zip(files), zip(files)].concat(), 0),
        ("cut.cpio", cut(cpio(files), 124), 2),
        ("cut.rpm", cut(rpm(&[], &gzip(&cpio(files))), 2000), 1),
        ("header.rpm", rpm(&[], b"")[..120].to_vec(), 0),
        ("lzma.rpm", rpm(&[], b"\x5d\0\0\x80\0"), 0),
        ("x.7z", b"7z\xbc\xaf\x27\x1c".to_vec(), 0),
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
    let mut sandbox = Sandbox::new();
    for name in ["tree/lib/libx.so.1", "outside/liby.so", "store/libz.so", "unrelated.so"] {
        sandbox = sandbox.with(name, &library);
    }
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

#[cfg(unix)]
#[test]
fn a_link_that_cannot_be_followed_is_an_error_and_a_dangling_one_is_news_only_for_device_code() {
    let sandbox = Sandbox::new().with("tree/lib.so", fixture("sample/libsample.so"));
    std::os::unix::fs::symlink("nowhere", sandbox.path("tree/k.hsaco")).unwrap();
    assert!(sandbox.gfxbin("list tree").exits(0).stdout.contains("tree/k.hsaco: it is named as device code"));
    // Permissions would not stop root, and a name that is too long stops everyone.
    std::os::unix::fs::symlink("n".repeat(300), sandbox.path("tree/libfar.so")).unwrap();
    assert!(sandbox.gfxbin("list tree").exits(2).stderr.contains("tree/libfar.so"));
}

#[test]
fn a_thin_archive_leads_to_its_members() {
    let object = fixture("hosts/vector.o");
    let archive = format!("!<thin>\n{}", ar_header("v.o/", object.len()));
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

#[test]
fn an_rpm_may_leave_its_names_and_sizes_to_its_header() {
    let library = fixture("sample/libsample.so");
    let size = (library.len() as u64).to_be_bytes();
    // Modes, inodes, the directory of each file, its name, the directories, and sizes.
    let tags: &[(u32, u32, &[u8])] = &[
        (1030, 3, &[0o40_755_u16, 0o100_644, 0o100_644].map(u16::to_be_bytes).concat()),
        (1096, 3, &[1_u32, 2, 2].map(u32::to_be_bytes).concat()),
        (1116, 3, &[0_u32, 1, 1].map(u32::to_be_bytes).concat()),
        (1117, 3, b"lib\0first.so\0last.so\0"),
        (1118, 2, b"/\0/lib/\0"),
        (5008, 3, &[4096_u64.to_be_bytes(), size, size].concat()),
    ];
    let headers = b"07070X00000000\x00\x0007070X00000001\x00\x0007070X00000002\0\0";
    let payload = [&headers[..], &library, &vec![0; library.len().wrapping_neg() % 4], &cpio(&[])].concat();
    assert_eq!(listed(&list("x", &rpm(tags, &payload)).exits(0)), ["x!/lib/last.so"]);
}

#[test]
fn a_zip_member_whose_magic_is_damaged_fails_its_checksum() {
    let library = fixture("sample/libsample.so");
    for name in ["lib.so", "bin/program"] {
        let mut package = zip(&[(name, &patched(library.clone(), 1, b"X"))]);
        let sound = zip(&[(name, &library)]);
        let crc_at = |package: &[u8]| memchr::memmem::rfind(package, b"PK\x01\x02").unwrap() + 16;
        package = patched(package.clone(), crc_at(&package), &sound[crc_at(&sound)..][..4]);
        assert!(list("x.whl", &package).exits(2).stderr.contains("the CRC-32 is"), "{name}");
    }
}

#[test]
fn a_file_that_is_not_what_it_is_named_is_mentioned_and_an_ordinary_one_is_not() {
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 4384\n";
    let cut_zip = &zip(&[("a", b"text")])[..40];
    let files: &[(&str, &[u8])] = &[
        ("a/libempty.so", b""),
        ("a/libpointer.so.1.2", pointer),
        ("a/Zeros.DLL", &[0; 9000]),
        ("a/k.hsaco", b"404: Not Found"),
        ("a/k.co", b"\x7fFLF\x02\x01"),
        ("a/page.whl", b"\n<!DOCTYPE html><p>404"),
        ("a/page.tar.gz", b"<?xml version=\"1.0\"?><Error>"),
        ("b/gfx942.kdb.bz2", &bzip2(b"SQLite format 3\0")),
        ("b/rocfft_kernel_cache.db", b"SQLite format 3\0"),
        ("b/x.7z", b"7z\xbc\xaf\x27\x1c"),
        ("b/weights.npz", cut_zip),
        ("b/tests/corrupt.whl", cut_zip),
        ("b/tests/empty.so", b""),
        ("c/libscript.so", b"INPUT(libk.so.1)\n"),
        ("c/libc.so", b"/* GNU ld script */"),
        ("c/._libk.so", b"\0\x05\x16\x07"),
        ("c/ld.so.8", b".TH LD.SO 8"),
        ("c/libk.so.1-gdb.py", b""),
        ("c/mac.so", b"\xcf\xfa\xed\xfe"),
        ("c/messages.co", b"hola"),
        ("c/other.db", b"SQLite format 3\0"),
        ("c/index.html", b"<html>"),
        ("c/manifest.json", b"{\"name\": \"an extension\"}"),
    ];
    let sandbox = Sandbox::new().with("x.tgz", gzip(&tar(files))).with("x.zip", zip(files)).with_tree("x", files);
    let not_read = |input: &str| {
        let report = sandbox.gfxbin(&format!("list {input} --format json")).json();
        assert_eq!(report["errors"], serde_json::json!([]));
        let mut lines = Vec::new();
        for file in report["not_read"].as_array().unwrap() {
            let (_, path) = file["path"].as_str().unwrap().split_once('/').unwrap();
            lines.push(format!("{} {path}: {}\n", file["kind"], file["reason"].as_str().unwrap()));
        }
        lines.sort();
        lines.concat()
    };
    assert_eq!([not_read("x.tgz"), not_read("x.zip")], [not_read("x"), not_read("x")]);
    snapshot!("not_read", not_read("x"));
    assert!(sandbox.gfxbin("list x/b").stdout.contains("Not checked:"));
    assert!(sandbox.gfxbin("list x/c/libscript.so").stdout.contains("(linker script)"));
}

#[test]
fn a_file_whose_end_is_zeros_is_not_taken_for_sound() {
    for name in [
        "sample/libsample.so",
        "hosts/vector.o",
        "hosts/libmixed.a",
        "hosts/sample.dll",
        "bundles/plain.hipfb",
        "bundles/zstd-v3.hipfb",
        "objects/kernels-gfx90a.hsaco",
    ] {
        let whole = fixture(name);
        for kept in [whole.len() / 8, whole.len() / 2, whole.len() * 3 / 4] {
            let zeroed = patched(whole.clone(), kept, &vec![0; whole.len() - kept]);
            let run = Sandbox::new()
                .with("d/x", zeroed)
                .with("d/good.so", fixture("sample/libsample.so"))
                .gfxbin("validate d");
            assert_ne!(run.status, 0, "{name} with {kept} bytes: {run}");
        }
    }
}

#[test]
fn a_split_library_is_opened_with_its_archives_or_with_where_they_were_looked_for() {
    let library = gfxbin::Artifact::open(&testdata("kpack/lib/libdemo.so")).unwrap();
    assert_eq!((library.bundles.len(), library.targets().len()), (2, 2));
    let sandbox = Sandbox::new().with("libdemo.so", &*library.data);
    let alone = gfxbin::Artifact::open(&sandbox.path("libdemo.so")).unwrap();
    let storage = alone.bundles[0].kpack().unwrap();
    assert!(storage.archives.is_empty() && storage.search_paths[0].contains(".kpack"));
}

#[test]
fn a_large_member_arrives_whole_or_not_at_all() {
    let object = fixture("objects/kernels-gfx90a.hsaco");
    let large = [fixture("hosts/host-only.o"), vec![7; 5 << 20], object.clone()].concat();
    let package = zstd(&tar(&[("large.o", &large)]));
    let sandbox = Sandbox::new().with("x", &package).with("cut", &package[..package.len() - 500]);
    sandbox.gfxbin("unbundle x -o out").exits(0);
    assert!(sandbox.read("out/large.gfx90a.hsaco") == object);
    assert!(sandbox.gfxbin("list cut").exits(2).stderr.contains("cut!/large.o: the tar file is damaged"));
}

#[test]
fn what_a_question_inflates_counts_against_its_own_budget_and_changes_no_result() {
    let package = zip(&[("k.hipfb", &fixture("bundles/zstd-v3.hipfb"))]);
    let read_within = |memory: MemoryBudget| {
        let inputs = Inputs { memory: memory.clone(), ..Inputs::bytes("x.whl", package.clone()) };
        let mut scan = gfxbin::input::scan(inputs, |artifact| {
            let contents = artifact.bundles[0].open(HashCheck::Verify)?;
            let inflated = artifact.data.len() + usize::try_from(artifact.inflated_size()).unwrap();
            Ok((contents.payload(&artifact.bundles[0].entries[1])?.to_vec(), inflated, memory.available()))
        });
        scan.results.remove(0)
    };
    let roomy = MemoryBudget::new(1 << 20);
    let (payload, inflated, available) = read_within(roomy.clone());
    assert_eq!((available, roomy.available()), ((1 << 20) - inflated, 1 << 20));
    assert!(read_within(MemoryBudget::new(10)) == (payload, inflated, 10));
}
