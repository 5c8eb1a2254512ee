//! Development tasks. Run them as `cargo xtask TASK`.

mod docs;
mod fixtures;
mod link;
mod project;
mod signatures;

use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Rewrite the rules page, and the output shown in the docs
    Docs {
        /// Fail instead, if anything would change
        #[arg(long)]
        check: bool,
    },
    /// Check `validate` on random kernel signatures, clean and with planted faults
    Signatures(signatures::Options),
    /// Rebuild testdata/ from testdata/src/
    Fixtures {
        /// Only this family
        family: Option<String>,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Docs { check } => docs::refresh(check),
        Task::Signatures(options) => signatures::run(&options),
        Task::Fixtures { family } => fixtures::rebuild(family.as_deref()),
    }
}
