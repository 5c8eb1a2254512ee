//! `gfxbin validate`.

use std::path::PathBuf;

use gfxbin::{Result, runtime::Version, target::TargetId, validate::Baseline};

use crate::{
    policy::{FindingsView, PolicyArgs},
    view::Status,
};

/// Named, so that clap takes it for one value.
type Targets = Vec<TargetId>;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gfxbin validate libfoo.so\n  gfxbin validate dist/*.whl --require \"$PYTORCH_ROCM_ARCH\" --rocm 6.4\n\n`gfxbin rules` lists the checks."
)]
pub struct Args {
    /// Files, directories or packages; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Fail unless every bundle covers these GPUs, such as "gfx90a;gfx942", MI300X or gfx110X-all
    #[arg(long, value_name = "GPUS", value_parser = gfxbin::target::parse_targets)]
    require: Vec<Targets>,
    /// Fail unless this ROCm release can read everything, such as 6.4
    #[arg(long, value_name = "VERSION")]
    rocm: Option<Version>,
    /// Fail only on what is new since this earlier build, or this JSON report of one
    #[arg(long, value_name = "OLD")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    view: FindingsView,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let mut options = self.policy.options()?;
        options.rocm = self.rocm.or(options.rocm);
        options.baseline = self.baseline.as_deref().map(Baseline::from).or(options.baseline);
        if !self.require.is_empty() {
            options.require = self.require.concat();
        }
        let validation = gfxbin::validate::validate(crate::inputs(&self.paths), &options);
        let shown = self.view.show("validate", &validation, &validation.findings, &validation.inputs.errors)?;
        Ok(shown.max(Status::of(validation.passed())))
    }
}
