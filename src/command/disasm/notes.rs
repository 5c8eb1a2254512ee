//! What is said beside an instruction: the arguments that it loads, its callee, that it spills.

use std::ops::Range;

use crate::{
    analysis::isa::{Action, Function, Instruction, Layout, Listing},
    base::{demangle, words},
    format::code_object::{Argument, Kernel},
};

/// By address. A kernel comes with its demangled signature.
pub(super) fn of(
    function: &Function<'_>,
    listing: &Listing,
    layout: &Layout<'_>,
    kernel: Option<(&Kernel<'_>, &str)>,
) -> Vec<(u64, String)> {
    let mut notes = Vec::new();
    if let Some((kernel, signature)) = kernel {
        let types = demangle::parameters_in(signature).filter(|types| types.len() == kernel.explicit_args().count());
        for load in &function.argument_loads {
            notes.push((load.address, arguments(kernel, types.as_deref().unwrap_or_default(), &load.bytes)));
        }
    }
    for calls in function.calls.chunk_by(|one, next| one.from == next.from) {
        let names = calls.iter().map(|call| demangle::name(&layout.function_name(call.to)).into_owned());
        let verb = if calls.len() > 1 { "calls one of" } else { "calls" };
        notes.extend(calls.first().map(|call| (call.from, format!("{verb} {}", words::join_some(names, 3)))));
    }
    for jump in &function.long_jumps {
        notes.push((jump.from, format!("to .L{:06x}", jump.to)));
    }
    let is_variable = |address| layout.function_at(address).is_none() && function.offset_of(address).is_none();
    for references in function.relative.chunk_by(|one, next| one.to == next.to) {
        if let Some(reference) = references.first().filter(|reference| is_variable(reference.to)) {
            let (name, offset) = layout.describe(reference.to);
            let offset = if offset > 0 { format!(" + {offset}") } else { String::new() };
            notes.push((reference.from, format!("address of {}{offset}", demangle::name(&name))));
        }
    }
    add_spills(function, listing, kernel.map(|(kernel, _)| kernel), &mut notes);
    notes.retain(|(_, note)| !note.is_empty());
    notes.sort_by_key(|(address, _)| *address);
    notes
}

/// Scratch also holds arrays and the stack, so an access is called a spill only where the metadata counts some.
fn add_spills(function: &Function<'_>, listing: &Listing, kernel: Option<&Kernel<'_>>, notes: &mut Vec<(u64, String)>) {
    let spills_vgprs = kernel.is_some_and(|kernel| kernel.vgpr_spill_count > Some(0));
    let spills_sgprs = kernel.is_some_and(|kernel| kernel.sgpr_spill_count > Some(0));
    for &address in &function.scratch {
        let instruction = function.offset_of(address).and_then(|offset| function.decode(offset));
        let note = match (instruction.is_some_and(|it| it.effects().stores), spills_vgprs) {
            (true, true) => "spill",
            (false, true) => "reload",
            (true, false) => "scratch store",
            (false, false) => "scratch load",
        };
        notes.push((address, note.to_owned()));
    }
    if spills_sgprs {
        for line in &listing.lines {
            match line.instruction.as_ref().map(Instruction::action) {
                Some(Action::WriteLane) => notes.push((line.address, "SGPR spill".to_owned())),
                Some(Action::ReadLane) => notes.push((line.address, "SGPR reload".to_owned())),
                _ => {}
            }
        }
    }
}

/// The arguments that overlap `bytes`.
fn arguments(kernel: &Kernel<'_>, types: &[&str], bytes: &Range<u64>) -> String {
    let mut names = String::new();
    // Arguments are listed by offset, and one load covers at most 64 bytes.
    let first = kernel.args.partition_point(|argument| argument.offset <= Some(bytes.start)).saturating_sub(1);
    let end = kernel.args.partition_point(|argument| argument.offset < Some(bytes.end));
    for (index, argument) in (first..).zip(kernel.args.get(first..end).unwrap_or_default()).take(64) {
        let (Some(offset), Some(size)) = (argument.offset, argument.size) else { continue };
        if offset < bytes.end && bytes.start < offset.saturating_add(size) {
            if !names.is_empty() {
                names.push_str(", ");
            }
            names.push_str(&name(index, argument, types.get(index).copied()));
            if bytes.start > offset {
                names.push_str(&format!(" + {}", bytes.start - offset));
            }
        }
    }
    names
}

fn name(index: usize, argument: &Argument<'_>, type_name: Option<&str>) -> String {
    const LONGEST_TYPE: usize = 32;
    match (argument.value_kind.filter(|_| argument.is_hidden()).or_else(|| argument.keys.text(".name")), type_name) {
        (Some(name), _) => name.to_owned(),
        (None, Some(type_name)) => format!("args[{index}] ({})", words::elide(type_name, LONGEST_TYPE)),
        (None, None) => format!("args[{index}]"),
    }
}
