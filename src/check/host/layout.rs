//! Do arguments of one size also mean the same? Debug information shows that, and the registrations that `embed` writes.

use std::collections::HashMap;

use super::{Target, arguments::ArgumentName};
use crate::{
    analysis::launch::{
        StatedArgument,
        debug::{Class, Function, Member, Parameter},
    },
    check::{Checked, Fault, Rule},
    model::artifact::{HostModule, MachineCode, kernel_declarations},
};

/// Headers keep half-precision and 8-bit floats as integers on one side only, with the same bits.
const NARROWEST_COMPARED_FLOAT: u64 = 32;

pub(super) fn check(modules: &[&HostModule<'_>], targets: &[Target<'_>], checked: &mut Checked) {
    let kernels = modules.iter().flat_map(|module| &module.kernels).filter(|kernel| !kernel.shadowed);
    let mut declared = Vec::new();
    for kernel in kernels {
        if let Some(stated) = &kernel.signature.stated {
            for target in targets {
                check_stated(kernel.name, stated, target, checked);
            }
        }
        declared.extend(kernel.signature.debug.as_ref().map(|function| (kernel.name, function)));
    }
    if declared.is_empty() {
        return;
    }
    for Target { device, .. } in targets {
        match kernel_declarations(&device.object, &device.symbols, &device.metadata.kernels) {
            Err(error) => checked.summary.leave_unchecked("code object", &error.cause().to_string(), 1),
            Ok(functions) => {
                for (name, host) in &declared {
                    let Some(on_device) = functions.get(name) else { continue };
                    check_kernel(name, host, on_device, device, &mut checked.faults);
                }
            }
        }
    }
}

fn check_stated(name: &str, stated: &[StatedArgument], target: &Target<'_>, checked: &mut Checked) {
    let Some(kernel) = target.kernel(name) else { return };
    let read = match StatedArgument::all_of(kernel) {
        Ok(read) => read,
        Err(error) => return checked.summary.leave_unchecked("kernel", &error.cause().to_string(), 1),
    };
    // Other sizes are findings of their own.
    if !stated.iter().map(|it| it.size).eq(read.iter().map(|it| it.size)) {
        return;
    }
    for (index, (host, device)) in stated.iter().zip(&read).enumerate() {
        // A new name alone changes nothing. One that has moved to another argument does.
        let has_moved = host.name.is_some() && read.iter().any(|other| other.name == host.name);
        let mut fields = vec![(&host.kind, &device.kind), (&host.number, &device.number)];
        if has_moved {
            fields.insert(0, (&host.name, &device.name));
        }
        let mut known = fields.into_iter().filter_map(|(host, device)| host.as_ref().zip(device.as_ref()));
        if let Some((passed, read)) = known.find(|(passed, read)| passed != read) {
            let argument = ArgumentName::of(name, index, None);
            let message = format!("{argument} is `{passed}` in its launch function and `{read}` on the device");
            let fault = target.device.fault(Rule::ArgLayout, message).for_kernel(name).caused_by(name);
            checked.faults.push(fault.with_detail(format!("{}; run `gfxbin embed` again", argument.place())));
        }
    }
}

fn check_kernel(name: &str, host: &Function, on_device: &Function, device: &MachineCode<'_>, faults: &mut Vec<Fault>) {
    if host.parameters.len() != on_device.parameters.len() {
        return;
    }
    for (index, (passed, read)) in host.parameters.iter().zip(&on_device.parameters).enumerate() {
        if passed.size() != read.size() || passed.members == read.members {
            continue;
        }
        let differences = differences(passed, read);
        let Some(first) = differences.first() else { continue };
        let argument = ArgumentName::of(name, index, Some(host));
        let fault = device.fault(Rule::ArgLayout, format!("{argument} has two layouts: {first}"));
        let fault = fault.for_kernel(name).caused_by(argument.cause());
        faults
            .extend([argument.place()].into_iter().chain(differences).map(|detail| fault.clone().with_detail(detail)));
    }
}

/// Compares the members that both sides have. One that only one side has may be its own business.
fn differences(host: &Parameter, device: &Parameter) -> Vec<String> {
    let (on_host, on_device) = (by_path(host), by_path(device));
    let pairs = host.members.iter().filter(|member| on_host.get(member.path.as_str()).is_some_and(Option::is_some));
    let pairs = pairs.filter_map(|member| Some((member, (*on_device.get(member.path.as_str())?)?)));
    let describe = |(host, device): (&Member, &Member)| {
        let path = if host.path.is_empty() { "it" } else { &host.path };
        format!("{path} is {} on the host and {} on the device", placement(host), placement(device))
    };
    pairs.filter(|(host, device)| conflict(host, device)).map(describe).collect()
}

/// A path that two base classes both declare names neither member.
fn by_path(parameter: &Parameter) -> HashMap<&str, Option<&Member>> {
    let mut members = HashMap::new();
    for member in parameter.members.iter() {
        members.entry(member.path.as_str()).and_modify(|known| *known = None).or_insert(Some(member));
    }
    members
}

fn conflict(host: &Member, device: &Member) -> bool {
    let reinterpreted =
        matches!((host.class, device.class), (Class::Integer, Class::Float) | (Class::Float, Class::Integer));
    (host.bit_offset, host.bit_size) != (device.bit_offset, device.bit_size)
        || reinterpreted && host.bit_size >= NARROWEST_COMPARED_FLOAT
}

fn placement(member: &Member) -> String {
    let Member { type_name, bit_offset, bit_size, .. } = member;
    if bit_offset % 8 == 0 && bit_size % 8 == 0 {
        format!("{type_name} ({} bytes at {})", bit_size / 8, bit_offset / 8)
    } else {
        format!("{type_name} ({bit_size} bits at bit {bit_offset})")
    }
}
