//! Writing files: nothing that the user had is lost.
#![cfg(unix)]

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use crate::support::{Sandbox, fixture};

fn sandbox() -> Sandbox {
    Sandbox::new()
        .with("a.hsaco", fixture("objects/kernels-gfx90a.hsaco"))
        .with("in.so", fixture("sample/libsample.so"))
}

#[test]
fn an_input_is_never_written_to_however_it_is_named() {
    let sandbox = sandbox();
    symlink("in.so", sandbox.path("link.so")).unwrap();
    for line in [
        "$0 bundle file://$PWD/a.hsaco -o a.hsaco",
        "$0 bundle gfx90a=- -o ./a.hsaco < a.hsaco",
        "$0 bundle a.hsaco -o - >> a.hsaco",
        "$0 embed file://a.hsaco -o a.hsaco",
        "$0 prune - --keep gfx90a -o in.so < in.so",
        "$0 prune - --keep gfx90a -o link.so < in.so",
        "$0 prune in.so --keep gfx90a -o /dev/fd/3 3>> in.so",
        "$0 unbundle a.hsaco -o - >> a.hsaco",
    ] {
        assert!(sandbox.shell(line).exits(2).stderr.contains("also an input"), "{line}");
    }
    assert!(sandbox.read("a.hsaco") == fixture("objects/kernels-gfx90a.hsaco"));
    assert!(sandbox.read("in.so") == fixture("sample/libsample.so"));
}

#[test]
fn an_open_descriptor_is_added_to() {
    let sandbox = sandbox();
    sandbox.gfxbin("bundle a.hsaco -o k").exits(0);
    for redirection in ["/dev/stdout >> log", "/dev/stderr 2>> log", "/dev/fd/3 3>> log"] {
        sandbox.shell(&format!("echo kept > log; $0 bundle a.hsaco -o {redirection}")).exits(0);
        assert!(sandbox.read("log") == [b"kept\n", &*sandbox.read("k")].concat(), "{redirection}");
    }
}

#[test]
fn a_file_that_is_replaced_keeps_its_permissions() {
    for (command, output) in [
        ("bundle a.hsaco -o k", "k"),
        ("prune in.so --keep gfx90a -o k", "k"),
        ("unbundle a.hsaco -o .", "a.gfx90a.hsaco"),
    ] {
        let sandbox = sandbox().with(output, "private");
        fs::set_permissions(sandbox.path(output), Permissions::from_mode(0o600)).unwrap();
        sandbox.gfxbin(command).exits(0);
        let written = fs::metadata(sandbox.path(output)).unwrap();
        assert!(written.len() > 1000 && written.permissions().mode() & 0o777 == 0o600, "{command}");
    }
}

#[test]
fn a_link_to_a_file_that_is_yet_to_be_made_stays() {
    let sandbox = sandbox();
    symlink("real", sandbox.path("k")).unwrap();
    sandbox.gfxbin("bundle a.hsaco -o k").exits(0);
    assert!(sandbox.path("k").is_symlink() && sandbox.path("real").is_file());
}

#[test]
fn a_limit_on_file_size_is_an_error_and_leaves_nothing() {
    let sandbox = sandbox();
    for command in ["bundle a.hsaco -o k", "unbundle in.so -o out/deep"] {
        assert!(sandbox.shell(&format!("ulimit -f 1; exec $0 {command}")).exits(2).stderr.contains("too large"));
        assert_eq!(sandbox.names(""), ["a.hsaco", "in.so"]);
    }
}

#[test]
fn unbundle_sends_one_payload_to_standard_output_and_refuses_more() {
    let sandbox = sandbox();
    assert!(sandbox.gfxbin("unbundle in.so -o -").exits(2).stderr.contains("standard output takes one"));
    sandbox.shell("$0 bundle a.hsaco -o - | $0 unbundle - -o - > copy").exits(0);
    assert!(sandbox.read("copy") == sandbox.read("a.hsaco"));
    assert_eq!(sandbox.names(""), ["a.hsaco", "copy", "in.so"]);
}
