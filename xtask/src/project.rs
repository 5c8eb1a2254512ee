//! Where things are, and how to run the programs under test.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the checkout")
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
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let mut built = messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from));
    built.find(|path| path.file_stem() == Some(name.as_ref())).with_context(|| format!("cargo did not build {name}"))
}
