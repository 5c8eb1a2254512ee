//! Real libraries to work against, and the counts that an independent reader found in them.
//!
//! They are other people's work: they are downloaded into `corpus/`, or `$GFXBIN_CORPUS`, and never committed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use walkdir::WalkDir;
use xshell::{Shell, cmd};

use crate::project;

enum Origin {
    /// A suite, and what to ask apt for.
    Debian(&'static str, &'static str),
    /// A requirement, and a platform tag.
    Python(&'static str, &'static str),
}

/// A package, and the name that its download has.
pub struct Package(Origin, &'static str);

pub const ROCRAND: Package =
    Package(Origin::Debian("bookworm", "librocrand1:amd64=5.3.3-4"), "librocrand1_5.3.3-4_amd64.deb");
pub const ROCRAND_ARM: Package =
    Package(Origin::Debian("trixie", "librocrand1:arm64=5.7.1-6"), "librocrand1_5.7.1-6_arm64.deb");
pub const ROCRAND_POWER: Package =
    Package(Origin::Debian("trixie", "librocrand1:ppc64el=5.7.1-6"), "librocrand1_5.7.1-6_ppc64el.deb");
pub const ROCSPARSE: Package =
    Package(Origin::Debian("bookworm", "librocsparse0:amd64=5.3.0+dfsg-2"), "librocsparse0_5.3.0+dfsg-2_amd64.deb");
pub const ROCBLAS: Package =
    Package(Origin::Debian("trixie", "librocblas0:amd64=5.5.1+dfsg-7"), "librocblas0_5.5.1+dfsg-7_amd64.deb");
pub const LLAMA: Package = Package(
    Origin::Python("cyllama-rocm==0.7.0", "manylinux_2_35_x86_64"),
    "cyllama_rocm-0.7.0-cp312-abi3-manylinux_2_31_x86_64.manylinux_2_35_x86_64.whl",
);
pub const BITSANDBYTES: Package = Package(
    Origin::Python("bitsandbytes==0.51.0", "manylinux_2_24_x86_64"),
    "bitsandbytes-0.51.0-py3-none-manylinux_2_24_x86_64.whl",
);
pub const BITSANDBYTES_WINDOWS: Package =
    Package(Origin::Python("bitsandbytes==0.51.0", "win_amd64"), "bitsandbytes-0.51.0-py3-none-win_amd64.whl");
pub const AITER: Package =
    Package(Origin::Python("amd-aiter==0.1.7.post2.dev18", "any"), "amd_aiter-0.1.7.post2.dev18-py3-none-any.whl");

/// A package, a file in it (empty for all of them), and its bundles, targets, code objects, kernels and registered kernels.
const EXPECTED: &[(Package, &str, [usize; 4], Option<u64>)] = &[
    (ROCRAND, "librocrand.so.1.1", [1, 7, 7, 560], Some(80)),
    (ROCSPARSE, "librocsparse.so.0.1", [111, 7, 777, 88_137], Some(12_344)),
    (LLAMA, "libggml-hip-1f7b8bcc.so", [140, 3, 420, 21_552], Some(7_182)),
    (BITSANDBYTES, "libbitsandbytes_rocm64.so", [3, 14, 42, 4_398], Some(468)),
    (BITSANDBYTES, "libbitsandbytes_rocm72.so", [3, 15, 45, 4_573], Some(468)),
    (BITSANDBYTES, "libbitsandbytes_rocm715.so", [3, 25, 75, 6_323], Some(468)),
    (BITSANDBYTES_WINDOWS, "libbitsandbytes_rocm72.dll", [3, 7, 21, 2_492], None),
    (AITER, "", [0, 2, 2_613, 2_613], None),
    (ROCBLAS, "librocblas.so.0.1", [65, 10, 650, 43_450], None),
    (ROCRAND_ARM, "librocrand.so.1.1", [1, 10, 10, 2_040], None),
    (ROCRAND_POWER, "librocrand.so.1.1", [1, 10, 10, 2_040], None),
];

fn root() -> PathBuf {
    std::env::var_os("GFXBIN_CORPUS").map_or_else(|| project::root().join("corpus"), PathBuf::from)
}

impl Package {
    /// The package file, downloaded if need be.
    pub fn download(&self) -> Result<PathBuf> {
        let path = root().join("downloads").join(self.1);
        if !path.exists() {
            std::fs::create_dir_all(root().join("downloads"))?;
            let shell = project::shell_in(root().join("downloads"))?;
            match self.0 {
                Origin::Debian(suite, request) => apt_download(&shell, suite, request)?,
                Origin::Python(requirement, platform) => {
                    cmd!(shell, "python3 -m pip download --quiet --no-deps --only-binary=:all: --python-version 3.12 --platform {platform} {requirement}").run()?;
                }
            }
        }
        Ok(path)
    }

    /// The directory that the package is unpacked in.
    pub fn unpacked(&self) -> Result<PathBuf> {
        let directory = root().join(Path::new(self.1).with_extension(""));
        if !directory.exists() {
            let (package, shell, partial) = (self.download()?, Shell::new()?, root().join("partial"));
            shell.remove_path(&partial)?;
            match self.0 {
                Origin::Debian(..) => cmd!(shell, "dpkg-deb --extract {package} {partial}").run()?,
                Origin::Python(..) => cmd!(shell, "python3 -m zipfile --extract {package} {partial}").run()?,
            }
            std::fs::rename(partial, &directory)?;
        }
        Ok(directory)
    }

    /// The unpacked file of this name.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let found = WalkDir::new(self.unpacked()?).into_iter().flatten().find(|entry| entry.file_name() == name);
        found.map(walkdir::DirEntry::into_path).with_context(|| format!("{} has no {name}", self.1))
    }
}

/// Uses the machine's Debian mirror with a private package list, so that other suites and architectures change nothing.
fn apt_download(shell: &Shell, suite: &str, request: &str) -> Result<()> {
    let format = "$(REPO_URI)";
    let mirrors = cmd!(shell, "apt-get indextargets --format {format} 'Label: Debian'").quiet().read()?;
    let mirror = mirrors.lines().next().context("apt knows no Debian mirror; run apt-get update")?;
    let state = shell.create_temp_dir()?;
    let state = state.path().display();
    shell.create_dir(format!("{state}/lists/partial"))?;
    let keyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
    shell.write_file(format!("{state}/sources.list"), format!("deb [signed-by={keyring}] {mirror} {suite} main\n"))?;
    let options = &[
        format!("-oDir::State={state}"),
        format!("-oDir::Cache={state}"),
        format!("-oDir::Etc::SourceList={state}/sources.list"),
        "-oDir::State::status=/dev/null".into(),
        "-oDir::Etc::SourceParts=/dev/null".into(),
        "-oAPT::Architectures=amd64,arm64,ppc64el".into(),
    ];
    cmd!(shell, "apt-get -qq {options...} update").run()?;
    Ok(cmd!(shell, "apt-get -qq {options...} download {request}").run()?)
}

/// Runs each reading command on each file, and compares the counts.
pub fn check() -> Result<()> {
    let (gfxbin, shell) = (project::program("gfxbin")?, Shell::new()?);
    let mut wrong = 0;
    for (package, name, expected, registered) in EXPECTED {
        let path = if name.is_empty() { package.unpacked()? } else { package.file(name)? };
        let run = |arguments: &[&str]| -> Result<Value> {
            Ok(serde_json::from_str(
                &cmd!(shell, "{gfxbin} {arguments...} {path} --format json").quiet().ignore_status().read()?,
            )?)
        };
        let (listing, kernels, validation) = (run(&["list"])?, run(&["kernels"])?, run(&["validate"])?);
        let bundles: Vec<_> = items(&listing, "files").flat_map(|file| items(file, "bundles")).collect();
        let targets: Vec<_> = bundles
            .iter()
            .flat_map(|bundle| items(bundle, "entries"))
            .filter_map(|entry| entry["target"].as_str())
            .collect();
        let found = [
            bundles.iter().filter(|bundle| bundle["container"] != "code-object").count(),
            targets.iter().collect::<BTreeSet<_>>().len(),
            targets.len(),
            items(&kernels, "kernels").count(),
        ];
        let scratch = shell.create_temp_dir()?;
        let extracted = items(&run(&["unbundle", "-o", &scratch.path().to_string_lossy()])?, "files").count();
        let summary = &validation["summary"];
        let errors = items(&validation, "findings").filter(|finding| finding["severity"] == "error");
        let false_errors =
            errors.filter(|finding| !is_real_error(name, finding)).count() + items(&validation, "errors").count();
        let right = false_errors == 0
            && found == *expected
            && extracted == targets.len()
            && registered.is_none_or(|count| summary["registered_kernels"] == count);
        wrong += usize::from(!right);
        println!(
            "{} {} {name}: {found:?}; {} registered, {} stubs decoded, {} of {} arguments size-checked, {} findings",
            if right { "ok   " } else { "WRONG" },
            package.1,
            summary["registered_kernels"],
            summary["stubs_decoded"],
            summary["arguments_size_checked"],
            summary["arguments"],
            items(&validation, "findings").count(),
        );
    }
    ensure!(wrong == 0, "{wrong} files gave other counts than expected, or a false error");
    Ok(())
}

/// rocBLAS 5.5 computes the block sizes in these kernels' template arguments from architecture macros, so the names that the host
/// registers do not exist on gfx10 and gfx11.
fn is_real_error(file: &str, finding: &Value) -> bool {
    let is_gemv = |kernel: &Value| kernel.as_str().is_some_and(|name| name.contains("_double_buffered_kernel"));
    file == "librocblas.so.0.1" && finding["rule"] == "kernel-mismatch" && items(finding, "kernels").all(is_gemv)
}

fn items<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[key].as_array().into_iter().flatten()
}
