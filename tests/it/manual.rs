//! Help, manual pages and completions.

use crate::support::{Sandbox, gfxbin, snapshot, subcommands};

#[test]
fn every_command_has_an_example_a_manual_page_and_completions() {
    snapshot!("help", gfxbin("--help"));
    let sandbox = Sandbox::new();
    sandbox.gfxbin("man -o man1").exits(0);
    let completions = gfxbin("completions Bash").exits(0).stdout;
    let overview = gfxbin("--help").stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(subcommands().len() > 6);
    for name in subcommands() {
        let help = gfxbin(&format!("{name} --help")).exits(0).stdout;
        assert!(help.contains(&format!("\n  gfxbin {name} ")), "{name} has no example");
        let description = help.lines().next().unwrap_or_default();
        assert!(overview.contains(&format!("{name} {description}")), "{name} is described as {description}");
        assert!(help.lines().all(|line| line.chars().count() <= 80), "the help of {name} is too wide");
        assert!(sandbox.read(&format!("man1/gfxbin-{name}.1")).starts_with(b".ie"));
        assert!(completions.contains(&format!("gfxbin,{name})")));
    }
}
