//! Puts the two programs where maturin takes them from, because it builds either programs or a module, and never both.

use std::{
    env::{self, consts::EXE_SUFFIX},
    error::Error,
    fs,
    path::PathBuf,
    process::Command,
};

const PROGRAMS: [&str; 2] = ["gfxbin", "gfxbin-bundler"];
/// A directory that has the programs already.
const PREBUILT: &str = "GFXBIN_PROGRAMS";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    if !cfg!(feature = "wheel") {
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let built = match env::var_os(PREBUILT) {
        Some(directory) => PathBuf::from(directory),
        None => build(out.join("build"))?,
    };
    for program in PROGRAMS.map(|name| format!("{name}{EXE_SUFFIX}")) {
        println!("cargo::rerun-if-changed={}", built.join(&program).display());
        fs::copy(built.join(&program), out.join(&program))?;
    }
    Ok(())
}

/// Returns the directory of the programs. They need a `directory` of their own, because cargo has locked the usual one.
fn build(directory: PathBuf) -> Result<PathBuf, Box<dyn Error>> {
    for input in ["../src", "../Cargo.toml", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let (target, profile) = (env::var("TARGET")?, env::var("PROFILE")?);
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--manifest-path", "../Cargo.toml", "--package", "gfxbin", "--bins", "--target", &target]);
    cargo.arg("--target-dir").arg(&directory);
    if profile == "release" {
        cargo.arg("--release");
    }
    if !cargo.status()?.success() {
        return Err("cargo could not build the programs".into());
    }
    Ok(directory.join(target).join(profile))
}
