//! The parts of the documentation that the program writes: the rules page, the JSON Schemas, and the output in examples.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::project;

const RULES_INTRODUCTION: &str = "\
# Rules

An **error** fails or corrupts data when used as built. A **warning** breaks for some users, or may be deliberate.
A **note** informs, and is hidden by default. `gfxbin rules NAME` prints the same text, and `cargo xtask docs` writes this page.

";

/// Rewrites the pages or, with `check`, fails if any is out of date.
pub fn refresh(check: bool) -> Result<()> {
    let gfxbin = project::program("gfxbin")?;
    let shell = project::shell_in(project::root())?;
    let mut stale = Vec::new();
    let mut pages = shell.read_dir("docs")?;
    pages.push(project::root().join("README.md"));
    for page in pages.iter().filter(|page| page.extension().is_some_and(|suffix| suffix == "md")) {
        let old = fs::read_to_string(page)?;
        let new = if page.ends_with("rules.md") {
            format!(
                "{RULES_INTRODUCTION}{}\n",
                cmd!(shell, "{gfxbin} rules --verbose --format markdown").quiet().read()?
            )
        } else {
            with_fresh_output(&old, &gfxbin)?
        };
        if new != old && check {
            stale.push(page.display().to_string());
        } else if new != old {
            fs::write(page, new)?;
        }
    }
    for (command, schema) in gfxbin::report::schemas() {
        let path = format!("docs/schemas/{command}.json");
        if !check {
            shell.write_file(&path, schema)?;
        } else if shell.read_file(&path).ok() != Some(schema) {
            stale.push(path);
        }
    }
    ensure!(stale.is_empty(), "run `cargo xtask docs` to refresh {}", stale.join(", "));
    Ok(())
}

/// Reruns each `$ gfxbin ... testdata/...` line of a code block that writes no file, and replaces the lines after it.
fn with_fresh_output(page: &str, gfxbin: &Path) -> Result<String> {
    let shell = project::shell_in(project::root())?;
    let mut fresh = String::new();
    let mut in_old_output = false;
    for line in page.lines() {
        in_old_output &= !line.starts_with("```") && !line.starts_with("$ ");
        if in_old_output {
            continue;
        }
        fresh += &format!("{line}\n");
        let Some(arguments) = line.strip_prefix("$ gfxbin ") else { continue };
        let needs_no_other_file = arguments.contains("testdata/") || arguments.starts_with("gpus ");
        if needs_no_other_file && !arguments.contains(" -o ") {
            let script = format!("\"$0\" {arguments} 2>&1");
            fresh += &cmd!(shell, "sh -c {script} {gfxbin}").env("COLUMNS", "100").quiet().ignore_status().read()?;
            fresh.push('\n');
            in_old_output = true;
        }
    }
    Ok(fresh)
}
