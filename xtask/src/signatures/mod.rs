//! Builds random kernel signatures in many ways, and checks `validate` against the faults planted in them.

mod launch;
mod source;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::Value;
use source::{Fault, Kind, Limits, Source};
use xshell::{Shell, cmd};

use crate::{
    fixtures,
    link::{self, Host},
    project,
};

const HOSTS: [Host; 3] = [Host::X86, Host::Windows, Host::AArch64];

#[derive(clap::Args)]
pub struct Options {
    /// Decides the kernels and the flags
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Kernels in each build; every third has a fault
    #[arg(long, default_value_t = 60)]
    kernels: usize,
    /// Leave out the builds with debug information
    #[arg(long)]
    stripped: bool,
}

/// One way to compile and link.
#[derive(Debug)]
struct Build {
    clang: u32,
    host: Host,
    debug: bool,
    flags: Vec<&'static str>,
    linking: Linking,
}

#[derive(Debug, Clone, Copy)]
enum Linking {
    None,
    Library(&'static [&'static str]),
    Program,
}

#[derive(Default, Clone, Copy)]
struct Count {
    planted: usize,
    caught: usize,
    /// Those caught as errors, and not only by a warning.
    errors: usize,
}

#[derive(Default)]
struct Tally {
    /// By debug information, host and kind.
    faults: BTreeMap<(bool, Host, Fault), Count>,
    clean: usize,
    stubs: u64,
    decoded: u64,
    failures: usize,
}

pub fn run(options: &Options) -> Result<()> {
    let gfxbin = project::program("gfxbin")?;
    let directory = project::root().join("target/signatures");
    let shell = Shell::new()?;
    shell.remove_path(&directory)?;
    shell.change_dir(shell.create_dir(&directory)?);
    let mut rng = Rng::with_seed(options.seed);
    let mut tally = Tally::default();
    for (index, build) in builds(&mut rng).iter().enumerate() {
        if build.debug && options.stripped {
            continue;
        }
        // For Windows, clang 15 really does lay out some structures differently on the device.
        let plain_layouts = (build.clang, build.host) == (15, Host::Windows);
        let source = source::generate(&mut rng, options.kernels, Limits { plain_layouts, launch_faults: !build.debug });
        let binary = directory.join(format!("{index}.bin"));
        let validate = cmd!(shell, "{gfxbin} validate --format json {binary}").quiet().ignore_status();
        let failures = match build.make(&shell, &source, &binary) {
            Ok(()) => tally.add(build, &source, &serde_json::from_str(&validate.read()?)?),
            Err(error) => vec![error.to_string()],
        };
        for failure in failures {
            eprintln!("{}: {failure}\n  {build:?}", binary.display());
            tally.failures += 1;
        }
    }
    tally.print();
    ensure!(tally.failures == 0, "{} failures", tally.failures);
    Ok(())
}

/// Every compiler, host and optimization level, with and without debug information, under random other flags.
fn builds(rng: &mut Rng) -> Vec<Build> {
    let mut builds = Vec::new();
    for clang in [15, 19, 22] {
        for host in HOSTS {
            for level in ["-O0", "-O1", "-O2", "-O3", "-Os", "-Oz"] {
                builds.extend([false, true].map(|debug| Build::random(rng, clang, host, level, debug)));
            }
        }
    }
    builds
}

impl Build {
    fn random(rng: &mut Rng, clang: u32, host: Host, level: &'static str, debug: bool) -> Self {
        let mut optional = vec!["-fno-omit-frame-pointer", "-ffunction-sections", "-fstack-protector-all"];
        optional.extend(match host {
            Host::X86 => &["-fno-plt", "-fcf-protection", "-fstack-clash-protection", "-march=x86-64-v3"][..],
            Host::Windows => &["-march=x86-64-v3", "-march=x86-64-v4"],
            _ => &["-fno-plt", "-mbranch-protection=standard"],
        });
        let mut flags = vec![level];
        for flag in optional.into_iter().filter(|_| rng.u8(..3) == 0) {
            flags.extend(["-Xarch_host", flag]);
        }
        if debug {
            flags.push(if rng.bool() { "-gdwarf-4" } else { "-gdwarf-5" });
            // A class whose constructor is in another file is otherwise only declared.
            flags.push("-fstandalone-debug");
            if host != Host::Windows && rng.bool() {
                flags.push("-gz=zlib");
            }
        }
        let linking = match (host, rng.u8(..6)) {
            (_, 0) => Linking::None,
            (Host::Windows, _) => Linking::Library(&[]),
            (_, 1) => Linking::Program,
            (_, 2) => Linking::Library(&["--pack-dyn-relocs=relr", "-z", "now"]),
            (_, 3) => {
                flags.extend(["-Xarch_host", "-flto"]);
                Linking::Library(&["-Bsymbolic"])
            }
            _ => Linking::Library(&[]),
        };
        if matches!(linking, Linking::Program) {
            flags.push("-fno-pic");
        }
        Self { clang, host, debug, flags, linking }
    }

    fn make(&self, shell: &Shell, source: &Source, binary: &Path) -> Result<()> {
        let (path, object) = (binary.with_extension("hip"), binary.with_extension("o"));
        shell.write_file(&path, &source.text)?;
        let compiler = fixtures::hip(shell, self.clang, &["gfx90a"]).args(self.host.flags()).args(&self.flags);
        let header = project::root().join("testdata/src/hip.h");
        compiler
            .args(["-w", "-std=c++17", "-include"])
            .arg(header)
            .arg("-c")
            .arg(&path)
            .arg("-o")
            .arg(&object)
            .run()?;
        let strip: &[&str] = if self.debug { &[] } else { &["-s"] };
        match self.linking {
            Linking::None => Ok(shell.copy_file(object, binary)?),
            Linking::Library(flags) => {
                link::library(shell, self.clang, self.host, &object, &[flags, strip].concat(), binary)
            }
            Linking::Program => link::program(shell, self.clang, self.host, &object, strip, binary),
        }
    }
}

impl Tally {
    /// Counts one answer of `validate`, and returns what is wrong with it.
    fn add(&mut self, build: &Build, source: &Source, answer: &Value) -> Vec<String> {
        let mut failures = Vec::new();
        let count = |key: &str| answer["summary"][key].as_u64().unwrap_or(0);
        self.stubs += count("registered_kernels");
        self.decoded += count("stubs_decoded");
        if [count("registered_kernels"), count("stubs_decoded")] != [source.faults.len() as u64; 2] {
            failures.push(format!("not every kernel was registered and decoded: {}", answer["summary"]));
        }
        let findings: Vec<_> =
            answer["findings"].as_array().into_iter().flatten().map(|it| (it, it["kernels"].to_string())).collect();
        failures.extend(
            findings.iter().filter(|(_, kernels)| kernels == "[]").map(|(it, _)| format!("false finding: {it}")),
        );
        for (index, fault) in source.faults.iter().enumerate() {
            let name = source::kernel_name(index);
            let expected = fault.map(|fault| if fault.kind == Kind::Count { "arg-count" } else { "arg-size" });
            let is_unset =
                |finding: &Value| finding["rule"] == "arg-unset" && fault.is_some_and(|it| !it.larger_on_host);
            let (right, wrong): (Vec<_>, Vec<_>) = findings
                .iter()
                .filter(|(_, kernels)| kernels.contains(&name))
                .partition(|(it, _)| it["rule"].as_str() == expected || is_unset(it));
            failures.extend(wrong.iter().map(|(it, _)| format!("false {}: {}", it["rule"], it["message"])));
            let Some(fault) = *fault else {
                self.clean += 1;
                continue;
            };
            let count = self.faults.entry((build.debug, build.host, fault)).or_default();
            count.planted += 1;
            count.caught += usize::from(!right.is_empty());
            count.errors += usize::from(right.iter().any(|(it, _)| it["severity"] == "error"));
            // A lambda that is only ever a temporary is not in the host's debug information.
            let is_described = fault.kind != Kind::Lambda;
            if right.is_empty() && (build.debug && is_described || fault.kind == Kind::Count) {
                failures.push(format!("missed {fault:?} in {name}"));
            }
        }
        failures
    }

    fn print(&self) {
        println!(
            "{} clean kernels; {} of {} stubs decoded; in parentheses, as errors",
            self.clean, self.decoded, self.stubs
        );
        for (debug, title) in [(true, "Caught with -g"), (false, "Caught without -g")] {
            println!("\n{title:<29}{}", HOSTS.map(|host| format!("{:>22}", format!("{host:?}"))).concat());
            for fault in self.faults.keys().map(|(.., fault)| *fault).collect::<BTreeSet<_>>() {
                let cells = HOSTS.map(|host| {
                    let Count { planted, caught, errors } =
                        self.faults.get(&(debug, host, fault)).copied().unwrap_or_default();
                    let [share, errors] = [caught, errors].map(|count| 100 * count / planted.max(1));
                    format!("{:>22}", format!("{caught}/{planted} {share:>3}% ({errors:>3}%)"))
                });
                let side = if fault.larger_on_host { "host" } else { "device" };
                println!("{:<29}{}", format!("{:?}, more on the {side}", fault.kind), cells.concat());
            }
        }
    }
}
