//! Runs the same seeded command lines through `gfxbin-bundler` and `clang-offload-bundler-22`.
//!
//! Statuses and messages must be equal, and so must outputs: compressed ones once inflated, objects once through objcopy.

use std::{
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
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

static COMPARED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

pub fn run(first_seed: u64, cases: u64) -> Result<()> {
    let ours = project::program("gfxbin-bundler")?;
    (first_seed..first_seed + cases).into_par_iter().try_for_each(|seed| {
        let scratch = tempfile::tempdir()?;
        let sides =
            [(ours.clone(), "ours"), (LLVM.into(), "llvm")].map(|(tool, name)| (tool, scratch.path().join(name)));
        for (_, directory) in &sides {
            fs::create_dir(directory)?;
        }
        Case { sides, random: Random(fastrand::Rng::with_seed(seed)) }.run().with_context(|| format!("seed {seed}"))
    })?;
    let [failed, passed] = COMPARED.each_ref().map(|count| count.load(Ordering::Relaxed));
    println!("{cases} cases agree with LLVM 22: {passed} command lines that succeed, and {failed} that fail");
    Ok(())
}

struct Case {
    /// Our tool and LLVM's, each with its own directory.
    sides: [(PathBuf, PathBuf); 2],
    random: Random,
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
            let file = project::root().join("testdata").join(self.random.pick(files));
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
            let mistake = self.random.mistake("input");
            self.compare(&[&arguments[..], &mistake].concat(), &[])?;
        }
        if !self.compare(&arguments, &["fat.o".into()])? {
            return Ok(());
        }
        // From here on, each tool reads what the other wrote.
        let [ours, theirs] = self.sides.each_ref().map(|(_, directory)| directory.join("fat.o"));
        let written_by_us = fs::read(&ours)?;
        fs::copy(&theirs, ours)?;
        fs::write(theirs, written_by_us)?;
        self.compare(&[format!("-type={file_type}"), "-list".into(), "-input=fat.o".into()], &[])?;
        self.unbundle(file_type, "fat.o", &targets)?;
        if file_type == "o" {
            self.write("notes.txt", b"no bundle")?;
            let mode = self.random.pick(&["rcS", "rcST"]);
            for (_, directory) in &self.sides {
                let shell = project::shell_in(directory)?;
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
            self.write(
                "arguments",
                arguments.iter().map(|word| format!("\"{word}\"\r\n")).collect::<String>().as_bytes(),
            )?;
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
        for (_, directory) in self.sides.iter() {
            fs::write(directory.join(name), bytes)?;
        }
        Ok(())
    }

    /// Returns whether the command succeeded.
    fn compare(&self, arguments: &[String], outputs: &[String]) -> Result<bool> {
        let run = |(tool, directory): &(PathBuf, PathBuf)| {
            let mut command = Command::new(tool);
            command.arg0("bundler").env("COMPRESSED_BUNDLE_FORMAT_VERSION", "2").current_dir(directory);
            let output = command.args(arguments).output()?;
            // LLVM lists in hash order, and of several absent targets an archive's error names any.
            let mut lines: Vec<_> = String::from_utf8(output.stdout)?.lines().map(str::to_owned).collect();
            lines.sort();
            let messages = String::from_utf8(output.stderr)?;
            let messages = messages.split("found for the target").next().unwrap_or_default().to_owned();
            anyhow::Ok((output.status.code(), lines, messages))
        };
        let (ours, theirs, shown) = (run(&self.sides[0])?, run(&self.sides[1])?, arguments.join(" "));
        ensure!(ours == theirs, "{shown}\n  ours: {ours:?}\n  LLVM: {theirs:?}");
        let succeeded = ours.0 == Some(0);
        for output in outputs.iter().filter(|_| succeeded) {
            let [ours, theirs] = self.sides.each_ref().map(|(_, directory)| directory.join(output));
            same_output(&ours, &theirs).with_context(|| format!("{output} of {shown}"))?;
        }
        COMPARED[usize::from(succeeded)].fetch_add(1, Ordering::Relaxed);
        Ok(succeeded)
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
