//! `bundle` and `unbundle` against `clang-offload-bundler` and `llvm-objdump --offloading`.

use anyhow::{Result, ensure};

use xshell::cmd;

use super::Trial;
use crate::{project, tool};

const TARGETS: &[&str] = &["gfx90a:xnack+", "gfx1100", "gfx11-generic", "gfx90a:xnack-", "gfx1250"];

/// Returns the number of bundles compared.
pub(super) fn compare_written(Trial { shell, gfxbin }: &Trial) -> Result<usize> {
    let object = |target: &&str| project::testdata(&format!("objects/kernels-{}.hsaco", target.replace(':', "_")));
    let mut compared = 0;
    for count in 1..=TARGETS.len() {
        for alignment in ["1", "8", "1000", "4096"] {
            let files: &Vec<_> = &TARGETS[..count].iter().map(object).collect();
            let ids: String =
                TARGETS[..count].iter().map(|target| format!(",hipv4-amdgcn-amd-amdhsa--{target}")).collect();
            let inputs = files.iter().map(|file| format!("-input={}", file.display()));
            let llvm = cmd!(
                shell,
                "clang-offload-bundler-22 -type=o -targets=host-x86_64-unknown-linux-gnu{ids} -input=/dev/null {inputs...}"
            );
            llvm.args([&format!("-bundle-align={alignment}"), "-output=llvm.hipfb"]).quiet().run()?;
            cmd!(shell, "{gfxbin} bundle {files...} --align {alignment} -o ours.hipfb").quiet().read()?;
            let same = shell.read_binary_file("ours.hipfb")? == shell.read_binary_file("llvm.hipfb")?;
            ensure!(same, "the bundles of {count} targets, aligned to {alignment}, differ");

            cmd!(shell, "{gfxbin} bundle {files...} --align {alignment} --compress -o ours.ccob").quiet().read()?;
            let (target, file) = (TARGETS[count - 1], &files[count - 1]);
            cmd!(shell, "clang-offload-bundler-22 -type=o -unbundle -targets=hipv4-amdgcn-amd-amdhsa--{target} -input=ours.ccob -output=back").quiet().run()?;
            ensure!(
                shell.read_binary_file("back")? == shell.read_binary_file(file)?,
                "LLVM misreads our compressed bundle"
            );
            compared += 1;
        }
    }
    Ok(compared)
}

/// Returns the number of files compared.
pub(super) fn compare_extracted(Trial { shell, gfxbin }: &Trial) -> Result<usize> {
    let mut compared = 0;
    for name in ["sample/libsample.so", "bundles/plain.hipfb", "bundles/zstd-v2.hipfb", "bundles/zstd-v3.hipfb"] {
        shell.copy_file(project::testdata(name), "input")?;
        let written = tool::json(cmd!(shell, "{gfxbin} unbundle input -o ours"))?;
        for file in tool::items(&written["files"]) {
            let (id, path) = (file["id"].as_str().unwrap_or_default(), file["path"].as_str().unwrap_or_default());
            let llvms = format!("input.{}.{id}", file["bundle"]);
            if name.ends_with(".so") {
                cmd!(shell, "llvm-objdump-22 --offloading input").quiet().read()?;
            } else {
                cmd!(shell, "clang-offload-bundler-22 -type=o -unbundle -targets={id} -input=input -output={llvms}")
                    .quiet()
                    .run()?;
            }
            ensure!(shell.read_binary_file(path)? == shell.read_binary_file(&llvms)?, "{id} of {name} differs");
            compared += 1;
        }
    }
    Ok(compared)
}
