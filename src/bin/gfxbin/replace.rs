//! `gfxbin replace`.

use std::path::PathBuf;

use gfxbin::{
    Result,
    replace::{Options, Part},
};

use crate::{
    bundle::read_each,
    policy::PolicyArgs,
    unbundle::Verification,
    view::{self, Status, View},
};

#[derive(clap::Args)]
#[command(after_help = "\
Nothing is written if the result would have a `validate` error that the input lacks.

Examples:
  gfxbin replace libfoo.so patched.hsaco -o new/libfoo.so
  gfxbin replace libfoo.so gfx1201/*.hsaco -o new/libfoo.so")]
pub struct Args {
    /// A bundle, object, static archive, library or program
    path: PathBuf,
    /// Code objects. Each replaces the entry with its target and kernels, or adds its target to their bundle
    #[arg(required = true, value_name = "[ID=]CODE")]
    code: Vec<PathBuf>,
    /// The file to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The bundle to change, where the kernels' names do not tell
    #[arg(long, value_name = "N")]
    bundle: Option<usize>,
    #[command(flatten)]
    verification: Verification,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    view: View,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        crate::interrupt::clean_up([self.output.clone()]);
        let code = match read_each(&self.code, Part::from_argument) {
            Ok(code) => code,
            Err(status) => return Ok(status),
        };
        let options =
            Options { bundle: self.bundle, hash_check: self.verification.check(), rules: self.policy.options()? };
        let replaced = gfxbin::replace::replace(&self.path, &code, &options, &self.output)?;
        let is_written = replaced.size.is_some();
        if is_written && view::is_standard_output(&self.output) {
            return Ok(Status::Fine);
        }
        Ok(self.view.show(&replaced, &[])?.max(Status::of(is_written)))
    }
}
