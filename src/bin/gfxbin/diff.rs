//! `gfxbin diff`.

use std::path::PathBuf;

use gfxbin::{Result, input::InputSummary};

use crate::{
    filter::Filter,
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
  gfxbin diff old/libfoo.so new/libfoo.so --target gfx942 --kernel gemm
  gfxbin diff foo-1.0.whl foo-1.1.whl --deny occupancy-fell --format markdown"
)]
pub struct Args {
    /// The earlier build: a file, directory or package
    old: PathBuf,
    /// The later build
    new: PathBuf,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    view: FindingsView,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let diff = gfxbin::diff::compare_chosen(
            crate::inputs(&[self.old]),
            crate::inputs(&[self.new]),
            &self.filter.selection(),
            &self.policy.options()?.policy,
        );
        let shown = self.view.show("diff", &diff, &diff.findings, &diff.errors)?.max(Status::of(diff.passed()));
        let inputs = InputSummary { targets: diff.targets.clone(), ..InputSummary::default() };
        Ok(shown.max(self.filter.check_matched(diff.found_any(), &inputs)))
    }
}
