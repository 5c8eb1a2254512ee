//! Running other programs, and reading what they print.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Cmd, Shell, cmd};

use crate::project;

/// The output of a tool that must succeed without a warning.
pub fn silent(command: Cmd<'_>) -> Result<String> {
    let shown = command.to_string();
    let output = command.quiet().ignore_status().output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() && complaint.is_empty(), "`{shown}`: {}: {complaint}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// What a command of ours prints with `--format json`.
pub fn json(command: Cmd<'_>) -> Result<Value> {
    let printed = command.args(["--format", "json"]).quiet().read()?;
    Ok(serde_json::from_str(&printed)?)
}

/// The items of a JSON array; none for anything else.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// Installs `package` from conda-forge in `target/{name}`, unless it is there, and returns that directory.
pub fn from_conda(name: &str, package: &str, options: &[&str]) -> Result<PathBuf> {
    let prefix = project::root().join("target").join(name);
    if !prefix.exists() {
        let shell = Shell::new()?;
        let create = cmd!(shell, "micromamba create --quiet --yes --override-channels --channel conda-forge");
        let create = create.args(options).arg("--prefix").arg(&prefix).arg(package);
        create.run().with_context(|| format!("this task needs micromamba, to install {package}"))?;
    }
    Ok(prefix)
}
