//! Development tasks. Run them as `cargo xtask TASK`.

mod fixtures;
mod project;

use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Rebuild testdata/ from testdata/src/
    Fixtures {
        /// Only this family
        family: Option<String>,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Fixtures { family } => fixtures::rebuild(family.as_deref()),
    }
}
