//! `gfxbin kernels`.

use std::{num::NonZeroUsize, path::PathBuf};

use gfxbin::{
    Result,
    kernels::{self, Column},
};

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

Examples:
  gfxbin kernels libfoo.so --target gfx942 --kernel gemm --sort spills
  gfxbin kernels libfoo.so --code --spilling --sort scratch-in-loops --top 10")]
pub struct Args {
    /// Files, directories or packages; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Sort by this column, worst first [default: file order]
    #[arg(short, long, value_enum, ignore_case = true, value_name = "COLUMN")]
    sort: Option<Column>,
    /// Read the instructions: size, mix, registers used, scratch in loops, and whether the body works
    #[arg(short, long)]
    code: bool,
    /// Only kernels that spill registers
    #[arg(long, aliases = ["spills", "spill"])]
    spilling: bool,
    /// Only the first N. Without --sort: by spills with --spilling, by bytes with --code, otherwise by VGPRs
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// Add demangled signatures to JSON; tables always have demangled names
    #[arg(long)]
    demangle: bool,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let (inputs, selection) = (crate::inputs(&self.paths), self.filter.selection());
        let with_code = self.code || self.sort.is_some_and(Column::needs_code);
        let mut table = if with_code {
            kernels::kernels_with_code(inputs, &selection)
        } else {
            kernels::kernels(inputs, &selection)
        };
        let matched = !table.kernels.is_empty() || !table.not_decoded.is_empty();
        if self.spilling {
            table.keep_spilling();
        }
        let worst = match (self.spilling, with_code) {
            (true, _) => Column::Spills,
            (false, true) => Column::Bytes,
            (false, false) => Column::Vgpr,
        };
        if let Some(column) = self.sort.or(self.top.map(|_| worst)) {
            table.sort(column);
        }
        if let Some(count) = self.top {
            table.keep_first(count.get());
        }
        if self.demangle {
            table.demangle();
        }
        let shown = self.view.show(&table, &table.inputs.errors)?;
        let matched = self.filter.check_matched(matched, &table.inputs);
        // The process is ending, and freeing every row would take a tenth of the run.
        std::mem::forget(table);
        Ok(shown.max(matched))
    }
}
