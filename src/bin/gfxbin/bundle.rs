//! `gfxbin bundle`.

use std::path::{Path, PathBuf};

use gfxbin::{
    Result,
    bundle::compressed,
    pack::{Options, Part},
};

use crate::view::{self, Status, View};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gfxbin bundle a.hsaco b.hsaco -o k.hipfb
  gfxbin bundle gfx90a:xnack+=a.hsaco gfx1100=b.bc -o k.hipfb --compress")]
pub struct Args {
    /// The entries, in order. ID is a target ID or a whole entry ID; a code object needs none
    #[arg(required = true, value_name = "[ID=]FILE")]
    parts: Vec<PathBuf>,
    /// The bundle to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Start each payload at a multiple of this
    #[arg(long, value_name = "BYTES", default_value_t = Options::default().alignment, alias = "bundle-align", value_parser = clap::value_parser!(u32).range(1..))]
    align: u32,
    /// Do not add an empty host entry
    #[arg(long)]
    no_host: bool,
    #[command(flatten)]
    compression: Compression,
    #[command(flatten)]
    view: View,
}

#[derive(clap::Args)]
pub struct Compression {
    /// Compress with zstd; the runtime needs ROCm 6.2 or later
    #[arg(long)]
    compress: bool,
    /// The zstd level [default: 3]
    #[arg(long, requires = "compress", value_name = "N", alias = "compression-level", allow_negative_numbers = true, value_parser = clap::value_parser!(i32).range(..=22))]
    level: Option<i32>,
    /// The compressed header: ROCm 6 cannot read 3 [default: 2 below 4 GiB]
    #[arg(long, requires = "compress", value_name = "2|3", value_parser = clap::value_parser!(u16).range(2..=3))]
    header_version: Option<u16>,
}

impl Compression {
    pub fn options(&self) -> Option<compressed::Options> {
        self.compress.then(|| compressed::Options {
            level: self.level,
            version: self.header_version,
            ..Default::default()
        })
    }
}

/// Reads `[ID=]FILE` arguments, and reports every one that fails.
pub fn read_each<T>(arguments: &[PathBuf], read: fn(&Path) -> Result<T>) -> Result<Vec<T>, Status> {
    let (mut parts, mut errors) = (Vec::new(), Vec::new());
    for argument in arguments {
        match read(argument) {
            Ok(part) => parts.push(part),
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() { Ok(parts) } else { Err(view::complain(&errors)) }
}

impl Args {
    pub fn run(self) -> Result<Status> {
        crate::interrupt::clean_up([self.output.clone()]);
        let parts = match read_each(&self.parts, Part::from_argument) {
            Ok(parts) => parts,
            Err(status) => return Ok(status),
        };
        let options =
            Options { alignment: self.align, add_host: !self.no_host, compression: self.compression.options() };
        let packed = gfxbin::pack::pack(parts, options, &self.output)?;
        if view::is_standard_output(&self.output) { Ok(Status::Fine) } else { self.view.show(&packed, &[]) }
    }
}
