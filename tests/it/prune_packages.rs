//! `gfxbin prune` of wheels, zip and tar files, and directories. `cargo xtask prune` shows wheels to pip.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

use std::{
    collections::BTreeMap,
    io::{Cursor, Read, Write},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::{
    binaries::{compiled_for, patched},
    support::{Sandbox, fixture, snapshot},
};

const WHEEL: &str = "k-1.0-py3-none-any.whl";

/// A file of each kind that `prune` treats in its own way.
fn files() -> Vec<(&'static str, Vec<u8>)> {
    let [gfx90a, gfx1100] = ["gfx90a", "gfx1100"].map(compiled_for);
    vec![
        ("k/_ops.so", fixture("sample/libsample.so")),
        ("k/ops.dll", fixture("hosts/sample.dll")),
        ("k/host, only.o", fixture("hosts/host-only.o")),
        ("k/gfx90a.txt", b"only named for a target".repeat(50)),
        ("k/hsa/gfx90a/k.co", gfx90a.clone()),
        ("k/hsa/gfx1100/k.co", gfx1100.clone()),
        ("k/library/TensileLibrary_gfx90a.dat", vec![0x80]),
        ("k/library/Kernels.so-000-gfx90a.hsaco", gfx90a),
        ("k/library/TensileLibrary_gfx1100.dat", vec![0x80]),
        ("k/library/Kernels.so-000-gfx1100.hsaco", gfx1100),
        ("k/lib/libdemo.so", fixture("kpack/lib/libdemo.so")),
        ("k/.kpack/demo_lib_gfx942.kpack", fixture("kpack/.kpack/demo_lib_gfx942.kpack")),
        ("k/.kpack/demo_lib_gfx1100.kpack", fixture("kpack/.kpack/demo_lib_gfx1100.kpack")),
    ]
}

fn is_dropped(name: &str) -> bool {
    (name.contains("gfx90a") || name.contains("gfx942")) && !name.ends_with(".txt")
}

fn is_rewritten(name: &str) -> bool {
    name.contains("ops.")
}

fn wheel_of(mut files: Vec<(&'static str, Vec<u8>)>) -> Vec<u8> {
    files.extend([
        ("k-1.0.data/scripts/run", b"#!/bin/sh\n".to_vec()),
        ("k-1.0.dist-info/METADATA", b"Metadata-Version: 2.1\r\nName: k\r\nVersion: 1.0\r\n\r\nVersion: 1.0".to_vec()),
        ("k-1.0.dist-info/RECORD", b"out of date".to_vec()),
        ("k-1.0.dist-info/RECORD.jws", b"a signature".to_vec()),
        ("k-1.0.dist-info/WHEEL", b"Wheel-Version: 1.0\n".to_vec()),
    ]);
    zip_of(&files)
}

fn zip_of(files: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    // At a level that `prune` does not use, so that a member that is compressed again shows.
    let options = SimpleFileOptions::default().compression_level(Some(1)).unix_permissions(0o751);
    writer.add_directory("k", options).unwrap();
    for (name, data) in files {
        writer.start_file(name, options).unwrap();
        writer.write_all(data).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[derive(Debug, PartialEq)]
struct Member {
    data: Vec<u8>,
    stored_size: u64,
    mode: Option<u32>,
}

fn unzip(zip: Vec<u8>) -> BTreeMap<String, Member> {
    let mut archive = ZipArchive::new(Cursor::new(zip)).unwrap();
    let mut members = BTreeMap::new();
    for index in 0..archive.len() {
        let (mut file, mut data) = (archive.by_index(index).unwrap(), Vec::new());
        file.read_to_end(&mut data).unwrap();
        let member = Member { data, stored_size: file.compressed_size(), mode: file.unix_mode() };
        members.insert(String::from_utf8_lossy(file.name_raw()).into_owned(), member);
    }
    members
}

fn tree() -> Sandbox {
    Sandbox::new().with_tree("tree", &files())
}

#[test]
fn a_zip_keeps_all_but_the_code_of_other_gpus() {
    let sandbox = Sandbox::new().with("in.zip", zip_of(&files()));
    sandbox.gfxbin("prune in.zip --keep gfx1100 -o out.zip").exits(0);
    assert_eq!(sandbox.gfxbin("list out.zip --targets").stdout.trim(), "gfx1100");
    let mut after = unzip(sandbox.read("out.zip"));
    for (name, old) in unzip(sandbox.read("in.zip")) {
        match after.remove(&name) {
            None => assert!(is_dropped(&name), "{name}"),
            Some(new) if is_rewritten(&name) => assert!(new.data.len() < old.data.len() && new.mode == old.mode),
            Some(new) => assert!(new == old && !is_dropped(&name), "{name}"),
        }
    }
    assert!(after.is_empty());
    sandbox.gfxbin("prune in.zip --keep gfx1100 -o again").exits(0);
    assert!(sandbox.read("again/in.zip") == sandbox.read("out.zip"));
}

#[test]
fn a_wheel_gets_its_record_and_version() {
    let sandbox = Sandbox::new().with(WHEEL, wheel_of(files()));
    snapshot!("wheel", sandbox.gfxbin(&format!("prune {WHEEL} --keep gfx1100 --local-version RDNA-3 -o dist")));
    let mut members = unzip(sandbox.read("dist/k-1.0+rdna.3-py3-none-any.whl"));
    let metadata = &members["k-1.0+rdna.3.dist-info/METADATA"].data;
    assert_eq!(metadata, b"Metadata-Version: 2.1\r\nName: k\r\nVersion: 1.0+rdna.3\r\n\r\nVersion: 1.0");
    assert!(members.contains_key("k-1.0+rdna.3.data/scripts/run"));
    assert!(!members.keys().any(|name| name.starts_with("k-1.0.") || name.ends_with(".jws")));

    let record = String::from_utf8(members.remove("k-1.0+rdna.3.dist-info/RECORD").unwrap().data).unwrap();
    let mut expected = vec!["k-1.0+rdna.3.dist-info/RECORD,,".to_owned()];
    for (name, Member { data, .. }) in members.iter().filter(|(name, _)| !name.ends_with('/')) {
        let name = if name.contains(',') { format!("\"{name}\"") } else { name.clone() };
        expected.push(format!("{name},sha256={},{}", URL_SAFE_NO_PAD.encode(Sha256::digest(data)), data.len()));
    }
    let mut lines: Vec<&str> = record.lines().collect();
    lines.sort_unstable();
    expected.sort_unstable();
    assert_eq!(lines, expected);

    sandbox.gfxbin("prune dist/k-1.0+rdna.3-py3-none-any.whl --compress --local-version z -o more").exits(0);
    assert_eq!(sandbox.names("more"), ["k-1.0+rdna.3.z-py3-none-any.whl"]);
}

#[test]
#[cfg(target_os = "linux")]
fn directories_and_tar_files_keep_links_modes_and_dates() {
    let sandbox = tree().with(&format!("tree/{WHEEL}"), wheel_of(files()));
    let long = "a-name-that-needs-an-extended-header".repeat(4);
    let script = format!(
        "cd tree/k; chmod 750 _ops.so hsa; ln _ops.so {long}.so; ln -s _ops.so soft.so; ln -s hsa/gfx90a/k.co to-gfx90a.co
        find .. -exec touch -hd 2001-02-03 {{}} +"
    );
    sandbox.shell(&script).exits(0);
    let describe = |directory: &str| {
        let files = "-type f -printf '%p %m %n %TF\\n' -o -type l -printf '%p %l\\n' -o -printf '%p %m\\n'";
        sandbox.shell(&format!("cd {directory}; find k {files} | sort")).exits(0).stdout
    };
    let before = describe("tree");
    let is_kept = |line: &&str| !is_dropped(line.split(' ').next().unwrap()) || !line.contains('.');
    let expected: Vec<&str> = before.lines().filter(is_kept).collect();

    sandbox.gfxbin("prune tree --keep gfx1100 -o out").exits(0);
    assert_eq!(describe("out").lines().collect::<Vec<_>>(), expected);
    assert_eq!(sandbox.gfxbin("list out --targets").stdout.trim(), "gfx1100");
    for (format, from, to) in [("gnu", "tar", "tar.zst"), ("pax", "tar.gz", "tar.xz"), ("gnu", "tar.xz", "tgz")] {
        sandbox.shell(&format!("tar -caf in.{from} --format={format} --sort=name -C tree k")).exits(0);
        sandbox.gfxbin(&format!("prune in.{from} --keep gfx1100 -o out.{to}")).exits(0);
        sandbox.shell(&format!("mkdir {to}; tar -xpf out.{to} -C {to}; diff -r {to}/k out/k")).exits(0);
        assert_eq!(describe(to).lines().collect::<Vec<_>>(), expected, "{from}");
    }
}

#[test]
fn what_cannot_shrink_stays_and_is_reported() {
    let stubborn = [
        ("k/_ops.so", fixture("sample/libsample.so")),
        ("k/libopenmp.so", fixture("containers/libopenmp.so")),
        ("k/others.hipfb", fixture("bundles/plain.hipfb")),
        ("k/inner.zip", zip_of(&files()[..1])),
    ];
    let sandbox = Sandbox::new().with("in.zip", zip_of(&stubborn));
    let run = |arguments| sandbox.gfxbin(&format!("prune in.zip {arguments} -o out.zip")).exits(0);
    let transcript = ["--keep gfx90a", "--keep gfx942 --allow-empty", "--keep gfx942"].map(|it| run(it).stdout);
    snapshot!("not_shrunk", transcript.join("\n"));
    let after = unzip(sandbox.read("out.zip"));
    for (name, data) in &stubborn[1..] {
        assert!(after[*name].data == *data, "{name}");
    }
}

#[test]
fn refusals_write_nothing() {
    let wrong_hash = patched(fixture("bundles/zstd-v2.hipfb"), 16, b"12345678");
    let sandbox = tree()
        .with(WHEEL, wheel_of(files()))
        .with("damaged.zip", zip_of(&[("k/k.hipfb", wrong_hash)]))
        .with("host.zip", zip_of(&[("k/k.o", fixture("hosts/host-only.o"))]));
    // The index that stays is a link to one that leaves.
    let link =
        "cp -r tree entangled; cd entangled/k/library; ln -sf TensileLibrary_gfx90a.dat TensileLibrary_gfx1100.dat";
    sandbox.shell(link).exits(0);
    let refusals = [
        "k-1.0-py3-none-any.whl --keep gfx1030 -o dist",
        "k-1.0-py3-none-any.whl --keep gfx1100 -o .",
        "k-1.0-py3-none-any.whl --keep gfx1100 --local-version x -o k-1.0-py3-none-linux.whl",
        "damaged.zip --keep gfx90a -o dist",
        "entangled --keep gfx1100 -o dist",
        "host.zip --keep gfx90a -o dist",
        "tree --keep gfx1100 --local-version x -o dist",
        "tree --keep gfx1100 -o tree/slim",
        "tree/k/hsa --keep gfx1100 -o tree/k/lib",
        "tree --keep gfx1030 -o dist",
    ];
    snapshot!("refusals", sandbox.refusals("prune", &refusals));
}
