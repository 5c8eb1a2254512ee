//! Rules about LLVM bitcode: is it for the processor that its label or its file name says?

use super::{Fault, Rule};
use crate::{
    Artifact,
    base::words,
    format::bitcode::Module,
    model::artifact::{Bundle, Container, Entry},
    target::{EntryId, OffloadKind, TargetId},
};

fn fits(built_for: &TargetId, label: &TargetId) -> bool {
    (built_for.name() == label.name() || built_for.is_generic_for(label)) && built_for.features_agree(label)
}

pub(super) fn check_label(bundle: &Bundle, entry: &Entry, module: &Module<'_>, faults: &mut Vec<Fault>) {
    let Some(label) = entry.target.as_ref().filter(|_| entry.is_amd()) else { return };
    let targets = &module.requirements.targets;
    let built_for = if !EntryId::of_parts(OffloadKind::Hip, &module.triple, "").is_amd() {
        module.triple.clone()
    } else if targets.is_empty() || label.processor().is_none() || targets.keys().any(|it| fits(it, label)) {
        // A function may name another processor on purpose, so it is enough that one names this.
        return;
    } else {
        words::join(targets.keys())
    };
    let message = format!("the entry is labelled {label}, but its bitcode is built for {built_for}");
    faults.push(Fault::new(Rule::TargetMislabelled, message).in_entry(bundle, entry));
}

/// Build systems pick a library of bitcode by the processor in its file name.
pub(super) fn check_file_names(artifact: &Artifact, faults: &mut Vec<Fault>) {
    for bundle in artifact.bundles.iter().filter(|bundle| bundle.container == Container::Bitcode) {
        let path = bundle.member.as_deref().unwrap_or(&artifact.path).to_ascii_lowercase();
        let words = crate::base::words::file_name(&path).split(|c: char| !c.is_ascii_alphanumeric());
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
