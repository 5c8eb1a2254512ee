//! The comparison with LLVM 22's tools, on code objects that are compiled for the occasion. A missing tool is a failure.

mod bundles;
mod descriptors;
mod metadata;
mod occupancy;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::{project, tool};

/// A scratch directory, and the program under test.
struct Trial {
    shell: Shell,
    gfxbin: PathBuf,
}

impl Trial {
    /// What `gfxbin inspect` says of a bare code object.
    fn inspect(&self, file: &Path) -> Result<Value> {
        let gfxbin = &self.gfxbin;
        let mut inspection = tool::json(cmd!(self.shell, "{gfxbin} inspect {file}"))?;
        Ok(inspection["entries"][0]["code_object"].take())
    }
}

fn kernels_of(object: &Value) -> &[Value] {
    tool::items(&object["kernels"])
}

pub fn compare() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let trial = Trial { shell: project::shell_in(scratch.path())?, gfxbin: project::program("gfxbin")? };

    let (compiled, remarks) = occupancy::compare(&trial)?;
    report("kernels have the occupancy and resources of the compiler's remarks", remarks)?;

    let mut files = trial.shell.read_dir(project::testdata("objects"))?;
    files.retain(|file| !file.ends_with("v2-gfx906.hsaco"));
    files.extend(compiled);
    let (mut kernels, mut directives) = (0, 0);
    for file in &files {
        let (object, name) = (trial.inspect(file)?, file.display());
        kernels += metadata::compare(&trial, file, &object).with_context(|| format!("metadata of {name}"))?;
        directives += descriptors::compare(&trial, file, &object).with_context(|| format!("descriptors of {name}"))?;
    }
    report("kernels have the metadata that llvm-readelf prints", kernels)?;
    report("descriptor directives equal llvm-objdump's (it cannot decode gfx6 or gfx7)", directives)?;
    report("bundles equal clang-offload-bundler's, byte for byte", bundles::compare_written(&trial)?)?;
    report("extracted files equal LLVM's, byte for byte", bundles::compare_extracted(&trial)?)
}

fn report(what: &str, count: usize) -> Result<()> {
    ensure!(count > 0, "nothing was compared: 0 {what}");
    println!("{count} {what}");
    Ok(())
}
