//! `gfxbin explain`.

use std::path::PathBuf;

use gfxbin::{
    Blob, Result,
    explain::{Request, Verdict},
    runtime::Version,
};

use crate::view::{Status, View};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  gfxbin explain .venv
  gfxbin explain ./app --gpu \"RX 6700 XT\" --rocm 6.4
  gfxbin explain .venv --log error.txt

HSA_OVERRIDE_GFX_VERSION, HSA_XNACK and HIP_VISIBLE_DEVICES are applied.")]
pub struct Args {
    /// Programs, libraries, directories or packages; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A target, ISA name, product or family; repeat it for each GPU of a machine [default: this machine's]
    #[arg(short, long, group = "machine")]
    gpu: Vec<String>,
    /// Take the GPUs from saved output of rocminfo
    #[arg(long, value_name = "FILE", group = "machine")]
    rocminfo: Option<PathBuf>,
    /// Take the GPUs from this copy of /sys
    #[arg(long, value_name = "DIR", group = "machine")]
    sysfs: Option<PathBuf>,
    /// Take the error, and any GPU and release, from this output of the program; - is standard input
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// The ROCm release that runs the program [default: the newest]
    #[arg(long, value_name = "VERSION")]
    rocm: Option<Version>,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let log =
            self.log.as_deref().map(Blob::open).transpose()?.map(|log| encoding_rs::UTF_8.decode(&log).0.into_owned());
        let request = Request { gpus: self.gpu, rocminfo: self.rocminfo, sysfs: self.sysfs, rocm: self.rocm, log };
        let explanation = gfxbin::explain::answer(crate::inputs(&self.paths), &request)?;
        let shown = self.view.show(&explanation, &explanation.inputs.errors)?;
        Ok(shown.max(Status::of(explanation.verdict == Verdict::Runs)))
    }
}
