//! The search for needed libraries, compared with this machine's own dynamic linker.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::{fs, path::PathBuf, process::Command};

use gfxbin::{Inputs, input::Dependencies};

use crate::support::{Run, Sandbox};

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
    Run::of(Command::new("sh").args(["-ec", SETUP]).current_dir(&root)).exits(0);
    let ours = |paths: Vec<PathBuf>| -> Vec<PathBuf> {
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
        let expected = ours(trace.split_whitespace().filter(|word| word.starts_with('/')).map(PathBuf::from).collect());
        let inputs =
            Inputs { environment: [(variable, value)].into_iter().collect(), ..(&[root.join(program)]).into() };
        let Dependencies { found, missing } = Dependencies::of(&inputs);
        assert_eq!((&ours(found), expected.len()), (&expected, count), "{program} with {variable}={value}");
        assert_eq!(missing.contains("libk.so"), trace.contains("libk.so => not found"), "{program}");
    }
}
