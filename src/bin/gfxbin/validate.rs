//! `gfxbin validate`.

use std::path::PathBuf;

use gfxbin::Result;

use crate::{
    policy::{FindingsView, PolicyArgs},
    view::Status,
};

/// Check that the device code is sound, complete, and matches the host code
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gfxbin validate libfoo.so\n\n`gfxbin rules` lists the checks.")]
pub struct Args {
    /// Files, directories or packages; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    view: FindingsView,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let options = self.policy.options()?;
        let validation = gfxbin::validate::validate(&self.paths, &options);
        let shown = self.view.show("validate", &validation, &validation.findings, &validation.leftovers.errors)?;
        Ok(shown.max(Status::of(validation.passed())))
    }
}
