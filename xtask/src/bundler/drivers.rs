//! Builds HIP code with the real drivers, once with their own bundler and once with ours, and compares what comes out.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gfxbin::{
    Artifact,
    artifact::Selection,
    validate::{self, Options},
};
use rayon::prelude::*;
use xshell::{Cmd, Shell, cmd};

use crate::project;

/// A name, the drivers that can do it, and the steps. They leave their result in the file `result`.
type Scenario = (&'static str, &'static [&'static str], fn(&Build) -> Result<()>);

const ALL: &[&str] = &["clang-15", "clang-19", "clang-22"];
const WITH_HIPCC: &[&str] = &["clang-15", "clang-19", "clang-22", "hipcc"];
const RECENT: &[&str] = &["clang-19", "clang-22"];

const SCENARIOS: &[Scenario] = &[
    ("plain", WITH_HIPCC, |build| build.library(&[])),
    ("--offload-compress", RECENT, |build| build.library(&["--offload-compress"])),
    ("-save-temps", ALL, |build| build.library(&["-save-temps"])),
    ("-fgpu-rdc", WITH_HIPCC, |build| build.relocatable(&[], &["matrix.o"])),
    ("-fgpu-rdc with an archive", ALL, |build| build.relocatable(&[], &["-L.", "-lmatrix"])),
    ("-E", ALL, |build| Ok(build.compile("vector", "result").args(["-E", "-P"]).run()?)),
    ("-E, then compiled", ALL, Build::preprocessed),
    ("the new driver", RECENT, |build| build.relocatable(&["--offload-new-driver"], &["matrix.o"])),
];

pub fn run() -> Result<()> {
    let bundler = project::program("gfxbin-bundler")?;
    let mut jobs = Vec::new();
    for &(name, drivers, steps) in SCENARIOS {
        for &driver in drivers {
            jobs.push((name, driver, steps));
        }
    }
    jobs.into_par_iter().try_for_each(|(name, driver, steps)| {
        let calls = compare(&bundler, driver, steps).with_context(|| format!("{driver}, {name}"))?;
        println!("{driver}, {name}: the same device code, through {}", gfxbin::words::count(calls, "call"));
        Ok(())
    })
}

fn compare(bundler: &Path, driver: &'static str, steps: fn(&Build) -> Result<()>) -> Result<usize> {
    let (ours, theirs) = (Build::new(driver, Some(bundler))?, Build::new(driver, None)?);
    for side in [&ours, &theirs] {
        steps(side)?;
    }
    let code = ours.device_code()?;
    ensure!(code.len() >= 2 && code == theirs.device_code()?, "the device code differs from that of LLVM's bundler");
    let validation = validate::validate(&[ours.result()], &Options::default());
    ensure!(validation.passed(), "the result does not validate: {:?}", validation.findings);
    Ok(ours.shell.read_file("calls").context("the driver never called our bundler")?.lines().count())
}

struct Build {
    shell: Shell,
    driver: &'static str,
    directory: tempfile::TempDir,
}

impl Build {
    fn new(driver: &'static str, bundler: Option<&Path>) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let shell = project::shell_in(&directory)?;
        let tools = shell.create_dir("tools")?;
        let llvm = format!("/usr/lib/llvm-{}/bin", driver.strip_prefix("clang-").unwrap_or("15"));
        shell.set_var("PATH", format!("{llvm}:{}", shell.var("PATH")?));
        if let Some(bundler) = bundler {
            let calls = directory.path().join("calls");
            shell.write_file(
                "clang-offload-bundler",
                format!("#!/bin/sh\necho >>{calls:?}\nexec {bundler:?} \"$@\"\n"),
            )?;
            // The new driver's linker looks for the bundler beside its own real path, so it is copied too.
            cmd!(shell, "install clang-offload-bundler {llvm}/clang-linker-wrapper {tools}").quiet().run()?;
        }
        Ok(Self { shell, driver, directory })
    }

    fn driver(&self) -> Cmd<'_> {
        let (driver, tools) = (self.driver, self.directory.path().join("tools"));
        let flags = "--offload-arch=gfx90a:xnack- --offload-arch=gfx1030 -nogpulib -nogpuinc -O2 -fPIC -w".split(' ');
        cmd!(self.shell, "{driver} -B{tools} {flags...}").quiet()
    }

    fn compile(&self, name: &str, output: &str) -> Cmd<'_> {
        let source = project::testdata(&format!("src/sample/{name}.hip"));
        self.driver().args([&format!("-cuid={name}"), "-c", "-o", output]).arg(source)
    }

    fn objects(&self, flags: &[&str]) -> Result<()> {
        for name in ["vector", "matrix"] {
            self.compile(name, &format!("{name}.o")).args(flags).run()?;
        }
        Ok(())
    }

    fn library(&self, flags: &[&str]) -> Result<()> {
        self.objects(flags)?;
        Ok(cmd!(self.shell, "cc -shared vector.o matrix.o -o result").quiet().run()?)
    }

    fn relocatable(&self, flags: &[&str], matrix: &[&str]) -> Result<()> {
        self.objects(&[&["-fgpu-rdc"], flags].concat())?;
        cmd!(self.shell, "ar rc libmatrix.a matrix.o").quiet().run()?;
        let link =
            ["-fgpu-rdc", "--hip-link", "-no-hip-rt", "-shared", "-Wl,-z,noexecstack", "vector.o", "-o", "result"];
        Ok(self.driver().args(link).args(flags).args(matrix).run()?)
    }

    fn preprocessed(&self) -> Result<()> {
        self.compile("vector", "vector.hipi").arg("-E").run()?;
        Ok(self.driver().args(["-cuid=vector", "-c", "-x", "hip-cpp-output", "vector.hipi", "-o", "result"]).run()?)
    }

    fn result(&self) -> PathBuf {
        self.directory.path().join("result")
    }

    fn device_code(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let artifact = Artifact::open(&self.result())?;
        Ok(artifact.map_entries(&Selection::default(), |_, entry, payload| Ok((entry.label(), payload.to_vec())))?)
    }
}
