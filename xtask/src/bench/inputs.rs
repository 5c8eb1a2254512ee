//! The inputs that jobs name with `@`: corpus files, fixtures, and files that are generated on first use.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use xshell::cmd;

use crate::{corpus, project};

/// rocBLAS has one code object of about 22 MB for each of these.
const LARGE_TARGETS: [&str; 7] = ["gfx803", "gfx900", "gfx1010", "gfx1030", "gfx1100", "gfx1101", "gfx1102"];
const SMALL_TARGETS: [&str; 2] = ["gfx90a", "gfx1100"];

/// Where inputs are generated, and where our programs are.
pub struct Scratch {
    pub directory: PathBuf,
    pub programs: PathBuf,
}

impl Scratch {
    /// The words of `line`. A word that starts with `@` stands for the words of that input, which is built on first use.
    pub fn words(&self, line: &str) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for word in line.split_whitespace() {
            match word.strip_prefix('@') {
                Some(name) => all.extend(words(name, self)?),
                None if word.starts_with("gfxbin") => all.push(text(self.programs.join(word))),
                None => all.push(word.to_owned()),
            }
        }
        Ok(all)
    }
}

fn fixture(path: &str) -> PathBuf {
    project::root().join("testdata").join(path)
}

fn text(path: PathBuf) -> String {
    path.display().to_string()
}

fn large_objects() -> Result<Vec<String>> {
    LARGE_TARGETS
        .iter()
        .map(|target| corpus::ROCBLAS.file(&format!("Kernels.so-000-{target}.hsaco")).map(text))
        .collect()
}

fn small_objects() -> Vec<String> {
    SMALL_TARGETS.map(|target| text(fixture(&format!("objects/kernels-{target}.hsaco")))).into()
}

/// `clang-offload-bundler` arguments that name the empty host entry and `targets`, and a file for each, as clang does.
fn bundler_arguments(
    targets: &[&str],
    flag: &str,
    files: impl IntoIterator<Item = impl std::fmt::Display>,
) -> Vec<String> {
    let ids: String = targets.iter().map(|target| format!(",hipv4-amdgcn-amd-amdhsa--{target}")).collect();
    let fixed = format!("-type=o -bundle-align=4096 -targets=host-x86_64-unknown-linux-gnu{ids} {flag}=/dev/null");
    fixed.split(' ').map(String::from).chain(files.into_iter().map(|file| format!("{flag}={file}"))).collect()
}

/// The words that `@name` stands for.
fn words(name: &str, scratch: &Scratch) -> Result<Vec<String>> {
    let path = match name {
        "large-objects" => return large_objects(),
        "small-objects" => return Ok(small_objects()),
        "54-gpus" => {
            let processors = gfxbin::target::Processor::all().iter().filter(|processor| !processor.is_generic());
            return Ok(processors.rev().take(54).map(|processor| format!("--gpu={}", processor.name)).collect());
        }
        "large-inputs" => return Ok(bundler_arguments(&LARGE_TARGETS, "-input", large_objects()?)),
        "small-inputs" => return Ok(bundler_arguments(&SMALL_TARGETS, "-input", small_objects())),
        "large-outputs" => return Ok(bundler_arguments(&LARGE_TARGETS, "-output", LARGE_TARGETS)),
        "small-outputs" => return Ok(bundler_arguments(&SMALL_TARGETS, "-output", SMALL_TARGETS)),
        _ if let Some(directory) = name.strip_suffix("/*") => {
            return Ok(project::shell_in(".")?
                .read_dir(&words(directory, scratch)?[0])?
                .into_iter()
                .map(text)
                .collect());
        }
        _ if let Some(path) = name.strip_prefix("testdata/") => fixture(path),
        "rocsparse" => corpus::ROCSPARSE.file("librocsparse.so.0.1")?,
        "jax" => corpus::JAX.file("xla_rocm_plugin.so")?,
        "large-object" => corpus::ROCBLAS.file("Kernels.so-000-gfx1030.hsaco")?,
        "llama" => corpus::LLAMA.file("libggml-hip-1f7b8bcc.so")?,
        "rocblas.deb" => corpus::ROCBLAS.download()?,
        "llama.whl" => corpus::LLAMA.download()?,
        "vllm.whl" => corpus::VLLM.download()?,
        "aiter.whl" => corpus::AITER.download()?,
        "bitsandbytes.whl" => corpus::BITSANDBYTES.download()?,
        "bitsandbytes-windows.whl" => corpus::BITSANDBYTES_WINDOWS.download()?,
        _ => {
            let path = scratch.directory.join(name);
            if !path.exists() {
                generate(name, &path, scratch)?;
            }
            path
        }
    };
    Ok(vec![text(path)])
}

/// `llvm-objdump` writes beside its input, so a job names a link in its own directory as `./NAME`.
pub fn link_into(directory: &Path, words: &[String]) -> Result<()> {
    if words.iter().any(|word| word == "./rocsparse") {
        std::os::unix::fs::symlink(corpus::ROCSPARSE.file("librocsparse.so.0.1")?, directory.join("rocsparse"))?;
    }
    Ok(())
}

fn generate(name: &str, path: &Path, scratch: &Scratch) -> Result<()> {
    let shell = project::shell_in(&scratch.directory)?;
    let run = |line: &str| -> Result<()> {
        let words = scratch.words(line)?;
        Ok(shell.cmd(&words[0]).args(&words[1..]).quiet().ignore_stdout().run()?)
    };
    match name.split_once('-').and_then(|(count, kind)| Some((count.parse::<usize>().ok()?, kind))) {
        Some((count, kind @ ("files" | "libraries"))) => {
            fs::create_dir(path)?;
            let model = fixture(if kind == "files" { "objects/kernels-gfx90a.hsaco" } else { "sample/libsample.so" });
            for index in 0..count {
                fs::copy(&model, path.join(index.to_string()).with_extension(model.extension().unwrap_or_default()))?;
            }
        }
        Some((count, "links")) => {
            fs::create_dir(path)?;
            for index in 0..count {
                let target = shell.create_dir(format!("{name}-targets/{index}"))?;
                std::os::unix::fs::symlink(target, path.join(index.to_string()))?;
            }
        }
        Some((count, kind @ ("bundles" | "compressed"))) => {
            let mut bundle =
                fs::read(fixture(if kind == "bundles" { "bundles/plain.hipfb" } else { "bundles/zstd-v3.hipfb" }))?;
            bundle.resize(bundle.len().next_multiple_of(4096), 0);
            shell.write_file("section", bundle.repeat(count))?;
            shell.write_file("section.s", ".section .hip_fatbin, \"a\"\n.p2align 12\n.incbin \"section\"\n")?;
            cmd!(shell, "cc -shared -z noexecstack section.s -o {path}").quiet().run()?;
        }
        _ => match name {
            "repack" => {
                cmd!(shell, "python3 -m venv wheel").quiet().run()?;
                cmd!(shell, "wheel/bin/pip install --quiet --disable-pip-version-check wheel").quiet().run()?;
                let wheel = text(scratch.directory.join("wheel/bin/wheel"));
                fs::write(path, format!("'{wheel}' unpack -d tree \"$1\" && '{wheel}' pack tree/*\n"))?;
            }
            "large.hipfb" => run("clang-offload-bundler-22 @large-inputs -output=large.hipfb")?,
            "large.ccob" => run("clang-offload-bundler-22 @large-inputs -compress -output=large.ccob")?,
            "large.zst" => fs::write(path, &fs::read(&words("large.ccob", scratch)?[0])?[32..])?,
            "rocsparse-objects" => run("gfxbin unbundle @rocsparse -o rocsparse-objects")?,
            "jax-objects" => run("gfxbin unbundle @jax -o jax-objects")?,
            "rocsparse-pruned" => run("gfxbin prune @rocsparse --keep gfx1030 -o rocsparse-pruned")?,
            "compiler" => {
                // With its output discarded grep stops at the first match, so the only one comes last.
                fs::copy(crate::packages::iree()?.join("libIREECompiler.so"), path)?;
                File::options().append(true).open(path)?.write_all(b"__CLANG_OFFLOAD_BUNDLE__END")?;
            }
            "llama.rpm" => {
                let unpacked = corpus::LLAMA.unpacked()?;
                shell.create_dir("llama-tree")?;
                cmd!(shell, "cp -r {unpacked} llama-tree/opt").quiet().run()?;
                crate::packages::build_rpm(&shell, "llama-tree".as_ref(), "w7.zstdio", name)?;
                shell.remove_path("llama-tree")?;
            }
            "llama.sqsh" => {
                let unpacked = corpus::LLAMA.unpacked()?;
                cmd!(shell, "mksquashfs {unpacked} {path} -quiet -no-progress").quiet().run()?;
            }
            "image" => {
                cmd!(shell, "sh -ec 'umoci init --layout image; umoci new --image image:k'").quiet().run()?;
                for (package, place) in [(corpus::LLAMA, "/llama"), (corpus::AITER, "/aiter")] {
                    let unpacked = package.unpacked()?;
                    cmd!(shell, "umoci insert --rootless --image image:k {unpacked} {place}").quiet().run()?;
                }
            }
            "image-layers" => {
                let image = &words("image", scratch)?[0];
                fs::create_dir(path)?;
                cmd!(shell, "find {image}/blobs -size +99k -exec ln -t {path} '{}' +").quiet().run()?;
            }
            "huge-payload" => {
                // Real code, repeated to a little over 2 GiB. Two of them make a bundle over 4 GiB.
                let (code, mut file) = (fs::read(&large_objects()?[0])?, File::create(path)?);
                for _ in 0..=(2 << 30) / code.len() {
                    file.write_all(&code[4..])?;
                }
            }
            "huge.hipfb" => {
                words("huge-payload", scratch)?;
                run("gfxbin bundle gfx900=huge-payload gfx906=huge-payload -o huge.hipfb")?;
            }
            _ => bail!("there is no input @{name}"),
        },
    }
    Ok(())
}
