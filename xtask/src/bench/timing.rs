//! Running a command line for its time and memory.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::inputs::{self, Scratch};
use crate::project;

/// A quick command is repeated until it has run this long, to drown the noise.
const LEAST_TOTAL: Duration = Duration::from_millis(500);

pub struct Runner {
    pub scratch: Scratch,
    pub runs: usize,
}

impl Runner {
    pub fn new(directory: &Path, runs: usize) -> Result<Self> {
        let programs = project::program("gfxbin")?.with_file_name("");
        Ok(Self { scratch: Scratch { directory: directory.to_owned(), programs }, runs })
    }

    /// A command that starts in an empty `out` directory, so that no run pays for deleting another's files.
    fn command(&self, words: &[String]) -> Result<Command> {
        let out = self.scratch.directory.join("out");
        drop(fs::remove_dir_all(&out));
        fs::create_dir(&out)?;
        inputs::link_into(&out, words)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(out).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(command)
    }

    fn time(&self, words: &[String]) -> Result<Duration> {
        let mut command = self.command(words)?;
        let start = Instant::now();
        let status = command.status().with_context(|| format!("cannot run {}", words[0]))?;
        let elapsed = start.elapsed();
        // 1 is gfxbin's "no", such as a diff that finds lost targets.
        ensure!(
            status.success() || (status.code() == Some(1) && words[0].ends_with("gfxbin")),
            "{words:.200?} ended with {status}"
        );
        Ok(elapsed)
    }

    /// The median time of each command. They take turns, so that a noisy spell falls on all of them.
    pub fn medians(&self, lines: &[&str]) -> Result<Vec<Duration>> {
        let commands = lines.iter().map(|line| self.scratch.words(line)).collect::<Result<Vec<_>>>()?;
        Command::new("sync").status()?;
        let round = || commands.iter().map(|words| self.time(words)).collect::<Result<Vec<_>>>();
        let warm_up: Duration = round()?.into_iter().sum();
        let runs = self.runs.max(LEAST_TOTAL.div_duration_f64(warm_up) as usize);
        let rounds = (0..runs).map(|_| round()).collect::<Result<Vec<_>>>()?;
        Ok((0..commands.len()).map(|index| median(rounds.iter().map(|round| round[index]).collect())).collect())
    }

    /// Peak bytes apart from mapped files, if the command ran long enough to be sampled.
    pub fn private_memory(&self, line: &str) -> Result<Option<u64>> {
        let mut child = self.command(&self.scratch.words(line)?)?.spawn()?;
        let mut samples = Vec::new();
        while child.try_wait()?.is_none() {
            let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let kilobytes =
                status.split_once("RssAnon:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<u64>().ok());
            samples.extend(kilobytes.map(|kilobytes| kilobytes * 1024));
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(samples.iter().max().copied().filter(|_| samples.len() >= 10))
    }
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

pub fn show(time: Duration) -> String {
    match time.as_secs_f64() * 1000.0 {
        milliseconds @ ..1.0 => format!("{milliseconds:.2} ms"),
        milliseconds @ ..20.0 => format!("{milliseconds:.1} ms"),
        milliseconds @ ..1000.0 => format!("{milliseconds:.0} ms"),
        milliseconds => format!("{:.2} s", milliseconds / 1000.0),
    }
}
