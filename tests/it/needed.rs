//! The search for needed libraries, compared with this machine's own dynamic linker.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::{fs, path::PathBuf, process::Command};

use gfxbin::{Inputs, input::Dependencies};
use object::{Object, ObjectSection};

use crate::{
    binaries::patched,
    support::{Run, Sandbox, fixture},
};

const SETUP: &str = r"
    mkdir real farm other bin wrong; echo 'int x;' > x.c; echo 'int main() {}' > main.c
    library() { out=$1; shift; cc -shared x.c -o $out -Wl,--no-as-needed,-soname,${out##*/} $@; }
    program() { out=$1; shift; cc main.c -o $out -Wl,--no-as-needed,--allow-shlib-undefined,-rpath-link,real $@; }
    library real/libk.so; cp real/libk.so farm; cp real/libk.so other; cp real/libk.so .
    library real/libmid.so -Lreal -lk '-Wl,-rpath,$ORIGIN'; ln -s ../real/libmid.so farm
    library real/libbare.so -Lreal -lk
    program linked -Lreal -lmid '-Wl,-rpath,$ORIGIN/farm'; ln -s ../linked bin
    program inherits -Lreal -lbare '-Wl,--disable-new-dtags,-rpath,${ORIGIN}/real'
    program runpath -Lreal -lbare '-Wl,--enable-new-dtags,-rpath,$ORIGIN/real'
    program plain -Lreal -lk
    cp real/libk.so wrong; printf '\026' | dd of=wrong/libk.so bs=1 seek=18 conv=notrunc status=none";

#[test]
fn libraries_are_found_where_the_dynamic_linker_finds_them() {
    let sandbox = Sandbox::new();
    let root = fs::canonicalize(sandbox.path("")).unwrap();
    sandbox.shell(SETUP).exits(0);
    let in_sandbox = |paths: Vec<PathBuf>| -> Vec<PathBuf> {
        paths.into_iter().map(|path| fs::canonicalize(path).unwrap()).filter(|path| path.starts_with(&root)).collect()
    };
    for (program, variable, value, count) in [
        ("linked", "UNUSED", "", 2),
        ("bin/linked", "UNUSED", "", 2),
        ("inherits", "LD_LIBRARY_PATH", "$ORIGIN/other", 2),
        ("runpath", "UNUSED", "", 1),
        ("runpath", "LD_LIBRARY_PATH", "/nowhere;$ORIGIN/wrong;$ORIGIN/other", 2),
        ("linked", "LD_PRELOAD", "$ORIGIN/other/libk.so", 2),
        ("plain", "LD_LIBRARY_PATH", "", 0),
    ] {
        let mut traced = Command::new(root.join(program));
        traced.env_clear().env("LD_TRACE_LOADED_OBJECTS", "1").env(variable, value).current_dir(&root);
        let trace = Run::of(&mut traced).stdout;
        let expected =
            in_sandbox(trace.split_whitespace().filter(|word| word.starts_with('/')).map(PathBuf::from).collect());
        let inputs =
            Inputs { environment: [(variable, value)].into_iter().collect(), ..(&[root.join(program)]).into() };
        let Dependencies { found, missing, unreadable } = Dependencies::of(&inputs);
        assert_eq!((&in_sandbox(found), expected.len()), (&expected, count), "{program} with {variable}={value}");
        assert!(unreadable.is_empty(), "{unreadable:?}");
        assert_eq!(missing.contains("libk.so"), trace.contains("libk.so => not found"), "{program}");
    }
}

#[test]
fn a_list_of_needed_libraries_that_cannot_be_read_is_a_caveat() {
    let mut sandbox = Sandbox::new().with("kernels.so", fixture("sample/libsample.so"));
    sandbox.shell(SETUP).exits(0);
    let caveats = |sandbox: &Sandbox| {
        let explanation = sandbox.gfxbin("explain kernels.so inherits --gpu gfx90a --format json").exits(0).json();
        explanation["caveats"].to_string()
    };
    assert!(!caveats(&sandbox).contains("cannot be read"));

    for name in ["real/libbare.so", "inherits"] {
        let data = sandbox.read(name);
        let file = object::File::parse(&*data).unwrap();
        let (dynamic, _) = file.section_by_name(".dynamic").unwrap().file_range().unwrap();
        // The first row is a `DT_NEEDED`, whose name now lies outside the file.
        sandbox = sandbox.with(name, patched(data.clone(), usize::try_from(dynamic).unwrap() + 8, &[0x7f; 8]));
        let caveats = caveats(&sandbox);
        assert!(caveats.contains("needed libraries cannot be read") && caveats.contains(name), "{caveats}");
    }
}
