//! Running the rules about bundles, code objects and host code on one file.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::{
    Fault, Question, Risk, Rule, Summary, bitcode, budget, code, container, descriptor, host::Hosts, loading, metadata,
    notes, posing,
};
use crate::{
    Artifact, Blob, Error, Result,
    analysis::isa::KnownTraces,
    format::bundle::compressed::HashCheck,
    model::artifact::{Bundle, Contents, Entry, EntryCode, MachineCode},
};

/// What checking one bundle, or several, gave.
#[derive(Default)]
pub(super) struct Checked {
    pub(super) faults: Vec<Fault>,
    pub(super) summary: Summary,
    pub(super) errors: Vec<Error>,
    pub(super) risks: Vec<Risk>,
    /// The positions of the budgets that applied to something.
    pub(super) budgets_used: BTreeSet<usize>,
}

impl Checked {
    fn merge(mut self, other: Self) -> Self {
        self.faults.extend(other.faults);
        self.summary.add(other.summary);
        self.errors.extend(other.errors);
        self.risks.extend(other.risks);
        self.budgets_used.extend(other.budgets_used);
        self
    }
}

/// One file under examination.
struct FileCheck<'a> {
    artifact: &'a Artifact,
    question: &'a Question<'a>,
    hosts: Hosts<'a>,
}

pub(super) fn check(artifact: &Artifact, question: &Question<'_>) -> Checked {
    let mut checked = Checked::default();
    let wanted: Vec<Vec<&Entry>> = artifact.bundles.iter().map(|bundle| question.entries_to_check(bundle)).collect();
    // Where no GPU gets any code, nothing else about the file can matter to one.
    let is_useless = question.is_focused() && artifact.has_amd_code() && wanted.iter().all(Vec::is_empty);
    if !is_useless {
        let file = FileCheck { artifact, question, hosts: Hosts::read(artifact, question, &mut checked) };
        let bundles = artifact.bundles.par_iter().zip(&wanted).map(|(bundle, wanted)| {
            let mut checked = Checked::default();
            if let Err(error) = file.check_bundle(bundle, wanted, &mut checked) {
                checked.errors.push(error);
            }
            checked
        });
        checked = checked.merge(bundles.reduce(Checked::default, Checked::merge));
    }
    checked.errors = checked.errors.into_iter().map(|error| error.in_file(&artifact.path)).collect();
    bitcode::check_file_names(artifact, &mut checked.faults);
    budget::check_file(artifact, &question.options.budgets, &mut checked);
    checked.summary.files = 1;
    checked
}

impl FileCheck<'_> {
    fn check_bundle(&self, bundle: &Bundle, wanted: &[&Entry], checked: &mut Checked) -> Result<()> {
        self.question.progress.carry_on()?;
        if self.question.is_focused() && bundle.has_amd_code() && wanted.is_empty() {
            return Ok(());
        }
        checked.summary.bundles = usize::from(!bundle.container.is_bare_code());
        container::check_overlaps(bundle, &mut checked.faults);
        let contents = bundle.open(HashCheck::Skip)?;
        if bundle.compression().is_none() || self.question.options.policy.severity(Rule::HashMismatch).is_none() {
            return self.check_contents(&contents, wanted, checked);
        }
        // Hashing takes longer than all the other checks.
        let (hash, others) = rayon::join(|| contents.check_hash(), || self.check_contents(&contents, wanted, checked));
        if let Err(error) = hash {
            checked.faults.push(Fault::new(Rule::HashMismatch, error.cause().to_string()).in_bundle(bundle));
        }
        others
    }

    /// Entries that are not `wanted` are still parsed, as the host's side is compared with all targets at once.
    fn check_contents(&self, contents: &Contents<'_>, wanted: &[&Entry], checked: &mut Checked) -> Result<()> {
        let (bundle, policy) = (contents.bundle, &self.question.options.policy);
        let payloads = bundle.device_entries().map(|entry| Ok((entry, contents.payload(entry)?)));
        let payloads: Vec<(&Entry, Blob)> = payloads.collect::<Result<_>>()?;
        let traces = KnownTraces::default();
        let results: Vec<_> = payloads
            .par_iter()
            .map(|(entry, payload)| {
                let code = EntryCode::parse(bundle, entry, payload);
                let is_wanted = wanted.iter().any(|wanted| std::ptr::eq(*wanted, *entry));
                let mut checked = if is_wanted {
                    self.check_entry(bundle, entry, payload, code.as_ref().ok())
                } else {
                    Checked::default()
                };
                let bodies = match &code {
                    Ok(EntryCode::Machine(code)) if is_wanted => code::check(code, &traces, policy, &mut checked),
                    _ => Vec::new(),
                };
                (code, is_wanted, checked, bodies)
            })
            .collect();
        let (mut objects, mut bodies) = (Vec::new(), Vec::new());
        for (code, is_wanted, of_entry, of_kernels) in results {
            *checked = std::mem::take(checked).merge(of_entry);
            match code {
                Ok(EntryCode::Machine(code)) => {
                    posing::check(&code, &self.question.poses, &mut checked.risks);
                    objects.push(*code);
                    bodies.push(of_kernels);
                }
                Err(error) if is_wanted => checked.errors.push(error),
                // Damage in code that none of the GPUs gets does not touch them.
                Ok(_) | Err(_) => {}
            }
        }
        code::check_stubs(&objects, &bodies, policy, &mut checked.faults);
        self.hosts.check_bundle(bundle, &objects, checked);
        Ok(())
    }

    fn check_entry(&self, bundle: &Bundle, entry: &Entry, payload: &[u8], code: Option<&EntryCode<'_>>) -> Checked {
        let mut checked = Checked::default();
        container::check_payload(bundle, entry, payload, &mut checked.faults);
        if let Some(reason) = container::why_not_machine_code(entry, payload) {
            checked.summary.leave_unchecked("entry", reason, 1);
        }
        match code {
            Some(EntryCode::Bitcode(module)) => bitcode::check_label(bundle, entry, module, &mut checked.faults),
            Some(EntryCode::Machine(code)) if !code.is_placeholder() => {
                if let Err(error) = self.check_machine_code(code, &mut checked) {
                    checked.errors.push(bundle.locate_in_entry(entry, error));
                }
            }
            _ => {}
        }
        checked
    }

    fn check_machine_code(&self, code: &MachineCode<'_>, checked: &mut Checked) -> Result<()> {
        let options = self.question.options;
        checked.summary.code_objects = 1;
        checked.summary.kernels = code.metadata.kernels.len();
        if let Some(reason) = code.object.header().why_not_decoded() {
            checked.summary.leave_unchecked("code object", reason, 1);
        }
        container::check_label(code, &mut checked.faults);
        metadata::check(code, &mut checked.faults);
        notes::check(code, &options.policy, &mut checked.faults);
        budget::check_kernels(&self.artifact.path, code, &options.budgets, checked);
        loading::check(&self.artifact.path, code, checked)?;
        descriptor::check(code, &mut checked.faults)
    }
}
