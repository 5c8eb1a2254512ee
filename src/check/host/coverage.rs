//! Counts what was compared, and gives a reason for all that was not.

use super::Versions;
use crate::{
    analysis::launch::{Pointee, WrapperKind},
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
            let reason = match kernel.signature.debug {
                Some(_) => "neither the host code nor its debug information shows the size",
                None => "the host code does not show the size (build with -g to check it)",
            };
            (passed.len(), bounded, reason)
        }
    };
    summary.arguments += total;
    summary.arguments_size_checked += checked;
    if checked < total {
        summary.leave_unchecked("argument", reason, total - checked);
    }
}
