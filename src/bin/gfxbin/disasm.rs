//! `gfxbin disasm`.

use std::path::PathBuf;

use gfxbin::{
    Result,
    disasm::{self, Options},
    report::{self, Medium},
};

use crate::{
    filter::Filter,
    view::{self, Status},
};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "table")]
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Dot,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gfxbin disasm libfoo.so --target gfx942 --kernel 'gemm<half'
  gfxbin disasm k.hsaco --format dot | dot -Tsvg > k.svg")]
pub struct Args {
    /// Files, directories or packages; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Count the live VGPRs at each instruction, and mark the peak
    #[arg(long)]
    live: bool,
    /// How to print the result; dot is the control-flow graph, for Graphviz
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let mut code =
            disasm::disasm(crate::inputs(&self.paths), &self.filter.selection(), Options { live: self.live });
        view::print(&[], |out, medium| match self.format {
            Format::Text => report::write_listing(&mut code, medium, out),
            Format::Markdown => report::write_listing(&mut code, Medium::Markdown, out),
            Format::Json => report::write_listing_json(&mut code, out),
            Format::Dot => report::write_dot(&mut code, out),
        })?;
        let matched =
            self.filter.check_matched(code.listed > 0 || !code.rest.not_decoded.is_empty(), &code.rest.inputs);
        Ok(view::complain(&code.rest.inputs.errors).max(matched))
    }
}
