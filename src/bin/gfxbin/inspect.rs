//! `gfxbin inspect`.

use std::path::PathBuf;

use gfxbin::Result;

use crate::{
    filter::Filter,
    view::{Status, View},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gfxbin inspect libfoo.so --target gfx90a --kernel 'scale<float>'")]
pub struct Args {
    /// A file, directory, package or file:// URI; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let inspection = gfxbin::inspect::inspect(crate::inputs(&self.paths), &self.filter.selection());
        let shown = self.view.show(&inspection, &inspection.inputs.errors)?;
        Ok(shown.max(self.filter.check_matched(!inspection.entries.is_empty(), &inspection.inputs)))
    }
}
