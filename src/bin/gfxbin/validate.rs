//! `gfxbin validate`.

use std::path::PathBuf;

use gfxbin::{
    Result,
    validate::{Options, Policy},
};

use crate::view::{Status, View};

/// Check that the device code is sound, complete, and matches the host code
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gfxbin validate libfoo.so\n\n`gfxbin rules` lists the checks.")]
pub struct Args {
    /// Files, directories or packages; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also report notes, such as spills
    #[arg(long)]
    notes: bool,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let options = Options { policy: Policy { show_notes: self.notes } };
        let validation = gfxbin::validate::validate(&self.paths, &options);
        Ok(self.view.show(&validation, &validation.leftovers.errors)?.max(Status::of(validation.passed())))
    }
}
