//! `gfxbin rules`.

use gfxbin::{Result, report::Rules, validate::Rule};

use crate::view::{Status, View};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gfxbin rules arg-size")]
pub struct Args {
    /// The rule to explain
    name: Option<Rule>,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.view.show(&Rules::new(self.name), &[])
    }
}
