//! `gfxbin explain`.

use std::{env, path::PathBuf};

use gfxbin::{Result, explain::Verdict, hardware::Machine, runtime::Version};

use crate::view::{Status, View};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  gfxbin explain .venv
  gfxbin explain ./app --gpu \"RX 6700 XT\" --rocm 6.4

HSA_OVERRIDE_GFX_VERSION, HSA_XNACK and HIP_VISIBLE_DEVICES are applied.")]
pub struct Args {
    /// Programs, libraries, directories or packages; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A target, ISA name or product; repeat it for each GPU of a machine [default: this machine's]
    #[arg(short, long, group = "machine")]
    gpu: Vec<String>,
    /// Take the GPUs from saved output of rocminfo
    #[arg(long, value_name = "FILE", group = "machine")]
    rocminfo: Option<PathBuf>,
    /// Take the GPUs from this copy of /sys
    #[arg(long, value_name = "DIR", group = "machine", default_value = "/sys", hide_default_value = true)]
    sysfs: PathBuf,
    /// The ROCm release that runs the program [default: the newest]
    #[arg(long, value_name = "VERSION")]
    rocm: Option<Version>,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let machine = match &self.rocminfo {
            Some(file) => Machine::from_rocminfo_file(file),
            None if self.gpu.is_empty() => Machine::from_sysfs(&self.sysfs),
            None => Machine::named(&self.gpu),
        };
        let machine = machine?.under_release(self.rocm, |name| env::var(name).ok())?;
        let explanation = gfxbin::explain::explain(crate::inputs(&self.paths), &machine, self.rocm);
        let shown = self.view.show(&explanation, &explanation.inputs.errors)?;
        Ok(shown.max(Status::of(explanation.verdict == Verdict::Runs)))
    }
}
