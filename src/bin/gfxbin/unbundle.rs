//! `gfxbin unbundle`.

use std::path::PathBuf;

use gfxbin::{Result, bundle::compressed::HashCheck};

use crate::{
    filter::Filter,
    view::{self, Status, View},
};

#[derive(clap::Args)]
#[command(after_help = "\
Files are named INPUT.BUNDLE.TARGET.hsaco, with _ for the colons of a target ID.

Example:
  gfxbin unbundle libfoo.so --target gfx942 -o code-objects")]
pub struct Args {
    /// A file, directory, package or file:// URI; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The directory to write to; it is created if need be. - sends one payload to standard output
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    verification: Verification,
    #[command(flatten)]
    view: View,
}

#[derive(clap::Args)]
pub struct Verification {
    /// Do not check compressed bundles against their stored hashes
    #[arg(long)]
    no_verify: bool,
}

impl Verification {
    pub fn check(&self) -> HashCheck {
        if self.no_verify { HashCheck::Skip } else { HashCheck::Verify }
    }
}

impl Args {
    pub fn run(self) -> Result<Status> {
        crate::interrupt::clean_up([self.output.clone()]);
        let written = gfxbin::extract::extract(
            crate::inputs(&self.paths),
            &self.filter.selection(),
            self.verification.check(),
            &self.output,
        )?;
        let shown = if view::is_standard_output(&self.output) {
            view::complain(&written.inputs.errors)
        } else {
            self.view.show(&written, &written.inputs.errors)?
        };
        if written.inputs.errors.is_empty() {
            self.filter.check_matched(!written.files.is_empty(), &written.inputs);
        }
        Ok(shown.max(Status::of(!written.files.is_empty())))
    }
}
