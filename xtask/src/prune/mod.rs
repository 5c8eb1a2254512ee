//! Prunes real linker output, then loads it and shows it to other tools.

pub mod judge;
mod links;
mod wheels;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use judge::{Judge, Loading};

/// Checks files linked here in every way, and then each of `libraries` and wheels, pruned to `keep`.
pub fn run(libraries: &[PathBuf], keep: &str) -> Result<()> {
    let judge = Judge::new()?;
    if libraries.is_empty() {
        links::check(&judge)?;
        wheels::check(&judge, &wheels::sample(&judge)?, keep)?;
    }
    for path in libraries {
        let is_wheel = path.extension().is_some_and(|suffix| suffix == "whl");
        let check = if is_wheel { wheels::check } else { library };
        check(&judge, &path.canonicalize()?, keep).with_context(|| path.display().to_string())?;
    }
    Ok(())
}

fn library(judge: &Judge, path: &Path, keep: &str) -> Result<()> {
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
