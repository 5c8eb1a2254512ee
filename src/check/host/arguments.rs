//! Does the host pass as many arguments as each target reads, and of the same sizes?

use super::Versions;
use crate::{
    analysis::launch::{HostArgument, debug::Function},
    base::{demangle, words},
    check::{Fault, Rule},
    format::code_object::Kernel,
    model::artifact::{HostKernel, MachineCode},
};

pub(super) fn check(kernel: &HostKernel<'_>, versions: &Versions<'_>, faults: &mut Vec<Fault>) {
    let known = faults.len();
    let debug = kernel.signature.debug.as_ref();
    if let Some(passed) = &kernel.signature.arguments {
        for (device, version) in versions {
            against_host(passed, debug, device, version, faults);
        }
    }
    if faults.len() == known {
        faults.extend(between_targets(versions, debug));
    }
}

fn against_host(
    passed: &[HostArgument],
    debug: Option<&Function>,
    device: &MachineCode<'_>,
    kernel: &Kernel<'_>,
    faults: &mut Vec<Fault>,
) {
    let read = kernel.explicit_args().count();
    if read != passed.len() {
        let (name, passed) = (demangle::template(kernel.name), words::count(passed.len(), "argument"));
        let fault =
            device.fault(Rule::ArgCount, format!("the host passes {passed} to {name}, and the device reads {read}"));
        return faults.push(Fault { detail: declaration(kernel.name, debug), ..fault.for_kernel(kernel.name) });
    }
    for (index, (host, on_device)) in passed.iter().zip(kernel.explicit_args()).enumerate() {
        let Some(size) = on_device.size.filter(|size| !host.size.contains(*size)) else { continue };
        let argument = ArgumentName::of(kernel.name, index, debug);
        let fault = device
            .fault(Rule::ArgSize, format!("{argument} is {} bytes on the host and {size} on the device", host.size));
        let detail = format!("{}; host size from the {}", argument.place(), host.evidence);
        faults
            .push(fault.for_kernel(kernel.name).caused_by(format!("{} {size}", argument.cause())).with_detail(detail));
    }
}

/// One stub serves every target, so targets that disagree cannot all be right, whatever it passes.
pub(super) fn between_targets(versions: &Versions<'_>, debug: Option<&Function>) -> Vec<Fault> {
    let Some(((first_device, first), others)) = versions.split_first() else { return Vec::new() };
    let mut faults = Vec::new();
    for (device, other) in others {
        let labels = || [first_device, device].map(|it| it.entry.label());
        let [expected, found] = [first, other].map(|kernel| kernel.explicit_args().count());
        let mut report = |rule, claim: String, cause: String, detail: Option<String>| {
            let message = format!("{claim}, and the host can match only one");
            let fault = |it: &MachineCode<'_>| it.fault(rule, &message).for_kernel(first.name).caused_by(&cause);
            faults.extend([first_device, device].map(|it| Fault { detail: detail.clone(), ..fault(it) }));
        };
        if expected != found {
            let (name, [one, another]) = (demangle::template(first.name), labels());
            let claim =
                format!("{name} reads {} on {one} and {found} on {another}", words::count(expected, "argument"));
            report(Rule::ArgCount, claim, name, declaration(first.name, debug));
            continue;
        }
        for (index, (expected, found)) in first.explicit_args().zip(other.explicit_args()).enumerate() {
            let Some((expected, found)) = expected.size.zip(found.size).filter(|(one, other)| one != other) else {
                continue;
            };
            let (argument, [one, another]) = (ArgumentName::of(first.name, index, debug), labels());
            let claim = format!("{argument} is {expected} bytes on {one} and {found} on {another}");
            report(Rule::ArgSize, claim, argument.cause(), Some(argument.place()));
        }
    }
    faults
}

fn declaration(kernel: &str, debug: Option<&Function>) -> Option<String> {
    Some(format!("{} is declared at {}", demangle::name(kernel), debug?.source.as_ref()?))
}

/// One argument of one kernel, as a finding names it.
pub(super) struct ArgumentName<'a> {
    kernel: &'a str,
    index: usize,
    debug: Option<&'a Function>,
    type_name: Option<String>,
}

impl<'a> ArgumentName<'a> {
    pub(super) fn of(kernel: &'a str, index: usize, debug: Option<&'a Function>) -> Self {
        let declared = debug.and_then(|it| Some(it.parameters.get(index)?.members.first()?.type_name.clone()));
        Self {
            kernel,
            index,
            debug,
            type_name: demangle::parameters(kernel).and_then(|types| types.into_iter().nth(index)).or(declared),
        }
    }

    /// Faults in one type have one cause, whichever kernels it is passed to.
    pub(super) fn cause(&self) -> String {
        self.type_name.clone().unwrap_or_else(|| format!("{} {}", demangle::template(self.kernel), self.index))
    }

    /// Such as `args[1] (params) of scale<float>, at scale.hip:12`.
    pub(super) fn place(&self) -> String {
        let name =
            self.debug.and_then(|it| it.parameters.get(self.index)?.name.as_ref()).map(|name| format!(" ({name})"));
        let source = self.debug.and_then(|it| it.source.as_ref()).map(|source| format!(", at {source}"));
        format!(
            "args[{}]{} of {}{}",
            self.index,
            name.unwrap_or_default(),
            demangle::name(self.kernel),
            source.unwrap_or_default()
        )
    }
}

impl std::fmt::Display for ArgumentName<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "args[{}] of {}", self.index, demangle::template(self.kernel))?;
        if let Some(name) = &self.type_name {
            write!(f, " ({})", words::elide(name, 80))?;
        }
        Ok(())
    }
}
