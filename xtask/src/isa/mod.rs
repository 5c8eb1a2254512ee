//! The instruction decoder's tables, derived from LLVM's answers, and the comparison with LLVM.

mod answer;
mod compare;
mod generate;
mod immediates;
mod oracle;
mod real_code;
mod registers;
mod subject;
mod survey;
mod table;
mod word;

use std::path::PathBuf;

use anyhow::Result;
use oracle::Llvm;

use crate::project;

#[derive(clap::Subcommand)]
pub enum Task {
    /// Derive the decoder's tables from LLVM 22
    Tables {
        /// Only these families, such as gfx90a
        families: Vec<String>,
        /// Fail instead, if anything would change
        #[arg(long)]
        check: bool,
    },
    /// Compare the decoder with LLVM's on seeded random encodings
    Random {
        /// Only these families, such as gfx90a
        families: Vec<String>,
        /// How many for each processor and wave size
        #[arg(long, default_value_t = 100_000)]
        words: u64,
        #[arg(long, default_value_t = 0)]
        seed: u64,
    },
    /// Compare the instructions of real files with LLVM's, and the registers found with the metadata's
    Compare {
        /// Files, directories or packages
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Run llvm-objdump-22 on code objects up to this many bytes; its library judges each distinct word of all
        #[arg(long, default_value_t = 100_000)]
        objdump: usize,
    },
}

pub fn run(task: Task) -> Result<()> {
    let llvm = Llvm::load(&project::root().join("target/isa"))?;
    match task {
        Task::Tables { families, check } => {
            generate::run(&llvm, &families, &project::root().join("src/analysis/isa/decode/tables"), check)
        }
        Task::Random { families, words, seed } => compare::random(&llvm, &families, words, seed),
        Task::Compare { paths, objdump } => real_code::compare(&llvm, &paths, objdump),
    }
}
