//! `gfxbin diff`.

use std::path::PathBuf;

use gfxbin::Result;

use crate::{
    policy::{FindingsView, PolicyArgs},
    view::Status,
};

#[derive(clap::Args)]
#[command(
    mut_arg("notes", |notes| notes.hide(true)),
    after_help = "\
It exits 1 for a lost target, a changed argument layout or a new spill.

Examples:
  gfxbin diff old/libfoo.so new/libfoo.so
  gfxbin diff foo-1.0.whl foo-1.1.whl --deny occupancy-fell --format markdown"
)]
pub struct Args {
    /// The earlier build: a file, directory or package
    old: PathBuf,
    /// The later build
    new: PathBuf,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    view: FindingsView,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let diff = gfxbin::diff::compare(
            crate::inputs(&[self.old]),
            crate::inputs(&[self.new]),
            &self.policy.options()?.policy,
        );
        Ok(self.view.show("diff", &diff, &diff.findings, &diff.errors)?.max(Status::of(diff.passed())))
    }
}
