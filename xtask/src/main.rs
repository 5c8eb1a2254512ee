//! Development tasks. Run them as `cargo xtask TASK`.

mod docs;
mod fixtures;
mod project;

use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Rewrite the rules page, and the output shown in the docs
    Docs {
        /// Fail instead, if anything would change
        #[arg(long)]
        check: bool,
    },
    /// Rebuild testdata/ from testdata/src/
    Fixtures {
        /// Only this family
        family: Option<String>,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Docs { check } => docs::refresh(check),
        Task::Fixtures { family } => fixtures::rebuild(family.as_deref()),
    }
}
