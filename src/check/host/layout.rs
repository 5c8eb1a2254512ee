//! Where both sides have DWARF: do arguments of one size also have their members in the same places?

use std::collections::HashMap;

use super::{Target, arguments::ArgumentName};
use crate::{
    analysis::launch::debug::{Class, Function, Member, Parameter},
    check::{Checked, Fault, Rule},
    model::artifact::{HostModule, MachineCode, kernel_declarations},
};

/// Headers keep half-precision and 8-bit floats as integers on one side only, with the same bits.
const NARROWEST_COMPARED_FLOAT: u64 = 32;

pub(super) fn check(modules: &[&HostModule<'_>], targets: &[Target<'_>], checked: &mut Checked) {
    let kernels = modules.iter().flat_map(|module| &module.kernels).filter(|kernel| !kernel.shadowed);
    let declared: Vec<_> = kernels.filter_map(|kernel| Some((kernel.name, kernel.signature.debug.as_ref()?))).collect();
    for Target { device, .. } in targets.iter().filter(|_| !declared.is_empty()) {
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
