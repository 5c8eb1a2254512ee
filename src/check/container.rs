//! Rules about bundles and the labels on their entries.

use super::{Fault, Rule};
use crate::{
    base::bytes,
    model::artifact::{Bundle, Container, Content, Entry, MachineCode},
    target::EntryId,
};

/// Sharing a whole payload is a way to give it two names. Sharing part of one is damage.
pub(super) fn check_overlaps(bundle: &Bundle, faults: &mut Vec<Fault>) {
    let mut entries: Vec<&Entry> = bundle.entries.iter().filter(|entry| entry.size > 0).collect();
    entries.sort_by_key(|entry| (entry.offset, entry.size));
    for [first, second] in entries.array_windows() {
        if second.offset < first.offset + first.size && (first.offset, first.size) != (second.offset, second.size) {
            let message = format!("the payload of {} starts inside that of {}", second.label(), first.label());
            faults.push(Fault::new(Rule::BadEntry, message).in_entry(bundle, second));
        }
    }
}

pub(super) fn check_payload(bundle: &Bundle, entry: &Entry, payload: &[u8], faults: &mut Vec<Fault>) {
    let found = match Content::of(payload) {
        _ if !entry.is_amd() || bundle.container == Container::TextBundle => return,
        _ if payload.starts_with(crate::format::offload_binary::MAGIC)
            && bundle.container == Container::OffloadBinary =>
        {
            return;
        }
        Content::Empty => "it is empty".to_owned(),
        Content::OtherElf => "it is an ELF file for another machine".to_owned(),
        Content::Text | Content::Other => format!("it starts with \"{}\"", bytes::head(payload, 12).escape_ascii()),
        _ => return,
    };
    let message = format!("an AMD entry should hold a code object, bitcode or SPIR-V, but {found}");
    faults.push(Fault::new(Rule::BadEntry, message).in_entry(bundle, entry));
}

/// Why the rules about kernels cannot be applied to an entry that is sound in itself.
pub(super) fn why_not_machine_code(entry: &Entry, payload: &[u8]) -> Option<&'static str> {
    match Content::of(payload) {
        _ if !entry.is_amd() => Some("code for another vendor's device"),
        _ if payload.starts_with(crate::format::offload_binary::MAGIC) => {
            Some("a nested OffloadBinary; unbundle it to check it")
        }
        Content::Bitcode => Some("bitcode, of which only the target is checked"),
        Content::SpirV => Some("SPIR-V, which the runtime compiles"),
        Content::Text => Some("text, not yet compiled"),
        _ => None,
    }
}

pub(super) fn check_label(device: &MachineCode<'_>, faults: &mut Vec<Fault>) {
    let (header, built_for) = (device.object.header(), device.object.target());
    if let Some(label) = device.entry.target.as_ref().filter(|label| !header.fits_label(&built_for, label)) {
        let message = format!("the entry is labelled {label}, but its ELF flags say {built_for}");
        faults.push(device.fault(Rule::TargetMislabelled, message));
    }
    if let Some(stated) = device.metadata.target.and_then(EntryId::target_in)
        && !header.fits_label(&built_for, &stated)
    {
        let message = format!("amdhsa.target says {stated}, but the ELF flags say {built_for}");
        let fix = "Make the metadata's amdhsa.target name the processor that the code is assembled for.";
        faults.push(device.fault(Rule::TargetMislabelled, message).with_fix(fix));
    }
}
