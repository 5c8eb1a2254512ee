//! Prunes real linker output, then loads it and shows it to other tools.

pub mod judge;
mod links;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use judge::{Judge, Loading};

/// Checks files linked here in every way, and then each of `libraries`, pruned to `keep`.
pub fn run(libraries: &[PathBuf], keep: &str) -> Result<()> {
    let judge = Judge::new()?;
    if libraries.is_empty() {
        links::check(&judge)?;
    }
    libraries.iter().try_for_each(|path| library(&judge, path, keep).with_context(|| path.display().to_string()))
}

fn library(judge: &Judge, path: &Path, keep: &str) -> Result<()> {
    let path = &path.canonicalize()?;
    judge.stub_dependencies(path)?;
    let original = judge.original(path, Loading::Library)?;
    println!("{}: {} bytes, {} registrations", path.display(), path.metadata()?.len(), original.registrations());
    for flags in [&["--keep", keep][..], &["--keep", keep, "--compress"]] {
        let pruned = judge.prune(path, flags, "pruned.so")?;
        judge.accept(&original, &pruned, keep)?;
        println!("  {}: {} bytes, sound", flags.join(" "), pruned.metadata()?.len());
    }
    Ok(())
}
