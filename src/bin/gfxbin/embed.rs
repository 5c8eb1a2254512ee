//! `gfxbin embed`.

use std::path::PathBuf;

use gfxbin::{
    Result,
    embed::{Host, Input, Options},
};

use crate::{
    bundle::{Compression, read_each},
    view::{self, Status, View},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gfxbin embed gfx942.hsaco gfx1100.hsaco -o demo.o
  gfxbin embed demo.hipfb -o demo.o --header demo.h --source launch.c
  cc main.c launch.c demo.o -lamdhip64")]
pub struct Args {
    /// Code objects, as for bundle, or a bundle
    #[arg(required = true, value_name = "[ID=]FILE")]
    inputs: Vec<PathBuf>,
    /// The object to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// x86_64-linux, aarch64-linux or x86_64-windows [default: this machine]
    #[arg(long, value_name = "TRIPLE")]
    host: Option<Host>,
    /// The bundle's symbol; its wrapper's is NAME_wrapper [default: demo_fatbin for demo.o]
    #[arg(long, value_name = "NAME")]
    symbol: Option<String>,
    /// Also write a C header with each kernel's argument struct
    #[arg(long, value_name = "FILE")]
    header: Option<PathBuf>,
    /// Also write C code that registers each kernel and gives it a launch function
    #[arg(long, value_name = "FILE", requires = "header")]
    source: Option<PathBuf>,
    #[command(flatten)]
    compression: Compression,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        crate::interrupt::clean_up(
            [Some(&self.output), self.header.as_ref(), self.source.as_ref()].into_iter().flatten().cloned(),
        );
        let inputs = match read_each(&self.inputs, Input::from_argument) {
            Ok(inputs) => inputs,
            Err(status) => return Ok(status),
        };
        let outputs = [Some(&self.output), self.header.as_ref(), self.source.as_ref()];
        let is_piped = outputs.into_iter().flatten().any(|path| view::is_standard_output(path));
        let options = Options {
            host: self.host.unwrap_or_default(),
            symbol: self.symbol,
            compression: self.compression.options(),
            header: self.header,
            source: self.source,
        };
        let embedded = gfxbin::embed::embed(inputs, &options, &self.output)?;
        if is_piped { Ok(Status::Fine) } else { self.view.show(&embedded, &[]) }
    }
}
