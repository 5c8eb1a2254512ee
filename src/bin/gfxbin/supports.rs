//! `gfxbin supports`.

use std::path::PathBuf;

use gfxbin::{Result, report::FullySupported, runtime::Version};

use crate::view::{Status, View};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gfxbin supports dist/*.whl --format markdown\n  gfxbin supports libfoo.so --targets"
)]
pub struct Args {
    /// Files, directories or packages; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only the targets that all of the code runs on, one to a line
    #[arg(long)]
    targets: bool,
    /// The ROCm release that runs the code [default: the newest]
    #[arg(long, value_name = "VERSION")]
    rocm: Option<Version>,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let support = gfxbin::supports::supports(crate::inputs(&self.paths), self.rocm);
        let errors = &support.inputs.errors;
        let shown = if self.targets {
            self.view.show(&FullySupported(&support), errors)
        } else {
            self.view.show(&support, errors)
        };
        Ok(shown?.max(Status::of(support.fully().next().is_some())))
    }
}
