//! Counts what was compared, and gives a reason for all that was not.

use super::Versions;
use crate::{
    analysis::launch::{HostArgument, Pointee, WrapperKind},
    base::demangle,
    check::Summary,
    model::artifact::{HostKernel, HostSide},
};

pub(super) fn count_host(side: &HostSide<'_>, summary: &mut Summary) {
    if !side.decodable {
        let reason = if cfg!(feature = "host-code") {
            format!("registrations and launch stubs are not read in a {}", side.host.description)
        } else {
            "registrations and launch stubs are not read: the cargo feature host-code is off".to_owned()
        };
        return summary.leave_unchecked("host file", &reason, 1);
    }
    if let Some(error) = &side.debug_error {
        summary.leave_unchecked("host file", &error.cause().to_string(), 1);
    }
    for module in &side.modules {
        if module.wrapper.pointee == Pointee::External {
            summary.leave_unchecked("wrapper", "the device code is not linked yet", 1);
        } else if matches!(module.wrapper.kind, WrapperKind::Unknown(_)) {
            continue;
        } else if !module.complete {
            summary.leave_unchecked("wrapper", "the constructor that registers its kernels could not be followed", 1);
        }
        summary.registered_kernels += module.kernels.len();
        summary.registered_variables += module.variables.len();
        for kernel in &module.kernels {
            match kernel.signature.stub_decoded {
                true => summary.stubs_decoded += 1,
                false => summary.leave_unchecked("launch stub", "its code could not be followed", 1),
            }
        }
    }
}

pub(super) fn count_arguments(kernel: &HostKernel<'_>, versions: &Versions<'_>, summary: &mut Summary) {
    let on_device = versions.first().map(|(_, kernel)| kernel.explicit_args().count());
    let (total, checked, reason) = match (&kernel.signature.arguments, on_device) {
        (None, on_device) => (on_device.unwrap_or(0), 0, "neither the launch stub nor the name could be read"),
        (Some(passed), None) => (passed.len(), 0, "there is no device metadata to compare with"),
        (Some(passed), Some(on_device)) if passed.len() != on_device => (passed.len(), 0, "the counts differ"),
        (Some(passed), Some(_)) => {
            summary.arguments_size_exact += passed.iter().filter(|it| it.size.is_exact()).count();
            let bounded = passed.iter().filter(|it| it.size.max.is_some()).count();
            let reason = why_unbounded(kernel, passed);
            (passed.len(), bounded, reason)
        }
    };
    summary.arguments += total;
    summary.arguments_size_checked += checked;
    if checked < total {
        summary.leave_unchecked("argument", reason, total - checked);
    }
}

fn why_unbounded(kernel: &HostKernel<'_>, passed: &[HostArgument]) -> &'static str {
    let Some(index) = passed.iter().position(|argument| argument.size.max.is_none()) else { return "" };
    if kernel.signature.debug.is_some() {
        return "neither the host code nor its debug information shows the size";
    }
    // Debug information leaves out a lambda that is written inside a launch.
    let types = demangle::parameters(kernel.name).unwrap_or_default();
    if types.get(index).is_some_and(|name| name.ends_with('}')) {
        "no launch was found that shows the size of the lambda"
    } else {
        "no launch was found that shows the size (a build with -g can show it)"
    }
}
