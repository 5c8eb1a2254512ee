//! Builds programs from what `gfxbin embed` writes, and compares their calls with those of clang's own host code.

mod walkthrough;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::{
    link::{self, Host},
    project,
    tool::{self, silent},
};

const STRICT: [&str; 6] = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-I."];
const CODE_OBJECTS: [&str; 2] = ["gfx90a.hsaco", "gfx1100.hsaco"];
const KERNELS: u64 = 7;
const ARGUMENTS: u64 = 19;

/// A compiler with its flags, and the flags of the link.
const X86_BUILDS: [(&str, &str); 7] = [
    ("cc -O2 -std=gnu11", "-pie"),
    ("cc -O0 -fno-pie", "-no-pie -s"),
    ("cc -O2 -fstack-protector-strong -fcf-protection", "-Wl,--gc-sections,-z,pack-relative-relocs"),
    ("cc -Os -flto", "-s"),
    ("clang-22 -O2", "-fuse-ld=lld -s"),
    ("clang-22 -O0", "-fuse-ld=lld -Wl,--gc-sections,-z,pack-relative-relocs"),
    ("clang-22 -O2 -xc++ -std=c++11", "-fuse-ld=lld"),
];
const AARCH64_BUILDS: [(&str, &str); 2] = [
    ("clang-22 --target=aarch64-linux-gnu -O2", "-fuse-ld=bfd"),
    ("clang-22 --target=aarch64-linux-gnu -O0", "-fuse-ld=lld -s"),
];

/// A scratch directory that holds the code objects and the sources.
struct Trial<'a> {
    shell: Shell,
    gfxbin: &'a Path,
}

pub fn check() -> Result<()> {
    let gfxbin = project::program("gfxbin")?;
    let directory = tempfile::tempdir()?;
    let trial = Trial { shell: project::shell_in(directory.path())?, gfxbin: &gfxbin };

    let sources = ["src/embed/launch.c", "src/standin.c"].map(project::testdata);
    for file in trial.shell.read_dir(project::testdata("embed"))?.iter().chain(&sources) {
        trial.shell.copy_file(file, directory.path())?;
    }
    trial.run_on(Host::X86, "x86_64-linux", &X86_BUILDS)?;
    trial.use_the_real_runtime().context("with libamdhip64")?;
    trial.plant_faults()?;
    trial.run_on(Host::AArch64, "aarch64-linux", &AARCH64_BUILDS)?;
    trial.link_for_windows().context("for Windows")?;
    walkthrough::run(&gfxbin)
}

/// Registrations may come in any order, and the wrapper's line shows the bundle, which differs.
fn calls(printed: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = printed.lines().skip(1).collect();
    let registrations = lines.iter().take_while(|line| !line.starts_with("configuration")).count();
    lines[..registrations].sort_unstable();
    lines
}

impl Trial<'_> {
    fn embed(&self, host: &str) -> Result<()> {
        let gfxbin = self.gfxbin;
        silent(cmd!(
            self.shell,
            "{gfxbin} embed {CODE_OBJECTS...} --host {host} -o demo.o --header demo.h --source demo.c"
        ))?;
        silent(cmd!(self.shell, "{gfxbin} bundle {CODE_OBJECTS...} -o expected.bundle")).map(drop)
    }

    /// Runs a compiler with every warning an error.
    fn compile(&self, command: &str) -> Result<()> {
        let mut words = command.split_whitespace();
        silent(self.shell.cmd(words.next().context("no compiler")?).args(words).args(STRICT)).map(drop)
    }

    fn validation(&self, file: &str) -> Result<Value> {
        let gfxbin = self.gfxbin;
        tool::json(cmd!(self.shell, "{gfxbin} validate {file}").ignore_status())
    }

    fn validate(&self, file: &str) -> Result<()> {
        let validation = self.validation(file)?;
        let (findings, summary) = (&validation["findings"], &validation["summary"]);
        ensure!(findings.as_array().is_some_and(Vec::is_empty), "validate finds {findings}");
        let counts = ["registered_kernels", "stubs_decoded", "registered_variables", "arguments"]
            .map(|key| summary[key].as_u64());
        ensure!(counts == [KERNELS, KERNELS, 1, ARGUMENTS].map(Some), "validate leaves stubs unchecked: {summary}");
        ensure!(summary["arguments_size_exact"] == ARGUMENTS, "too few sizes are checked: {summary}");
        Ok(())
    }

    fn run_on(&self, host: Host, name: &str, builds: &[(&str, &str)]) -> Result<()> {
        let shell = &self.shell;
        self.embed(name)?;
        let target = host.flags();
        silent(cmd!(shell, "clang-22 {target...} -fuse-ld=lld -shared standin.c -o libstandin.so"))?;
        let expected = shell.read_file("calls.txt")?;
        for (compiler, linker) in builds {
            let check = || {
                self.compile(&format!("{compiler} launch.c demo.c -xnone demo.o {linker} -L. -lstandin -o demo"))?;
                let program = shell.current_dir().join("demo");
                let run = match host {
                    Host::AArch64 => cmd!(shell, "qemu-aarch64 -L /usr/aarch64-linux-gnu {program}"),
                    _ => cmd!(shell, "{program}"),
                };
                shell.remove_path("0.bundle")?;
                let printed = silent(run.env("LD_LIBRARY_PATH", ".").env("STANDIN_SAVE", "."))?;
                ensure!(calls(&printed) == calls(&expected), "its calls are not clang's:\n{printed}");
                let [seen, bundle] = ["0.bundle", "expected.bundle"].map(|name| shell.read_binary_file(name));
                ensure!(seen? == bundle?, "the wrapper leads to other bytes");
                let headers = silent(cmd!(shell, "readelf --program-headers --wide demo"))?;
                ensure!(
                    headers.lines().any(|it| it.contains("GNU_STACK") && it.contains(" RW ")),
                    "the stack is executable"
                );
                self.validate("demo")
            };
            check().with_context(|| format!("{compiler} {linker}"))?;
            println!("ok  {compiler} {linker}");
        }
        Ok(())
    }

    /// With no GPU a launch fails, but every symbol resolves, and the header agrees with ROCm's own.
    fn use_the_real_runtime(&self) -> Result<()> {
        self.compile("cc -O2 -shared -fPIC -Wl,-z,defs,-z,text demo.c demo.o -lamdhip64 -o libdemo.so")?;
        self.validate("libdemo.so")?;
        let hip = "-D__HIP_PLATFORM_AMD__ -include hip/hip_runtime_api.h";
        self.compile(&format!("cc {hip} launch.c -L. -ldemo -o with-rocm"))?;
        let program = self.shell.current_dir().join("with-rocm");
        // Where there is a GPU, the made-up pointers of launch.c must not reach it.
        let run = cmd!(self.shell, "{program}").env("LD_LIBRARY_PATH", ".").env("ROCR_VISIBLE_DEVICES", "-1");
        let status = run.quiet().ignore_status().output()?.status;
        ensure!(status.code() == Some(1), "a launch with no GPU should return an error, and the program had {status}");
        println!("ok  libamdhip64");
        Ok(())
    }

    /// The checks above can fail.
    fn plant_faults(&self) -> Result<()> {
        let gfxbin = self.gfxbin;
        let narrow = self.compile("clang-22 -m32 -ffreestanding -fsyntax-only demo.c").err();
        ensure!(
            narrow.is_some_and(|it| it.to_string().contains("static assertion failed")),
            "4-byte pointers pass the assertions"
        );
        silent(cmd!(self.shell, "{gfxbin} embed other-arguments.hsaco -o demo.o"))?;
        self.compile("cc -O2 -shared -fPIC demo.c demo.o -o stale.so")?;
        ensure!(self.validation("stale.so")?["findings"][0]["rule"] == "arg-size", "validate passes stale stubs");
        self.change_arguments_of_one_size()?;
        println!("ok  planted faults are caught");
        Ok(())
    }

    /// Launch functions that were written for the first of these kernels are linked with each of them.
    fn change_arguments_of_one_size(&self) -> Result<()> {
        let (shell, gfxbin) = (&self.shell, self.gfxbin);
        let kernels = [
            ("global float* x, long n, float by, int rows, int columns", None),
            ("global float* y, long count, float scale, uint height, int width", None),
            ("global float* x, long n, float by, int columns, int rows", Some("arg-layout")),
            ("long a, global float* b, float by, int rows, int columns", Some("arg-layout")),
            ("global float* x, long n, int by, int rows, int columns", Some("arg-layout")),
        ];
        for (index, (parameters, rule)) in kernels.into_iter().enumerate() {
            shell.write_file("k.cl", format!("kernel void k({parameters}) {{}}"))?;
            let flags = "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 -cl-kernel-arg-info".split(' ');
            silent(cmd!(shell, "clang-22 {flags...} k.cl -o k.hsaco"))?;
            let bindings: &[&str] = if index == 0 { &["--header", "k.h", "--source", "k.c"] } else { &[] };
            silent(cmd!(shell, "{gfxbin} embed k.hsaco -o k.o {bindings...}"))?;
            self.compile("cc -O2 -shared -fPIC -s k.c k.o -o k.so")?;
            let findings = &self.validation("k.so")?["findings"];
            ensure!(findings[0]["rule"].as_str() == rule, "for k({parameters}), validate finds {findings}");
        }
        Ok(())
    }

    /// The DLL is read, not run.
    fn link_for_windows(&self) -> Result<()> {
        self.embed("x86_64-windows")?;
        let target = Host::Windows.flags().join(" ");
        self.compile(&format!("clang-22 {target} -O2 -ffreestanding -funwind-tables -c demo.c -o stubs.obj"))?;
        let path = |name| self.shell.current_dir().join(name);
        link::library(&self.shell, 22, Host::Windows, &path("stubs.obj"), &["-s", "demo.o"], &path("demo.dll"))?;
        self.validate("demo.dll")?;
        println!("ok  lld-link");
        Ok(())
    }
}
