//! The `gfxbin` command: arguments, one library call, exit status.

mod bundle;
mod diff;
mod disasm;
mod embed;
mod explain;
mod filter;
mod gpus;
mod inspect;
mod interrupt;
mod kernels;
mod list;
mod manual;
mod policy;
mod progress;
mod prune;
mod replace;
mod rules;
mod size;
mod supports;
mod threads;
mod unbundle;
mod validate;
mod view;

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use gfxbin::{Inputs, input::Environment};
use view::Status;

/// It keeps freed memory and asks for huge pages, which halves the time of inflating a large bundle.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Read, write, check and explain AMD GPU binaries, with no GPU, ROCm or LLVM
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "\
Example:
  gfxbin list libfoo.so

Exit status:
  0  fine
  1  the answer is no: errors found, will not run, nothing matched
  2  bad usage, or an input could not be read"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Building only the chosen command's arguments shortens every start.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Show which GPU targets a file holds
    List(list::Args),
    /// Show registers, spills, scratch, LDS and occupancy for each kernel
    Kernels(kernels::Args),
    /// Show everything about a code object or a kernel
    Inspect(inspect::Args),
    /// Show the instructions of kernels, with their loops, calls, arguments and spills
    Disasm(disasm::Args),
    /// Check that the device code is sound, complete, and matches the host code
    Validate(validate::Args),
    /// List the rules of validate and diff, or explain one
    Rules(rules::Args),
    /// Say whether a program runs on a GPU, why not, and the fix
    Explain(explain::Args),
    /// Show which GPUs and products the code runs on, and from which ROCm
    Supports(supports::Args),
    /// Look up products and targets, and the shortest --offload-arch list
    Gpus(gpus::Args),
    /// Make an offload bundle from code objects
    Bundle(bundle::Args),
    /// Take code objects out, one file each
    Unbundle(unbundle::Args),
    /// Write a linkable host object that carries code objects, and C to launch them
    Embed(embed::Args),
    /// Compare two builds: targets, kernels, arguments, instructions, spills, occupancy and size
    Diff(diff::Args),
    /// Show where the bytes go: by file, target, kind, kernel template and bundle
    Size(size::Args),
    /// Write a smaller copy of a binary, with fewer targets or compressed
    Prune(prune::Args),
    /// Put a patched code object back into a binary, or add one for another GPU
    Replace(replace::Args),
    /// Print a completion script for a shell
    Completions(manual::Completions),
    /// Print the manual page, or write one for every command
    Man(manual::Man),
}

fn main() -> ExitCode {
    interrupt::survive_file_size_limit();
    progress::start();
    let command = Cli::parse().command;
    threads::start();
    let outcome = match command {
        Command::List(args) => args.run(),
        Command::Kernels(args) => args.run(),
        Command::Inspect(args) => args.run(),
        Command::Disasm(args) => args.run(),
        Command::Validate(args) => args.run(),
        Command::Rules(args) => args.run(),
        Command::Explain(args) => args.run(),
        Command::Supports(args) => args.run(),
        Command::Gpus(args) => args.run(),
        Command::Bundle(args) => args.run(),
        Command::Unbundle(args) => args.run(),
        Command::Embed(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::Size(args) => args.run(),
        Command::Prune(args) => args.run(),
        Command::Replace(args) => args.run(),
        Command::Completions(args) => args.run(),
        Command::Man(args) => args.run(),
    };
    progress::finish();
    let status = match outcome {
        Ok(status) => status,
        Err(error) if error.is_broken_pipe() => Status::Fine,
        Err(error) => view::complain(&[error]),
    };
    ExitCode::from(status as u8)
}

/// These paths, under this process's environment and progress bar.
fn inputs(paths: &[PathBuf]) -> Inputs {
    Inputs { environment: Environment::of_process(), progress: progress::PROGRESS.clone(), ..paths.into() }
}
