//! Runs `cargo fuzz` on each target, with the fixtures that suit it as seeds.

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::project;

/// Each target, and the directories of `testdata/` that it starts from.
const TARGETS: &[(&str, &[&str])] = &[
    ("containers", &["bundles", "containers", "hosts"]),
    ("code_object", &["objects", "assembly"]),
    ("bitcode", &["containers"]),
    ("launch", &["launch", "hosts"]),
    ("commands", &["launch", "containers", "hosts", "bundles"]),
];

pub fn run(only: &[String], seconds: u32) -> Result<()> {
    ensure!(only.iter().all(|name| TARGETS.iter().any(|(target, _)| target == name)), "there is no such target");
    let shell = project::shell_in(project::root())?;
    // Coverage instrumentation is an unstable compiler option.
    shell.set_var("RUSTC_BOOTSTRAP", "1");
    shell.set_var("RAYON_NUM_THREADS", "1");
    let limits = &[
        format!("-max_total_time={seconds}"),
        "-timeout=20".into(),
        "-malloc_limit_mb=512".into(),
        "-max_len=65536".into(),
    ];
    for (target, seeds) in
        TARGETS.iter().filter(|(target, _)| only.is_empty() || only.iter().any(|name| name == target))
    {
        let found = shell.create_dir(format!("fuzz/corpus/{target}"))?;
        let seeds = seeds.iter().map(|directory| format!("testdata/{directory}"));
        // The parsers are safe Rust, so overflow checks find more for the time than a sanitizer does.
        cmd!(shell, "cargo fuzz run --sanitizer none --release --debug-assertions --codegen-units 16 {target} {found} {seeds...} -- {limits...}").run()?;
    }
    Ok(())
}
