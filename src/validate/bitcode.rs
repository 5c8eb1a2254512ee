//! Rules about LLVM bitcode: is it for the processor that its label or its file name says?

use super::{Fault, Rule};
use crate::{
    Artifact, Result,
    artifact::{Bundle, Container, Entry},
    target::{EntryId, TargetId},
    words,
};

fn fits(built_for: &TargetId, label: &TargetId) -> bool {
    (built_for.name() == label.name() || built_for.is_generic_for(label)) && built_for.features_agree(label)
}

pub(super) fn check_label(bundle: &Bundle, entry: &Entry, payload: &[u8], faults: &mut Vec<Fault>) -> Result<()> {
    let Some(label) = entry.target.as_ref().filter(|_| entry.is_amd()) else { return Ok(()) };
    let built_for = entry.with_bitcode(bundle, payload, |module| {
        let targets = &module.requirements.targets;
        // A function may name another processor on purpose, so it is enough that one names this.
        let is_right = targets.is_empty() || label.processor().is_none() || targets.keys().any(|it| fits(it, label));
        Ok(match EntryId::of_parts("hip", &module.triple, "").is_amd() {
            true => (!is_right).then(|| words::join(targets.keys())),
            false => Some(module.triple),
        })
    })?;
    if let Some(built_for) = built_for.flatten() {
        let message = format!("the entry is labelled {label}, but its bitcode is built for {built_for}");
        faults.push(Fault::new(Rule::TargetMislabelled, message).in_entry(bundle, entry));
    }
    Ok(())
}

/// Build systems pick a library of bitcode by the processor in its file name.
pub(super) fn check_file_names(artifact: &Artifact, faults: &mut Vec<Fault>) {
    for bundle in artifact.bundles.iter().filter(|bundle| bundle.container == Container::Bitcode) {
        let path = bundle.member.as_ref().unwrap_or(&artifact.path).to_ascii_lowercase();
        let words = crate::words::file_name(&path).split(|c: char| !c.is_ascii_alphanumeric());
        let named: Vec<TargetId> = words
            .filter(|word| word.starts_with("gfx"))
            .map(TargetId::new)
            .filter(|it| it.processor().is_some())
            .collect();
        for (entry, built_for) in bundle.entries.iter().filter_map(|entry| Some((entry, entry.target.as_ref()?))) {
            if built_for.processor().is_some() && !named.is_empty() && !named.iter().any(|name| fits(built_for, name)) {
                let message =
                    format!("the name says {}, but the bitcode is built for {built_for}", words::join(&named));
                faults.push(Fault::new(Rule::MisleadingName, message).in_entry(bundle, entry));
            }
        }
    }
}
