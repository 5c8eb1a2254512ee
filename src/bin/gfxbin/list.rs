//! `gfxbin list`.

use std::path::PathBuf;

use gfxbin::{
    Result,
    report::{Entries, Targets, Uris},
};

use crate::view::{self, Format, Status, View};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gfxbin list libfoo.so\n  gfxbin list --targets /opt/rocm/lib")]
pub struct Args {
    /// Files, directories or packages; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A line for every entry of every bundle
    #[arg(long, group = "lines")]
    entries: bool,
    /// Only the targets that any file has code for; `supports --targets` gives those that all cover
    #[arg(long, group = "lines")]
    targets: bool,
    /// Lines as roc-obj-ls prints them
    #[arg(long, group = "lines")]
    uris: bool,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let listing = gfxbin::list::list(crate::inputs(&self.paths));
        let errors = &listing.inputs.errors;
        // These two are read by scripts, so words for people go to standard error.
        if (self.targets || self.uris) && listing.files.is_empty() && self.view.format != Format::Json {
            for file in &listing.inputs.other_files {
                view::tell("no AMD device code", &format!("{} ({})", file.path, file.description));
            }
        }
        match self {
            Self { entries: true, .. } => self.view.show(&Entries(&listing), errors),
            Self { targets: true, .. } => self.view.show(&Targets(&listing), errors),
            Self { uris: true, .. } => self.view.show(&Uris(&listing), errors),
            _ => self.view.show(&listing, errors),
        }
    }
}
