//! Real OpenMP and `--hipstdpar` builds, and real libraries of bitcode.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use gfxbin::{
    bitcode::{Module, Symbol},
    validate::{self, Rule, Summary},
};
use xshell::{Shell, cmd};

use crate::project;

const DEVICE_LIBRARIES: &str = "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode";
/// Each stores the pointers to the offload entries in another way.
const LINKS: &[&[&str]] = &[&[], &["-fuse-ld=lld"], &["-no-pie"], &["-Wl,-z,pack-relative-relocs"], &["-shared"]];

pub fn check(mut bitcode: Vec<PathBuf>) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let shell = project::shell_in(&scratch)?;
    let sources = project::testdata("src/containers");
    openmp(&shell, &sources.join("openmp.c"))?;
    gcc(&shell, &sources.join("gcc.c"))?;
    for path in &mut bitcode {
        *path = std::path::absolute(&path)?;
    }
    if bitcode.is_empty() {
        bitcode = shell.read_dir(DEVICE_LIBRARIES)?;
    }
    bitcode.push(stdpar(&shell, &sources.join("stdpar.cpp"))?);
    let mut symbols = 0;
    for path in &bitcode {
        symbols += compare_symbols(&shell, path).with_context(|| path.display().to_string())?;
    }
    println!("{} files of bitcode: {symbols} symbols agree with llvm-nm", bitcode.len());
    Ok(())
}

/// Fails unless `validate` reads `name` and finds just the faults of `expected`.
fn finds(shell: &Shell, name: &str, expected: &[Rule]) -> Result<Summary> {
    let validation = validate::validate(&[shell.current_dir().join(name)], &Default::default());
    let rules: Vec<Rule> = validation.findings.iter().map(|finding| finding.rule).collect();
    ensure!(rules == expected && validation.inputs.errors.is_empty(), "expected {expected:?}: {validation:?}");
    Ok(validation.summary)
}

fn openmp(shell: &Shell, source: &Path) -> Result<()> {
    let clang = || cmd!(shell, "clang-22 -fopenmp --offload-arch=gfx90a,gfx1100 -nogpulib -O2 -w").quiet();
    let builds: [(&str, &[Rule]); 3] = [
        ("-DMISMATCH", &[Rule::VariableSize]),
        ("-DMISSING", &[Rule::KernelMissing, Rule::VariableMissing]),
        ("-DSOUND", &[]),
    ];
    for (define, expected) in builds {
        clang().args([define, "-fopenmp-extensions", "-fPIC", "-c", "-o", "plain.o"]).arg(source).run()?;
        clang().args(["-r", "plain.o", "-o", "merged.o"]).run()?;
        let mut links: Vec<_> = LINKS.iter().map(|flags| ("plain.o", *flags)).collect();
        links.push(("merged.o", &[]));
        for (object, flags) in links {
            clang().args([object, "-s", "-o", "program"]).args(flags).run()?;
            let summary = finds(shell, "program", expected).with_context(|| format!("{define} {object} {flags:?}"))?;
            ensure!((summary.target_regions, summary.registered_variables) == (2, 3), "{flags:?}: {summary:?}");
        }
        println!("OpenMP with {define}, linked in {} ways: {expected:?}", LINKS.len() + 1);
    }
    // Beside the merged object, one that lacks a target gets an empty image for it.
    let renamed = ["main", "fill", "clear", "table", "weight", "large"].map(|name| format!("-D{name}=other_{name}"));
    let narrow = ["--no-offload-arch=gfx1100", "-fopenmp-extensions", "-fPIC", "-c", "-o", "narrow.o"];
    clang().args(narrow).args(renamed).arg(source).run()?;
    clang().args(["merged.o", "narrow.o", "-o", "program"]).run()?;
    finds(shell, "program", &[Rule::BadEntry]).context("linked for a target that was not compiled")?;
    Ok(())
}

/// GCC has a back end, and a way to pass arguments, of its own.
fn gcc(shell: &Shell, source: &Path) -> Result<()> {
    let offload = ["-foffload=amdgcn-amdhsa", "-foffload-options=amdgcn-amdhsa=-march=gfx906"];
    cmd!(shell, "gcc-12 -O2 -no-pie -fopenmp {offload...} {source} -o program").quiet().run()?;
    let summary = finds(shell, "program", &[]).context("GCC's OpenMP")?;
    ensure!(summary.kernels > 0 && summary.instructions > 0, "{summary:?}");
    println!("OpenMP by GCC: {} kernels pass", summary.kernels);
    Ok(())
}

/// Checks the object of a `--hipstdpar` build, and returns the path of its bitcode.
fn stdpar(shell: &Shell, source: &Path) -> Result<PathBuf> {
    // The driver asks only that the library's header and these directories exist.
    shell.write_file("hipstdpar_lib.hpp", "")?;
    for name in ["thrust", "rocprim"] {
        shell.create_dir(name)?;
    }
    let paths = &["--hipstdpar-path=.", "--hipstdpar-thrust-path=.", "--hipstdpar-prim-path=."];
    let clang = || {
        cmd!(shell, "clang-22 --hipstdpar {paths...} --offload-arch=gfx90a -nogpulib -nogpuinc -O2 -c {source}").quiet()
    };
    clang().args(["-o", "stdpar.o"]).run()?;
    ensure!(finds(shell, "stdpar.o", &[])?.stubs_decoded == 1, "the stub of the --hipstdpar build was not decoded");
    clang().args(["-fgpu-rdc", "--offload-device-only", "-emit-llvm", "-o", "stdpar.bc"]).run()?;
    println!("--hipstdpar: the object validates");
    Ok(shell.current_dir().join("stdpar.bc"))
}

/// Returns how many symbols were compared.
fn compare_symbols(shell: &Shell, path: &Path) -> Result<usize> {
    let bytes = fs::read(path)?;
    let module = Module::parse(&bytes)?;
    let is_exported: fn(&Symbol) -> bool = |symbol| symbol.is_exported();
    let is_undefined: fn(&Symbol) -> bool = |symbol| !symbol.defined && !symbol.is_intrinsic();
    let mut compared = 0;
    for (option, keep) in [("--defined-only", is_exported), ("--undefined-only", is_undefined)] {
        let listed =
            cmd!(shell, "llvm-nm-22 --quiet --extern-only --format=just-symbols {option} {path}").quiet().read()?;
        let theirs: BTreeSet<&str> = listed.lines().collect();
        let ours = module.symbols.iter().filter(|symbol| keep(symbol)).map(|symbol| str::from_utf8(symbol.name));
        let ours = ours.collect::<Result<BTreeSet<_>, _>>()?;
        ensure!(
            ours == theirs,
            "{option}: only one lists {:?}",
            ours.symmetric_difference(&theirs).collect::<Vec<_>>()
        );
        compared += ours.len();
    }
    Ok(compared)
}
