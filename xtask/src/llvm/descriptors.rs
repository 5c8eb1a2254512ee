//! Every descriptor field against the directives that `llvm-objdump` disassembles it into.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;
use xshell::cmd;

use super::{Trial, kernels_of};

/// The disassembler prints these as constants, because a descriptor does not record them.
const NOT_STORED: &[&str] = &["reserve_vcc", "reserve_flat_scratch", "reserve_xnack_mask"];

/// Returns the number of directives compared.
pub(super) fn compare(trial: &Trial, file: &Path, object: &Value) -> Result<usize> {
    // LLVM has no disassembler for these two generations.
    if object["target"].as_str().is_some_and(|target| target.starts_with("gfx6") || target.starts_with("gfx7")) {
        return Ok(0);
    }
    let printed = cmd!(trial.shell, "llvm-objdump-22 -D -j .rodata {file}").quiet().read()?;
    let mut compared = 0;
    for kernel in kernels_of(object) {
        let start = format!(".amdhsa_kernel {}\n", kernel["name"].as_str().unwrap_or_default());
        let block = printed.split_once(&start).and_then(|(_, rest)| rest.split_once(".end_amdhsa_kernel"));
        let Some((block, _)) = block else { anyhow::bail!("LLVM did not decode {start}") };
        for line in block.lines() {
            let line = line.trim().trim_start_matches("; ").trim_start_matches(".amdhsa_").to_ascii_lowercase();
            let Some((directive, value)) = line.split_once(' ') else { continue };
            if NOT_STORED.contains(&directive) {
                continue;
            }
            let ours = our_value(&kernel["descriptor"], directive);
            ensure!(ours == Some(value.parse()?), "{start}{directive} is {value}, and we read {ours:?}");
            compared += 1;
        }
    }
    Ok(compared)
}

fn our_value(descriptor: &Value, directive: &str) -> Option<i64> {
    let field =
        |name: &str| descriptor["fields"].as_array()?.iter().find(|field| field["name"] == name)?["value"].as_i64();
    match directive {
        "next_free_vgpr" => descriptor["vgprs"].as_i64(),
        "next_free_sgpr" => descriptor["sgprs"].as_i64().or(Some((field("granulated_wavefront_sgpr_count")? + 1) * 8)),
        "accum_offset" => descriptor["accum_offset"].as_i64(),
        "system_sgpr_private_segment_wavefront_offset" => field("enable_private_segment"),
        "named_bar_cnt" => field("named_barrier_count"),
        name => field(name),
    }
}
