//! `gfxbin-bundler`: a replacement for `clang-offload-bundler`, with its command line, its messages and its exit statuses.

mod arguments;
mod environment;
#[path = "../gfxbin/interrupt.rs"]
mod interrupt;
mod notices;
mod response_file;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use arguments::{Action, Arguments};
use gfxbin::{Cause, Error, Result, report::printable};

/// As in `gfxbin`: zstd's large buffers are much cheaper from it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Prints one line to standard error. There is nowhere to report a failure to.
fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

fn main() -> ExitCode {
    let mut words = std::env::args_os();
    let program = PathBuf::from(words.next().unwrap_or_default());
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let outcome = match response_file::expand(words).and_then(|words| Action::parse(words, &program)) {
        Err(complaints) => {
            for complaint in complaints {
                tell(&format!("{name}: {complaint}"));
            }
            return ExitCode::FAILURE;
        }
        Ok(Action::Help) => print(&include_str!("help.txt").replace("{name}", &name)),
        Ok(Action::Version) => {
            print(concat!("gfxbin-bundler ", env!("CARGO_PKG_VERSION"), ", as clang-offload-bundler version 22\n"))
        }
        Ok(Action::Run(arguments)) => run(*arguments, &program),
    };
    match outcome {
        Err(error) if !error.is_broken_pipe() => {
            tell(&format!("{}: error: {}", program.display(), describe(&error)));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(arguments: Arguments, program: &Path) -> Result<()> {
    let warn = |text: &str| tell(&format!("{}: warning: {text}", program.display()));
    let request = arguments.into_request(environment::Defaults::read(), warn)?;
    if !request.list {
        interrupt::survive_file_size_limit();
        interrupt::clean_up(request.outputs.clone());
    }
    let ids = request.run(&mut |notice| notices::show(&notice, &request, warn))?;
    print(&ids.iter().map(|id| format!("{}\n", printable(id.as_str()))).collect::<String>())
}

fn print(text: &str) -> Result<()> {
    io::stdout().write_all(text.as_bytes()).map_err(|error| Error::from(error).in_file("-"))
}

/// LLVM quotes the path of a file that it cannot open, and leaves out the error's number.
fn describe(error: &Error) -> String {
    match (error.cause(), &error.place().path) {
        (Cause::Io(cause), Some(path)) => {
            format!("'{path}': {}", cause.to_string().split(" (os error").next().unwrap_or_default())
        }
        _ => error.to_string(),
    }
}
