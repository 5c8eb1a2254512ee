//! The three ways to install, each tried outside the checkout. It builds what is committed.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::project;

pub fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (shell, root) = (project::shell_in(scratch.path())?, project::root());
    // One build directory for all three, so that the dependencies are compiled once.
    let build = &root.join("target/install");
    shell.set_var("CARGO_TARGET_DIR", build);
    let manifest = &root.join("Cargo.toml");

    shell.remove_path(build.join("package"))?;
    cmd!(shell, "cargo package --quiet --locked --no-verify --manifest-path {manifest} --package gfxbin").run()?;
    let packaged = shell
        .read_dir(build.join("package"))?
        .into_iter()
        .find(|path| path.extension().is_some_and(|suffix| suffix == "crate"));
    let packaged = packaged.context("cargo packaged nothing")?;
    shell.create_dir("source")?;
    cmd!(shell, "tar --extract --strip-components 1 --directory source --file {packaged}").run()?;
    cmd!(shell, "cargo install --quiet --locked --path source --root from-crate").run()?;
    do_the_main_job(&shell, "from-crate")?;

    cmd!(shell, "cargo install --quiet --locked --git file://{root} gfxbin --root from-git").run()?;
    do_the_main_job(&shell, "from-git")?;

    cmd!(shell, "python3 -m venv from-wheel").run()?;
    let (pip, maturin) =
        (&shell.current_dir().join("from-wheel/bin/pip"), shell.current_dir().join("from-wheel/bin/maturin"));
    cmd!(shell, "{pip} install --quiet maturin").run()?;
    let wheels = scratch.path().join("wheels");
    let in_checkout = project::shell_in(root)?;
    cmd!(in_checkout, "{maturin} build --quiet --release --out {wheels}").env("CARGO_TARGET_DIR", build).run()?;
    cmd!(shell, "{pip} install --quiet --no-index --find-links wheels gfxbin").run()?;
    do_the_main_job(&shell, "from-wheel")?;
    let script = "import gfxbin; assert gfxbin.validate('libsample.so')['passed']";
    Ok(cmd!(shell, "from-wheel/bin/python -c {script}").run()?)
}

fn do_the_main_job(shell: &Shell, prefix: &str) -> Result<()> {
    let bin = shell.current_dir().join(prefix).join("bin");
    let (gfxbin, bundler) = (&bin.join("gfxbin"), bin.join("gfxbin-bundler"));
    shell.copy_file(project::testdata("sample/libsample.so"), "libsample.so")?;
    cmd!(shell, "{gfxbin} validate libsample.so --require gfx90a,gfx942").read()?;
    cmd!(shell, "{gfxbin} unbundle libsample.so --kernel transpose -o {prefix}/objects").read()?;
    let objects = shell.read_dir(Path::new(prefix).join("objects"))?;
    cmd!(shell, "{gfxbin} bundle {objects...} --compress -o {prefix}/k.hipfb").read()?;
    let ids = cmd!(shell, "{bundler} -type=o -list -input={prefix}/k.hipfb").read()?;
    ensure!(ids.lines().count() == 4, "{prefix} lists {ids}");
    println!("{prefix}: installed and working");
    Ok(())
}
