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
    println!(
        "| Job | gfxbin | Resident | Private | Beside | Its time | Speed-up | Goal |\n|---|--:|--:|--:|---|--:|--:|--:|"
    );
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
    let (resident, private) = runner.memory(job.ours)?;
    let private = private.map_or_else(|| "-".into(), words::size);
    let mut ours = format!("{} | {} | {} | {private}", job.name, timing::show(times[0]), words::size(resident));
    for (peer, time) in job.peers.iter().zip(&times[1..]) {
        let speed_up = time.as_secs_f64() / times[0].as_secs_f64();
        let goal = peer
            .goal
            .map_or_else(String::new, |goal| format!("{goal}x{}", if speed_up < goal { ", missed" } else { "" }));
        println!("| {ours} | {} | {} | {speed_up:.2}x | {goal} |", peer.name, timing::show(*time));
        ours = " | | | ".into();
    }
    Ok(())
}
