//! `gfxbin kernels`.

use std::path::PathBuf;

use gfxbin::{Result, kernels::Column};

use crate::{
    filter::Filter,
    view::{Status, View},
};

#[derive(clap::Args)]
#[command(after_help = "\
Columns:
  VGPR     vector registers, AGPRs included
  Spill    scalar and vector registers spilled
  Scratch  bytes for each work-item; + marks a dynamic stack
  LDS      static bytes for each work-group
  Args     bytes of arguments, hidden ones included
  Occ      waves per SIMD at best, out of the processor's maximum
  Limit    what keeps Occ below that; group is the work-group size

Example:
  gfxbin kernels libfoo.so --target gfx942 --kernel gemm --sort spills")]
pub struct Args {
    /// Files, directories or packages; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Sort by this column, worst first [default: file order]
    #[arg(short, long, value_enum, ignore_case = true, value_name = "COLUMN")]
    sort: Option<Column>,
    /// Add demangled signatures to JSON; tables always have demangled names
    #[arg(long)]
    demangle: bool,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let mut table = gfxbin::kernels::kernels(crate::inputs(&self.paths), &self.filter.selection());
        if let Some(column) = self.sort {
            table.sort(column);
        }
        if self.demangle {
            table.demangle();
        }
        let shown = self.view.show(&table, &table.inputs.errors)?;
        let matched =
            self.filter.check_matched(!table.kernels.is_empty() || !table.not_decoded.is_empty(), &table.inputs);
        // The process is ending, and freeing every row would take a tenth of the run.
        std::mem::forget(table);
        Ok(shown.max(matched))
    }
}
