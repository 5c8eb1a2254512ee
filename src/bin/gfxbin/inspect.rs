//! `gfxbin inspect`.

use std::path::PathBuf;

use gfxbin::{
    Result,
    inspect::Inspector,
    report::{self, Medium, Page},
};

use crate::{
    filter::Filter,
    view::{self, Format, Status, View},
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
        let mut inspector = Inspector::new(crate::inputs(&self.paths), &self.filter.selection());
        let View { format, verbose } = self.view;
        view::print(&[], |out, text| match format {
            Format::Json => report::write_inspection_json(&mut inspector, out),
            Format::Table => report::write_inspection(&mut inspector, &mut Page::new(out, text, verbose)),
            Format::Markdown => {
                report::write_inspection(&mut inspector, &mut Page::new(out, Medium::Markdown, verbose))
            }
        })?;
        let rest = &inspector.rest;
        let matched = self.filter.check_matched(inspector.listed > 0 || !rest.host_only.is_empty(), &rest.inputs);
        Ok(view::complain(&rest.inputs.errors).max(matched))
    }
}
