//! Links HIP objects for any host, with no system libraries: the results are read, not run.

use std::{ffi::OsStr, path::Path};

use anyhow::Result;
use xshell::{Shell, cmd};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    X86,
    Windows,
    AArch64,
    PowerPc,
}

impl Host {
    /// The compiler's flags for a shared library.
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::X86 => &["--target=x86_64-linux-gnu", "-fPIC"],
            Self::Windows => &["--target=x86_64-pc-windows-msvc"],
            Self::AArch64 => &["--target=aarch64-linux-gnu", "-fPIC"],
            Self::PowerPc => &["--target=powerpc64le-linux-gnu", "-fPIC"],
        }
    }
}

/// The names that `object` needs from elsewhere.
fn undefined(shell: &Shell, version: &str, object: &Path) -> Result<Vec<String>> {
    let names = cmd!(shell, "llvm-nm-{version} --undefined-only --just-symbol-name {object}").quiet().read()?;
    Ok(names.lines().map(str::to_owned).collect())
}

/// Links a shared library or a DLL. `-s` in `flags` strips it; the others go to the linker, and may be more objects.
pub fn library(shell: &Shell, version: u32, host: Host, object: &Path, flags: &[&str], output: &Path) -> Result<()> {
    let version = version.to_string();
    if host != Host::Windows {
        let page = "max-page-size=4096";
        return Ok(cmd!(shell, "ld.lld-{version} -shared --eh-frame-hdr -z {page} {flags...} {object} -o {output}")
            .quiet()
            .run()?);
    }
    // Whatever the object needs is imported. The linker makes up a slot for data as it does a thunk for code.
    let (exports, imports) = (object.with_extension("def"), object.with_extension("lib"));
    let names = undefined(shell, &version, object)?.join("\n");
    shell.write_file(&exports, format!("LIBRARY amdhip64.dll\nEXPORTS\n{names}\n"))?;
    cmd!(shell, "llvm-dlltool-{version} -m i386:x86-64 -d {exports} -l {imports}").quiet().run()?;
    let debug = (!flags.contains(&"-s") && !flags.contains(&"/debug")).then_some("/debug:dwarf");
    let objects = flags.iter().filter(|flag| !flag.starts_with('-'));
    let options = "/dll /noentry /nodefaultlib /noimplib /brepro /opt:noref /ignore:longsections".split(' ');
    let output = [OsStr::new("/out:"), output.as_os_str()].join(OsStr::new(""));
    Ok(cmd!(shell, "lld-link-{version} {options...} {debug...} {object} {objects...} {imports} {output}")
        .quiet()
        .run()?)
}

/// Links an ELF program at a fixed address, against a library that has only the names that it needs.
pub fn program(shell: &Shell, version: u32, host: Host, object: &Path, flags: &[&str], output: &Path) -> Result<()> {
    let version = version.to_string();
    let (source, runtime) = (object.with_extension("c"), object.with_extension("so"));
    let names = undefined(shell, &version, object)?;
    shell.write_file(&source, names.iter().map(|name| format!("void {name}(void) {{}}\n")).collect::<String>())?;
    let target = host.flags();
    cmd!(shell, "clang-{version} {target...} -w -fno-builtin -nostdlib -shared -fuse-ld=lld {source} -o {runtime}")
        .quiet()
        .run()?;
    Ok(cmd!(shell, "ld.lld-{version} --entry=0 --eh-frame-hdr {flags...} {object} {runtime} -o {output}")
        .quiet()
        .run()?)
}
