//! Benchmarks: each job beside its peers, in one run, with a warm page cache.

mod inputs;
mod jobs;
mod library;
mod timing;

use anyhow::Result;
use gfxbin::words;
use jobs::{JOBS, Job};
use timing::Runner;
use xshell::cmd;

use crate::{project, python};

pub fn run(filter: &str, runs: usize) -> Result<()> {
    // Not the system's temporary directory, which may be in memory and flatter every write.
    let scratch = tempfile::tempdir_in(project::root().join("target"))?;
    let runner = Runner::new(scratch.path(), runs)?;
    println!("| Job | gfxbin | Memory | Speed-up over |\n|---|--:|--:|---|");
    for job in JOBS.iter().filter(|job| job.name.contains(filter)) {
        compare(job, &runner)?;
    }
    library::run(filter, &runner)?;
    if "python".contains(filter) {
        let inputs = runner.scratch.words("@testdata/objects/kernels-gfx90a.hsaco @llama")?;
        let (shell, bin) = (project::shell_in(project::root())?, python::install()?);
        cmd!(shell, "{bin}/python python/benches/calls.py {inputs...}").quiet().run()?;
    }
    Ok(())
}

fn compare(job: &Job, runner: &Runner) -> Result<()> {
    let commands: Vec<&str> = [job.ours].into_iter().chain(job.peers.iter().map(|peer| peer.command)).collect();
    let times = runner.medians(&commands)?;
    let memory = runner.private_memory(job.ours)?.map(words::size).unwrap_or_default();
    let mut peers = Vec::new();
    for (peer, time) in job.peers.iter().zip(&times[1..]) {
        let speed_up = time.as_secs_f64() / times[0].as_secs_f64();
        let digits = if speed_up < 1.0 { 2 } else { usize::from(speed_up < 20.0) };
        peers.push(format!("{}: {speed_up:.digits$}x", peer.name));
        if let Some(goal) = peer.goal.filter(|goal| speed_up < *goal) {
            eprintln!("{}: {speed_up:.3}x {} is below the goal of {goal}x", job.name, peer.name);
        }
    }
    println!("| {} | {} | {memory} | {} |", job.name, timing::show(times[0]), peers.join("; "));
    Ok(())
}
