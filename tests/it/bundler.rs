//! `gfxbin-bundler`, where it must differ from LLVM's tool or cannot be compared with it. `cargo xtask differential` has the rest.

use std::process::Command;

use crate::{
    binaries::{bundle_of, patched, utf16},
    support::{Run, Sandbox, fixture, snapshot},
};

const HOST: &str = "host-x86_64-unknown-linux-gnu";
const GPU: &str = "hip-amdgcn-amd-amdhsa-";

fn command(sandbox: &Sandbox, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gfxbin-bundler"));
    let arguments = arguments.replace("HOST", HOST).replace("GPU", GPU);
    command.current_dir(sandbox.path("")).args(arguments.split_whitespace());
    command
}

/// Runs the bundler. In the arguments, `HOST` stands for a host ID, and `GPU` for what comes before `-gfx906`.
fn bundler(sandbox: &Sandbox, arguments: &str) -> Run {
    let mut run = Run::of(&mut command(sandbox, arguments));
    run.stderr = run.stderr.replace(env!("CARGO_BIN_EXE_gfxbin-bundler"), "gfxbin-bundler");
    run
}

fn with_code_objects() -> Sandbox {
    Sandbox::new()
        .with("a", fixture("objects/kernels-gfx90a.hsaco"))
        .with("b", fixture("objects/kernels-gfx1100.hsaco"))
}

const FAT_BINARY: &str = "-type=o -bundle-align=4096 -input=/dev/null -input=a -input=b -output=fat \
    -targets=HOST,hipv4-amdgcn-amd-amdhsa--gfx90a,hipv4-amdgcn-amd-amdhsa--gfx1100";

#[test]
fn a_fat_binary_is_llvms_byte_for_byte() {
    let sandbox = with_code_objects();
    bundler(&sandbox, FAT_BINARY).exits(0);
    assert_eq!(sandbox.read("fat"), fixture("bundles/plain.hipfb"));
}

#[test]
fn the_environment_sets_defaults_and_the_header_is_version_2() {
    let sandbox = with_code_objects();
    let start = |variables: &[(&str, &str)], option: &str| {
        Run::of(command(&sandbox, &format!("{FAT_BINARY} {option}")).envs(variables.iter().copied())).exits(0);
        sandbox.read("fat")[..5].to_vec()
    };
    let compress = ("OFFLOAD_BUNDLER_COMPRESS", "1");
    assert_eq!(start(&[], "--compress"), b"CCOB\x02");
    assert_eq!(start(&[compress, ("COMPRESSED_BUNDLE_FORMAT_VERSION", "3")], ""), b"CCOB\x03");
    assert_eq!(start(&[compress], "-compress=0"), b"__CLA");
    assert_eq!(start(&[compress, ("OFFLOAD_BUNDLER_IGNORE_ENV_VAR", "1")], ""), b"__CLA");
}

#[test]
fn a_bad_variable_only_warns() {
    let variables = [("OFFLOAD_BUNDLER_COMPRESSION_LEVEL", "x"), ("COMPRESSED_BUNDLE_FORMAT_VERSION", "1")];
    assert_eq!(
        Run::of(command(&with_code_objects(), FAT_BINARY).envs(variables)).exits(0).stderr,
        "Warning: Invalid value for OFFLOAD_BUNDLER_COMPRESSION_LEVEL: x. Ignoring it.\n\
         Warning: Invalid value for COMPRESSED_BUNDLE_FORMAT_VERSION: 1. Valid values are 2 or 3. Using default version 2.\n"
    );
}

#[test]
fn a_response_file_is_read_however_it_was_saved() {
    let clean = FAT_BINARY.replace("HOST", HOST).replace(' ', "\n").replace("=fat", "='fat é'");
    let marked = format!("\u{feff}{clean}");
    let forms: [Vec<u8>; 7] = [
        clean.clone().into(),
        clean.replace('\n', "\r\n").into(),
        format!("\n {} \n\n", clean.replace('\n', " \t\n  ")).into(),
        clean.replace("'fat é'", "fat\\ é").into(),
        utf16(&clean),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ];
    for form in forms {
        let sandbox = with_code_objects().with("inner", form).with("outer", "@inner\r\n");
        bundler(&sandbox, "@outer").exits(0);
        assert_eq!(sandbox.read("fat é"), fixture("bundles/plain.hipfb"));
    }
    let latin = Sandbox::new().with("arguments", b"-output=\xe9");
    assert!(bundler(&latin, "@arguments").exits(1).stderr.contains("'@arguments': it is neither UTF-8 nor UTF-16"));
}

#[test]
fn a_dash_is_a_standard_stream() {
    let sandbox = Sandbox::new().with("device", "int x;");
    let piped = |arguments: &str, input: &str| {
        let input = std::fs::File::open(sandbox.path(input)).unwrap();
        let arguments = format!("-type=hipi -targets=GPU-gfx906 -input=- -output=- {arguments}");
        Run::of(command(&sandbox, &arguments).stdin(input)).exits(0).stdout
    };
    std::fs::write(sandbox.path("fat"), piped("", "device")).unwrap();
    assert_eq!(piped("-unbundle", "fat"), "int x;");
}

#[test]
fn old_spellings_and_unknown_processors_keep_their_targets() {
    let sandbox = with_code_objects();
    let targets =
        "-targets=host-x86_64-unknown-linux,GPUgfx940,GPU-gfx941,GPU-gfx9999,hip-amdgpu9.0a-amd-amdhsa--gfx90a";
    bundler(&sandbox, &format!("-type=bc {targets} -inputs=/dev/null,a,b,a,b -output=fat")).exits(0);
    snapshot!("ids", bundler(&sandbox, "-type=bc -list -input=fat").exits(0));
    bundler(&sandbox, "-type=bc -unbundle -targets=GPU-gfx940,GPU-gfx90a -input=fat -outputs=x,y").exits(0);
    assert_eq!((sandbox.read("x"), sandbox.read("y")), (sandbox.read("a"), sandbox.read("b")));
    bundler(&sandbox, "-type=bc -unbundle -targets=GPU-gfx9998 -input=fat -output=x").exits(1);
}

#[test]
fn the_closest_entry_wins_in_any_order() {
    let entries = [("gfx906", &b"any"[..]), ("gfx906:xnack+", b"on"), ("gfx906:sramecc+:xnack+", b"both")];
    for entries in [entries, [entries[2], entries[1], entries[0]]] {
        let sandbox = Sandbox::new().with("fat", bundle_of(&entries));
        for (request, payload) in
            [(":xnack+", "on"), (":xnack-", "any"), (":xnack+:sramecc+", "both"), (":sramecc-:xnack+", "on")]
        {
            let run =
                bundler(&sandbox, &format!("-type=o -unbundle -targets=GPU-gfx906{request} -input=fat -output=-"));
            assert_eq!(run.exits(0).stdout, payload);
        }
    }
}

#[test]
fn concatenated_bundles_are_all_read() {
    let joined =
        [fixture("bundles/zstd-v3.hipfb"), vec![0; 5], bundle_of(&[("gfx906", b"last"), ("gfx90a", b"again")])];
    let sandbox = Sandbox::new().with("fat", joined.concat());
    assert_eq!(bundler(&sandbox, "-type=o -list -input=fat").exits(0).stdout.lines().count(), 5);
    let run = bundler(&sandbox, "-type=o -unbundle -targets=GPU-gfx906,GPU-gfx90a -input=fat -outputs=x,y").exits(0);
    assert_eq!((sandbox.read("x"), sandbox.read("y")), (b"last".into(), fixture("objects/kernels-gfx90a.hsaco")));
    assert!(run.stderr.contains("2 bundles hold"));
}

#[test]
fn objects_go_in_and_come_out_again() {
    for host in ["hosts/host-only.o", "hosts/vector.obj", "hosts/libs390x.so"] {
        let sandbox = with_code_objects().with("host", fixture(host)).with("zero", [0]);
        let targets = "-type=o -targets=GPU-gfx90a,HOST,GPU-gfx906";
        bundler(&sandbox, &format!("{targets} -inputs=a,host,zero -output=fat")).exits(0);
        bundler(&sandbox, &format!("{targets} -unbundle -input=fat -outputs=x,lean,z")).exits(0);
        assert_eq!((sandbox.read("x"), sandbox.read("z")), (sandbox.read("a"), vec![0]));
        let sections = |name: &str| {
            let bytes = sandbox.read(name);
            let sections = gfxbin::host::HostFile::parse(&bytes).unwrap().sections;
            let kept = sections.iter().filter(|section| !section.name.ends_with("strtab"));
            kept.map(|section| (section.name.to_owned(), section.data.to_vec())).collect::<Vec<_>>()
        };
        assert_eq!(sections("lean"), sections("host"), "{host}");
    }
}

#[test]
fn the_host_of_a_merged_object_still_links() {
    let sandbox = Sandbox::new().with("fat.o", fixture("containers/rdc-merged.o"));
    bundler(&sandbox, "-type=o -unbundle -targets=host-x86_64-pc-linux-gnu -input=fat.o -output=host.o").exits(0);
    assert_eq!(bundler(&sandbox, "-type=o -list -input=host.o").exits(0).stdout, "");
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        sandbox.shell("cc -r host.o -o again.o").exits(0);
    }
}

#[test]
fn an_archive_gives_the_entries_of_every_member() {
    let (old, new) = (fixture("containers/rdc-15.o"), fixture("containers/rdc.obj"));
    let archive = gfxbin::host::write_archive(&[("old.o", &old), ("odd.txt", b"odd"), ("new.obj", &new)]).unwrap();
    let sandbox = Sandbox::new().with("lib.a", archive.to_vec());
    bundler(&sandbox, "-type=a -unbundle -targets=GPU-gfx90a -input=lib.a -output=out.a").exits(0);
    snapshot!("archive", sandbox.gfxbin("list out.a --entries").exits(0));
}

#[test]
fn a_failure_says_why_and_writes_nothing() {
    let (plain, packed) = (fixture("bundles/plain.hipfb"), fixture("bundles/zstd-v3.hipfb"));
    let sandbox = Sandbox::new()
        .with("plain", &plain)
        .with("cut", &plain[..plain.len() - 1])
        .with("hash", patched(packed.clone(), 24, &[0]))
        .with("method", patched(packed.clone(), 6, &[9]))
        .with("short", &packed[..10])
        .with("text", &fixture("containers/vector.hipi")[..500])
        .with("loop", "@loop");
    let before = sandbox.names("");
    let unbundle = |input: &str| format!("-type=o -unbundle -targets=GPU-gfx90a -output=x -input={input}");
    let mut errors = String::new();
    for arguments in [
        &unbundle("cut"),
        &unbundle("hash"),
        &unbundle("method"),
        &unbundle("short"),
        &unbundle("text -type=hipi"),
        &unbundle("missing"),
        &unbundle("plain -targets=GPU-gfx942 -output=y"),
        &unbundle("plain -targets=GPU-gfx1100 -output=no/y"),
        "-type=o -targets=GPUgfx906,GPU-gfx906 -inputs=plain,plain -output=x",
        "-type=o -targets=GPU-gfx906 -input=plain -output=x -bundle-align=0",
        "@loop",
    ] {
        errors += &bundler(&sandbox, arguments).exits(1).stderr;
    }
    snapshot!("errors", errors);
    assert_eq!(sandbox.names(""), before);
    bundler(&sandbox, &unbundle("hash -no-verify")).exits(0);
    assert!(bundler(&sandbox, "-type=o -list -input=hash -verbose").exits(0).stderr.ends_with("Hashes match: No\n"));
}
