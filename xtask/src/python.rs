//! The Python module: built into a wheel, installed, and checked there.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::cmd;

use crate::project;

/// Installs the wheel and the tools in an environment under `target/`, and returns its directory of programs.
pub fn install() -> Result<PathBuf> {
    let shell = project::shell_in(project::root())?;
    let environment = project::root().join("target/python");
    let (bin, wheels) = (environment.join("bin"), environment.join("wheels"));
    if !bin.exists() {
        cmd!(shell, "python3 -m venv {environment}").quiet().run()?;
    }
    let pip = ["--quiet", "--disable-pip-version-check"];
    cmd!(shell, "{bin}/pip install {pip...} --requirement python/requirements.txt").quiet().run()?;

    // The wheel takes the programs that the other tasks test, so that they are not built twice.
    let programs = project::program("gfxbin")?.with_file_name("");
    let profile = project::profile();
    shell.remove_path(&wheels)?;
    cmd!(shell, "{bin}/maturin build --quiet --profile {profile} --out {wheels}")
        .env("GFXBIN_PROGRAMS", programs)
        .quiet()
        .run()?;
    let wheel = shell.read_dir(wheels)?.pop().context("maturin built no wheel")?;
    cmd!(shell, "{bin}/pip install {pip...} --force-reinstall --no-index {wheel}").quiet().run()?;
    Ok(bin)
}

pub fn check() -> Result<()> {
    let (shell, bin) = (project::shell_in(project::root())?, install()?);
    cmd!(shell, "cargo clippy --locked --package gfxbin-python --features wheel -- -D warnings")
        .env("GFXBIN_PROGRAMS", &bin)
        .run()?;
    for tool in [
        "ruff format --check",
        "ruff check",
        "mypy",
        "mypy.stubtest --mypy-config-file pyproject.toml gfxbin",
        "pytest --quiet",
    ] {
        let words = tool.split(' ');
        cmd!(shell, "{bin}/python -B -m {words...}").run()?;
    }
    Ok(())
}
