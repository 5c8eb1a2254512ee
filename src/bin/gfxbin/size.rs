//! `gfxbin size`.

use std::path::PathBuf;

use gfxbin::{
    Result,
    report::{Breakdown, SizeTables},
};

use crate::view::{Status, View};

#[derive(clap::Args)]
#[command(after_help = "\
Given object files, it also says how near their link is to the 2 GiB relocation limit.

Examples:
  gfxbin size libfoo.so
  gfxbin size build/ --by file,duplicate")]
pub struct Args {
    /// Files, directories or packages; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show only these tables, in full [default: the top of each]
    #[arg(long, value_enum, ignore_case = true, value_delimiter = ',', value_name = "TABLES")]
    by: Vec<Breakdown>,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let sizes = gfxbin::size::size(crate::inputs(&self.paths));
        self.view.show(&SizeTables { sizes: &sizes, only: &self.by }, &sizes.inputs.errors)
    }
}
