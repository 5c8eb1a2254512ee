//! `gfxbin prune`.

use std::path::PathBuf;

use gfxbin::{
    Result,
    prune::{Choice, LocalVersion, Options, Packing},
};

use crate::{
    bundle::Compression,
    filter::TargetList,
    unbundle::Verification,
    view::{self, Status, View},
};

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("change").args(["keep", "drop", "compress", "decompress"]).multiple(true).required(true),
    override_usage = "gfxbin prune [OPTIONS] --output <PATH> <PATH>",
    after_help = "\
Give at least one of --keep, --drop, --compress and --decompress.

Examples:
  gfxbin prune libfoo.so --keep gfx942,gfx1100 -o small/libfoo.so
  gfxbin prune libfoo.a --drop gfx803 --compress -o small/libfoo.a
  gfxbin prune foo-1.0-py3-none-any.whl --keep gfx1100 --local-version gfx1100 -o dist"
)]
pub struct Args {
    /// A library, program, object, static archive or bundle; a wheel, zip or tar file; or a directory
    path: PathBuf,
    /// The copy, or a directory to put it in; - is standard output
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Keep only the code that these GPUs would use
    #[arg(long, value_name = "TARGETS")]
    keep: Vec<TargetList>,
    /// Drop the entries of these processors or target IDs
    #[arg(long, value_name = "TARGETS")]
    drop: Vec<TargetList>,
    /// Let a bundle lose all of its device code
    #[arg(long)]
    allow_empty: bool,
    /// Add +LABEL to a wheel's version, in its name and its metadata
    #[arg(long, value_name = "LABEL")]
    local_version: Option<LocalVersion>,
    #[command(flatten)]
    compression: Compression,
    /// Store every bundle plain, as ROCm before 6.2 needs
    #[arg(long, conflicts_with = "compress")]
    decompress: bool,
    #[command(flatten)]
    verification: Verification,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        crate::interrupt::clean_up([self.output.clone()]);
        let otherwise = if self.decompress { Packing::Plain } else { Packing::AsBefore };
        let options = Options {
            choice: Choice { keep: TargetList::flatten(&self.keep), drop: TargetList::flatten(&self.drop) },
            packing: self.compression.options().map_or(otherwise, Packing::Compressed),
            allow_empty: self.allow_empty,
            hash_check: self.verification.check(),
            local_version: self.local_version,
        };
        let pruned = gfxbin::prune::prune(&self.path, &options, &self.output)?;
        if view::is_standard_output(&self.output) { Ok(Status::Fine) } else { self.view.show(&pruned, &[]) }
    }
}
