//! Where things are, and how to run the programs under test.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use xshell::{Shell, cmd};

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the checkout")
}

/// A path under `testdata/`.
pub fn testdata(path: &str) -> PathBuf {
    root().join("testdata").join(path)
}

/// A shell in `directory`.
pub fn shell_in(directory: impl AsRef<Path>) -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(directory);
    Ok(shell)
}

/// The cargo profile of the programs under test: `GFXBIN_PROFILE`, or else `release`.
pub fn profile() -> String {
    std::env::var("GFXBIN_PROFILE").unwrap_or_else(|_| "release".into())
}

/// Builds one of our programs and returns its path.
pub fn program(name: &str) -> Result<PathBuf> {
    let profile = profile();
    let shell = shell_in(root())?;
    let messages =
        cmd!(shell, "cargo build --quiet --bins --profile {profile} --message-format json").quiet().read()?;
    for line in messages.lines() {
        let message: serde_json::Value = serde_json::from_str(line)?;
        if let Some(path) = message["executable"].as_str().map(PathBuf::from)
            && path.file_stem() == Some(name.as_ref())
        {
            return Ok(path);
        }
    }
    bail!("cargo did not build {name}")
}
