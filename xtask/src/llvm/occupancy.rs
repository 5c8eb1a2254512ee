//! Occupancy and resources against clang's `kernel-resource-usage` remarks, for every processor that it knows.

use std::{fmt::Write, path::PathBuf};

use anyhow::{Context, Result, ensure};
use gfxbin::target::{Generation, Processor};
use rayon::prelude::*;
use xshell::cmd;

use super::{Trial, kernels_of};
use crate::project;

/// Removed from clang 22.
const RETIRED: &[&str] = &["gfx940", "gfx941"];

/// Each remark, and where `inspect` has the same figure.
const REMARKS: &[(&str, &str)] = &[
    ("Occupancy [waves/SIMD]", "/occupancy/waves"),
    ("TotalSGPRs", "/sgpr_count"),
    ("ScratchSize [bytes/lane]", "/private_segment_fixed_size"),
    ("SGPRs Spill", "/sgpr_spill_count"),
    ("VGPRs Spill", "/vgpr_spill_count"),
    ("LDS Size [bytes/block]", "/group_segment_fixed_size"),
];

/// Kernels that are limited by each resource in turn. Clobbers set the register counts.
fn source() -> String {
    let mut source = String::new();
    for index in 0..24 {
        let vgpr = [1, 23, 41, 63, 84, 127][index % 6];
        let sgpr = [9, 49, 66, 77, 86][index % 5];
        let lds = [1, 300, 2000, 3400, 1, 5500, 8000][index % 7];
        let bounds = match index % 4 {
            0 => "amdgpu_flat_work_group_size(1, 64)".to_owned(),
            1 => format!("reqd_work_group_size({}, 1, 1)", 96 + 32 * index),
            2 => "amdgpu_flat_work_group_size(1, 512)".to_owned(),
            _ => "amdgpu_flat_work_group_size(1, 256), amdgpu_waves_per_eu(1, 4)".to_owned(),
        };
        let _ = writeln!(
            source,
            "__attribute__(({bounds})) kernel void k{index}(global int* p) {{
                volatile local int shared[{lds}];
                shared[p[0]] = p[1];
                __asm volatile(\"\" ::: \"v{vgpr}\", \"s{sgpr}\");
            }}"
        );
    }
    source
}

/// Returns the code objects that it compiled, and the number of kernels compared.
pub(super) fn compare(trial: &Trial) -> Result<(Vec<PathBuf>, usize)> {
    trial.shell.write_file("occupancy.cl", source())?;
    let mut builds = Vec::new();
    for processor in Processor::all().iter().filter(|processor| !RETIRED.contains(&processor.name)) {
        let modes: &[&str] = match processor.generation {
            Some(generation) if generation.has_wgp_mode() => &["-O2", "-mwavefrontsize64", "-mcumode"],
            Some(Generation::Gfx94x) => &["-O2", "-mllvm=-amdgpu-kernarg-preload-count=1"],
            Some(_) => &["-O2"],
            None => &[],
        };
        builds.extend(modes.iter().map(|mode| (processor.name, *mode)));
    }
    let directory = trial.shell.current_dir();
    let compile = |(processor, mode): (&str, &str)| {
        let (shell, file) = (project::shell_in(&directory)?, directory.join(format!("{processor}{mode}.hsaco")));
        let clang = cmd!(
            shell,
            "clang-22 -target amdgcn-amd-amdhsa -mcpu={processor} -nogpulib -O2 {mode} occupancy.cl -o {file}"
        );
        let remarks = clang.arg("-Rpass-analysis=kernel-resource-usage").quiet().read_stderr()?;
        Ok((file, remarks))
    };
    let compiled: Vec<(PathBuf, String)> = builds.into_par_iter().map(compile).collect::<Result<_>>()?;

    let mut compared = 0;
    for (file, remarks) in &compiled {
        for kernel in kernels_of(&trial.inspect(file)?) {
            let start = format!("Function Name: {} ", kernel["name"].as_str().unwrap_or_default());
            let (_, remarks) = remarks.split_once(&start).context("a kernel has no remarks")?;
            for (label, pointer) in REMARKS {
                let stated = remarks
                    .split_once(&format!(" {label}: "))
                    .and_then(|(_, rest)| rest.split(' ').next()?.parse::<u64>().ok());
                let ours = kernel.pointer(pointer).and_then(serde_json::Value::as_u64);
                ensure!(
                    stated.is_some() && ours == stated,
                    "{}, {start}: {label} is {stated:?}, and we say {ours:?}",
                    file.display()
                );
            }
            compared += 1;
        }
    }
    Ok((compiled.into_iter().map(|(file, _)| file).collect(), compared))
}
