//! Runs the same seeded command lines through `gfxbin-bundler` and `clang-offload-bundler-22`.
//!
//! Statuses and messages must be equal, and so must outputs: compressed ones once inflated, objects once through objcopy.

use std::{
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use gfxbin::bundle::compressed::{Compressed, HashCheck};
use rayon::prelude::*;
use xshell::cmd;

use super::random::Random;
use crate::project;

const LLVM: &str = "/usr/lib/llvm-22/bin/clang-offload-bundler";
const HOST_OBJECTS: &[&str] = &["hosts/host-only.o", "hosts/vector.o", "hosts/vector.obj", "hosts/libs390x.so"];
const DEVICE_FILES: &[&str] = &["containers/library.bc", "objects/unlinked-gfx1030.o"];

pub fn run(first_seed: u64, cases: u64) -> Result<()> {
    let ours = project::program("gfxbin-bundler")?;
    let run_case = |seed: u64| {
        let scratch = tempfile::tempdir()?;
        let mut case = Case {
            ours: Side::new(&ours, scratch.path().join("ours"))?,
            llvm: Side::new(LLVM.as_ref(), scratch.path().join("llvm"))?,
            random: Random(fastrand::Rng::with_seed(seed)),
            passed: 0,
            failed: 0,
        };
        case.run().with_context(|| format!("seed {seed}"))?;
        Ok((case.passed, case.failed))
    };
    let counts: Vec<(u64, u64)> =
        (first_seed..first_seed + cases).into_par_iter().map(run_case).collect::<Result<_>>()?;
    let passed: u64 = counts.iter().map(|(passed, _)| passed).sum();
    let failed: u64 = counts.iter().map(|(_, failed)| failed).sum();
    println!("{cases} cases agree with LLVM 22: {passed} command lines that succeed, and {failed} that fail");
    Ok(())
}

/// A bundler, and the directory that it works in.
struct Side {
    tool: PathBuf,
    directory: PathBuf,
}

/// What a bundler printed, and how it ended.
#[derive(Debug, PartialEq)]
struct Outcome {
    status: Option<i32>,
    lines: Vec<String>,
    messages: String,
}

impl Side {
    fn new(tool: &Path, directory: PathBuf) -> Result<Self> {
        fs::create_dir(&directory)?;
        Ok(Self { tool: tool.to_owned(), directory })
    }

    fn run(&self, arguments: &[String]) -> Result<Outcome> {
        let mut command = Command::new(&self.tool);
        command.arg0("bundler").env("COMPRESSED_BUNDLE_FORMAT_VERSION", "2").current_dir(&self.directory);
        let output = command.args(arguments).output()?;
        // LLVM lists in hash order, and of several absent targets an archive's error names any.
        let mut lines: Vec<_> = String::from_utf8(output.stdout)?.lines().map(str::to_owned).collect();
        lines.sort();
        let messages = String::from_utf8(output.stderr)?;
        let messages = messages.split("found for the target").next().unwrap_or_default().to_owned();
        Ok(Outcome { status: output.status.code(), lines, messages })
    }
}

struct Case {
    ours: Side,
    llvm: Side,
    random: Random,
    /// The command lines so far that succeeded with both bundlers, and those that failed with both.
    passed: u64,
    failed: u64,
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{prefix}{index}")).collect()
}

impl Case {
    fn run(&mut self) -> Result<()> {
        let (file_type, targets) = (self.random.file_type(), self.random.targets());
        let inputs = names("in", targets.len());
        let has_host = targets.iter().any(|target| target.starts_with("host"));
        for (name, target) in inputs.iter().zip(&targets) {
            let files = if target.starts_with("host") { HOST_OBJECTS } else { DEVICE_FILES };
            let file = project::testdata(self.random.pick(files));
            // LLVM crashes on an object as the first input of a bundle that has no host.
            let is_real = file_type == "o" && has_host && !self.random.one_in(3);
            let bytes = if is_real { fs::read(file)? } else { self.random.payload() };
            self.write(name, &bytes)?;
        }
        let mut arguments = self.command(file_type, &targets, &inputs, &["fat.o".into()]);
        let alignment = self.random.pick(&["1", "7", "0x10", "4096"]);
        arguments.extend(self.random.option("bundle-align", alignment));
        arguments.extend(self.random.some_of(&["--compress", "-compression-level=9", "-allow-missing-bundles"]));
        if self.random.one_in(3) {
            let mistake = self.random.mistake();
            self.compare(&[&arguments[..], &mistake].concat(), &[])?;
        }
        if !self.compare(&arguments, &["fat.o".into()])? {
            return Ok(());
        }
        // From here on, each tool reads what the other wrote.
        let (ours, theirs) = (self.ours.directory.join("fat.o"), self.llvm.directory.join("fat.o"));
        let written_by_us = fs::read(&ours)?;
        fs::copy(&theirs, ours)?;
        fs::write(theirs, written_by_us)?;
        self.compare(&[format!("-type={file_type}"), "-list".into(), "-input=fat.o".into()], &[])?;
        self.unbundle(file_type, "fat.o", &targets)?;
        if file_type == "o" {
            self.write("notes.txt", b"no bundle")?;
            let mode = self.random.pick(&["rcS", "rcST"]);
            for side in [&self.ours, &self.llvm] {
                let shell = project::shell_in(&side.directory)?;
                cmd!(shell, "llvm-ar-22 {mode} lib.a notes.txt fat.o").quiet().run()?;
            }
            // Host objects in an archive would have to be compared member by member.
            let devices: Vec<_> = targets.into_iter().filter(|target| !target.starts_with("host")).collect();
            if !devices.is_empty() {
                self.unbundle("a", "lib.a", &devices)?;
            }
        }
        Ok(())
    }

    fn unbundle(&mut self, file_type: &str, input: &str, stored: &[String]) -> Result<()> {
        let mut requests = self.random.requests(stored);
        requests.retain(|request| file_type != "a" || !request.starts_with("host"));
        let outputs = names(&format!("out-{input}"), requests.len());
        let mut arguments = self.command(file_type, &requests, &[input.into()], &outputs);
        arguments.extend(self.random.some_of(&["-allow-missing-bundles", "--hip-openmp-compatible"]));
        if file_type == "a" && self.random.0.bool() {
            arguments.push("-check-input-archive".into());
        }
        arguments.push("-unbundle".into());
        if self.random.one_in(4) {
            let quoted: String = arguments.iter().map(|word| format!("\"{word}\"\r\n")).collect();
            self.write("arguments", quoted.as_bytes())?;
            arguments = vec!["@arguments".into()];
        }
        self.compare(&arguments, &outputs).map(drop)
    }

    fn command(&mut self, file_type: &str, targets: &[String], inputs: &[String], outputs: &[String]) -> Vec<String> {
        let random = &mut self.random;
        let mut options = [
            random.option("type", file_type),
            random.option("targets", &targets.join(",")),
            random.files("input", inputs),
            random.files("output", outputs),
        ];
        random.0.shuffle(&mut options);
        options.concat()
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        for side in [&self.ours, &self.llvm] {
            fs::write(side.directory.join(name), bytes)?;
        }
        Ok(())
    }

    /// Returns whether the command succeeded.
    fn compare(&mut self, arguments: &[String], outputs: &[String]) -> Result<bool> {
        let (ours, theirs, shown) = (self.ours.run(arguments)?, self.llvm.run(arguments)?, arguments.join(" "));
        ensure!(ours == theirs, "{shown}\n  ours: {ours:?}\n  LLVM: {theirs:?}");
        if ours.status != Some(0) {
            self.failed += 1;
            return Ok(false);
        }
        for output in outputs {
            let (ours, theirs) = (self.ours.directory.join(output), self.llvm.directory.join(output));
            same_output(&ours, &theirs).with_context(|| format!("{output} of {shown}"))?;
        }
        self.passed += 1;
        Ok(true)
    }
}

/// Objcopy gives the sections that it adds to a COFF object addresses, which mean nothing before the link.
fn without_addresses(mut object: Vec<u8>) -> Vec<u8> {
    if let [0x64, 0x86, sections, 0, ..] = object[..] {
        for header in object[20..].chunks_mut(40).take(sections.into()) {
            header[12..16].fill(0);
        }
    }
    object
}

fn same_output(our_path: &Path, their_path: &Path) -> Result<()> {
    let (ours, theirs) = (fs::read(our_path)?, fs::read(their_path)?);
    if ours == theirs {
        return Ok(());
    }
    let meaning = |path: &Path, bytes: &[u8]| {
        if !bytes.starts_with(b"CCOB") {
            let shell = project::shell_in(".")?;
            return Ok(without_addresses(cmd!(shell, "llvm-objcopy-22 {path} -").quiet().output()?.stdout));
        }
        let mut inflated = Vec::new();
        Compressed::parse(bytes)?.inflate_to(&mut inflated, HashCheck::Verify)?;
        anyhow::Ok(inflated)
    };
    ensure!(!ours.starts_with(b"!<arch>"), "the archives differ");
    ensure!(meaning(our_path, &ours)? == meaning(their_path, &theirs)?, "the contents differ");
    let is_small = !ours.starts_with(b"CCOB") || ours.len() * 100 <= theirs.len() * 102;
    ensure!(is_small, "compressed to {} bytes, and by LLVM to {}", ours.len(), theirs.len());
    Ok(())
}
