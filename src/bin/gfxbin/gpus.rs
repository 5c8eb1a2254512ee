//! `gfxbin gpus`.

use gfxbin::{Result, runtime::Version};

use crate::view::{Status, View};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gfxbin gpus gfx1031\n  gfxbin gpus \"RX 7900 XTX\" \"RX 7600\" MI300X")]
pub struct Args {
    /// Products, CPUs, code names, families or targets [default: all]
    #[arg(value_name = "QUERY")]
    queries: Vec<String>,
    /// Suggest only the generic targets that this ROCm release takes
    #[arg(long, value_name = "VERSION")]
    rocm: Option<Version>,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.view.show(&gfxbin::gpus::gpus(&self.queries, self.rocm)?, &[])
    }
}
