//! Inspecting a few entries at a time, since everything about a large library takes gigabytes.

use std::io;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{InspectedEntry, InspectedHost, Signatures, host};
use crate::{
    Artifact, Inputs, Progress, Result,
    base::demangle,
    format::bundle::compressed::HashCheck,
    io::input::{self, InputSummary},
    model::artifact::{Bundle, KernelFilter, Selection},
};

/// The payloads that are inspected at a time, in parallel.
const BATCH_BYTES: u64 = 8 << 20;

/// A kernel that host code registers, and that none of the chosen entries of its bundle has.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct HostOnlyKernel {
    /// The file.
    pub path: String,
    /// The mangled name.
    pub name: String,
    /// The demangled signature.
    pub demangled: String,
    /// What the host passes.
    pub host: InspectedHost,
}

/// What an inspection met besides entries.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Rest {
    /// The kernels that match the pattern, and that only the host has.
    pub host_only: Vec<HostOnlyKernel>,
    /// The other inputs.
    #[serde(flatten)]
    pub inputs: InputSummary,
}

struct File {
    artifact: Artifact,
    /// The chosen kernels that its host code registers, by bundle index and name.
    hosts: HashMap<usize, HashMap<String, InspectedHost>>,
}

/// An inspection whose entries are not yet decoded.
pub struct Inspector {
    files: Vec<File>,
    selection: Selection,
    filter: KernelFilter,
    progress: Progress,
    /// The number of entries handed over so far.
    pub listed: usize,
    /// It is complete once the entries have been read.
    pub rest: Rest,
}

impl Inspector {
    /// Finds the files among `inputs`, and reads their host code.
    pub fn new(inputs: impl Into<Inputs>, selection: &Selection) -> Self {
        let (inputs, filter) = (inputs.into(), selection.kernel_filter());
        let progress = inputs.progress.clone();
        let scan = input::scan(inputs, |artifact| {
            Ok(File { artifact: artifact.clone(), hosts: host::read(artifact, &filter) })
        });
        let rest = Rest { host_only: Vec::new(), inputs: scan.inputs };
        Self { files: scan.results, selection: selection.clone(), filter, progress, listed: 0, rest }
    }

    /// Calls `convert` on each chosen entry, in parallel, and `consume` on its answers, in order.
    ///
    /// Only a failure of `consume` stops it. Input that cannot be read is added to [`Self::rest`].
    pub fn stream<T: Send>(
        &mut self,
        convert: impl Fn(InspectedEntry) -> T + Sync,
        mut consume: impl FnMut(T) -> io::Result<()>,
    ) -> io::Result<()> {
        let files = std::mem::take(&mut self.files);
        let mut bundles = files.iter().flat_map(|file| file.artifact.bundles.iter().map(move |bundle| (file, bundle)));
        // A pattern leaves little to hold.
        let room = if self.selection.kernel.is_some() { 32 * BATCH_BYTES } else { BATCH_BYTES };
        loop {
            let (mut batch, mut bytes) = (Vec::new(), 0_u64);
            while bytes < room
                && let Some((file, bundle)) = bundles.next()
            {
                bytes = bundle.device_entries().fold(bytes, |bytes, entry| bytes.saturating_add(entry.size));
                batch.push((file, bundle));
            }
            if batch.is_empty() {
                return Ok(());
            }
            let results: Vec<_> =
                batch.par_iter().map(|(file, bundle)| self.read_bundle(file, bundle, &convert)).collect();
            for ((file, _), result) in batch.iter().zip(results) {
                match result {
                    Ok((answers, host_only)) => {
                        self.listed += answers.len();
                        self.rest.host_only.extend(host_only);
                        answers.into_iter().try_for_each(&mut consume)?;
                    }
                    Err(error) => self.rest.inputs.errors.push(error.in_file(&file.artifact.path)),
                }
            }
        }
    }

    fn read_bundle<T: Send>(
        &self,
        file: &File,
        bundle: &Bundle,
        convert: &(impl Fn(InspectedEntry) -> T + Sync),
    ) -> Result<(Vec<T>, Vec<HostOnlyKernel>)> {
        self.progress.carry_on()?;
        let entries = self.selection.entries(bundle);
        if entries.is_empty() {
            return Ok(Default::default());
        }
        let (contents, hosts) = (bundle.open(HashCheck::Skip)?, file.hosts.get(&bundle.index));
        let has_pattern = self.selection.kernel.is_some();
        let signatures = Signatures::default();
        let results = entries.par_iter().map(|entry| {
            let payload = contents.payload(entry)?;
            if has_pattern && self.filter.keeps_none_in(&payload) {
                return Ok((None, Some(Vec::new())));
            }
            let mut inspected =
                InspectedEntry::of(&file.artifact, (bundle, entry), &payload, &self.filter, &signatures)?;
            for kernel in inspected.code_object.iter_mut().flat_map(|object| &mut object.kernels) {
                kernel.host = hosts.and_then(|hosts| hosts.get(&kernel.name)).cloned();
            }
            let names = if has_pattern { inspected.kernel_names() } else { None };
            let is_chosen = !has_pattern || names.as_ref().is_some_and(|names| !names.is_empty());
            Ok((is_chosen.then(|| convert(inspected)), names))
        });
        let (mut answers, mut present) = (Vec::new(), Some(HashSet::default()));
        for result in results.collect::<Vec<Result<_>>>() {
            let (answer, names) = result?;
            answers.extend(answer);
            match (&mut present, names) {
                (Some(present), Some(names)) => present.extend(names),
                // An entry that does not list its kernels may have any.
                _ => present = None,
            }
        }
        let mut host_only = Vec::new();
        for (name, host) in hosts.into_iter().flatten() {
            if present.as_ref().is_some_and(|present| !present.contains(name)) {
                let (path, demangled) = (file.artifact.path.to_string(), demangle::signature(name).into_owned());
                host_only.push(HostOnlyKernel { path, name: name.clone(), demangled, host: host.clone() });
            }
        }
        host_only.sort_by(|one, other| one.name.cmp(&other.name));
        Ok((answers, host_only))
    }
}
