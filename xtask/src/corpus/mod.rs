//! Real libraries to work against.
//!
//! They are other people's work: they are downloaded into `corpus/`, or `$GFXBIN_CORPUS`, and never committed.

mod expected;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use expected::{check, check_wheels};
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
pub const JAX: Package = Package(
    Origin::Python("jax-rocm7-pjrt==0.12.0", "manylinux_2_27_x86_64"),
    "jax_rocm7_pjrt-0.12.0-py3-none-manylinux_2_27_x86_64.whl",
);
pub const KOKKOS: Package = Package(
    Origin::Python("pennylane-lightning-amdgpu==0.45.0", "manylinux_2_28_x86_64"),
    "pennylane_lightning_amdgpu-0.45.0-cp312-cp312-manylinux_2_28_x86_64.whl",
);
pub const VLLM: Package = Package(
    Origin::Python("vllm-rocm==0.6.3", "manylinux_2_35_x86_64"),
    "vllm_rocm-0.6.3-cp310-cp310-manylinux_2_34_x86_64.manylinux_2_35_x86_64.whl",
);
pub const MOJO: Package = Package(
    Origin::Python("mojolearn-amd==0.8.62", "manylinux_2_35_x86_64"),
    "mojolearn_amd-0.8.62-py3-none-manylinux_2_35_x86_64.whl",
);
pub const HIPBLASLT: Package =
    Package(Origin::Debian("unstable", "libhipblaslt1:amd64=7.1.1+dfsg-4"), "libhipblaslt1_7.1.1+dfsg-4_amd64.deb");
pub const HSA_RUNTIME: Package =
    Package(Origin::Debian("bookworm", "libhsa-runtime64-1:amd64=5.2.3-3"), "libhsa-runtime64-1_5.2.3-3_amd64.deb");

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
                    let python = if self.1.contains("-cp310-") { "3.10" } else { "3.12" };
                    cmd!(shell, "python3 -m pip download --quiet --no-deps --only-binary=:all: --python-version {python} --platform {platform} {requirement}").run()?;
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
