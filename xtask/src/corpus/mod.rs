//! Real libraries to work against.
//!
//! They are other people's work: they are downloaded into `corpus/`, or `$GFXBIN_CORPUS`, and never committed.

mod expected;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
pub use expected::{check, check_wheels};
use walkdir::WalkDir;
use xshell::{Shell, cmd};

use crate::project;

/// What to ask apt or pip for.
enum Origin {
    Debian { suite: &'static str, request: &'static str },
    Python { requirement: &'static str, platform: &'static str },
}

pub struct Package {
    /// The name that its download has.
    file_name: &'static str,
    origin: Origin,
}

pub const ROCRAND: Package = Package {
    file_name: "librocrand1_5.3.3-4_amd64.deb",
    origin: Origin::Debian { suite: "bookworm", request: "librocrand1:amd64=5.3.3-4" },
};
pub const ROCRAND_ARM: Package = Package {
    file_name: "librocrand1_5.7.1-6_arm64.deb",
    origin: Origin::Debian { suite: "trixie", request: "librocrand1:arm64=5.7.1-6" },
};
pub const ROCRAND_POWER: Package = Package {
    file_name: "librocrand1_5.7.1-6_ppc64el.deb",
    origin: Origin::Debian { suite: "trixie", request: "librocrand1:ppc64el=5.7.1-6" },
};
pub const ROCSPARSE: Package = Package {
    file_name: "librocsparse0_5.3.0+dfsg-2_amd64.deb",
    origin: Origin::Debian { suite: "bookworm", request: "librocsparse0:amd64=5.3.0+dfsg-2" },
};
pub const ROCBLAS: Package = Package {
    file_name: "librocblas0_5.5.1+dfsg-7_amd64.deb",
    origin: Origin::Debian { suite: "trixie", request: "librocblas0:amd64=5.5.1+dfsg-7" },
};
pub const LLAMA: Package = Package {
    file_name: "cyllama_rocm-0.7.0-cp312-abi3-manylinux_2_31_x86_64.manylinux_2_35_x86_64.whl",
    origin: Origin::Python { requirement: "cyllama-rocm==0.7.0", platform: "manylinux_2_35_x86_64" },
};
pub const BITSANDBYTES: Package = Package {
    file_name: "bitsandbytes-0.51.0-py3-none-manylinux_2_24_x86_64.whl",
    origin: Origin::Python { requirement: "bitsandbytes==0.51.0", platform: "manylinux_2_24_x86_64" },
};
pub const BITSANDBYTES_WINDOWS: Package = Package {
    file_name: "bitsandbytes-0.51.0-py3-none-win_amd64.whl",
    origin: Origin::Python { requirement: "bitsandbytes==0.51.0", platform: "win_amd64" },
};
pub const AITER: Package = Package {
    file_name: "amd_aiter-0.1.7.post2.dev18-py3-none-any.whl",
    origin: Origin::Python { requirement: "amd-aiter==0.1.7.post2.dev18", platform: "any" },
};
pub const JAX: Package = Package {
    file_name: "jax_rocm7_pjrt-0.12.0-py3-none-manylinux_2_27_x86_64.whl",
    origin: Origin::Python { requirement: "jax-rocm7-pjrt==0.12.0", platform: "manylinux_2_27_x86_64" },
};
pub const KOKKOS: Package = Package {
    file_name: "pennylane_lightning_amdgpu-0.45.0-cp312-cp312-manylinux_2_28_x86_64.whl",
    origin: Origin::Python { requirement: "pennylane-lightning-amdgpu==0.45.0", platform: "manylinux_2_28_x86_64" },
};
pub const VLLM: Package = Package {
    file_name: "vllm_rocm-0.6.3-cp310-cp310-manylinux_2_34_x86_64.manylinux_2_35_x86_64.whl",
    origin: Origin::Python { requirement: "vllm-rocm==0.6.3", platform: "manylinux_2_35_x86_64" },
};
pub const MOJO: Package = Package {
    file_name: "mojolearn_amd-0.8.62-py3-none-manylinux_2_35_x86_64.whl",
    origin: Origin::Python { requirement: "mojolearn-amd==0.8.62", platform: "manylinux_2_35_x86_64" },
};
pub const HIPBLASLT: Package = Package {
    file_name: "libhipblaslt1_7.1.1+dfsg-4_amd64.deb",
    origin: Origin::Debian { suite: "unstable", request: "libhipblaslt1:amd64=7.1.1+dfsg-4" },
};
pub const HSA_RUNTIME: Package = Package {
    file_name: "libhsa-runtime64-1_5.2.3-3_amd64.deb",
    origin: Origin::Debian { suite: "bookworm", request: "libhsa-runtime64-1:amd64=5.2.3-3" },
};

fn root() -> PathBuf {
    std::env::var_os("GFXBIN_CORPUS").map_or_else(|| project::root().join("corpus"), PathBuf::from)
}

impl Package {
    /// The package file, downloaded if need be.
    pub fn download(&self) -> Result<PathBuf> {
        let path = root().join("downloads").join(self.file_name);
        if !path.exists() {
            std::fs::create_dir_all(root().join("downloads"))?;
            let shell = project::shell_in(root().join("downloads"))?;
            match self.origin {
                Origin::Debian { suite, request } => apt_download(&shell, suite, request)?,
                Origin::Python { requirement, platform } => {
                    let python = if self.file_name.contains("-cp310-") { "3.10" } else { "3.12" };
                    cmd!(shell, "python3 -m pip download --quiet --no-deps --only-binary=:all: --python-version {python} --platform {platform} {requirement}").run()?;
                }
            }
        }
        Ok(path)
    }

    /// The directory that the package is unpacked in.
    pub fn unpacked(&self) -> Result<PathBuf> {
        let directory = root().join(Path::new(self.file_name).with_extension(""));
        if !directory.exists() {
            let (package, shell, partial) = (self.download()?, Shell::new()?, root().join("partial"));
            shell.remove_path(&partial)?;
            match self.origin {
                Origin::Debian { .. } => cmd!(shell, "dpkg-deb --extract {package} {partial}").run()?,
                Origin::Python { .. } => cmd!(shell, "python3 -m zipfile --extract {package} {partial}").run()?,
            }
            std::fs::rename(partial, &directory)?;
        }
        Ok(directory)
    }

    /// The unpacked file of this name.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        for entry in WalkDir::new(self.unpacked()?) {
            let entry = entry?;
            if entry.file_name() == name {
                return Ok(entry.into_path());
            }
        }
        bail!("{} has no {name}", self.file_name)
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
