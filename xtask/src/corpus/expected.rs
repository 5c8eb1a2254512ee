//! What is known of the corpus: its counts, and the few real faults in it.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::{
    AITER, BITSANDBYTES, BITSANDBYTES_WINDOWS, HIPBLASLT, HSA_RUNTIME, JAX, KOKKOS, LLAMA, MOJO, Package, ROCBLAS,
    ROCRAND, ROCRAND_ARM, ROCRAND_POWER, ROCSPARSE, VLLM,
};
use crate::{
    project,
    tool::{self, items},
};

/// Bundles, targets, code objects, kernels and registered kernels, where they were recorded.
type Counts = [Option<u64>; 5];

const fn counts([bundles, targets, objects, kernels]: [u64; 4], registered: Option<u64>) -> Counts {
    [Some(bundles), Some(targets), Some(objects), Some(kernels), registered]
}

/// A package, and a file in it; empty for all of them.
const COUNTS: &[(Package, &str, Counts)] = &[
    (ROCRAND, "librocrand.so.1.1", counts([1, 7, 7, 560], Some(80))),
    (ROCSPARSE, "librocsparse.so.0.1", counts([111, 7, 777, 88_137], Some(12_344))),
    (LLAMA, "libggml-hip-1f7b8bcc.so", counts([140, 3, 420, 21_552], Some(7_182))),
    (BITSANDBYTES, "libbitsandbytes_rocm64.so", counts([3, 14, 42, 4_398], Some(468))),
    (BITSANDBYTES, "libbitsandbytes_rocm72.so", counts([3, 15, 45, 4_573], Some(468))),
    (BITSANDBYTES, "libbitsandbytes_rocm715.so", counts([3, 25, 75, 6_323], Some(468))),
    (BITSANDBYTES_WINDOWS, "libbitsandbytes_rocm72.dll", counts([3, 7, 21, 2_492], None)),
    (AITER, "", counts([0, 2, 2_613, 2_613], None)),
    (ROCBLAS, "librocblas.so.0.1", counts([65, 10, 650, 43_450], None)),
    (ROCRAND_ARM, "librocrand.so.1.1", counts([1, 10, 10, 2_040], None)),
    (ROCRAND_POWER, "librocrand.so.1.1", counts([1, 10, 10, 2_040], None)),
    (JAX, "xla_rocm_plugin.so", counts([45, 27, 1_215, 409_773], None)),
    (KOKKOS, "lightning_amdgpu_ops.cpython-312-x86_64-linux-gnu.so", counts([15, 1, 15, 352], Some(317))),
    (VLLM, "", counts([12, 3, 36, 3_054], None)),
    (MOJO, "", [Some(0), Some(1), Some(4_502), None, None]),
    (HIPBLASLT, "", counts([718, 10, 738, 83_002], None)),
    (HSA_RUNTIME, "libhsa-runtime64.so.1.5.0", [Some(0), None, Some(29), None, None]),
];

/// Each computes template arguments of these kernels from architecture macros, so that RDNA lacks the names that the host registers.
const REAL_MISMATCHES: &[(Package, &str)] = &[(ROCBLAS, "_double_buffered_kernel"), (VLLM, "topkGatingSoftmax")];

/// Wheels, and a GPU that each is known to work on.
const WORKING_WHEELS: &[(Package, &str)] = &[
    (JAX, "gfx942"),
    (VLLM, "gfx90a"),
    (LLAMA, "gfx1100"),
    (BITSANDBYTES, "gfx1100"),
    (KOKKOS, "gfx942"),
    (AITER, "gfx950"),
];

fn run(gfxbin: &Path, arguments: &[&str], input: &Path) -> Result<Value> {
    let shell = Shell::new()?;
    tool::json(cmd!(shell, "{gfxbin} {arguments...} {input}").ignore_status())
}

/// Whether the errors are the package's real ones: all of them, and no other.
fn has_right_errors(package: &Package, validation: &Value) -> bool {
    let errors: Vec<&Value> =
        items(&validation["findings"]).iter().filter(|finding| finding["severity"] == "error").collect();
    if !items(&validation["errors"]).is_empty() {
        return false;
    }
    let Some((_, kernel)) = REAL_MISMATCHES.iter().find(|(faulty, _)| faulty.file_name == package.file_name) else {
        return errors.is_empty();
    };
    let is_that_kernel = |name: &Value| name.as_str().is_some_and(|name| name.contains(kernel));
    let is_real =
        |error: &&Value| error["rule"] == "kernel-mismatch" && items(&error["kernels"]).iter().all(is_that_kernel);
    !errors.is_empty() && errors.iter().all(is_real)
}

fn label(is_right: bool) -> &'static str {
    if is_right { "ok   " } else { "WRONG" }
}

/// Checks the verdicts on a few wheels, without unpacking them.
pub fn check_wheels() -> Result<()> {
    let gfxbin = project::program("gfxbin")?;
    let mut wrong = 0;
    for (package, gpu) in WORKING_WHEELS {
        let wheel = package.download()?;
        let validation = run(&gfxbin, &["validate", "--require", gpu], &wheel)?;
        let verdict = &run(&gfxbin, &["explain", "--gpu", gpu], &wheel)?["verdict"];
        let is_right = has_right_errors(package, &validation) && verdict == "runs";
        wrong += usize::from(!is_right);
        println!(
            "{} {}: {} findings; {verdict} on {gpu}",
            label(is_right),
            package.file_name,
            items(&validation["findings"]).len()
        );
    }
    ensure!(wrong == 0, "{wrong} wheels got a wrong verdict");
    Ok(())
}

/// Runs each reading command on each file, and compares the counts.
pub fn check() -> Result<()> {
    let (gfxbin, shell) = (project::program("gfxbin")?, Shell::new()?);
    let mut wrong = 0;
    for (package, name, expected) in COUNTS {
        let path = if name.is_empty() { package.unpacked()? } else { package.file(name)? };
        let run = |arguments: &[&str]| run(&gfxbin, arguments, &path);
        let (listing, kernels, validation) = (run(&["list"])?, run(&["kernels"])?, run(&["validate"])?);
        let bundles: Vec<_> = items(&listing["files"]).iter().flat_map(|file| items(&file["bundles"])).collect();
        let entries = bundles.iter().flat_map(|bundle| items(&bundle["entries"]));
        let targets: Vec<_> = entries.filter_map(|entry| entry["target"].as_str()).collect();
        let summary = &validation["summary"];
        let found = [
            bundles.iter().filter(|bundle| bundle["container"] != "code-object").count() as u64,
            targets.iter().collect::<BTreeSet<_>>().len() as u64,
            targets.len() as u64,
            items(&kernels["kernels"]).len() as u64,
            summary["registered_kernels"].as_u64().unwrap_or_default(),
        ];
        let scratch = shell.create_temp_dir()?;
        let extracted = items(&run(&["unbundle", "-o", &scratch.path().to_string_lossy()])?["files"]).len();
        let is_right = has_right_errors(package, &validation)
            && expected.iter().zip(found).all(|(expected, found)| expected.is_none_or(|expected| expected == found))
            && extracted == targets.len();
        wrong += usize::from(!is_right);
        println!(
            "{} {} {name}: {found:?}; {} stubs decoded, {} of {} arguments size-checked, {} findings",
            label(is_right),
            package.file_name,
            summary["stubs_decoded"],
            summary["arguments_size_checked"],
            summary["arguments"],
            items(&validation["findings"]).len(),
        );
    }
    ensure!(wrong == 0, "{wrong} files gave other counts than expected, or a wrong verdict");
    Ok(())
}
