//! Development tasks. Run them as `cargo xtask TASK`.

mod bench;
mod bundler;
mod comgr;
mod containers;
mod corpus;
mod docs;
mod embed;
mod fixtures;
mod fuzz;
mod install;
mod isa;
mod limits;
mod link;
mod llvm;
mod packages;
mod project;
mod prune;
mod python;
mod sarif;
mod signatures;
mod standin;
mod tool;

use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Try bombs under caps on memory, time and disk, and writes that fail or are interrupted
    Limits,
    /// Read packages and images that rpmbuild, umoci, mksquashfs and other real tools make
    Packages,
    /// Run the fuzz targets, starting from the fixtures
    Fuzz {
        /// The targets to run [default: all]
        targets: Vec<String>,
        /// How long to run each
        #[arg(long, default_value_t = 600)]
        seconds: u32,
    },
    /// Install from the packaged crate, a git URL and a wheel, and use each outside the checkout
    Install,
    /// Time each command beside its fastest peer, and print a Markdown table
    Bench {
        /// Only the jobs whose name contains this
        filter: Option<String>,
        /// Timed runs of each command, after one to warm up
        #[arg(long, default_value_t = 5)]
        runs: usize,
    },
    /// Compare bundles, metadata, descriptors and occupancy with LLVM's tools
    Llvm,
    /// Derive the instruction tables from LLVM, and compare the decoder with it
    #[command(subcommand)]
    Isa(isa::Task),
    /// Compare the choice of entry with AMD's comgr, which micromamba installs
    Comgr,
    /// Check SARIF output against the official schema
    Sarif,
    /// Run random command lines through gfxbin-bundler and LLVM 22's bundler
    Differential {
        /// The first case
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// How many cases
        #[arg(long, default_value_t = 300)]
        cases: u64,
    },
    /// Build HIP code with clang and hipcc, through gfxbin-bundler
    Drivers,
    /// Check real OpenMP and --hipstdpar builds, and compare bitcode's symbols with llvm-nm's
    Containers {
        /// Compare these files of bitcode, not the ROCm device libraries
        bitcode: Vec<std::path::PathBuf>,
    },
    /// Download the corpus of real libraries, and check its counts
    Corpus,
    /// Check the verdicts on a few of the corpus's wheels
    Wheels,
    /// Rewrite the rules page, the JSON Schemas, and the output shown in the docs
    Docs {
        /// Fail instead, if anything would change
        #[arg(long)]
        check: bool,
    },
    /// Check `validate` on random kernel signatures, clean and with planted faults
    Signatures(signatures::Options),
    /// Compare the registrations read from the corpus with those that a stand-in runtime records
    Standin,
    /// Rebuild testdata/ from testdata/src/
    Fixtures {
        /// Only this family
        family: Option<String>,
    },
    /// Link and run what `embed` writes, for each host, and run the commands of docs/compiler-writers.md
    Embed,
    /// Prune linked files, then load them under the stand-in runtime and show them to binutils and LLVM
    Prune {
        /// Check these libraries and wheels, not the ones that this task makes
        libraries: Vec<std::path::PathBuf>,
        /// The processor to prune the libraries to
        #[arg(long, default_value = "gfx1100")]
        keep: String,
    },
    /// Build and install the wheel, and run ruff, mypy and pytest on the Python module
    Python,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Limits => limits::check(),
        Task::Packages => packages::check(),
        Task::Fuzz { targets, seconds } => fuzz::run(&targets, seconds),
        Task::Install => install::check(),
        Task::Bench { filter, runs } => bench::run(filter.as_deref().unwrap_or_default(), runs),
        Task::Isa(task) => isa::run(task),
        Task::Llvm => llvm::compare(),
        Task::Differential { seed, cases } => bundler::differential::run(seed, cases),
        Task::Drivers => bundler::drivers::run(),
        Task::Containers { bitcode } => containers::check(bitcode),
        Task::Comgr => comgr::compare(),
        Task::Sarif => sarif::check(),
        Task::Corpus => corpus::check(),
        Task::Wheels => corpus::check_wheels(),
        Task::Docs { check } => docs::refresh(check),
        Task::Signatures(options) => signatures::run(&options),
        Task::Embed => embed::check(),
        Task::Prune { libraries, keep } => prune::run(&libraries, &keep),
        Task::Python => python::check(),
        Task::Standin => standin::compare(),
        Task::Fixtures { family } => fixtures::rebuild(family.as_deref()),
    }
}
