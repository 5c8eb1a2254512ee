//! The `gfxbin` command: arguments, one library call, exit status.

mod bundle;
mod diff;
mod embed;
mod explain;
mod filter;
mod gpus;
mod inspect;
mod kernels;
mod list;
mod manual;
mod policy;
mod progress;
mod prune;
mod rules;
mod size;
mod unbundle;
mod validate;
mod view;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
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

#[derive(Subcommand)]
enum Command {
    List(list::Args),
    Kernels(kernels::Args),
    Inspect(inspect::Args),
    Validate(validate::Args),
    Rules(rules::Args),
    Explain(explain::Args),
    Gpus(gpus::Args),
    Bundle(bundle::Args),
    Unbundle(unbundle::Args),
    Embed(embed::Args),
    Diff(diff::Args),
    Size(size::Args),
    Prune(prune::Args),
    Completions(manual::Completions),
    Man(manual::Man),
}

fn main() -> ExitCode {
    progress::start();
    let outcome = match Cli::parse().command {
        Command::List(args) => args.run(),
        Command::Kernels(args) => args.run(),
        Command::Inspect(args) => args.run(),
        Command::Validate(args) => args.run(),
        Command::Rules(args) => args.run(),
        Command::Explain(args) => args.run(),
        Command::Gpus(args) => args.run(),
        Command::Bundle(args) => args.run(),
        Command::Unbundle(args) => args.run(),
        Command::Embed(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::Size(args) => args.run(),
        Command::Prune(args) => args.run(),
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

/// For commands that write files: an interrupt must not leave a temporary one behind.
fn clean_up_on_interrupt() {
    // Without the handler the outputs are still whole or absent.
    let _ = ctrlc::set_handler(|| gfxbin::output::abandon_and_exit(130));
}
