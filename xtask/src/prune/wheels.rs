//! Pruned wheels, as pip and the loader see them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use super::judge::{Judge, Loading};
use crate::{project, tool::silent};

/// A wheel of the sample library.
pub fn sample(judge: &Judge) -> Result<PathBuf> {
    let shell = &judge.shell;
    shell.write_file("k-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: k\nVersion: 1.0\n")?;
    shell.write_file("k-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n")?;
    shell.write_file("k-1.0.dist-info/RECORD", "")?;
    shell.create_dir("k")?;
    shell.copy_file(project::testdata("sample/libsample.so"), "k")?;
    silent(cmd!(shell, "python3 -m zipfile -c k-1.0-py3-none-any.whl k k-1.0.dist-info"))?;
    Ok(judge.path("k-1.0-py3-none-any.whl"))
}

/// pip installs the pruned `wheel`, and each library in it makes the registrations that it made before.
pub fn check(judge: &Judge, wheel: &Path, keep: &str) -> Result<()> {
    let shell = &judge.shell;
    for directory in ["dist", "before", "after"] {
        shell.remove_path(directory)?;
    }
    let slim = shell.read_dir(judge.prune(wheel, &["--keep", keep, "--local-version", keep], "dist")?)?.remove(0);
    println!("{}: {} bytes, from {}", slim.display(), slim.metadata()?.len(), wheel.metadata()?.len());
    install(judge, wheel, "before")?;
    install(judge, &slim, "after")?;

    let mut checked = 0;
    for file in walkdir::WalkDir::new(judge.path("after")).sort_by_file_name() {
        let after = file?.into_path();
        let name = after.strip_prefix(judge.path("after"))?;
        let before = judge.path("before").join(name);
        let is_library = before.is_file() && name.to_string_lossy().contains(".so");
        if !is_library || before.metadata()?.len() == after.metadata()?.len() {
            continue;
        }
        judge.stub_dependencies(&before)?;
        let original = judge.original(&before, Loading::Library)?;
        judge.loads_alike(&original, &after, keep).with_context(|| name.display().to_string())?;
        println!("  {}: the same {} registrations", name.display(), original.registrations());
        checked += 1;
    }
    ensure!(checked > 0, "no library was pruned");
    Ok(())
}

/// Installs `wheel` for the Python and the platform that its name gives, whichever this machine has.
fn install(judge: &Judge, wheel: &Path, directory: &str) -> Result<()> {
    let name = wheel.file_stem().unwrap_or_default().to_string_lossy();
    let tags: Vec<&str> = name.rsplit('-').filter_map(|tags| tags.split('.').next()).collect();
    let (platform, python) = (tags[0], tags[2].trim_start_matches(char::is_alphabetic));
    let python = if python == "3" { "312" } else { python };
    let pip = "-m pip install --quiet --no-deps --no-index --no-compile --ignore-requires-python".split(' ');
    cmd!(judge.shell, "python3 {pip...} --platform {platform} --python-version {python} --target {directory} {wheel}")
        .quiet()
        .ignore_stderr()
        .run()?;
    Ok(())
}
