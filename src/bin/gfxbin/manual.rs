//! `gfxbin completions` and `gfxbin man`: both are generated from the argument definitions.

use std::path::PathBuf;

use clap::CommandFactory;
use gfxbin::{Error, Result};

use crate::{
    Cli,
    view::{self, Status},
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gfxbin completions bash > ~/.local/share/bash-completion/completions/gfxbin")]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<Status> {
        // The generator panics if a write fails, as it does on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "gfxbin", &mut script);
        view::print(&[], |out, _| out.write_all(&script))
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gfxbin man -o ~/.local/share/man/man1")]
pub struct Man {
    /// The directory to write the pages to; it is created if need be
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Man {
    pub fn run(self) -> Result<Status> {
        let Some(directory) = self.output else {
            return view::print(&[], |out, _| clap_mangen::Man::new(Cli::command()).render(out));
        };
        let written =
            std::fs::create_dir_all(&directory).and_then(|()| clap_mangen::generate_to(Cli::command(), &directory));
        written.map(|()| Status::Fine).map_err(|error| Error::from(error).in_file(directory.display()))
    }
}
