//! Damaged and lying files: a clear error with its place, exit 2, and nothing written.

use std::process::Stdio;

use crate::{
    binaries::{bundle_of, patched, replaced},
    support::{Sandbox, command, fixture, snapshot, testdata},
};

#[test]
fn each_lie_is_named_with_its_offset() {
    let (plain, v2, v3) =
        (fixture("bundles/plain.hipfb"), fixture("bundles/zstd-v2.hipfb"), fixture("bundles/zstd-v3.hipfb"));
    let object = fixture("objects/kernels-gfx90a.hsaco");
    let note = memchr::memmem::find(&object, b"amdhsa.kernels").unwrap();
    let deep = patched(replaced(object.clone(), b"amdhsa.kernels", b"amdhsa.unknown"), note + 14, &[0x91; 500]);

    // Each of a hundred entries claims as many bytes as the last one has.
    let ids: Vec<String> = (9000..9100).map(|number| format!("gfx{number}")).collect();
    let mut entries: Vec<(&str, &[u8])> = ids.iter().map(|id| (id.as_str(), &[][..])).collect();
    entries.push(("gfx9999", &object));
    let mut shared = bundle_of(&entries);
    for index in 0..ids.len() {
        let size_field = 32 + index * 56 + 8;
        shared = patched(shared, size_field, &(object.len() as u64).to_le_bytes());
    }

    let cases = [
        ("cut-table", plain[..60].to_vec()),
        ("cut-payload", plain[..plain.len() - 1].to_vec()),
        ("entry-count", patched(plain.clone(), 24, &[0xff; 8])),
        ("payload-offset", patched(plain.clone(), 32, &[0xff; 8])),
        ("payload-size", patched(plain.clone(), 40, &[0xff; 8])),
        ("id-length", patched(plain.clone(), 48, &[0xff; 8])),
        ("shared-payload", shared),
        ("trailing-data", [&plain[..], b"junk"].concat()),
        ("cut-header", v3[..20].to_vec()),
        ("cut-stream", v2[..1000].to_vec()),
        ("version", patched(v2.clone(), 4, &[4])),
        ("method", patched(v2.clone(), 6, &[7])),
        ("inflated-size", patched(v2.clone(), 12, &0xffff_fff0_u32.to_le_bytes())),
        ("inflated-limit", patched(v3.clone(), 16, &(1_u64 << 60).to_le_bytes())),
        ("stream", patched(v2.clone(), 24, &[0; 4])),
        ("cut-object", object[..3000].to_vec()),
        ("cut-library", fixture("sample/libsample.so")[..30_000].to_vec()),
        ("nesting", deep),
        ("empty", Vec::new()),
        ("text", b"version https://git-lfs".to_vec()),
    ];
    let mut errors = String::new();
    for (name, bytes) in cases {
        let sandbox = Sandbox::new().with(name, bytes);
        sandbox.gfxbin(&format!("validate {name}")).exits(2);
        sandbox.gfxbin(&format!("unbundle {name} --kernel . -o out")).exits(2);
        assert_eq!(sandbox.names(""), [name]);
        let run = sandbox.gfxbin(&format!("kernels {name}")).exits(2);
        assert_eq!(run.stdout, "");
        errors += &run.stderr;
    }
    snapshot!("errors", errors);
}

#[test]
fn one_bad_file_does_not_hide_the_others() {
    let plain = fixture("bundles/plain.hipfb");
    let sandbox = Sandbox::new().with("d/bad", &plain[..100]).with("d/good", &plain);
    let listing = sandbox.gfxbin("list d missing --format json").exits(2).json();
    assert_eq!(listing["files"].as_array().unwrap().len(), 1);
    assert_eq!(listing["errors"].as_array().unwrap().len(), 2);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output =
        command(&testdata("")).args(["inspect", "objects"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn standard_input_is_an_input() {
    let input = std::fs::File::open(testdata("hosts/libmixed.so")).unwrap();
    let output = command(&testdata("")).args(["list", "--targets", "-"]).stdin(input).output().unwrap();
    assert_eq!(output.stdout, b"gfx90a\ngfx1100\n");
}
