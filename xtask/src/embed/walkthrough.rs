//! Runs docs/compiler-writers.md as a reader would.

use std::{env, path::Path};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::{project, tool::silent};

/// Saves each block that has a `title`, runs each `sh` block, and compares the output of each `console` block.
pub fn run(gfxbin: &Path) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let shell = project::shell_in(directory.path())?;
    let search = env::var_os("PATH").unwrap_or_default();
    let own = gfxbin.parent().context("the program is in no directory")?.to_owned();
    shell.set_var("PATH", env::join_paths([own].into_iter().chain(env::split_paths(&search)))?);
    shell.set_var("GFXBIN", project::root());
    shell.set_var("COLUMNS", "100");
    let bash = |script: &str| silent(cmd!(shell, "bash -euo pipefail -c {script}"));

    let page = shell.read_file(project::root().join("docs/compiler-writers.md"))?;
    let mut commands = 0;
    for block in page.split("\n```").skip(1).step_by(2) {
        let (label, text) = block.split_once('\n').context("a code block is empty")?;
        if let Some((_, name)) = label.split_once(" title=") {
            shell.write_file(name, format!("{text}\n"))?;
        } else if label == "sh" {
            bash(text)?;
        } else {
            ensure!(label == "console", "a block of {label} is neither saved nor run");
            let (command, shown) = text.strip_prefix("$ ").and_then(|it| it.split_once('\n')).context("no output")?;
            let printed = bash(command)?;
            ensure!(printed.trim_end() == shown, "the page shows other output than `{command}` gives:\n{printed}");
            commands += 1;
        }
    }
    ensure!(commands > 0, "the page shows no output");
    println!("ok  docs/compiler-writers.md");
    Ok(())
}
