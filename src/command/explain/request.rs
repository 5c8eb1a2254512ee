//! From what a person gives to the machine and the release that are explained.

use std::path::PathBuf;

use super::{Explanation, Log, explain_with};
use crate::{
    Inputs, Result,
    model::{hardware::Machine, runtime::Version},
};

/// Where the GPUs and the release come from. What is given outranks the log, and the log outranks this machine.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// Targets, ISA names, products or families.
    pub gpus: Vec<String>,
    /// A file with the output of `rocminfo`.
    pub rocminfo: Option<PathBuf>,
    /// A copy of `/sys`.
    pub sysfs: Option<PathBuf>,
    /// The release that runs the program; the newest if neither this nor the log names one.
    pub rocm: Option<Version>,
    /// The output of the program that failed.
    pub log: Option<String>,
}

/// As [`explain`](super::explain), for the machine that `request` describes, under the environment of `inputs`.
pub fn answer(inputs: impl Into<Inputs>, request: &Request) -> Result<Explanation> {
    let (inputs, log) = (inputs.into(), request.log.as_deref().map(Log::parse));
    let rocm = request.rocm.or(log.as_ref().and_then(|log| log.rocm));
    let logged: Vec<String> = log.iter().flat_map(|log| &log.gpus).map(ToString::to_string).collect();
    let machine = match (&request.rocminfo, &request.sysfs) {
        (Some(file), _) => Machine::from_rocminfo_file(file),
        (_, Some(root)) => Machine::from_sysfs(root),
        _ if !request.gpus.is_empty() => Machine::named(&request.gpus),
        _ if !logged.is_empty() => Machine::named(&logged),
        _ => Machine::from_sysfs("/sys".as_ref()),
    };
    let variable = |name: &str| Some(inputs.environment.get(name)?.to_string_lossy().into_owned());
    Ok(explain_with(&inputs, &machine?.under_release(rocm, variable)?, rocm, log))
}
