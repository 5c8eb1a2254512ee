//! `gfxbin embed`. `cargo xtask embed` has the other compilers, linkers and hosts.

use std::process::Command;

use gfxbin::embed::Host;
use object::{Architecture, BinaryFormat, Object, ObjectSection, ObjectSymbol};

use crate::{
    binaries::{bundle_of, replaced},
    support::{Run, Sandbox, fixture, snapshot, testdata},
};

const EMBED: &str = "embed a.hsaco b.hsaco -o demo.o";
const WITH_C: &str = "--header demo.h --source demo.c";

fn code_objects() -> Sandbox {
    Sandbox::new().with("a.hsaco", fixture("embed/gfx90a.hsaco")).with("b.hsaco", fixture("embed/gfx1100.hsaco"))
}

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8_lossy(&sandbox.read(name)).into_owned()
}

fn cc(sandbox: &Sandbox) -> Command {
    let mut command = Command::new("cc");
    command.current_dir(sandbox.path("")).args(["-O2", "-Wall", "-Werror", "-I."]);
    command
}

#[test]
fn the_report_header_and_source() {
    let sandbox = code_objects();
    snapshot!("report", sandbox.gfxbin(&format!("{EMBED} --host x86_64-linux {WITH_C}")).exits(0));
    snapshot!("header", text(&sandbox, "demo.h"));
    let sandbox = sandbox.with("cl.hsaco", fixture("objects/arguments-gfx942.hsaco"));
    sandbox.gfxbin(&format!("embed cl.hsaco -o cl.o {WITH_C}")).exits(0);
    snapshot!("source", text(&sandbox, "demo.c"));
    sandbox.gfxbin("embed cl.hsaco -o cl.o --header cl.h").exits(0);
    snapshot!("named_arguments", text(&sandbox, "cl.h").split_once("/* The bundle").unwrap().1);
}

#[test]
fn each_host_gets_the_bundle_and_a_wrapper_that_points_at_it() {
    let sandbox = code_objects();
    sandbox.gfxbin("bundle a.hsaco b.hsaco -o k.hipfb").exits(0);
    for (host, format, architecture) in [
        ("x86_64-unknown-linux-gnu", BinaryFormat::Elf, Architecture::X86_64),
        ("ARM64", BinaryFormat::Elf, Architecture::Aarch64),
        ("x86_64-pc-windows-msvc", BinaryFormat::Coff, Architecture::X86_64),
    ] {
        sandbox.gfxbin(&format!("{EMBED} --host {host} --symbol my.code")).exits(0);
        let bytes = sandbox.read("demo.o");
        let object = object::File::parse(&*bytes).unwrap();
        assert_eq!((object.format(), object.architecture()), (format, architecture));
        let section = |symbol| {
            let symbol = object.symbol_by_name(symbol).filter(|symbol| symbol.is_global()).unwrap();
            object.section_by_index(symbol.section_index().unwrap()).unwrap()
        };
        let bundle = section("my.code");
        assert_eq!((bundle.name(), bundle.align()), (Ok(".hip_fatbin"), 4096));
        assert_eq!(bundle.data().unwrap(), sandbox.read("k.hipfb"));
        assert_eq!(section("my.code_wrapper").name(), Ok(".hipFatBinSegment"));
        let pointees: Vec<_> = gfxbin::launch::wrappers(&bytes).unwrap().iter().map(|it| it.pointee_offset()).collect();
        assert_eq!(pointees, [Some(bundle.file_range().unwrap().0)]);
        sandbox.gfxbin("validate demo.o --deny warnings").exits(0);
        sandbox.gfxbin("prune demo.o --keep gfx90a -o pruned.o").exits(0);
    }
    for other in ["aarch64-pc-windows-msvc", "x86_64-apple-darwin", "x86_64-linux-gnux32", "riscv64-linux", ""] {
        assert!(other.parse::<Host>().is_err(), "{other}");
    }
}

#[test]
fn a_bundle_is_embedded_as_its_code_objects_are() {
    let sandbox = code_objects();
    for flag in ["", "--compress"] {
        sandbox.gfxbin(&format!("bundle a.hsaco b.hsaco -o k.hipfb {flag}")).exits(0);
        sandbox.gfxbin(&format!("{EMBED} {flag}")).exits(0);
        let run = sandbox.gfxbin("embed k.hipfb -o other.o --symbol demo_fatbin --format json").exits(0);
        assert_eq!(run.json()["compression"].is_null(), flag.is_empty());
        assert!(sandbox.read("demo.o") == sandbox.read("other.o"));
    }
    assert_eq!(sandbox.gfxbin("embed a.hsaco -o 3d-fft.o --format json").json()["symbol"], "hip_3d_fft_fatbin");
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[test]
fn the_linked_program_makes_the_calls_that_clangs_does() {
    let sandbox = code_objects();
    sandbox.gfxbin(&format!("{EMBED} {WITH_C}")).exits(0);
    let link = || {
        let sources = ["src/embed/launch.c", "src/standin.c"].map(testdata);
        Run::of(cc(&sandbox).args(sources).args(["demo.c", "demo.o", "-o", "demo"])).exits(0)
    };
    assert_eq!(link().stderr, "");
    let printed = Run::of(Command::new(sandbox.path("demo")).env("STANDIN_SAVE", sandbox.path(""))).exits(0).stdout;
    // Kernels and variables may be registered in any order, and the first line shows the bundle, which differs.
    let calls = |text: &str| {
        let (mut registrations, launches): (Vec<_>, Vec<_>) =
            text.lines().skip(1).map(str::to_owned).partition(|line| line.starts_with(['k', 'v']));
        registrations.sort();
        [registrations, launches]
    };
    assert_eq!(calls(&printed), calls(&String::from_utf8(fixture("embed/calls.txt")).unwrap()));
    sandbox.gfxbin("bundle a.hsaco b.hsaco -o k.hipfb").exits(0);
    assert!(sandbox.read("0.bundle") == sandbox.read("k.hipfb"));
}

#[test]
fn names_from_the_file_never_become_code() {
    let hostile = replaced(fixture("embed/gfx90a.hsaco"), b"untyped", b"*/\"\n??/");
    let sandbox = Sandbox::new().with("a.hsaco", replaced(hostile, b"_Z4idlev", "\\é/*#if".as_bytes()));
    sandbox.gfxbin(&format!("embed a.hsaco -o demo.o {WITH_C}")).exits(0);
    Run::of(cc(&sandbox).args(["-std=c11", "-pedantic", "-c", "demo.c", "-o", "launch.o"])).exits(0);
    assert!(memchr::memmem::find(&sandbox.read("launch.o"), b"*/\"\n??/\0").is_some());
}

#[test]
fn a_kernel_that_some_targets_lack_says_so() {
    let sandbox = code_objects().with("c.hsaco", fixture("objects/arguments-gfx942.hsaco"));
    sandbox.gfxbin("embed a.hsaco c.hsaco -o demo.o --header demo.h").exits(0);
    assert!(text(&sandbox, "demo.h").contains("/* every_key, only for gfx942 */"));
}

#[test]
fn refusals_write_nothing() {
    let sandbox = code_objects()
        .with("mislabelled.hipfb", bundle_of(&[("gfx942", &fixture("embed/gfx90a.hsaco"))]))
        .with("empty.hipfb", bundle_of(&[("host-x86_64-unknown-linux-gnu", b"")]))
        .with_fixtures(&[
            "embed/managed.hsaco",
            "embed/other-arguments.hsaco",
            "objects/unlinked-gfx1030.o",
            "objects/v2-gfx906.hsaco",
            "containers/vector-gfx90a.bc",
        ]);
    let refusals = [
        "a.hsaco other-arguments.hsaco -o k.o --header k.h",
        "a.hsaco a.hsaco -o k.o",
        "unlinked-gfx1030.o -o k.o",
        "vector-gfx90a.bc -o k.o",
        "v2-gfx906.hsaco -o k.o --header k.h",
        "managed.hsaco -o k.o --header k.h --source k.c",
        "mislabelled.hipfb absent.hsaco -o k.o",
        "empty.hipfb -o k.o",
        "a.hsaco -o k.o --symbol a.b --header k.h",
        "a.hsaco -o k.o --symbol a@b",
        "a.hsaco -o k.o --header ./k.o",
        "a.hsaco -o k.o --header a.hsaco",
        "a.hsaco -o absent/k.o --header k.h --source k.c",
    ];
    snapshot!("refusals", sandbox.refusals("embed", &refusals));
}
