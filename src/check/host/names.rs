//! Is everything that the host registers there on every target?

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{
    Target,
    twin::{Difference, Twins},
};
use crate::{
    analysis::{
        isa::{Body, Program},
        launch::RegisteredVariable,
    },
    base::demangle,
    check::{Fault, Rule},
    format::code_object::Kernel,
    model::artifact::{Bundle, HostModule, MachineCode},
};

/// Reports the registered kernels that some target lacks.
pub(super) fn check_absent_kernels(
    absent: &[&str],
    launched: &[String],
    modules: &[&HostModule<'_>],
    targets: &[Target<'_>],
    faults: &mut Vec<Fault>,
) {
    if absent.is_empty() {
        return;
    }
    let registered: HashSet<&str> =
        modules.iter().flat_map(|module| &module.kernels).map(|kernel| kernel.name).collect();
    // A kernel that seems unregistered may only be one that was not seen.
    let can_tell = modules.iter().all(|module| module.complete);
    let spare = targets
        .iter()
        .flat_map(Target::kernels)
        .map(|it| it.name)
        .filter(|name| can_tell && !registered.contains(name));
    let twins = Twins::among(spare);

    let mut programs = Programs::default();
    for &name in absent {
        let template = demangle::template(name);
        let (having, lacking): (Vec<_>, Vec<_>) = targets.iter().partition(|it| it.kernel(name).is_some());
        // One that sits beside the registered kernel on another target is a kernel in its own right.
        let candidates = twins.nearest_first(name, &template);
        let candidates: Vec<_> =
            candidates.into_iter().filter(|(twin, _)| !having.iter().any(|it| it.kernel(twin).is_some())).collect();
        let mut differences = BTreeMap::new();
        for target @ Target { device, .. } in lacking {
            let present = candidates.iter().filter_map(|(twin, likeness)| Some((target.kernel(twin)?, *likeness)));
            let twin = match nearest_twin(device, programs.of(device), present) {
                // A placeholder for a kernel that works elsewhere shows that the program means not to launch it here.
                Twin::Empty(_) if having.iter().any(|it| programs.body(it, name) == Some(Body::Works)) => Twin::None,
                twin => twin,
            };
            let fault = match twin {
                Twin::Real(twin) | Twin::Empty(twin) => mismatch(
                    device,
                    &template,
                    differences.entry(twin).or_insert_with(|| Difference::between(name, twin)),
                ),
                _ if launched.iter().any(|kernel| kernel == name) => device
                    .fault(Rule::KernelLaunched, format!("the program launched {template}, which this target lacks")),
                // Each GPU has its own instance, and this one is for others: the host does not launch it here.
                Twin::Hollow => continue,
                Twin::None => {
                    device.fault(Rule::KernelMissing, format!("the host registers {template}, which some targets lack"))
                }
            };
            faults.push(fault.for_kernel(name));
        }
    }
}

/// The code of each target, read when it is first asked for.
#[derive(Default)]
struct Programs<'a>(BTreeMap<*const MachineCode<'a>, Option<Program<'a>>>);

impl<'a> Programs<'a> {
    fn of(&mut self, device: &'a MachineCode<'a>) -> Option<&Program<'a>> {
        self.0.entry(std::ptr::from_ref(device)).or_insert_with(|| device.program().ok()).as_ref()
    }

    fn body(&mut self, target: &Target<'a>, name: &str) -> Option<Body> {
        self.of(target.device)?.kernel(target.kernel(name)?).ok()?.body()
    }
}

/// What a target has in place of a registered kernel.
enum Twin<'a> {
    None,
    /// An instance that does no work.
    Hollow,
    /// An instance whose body is `{}`.
    Empty(&'a str),
    Real(&'a str),
}

/// `present` are the target's candidates, each with its likeness, the most alike first.
fn nearest_twin<'a>(
    code: &MachineCode<'_>,
    program: Option<&Program<'_>>,
    present: impl Iterator<Item = (&'a Kernel<'a>, usize)>,
) -> Twin<'a> {
    let mut present = present.peekable();
    let Some(&(_, best)) = present.peek() else { return Twin::None };
    let mut found = Twin::Hollow;
    for (kernel, _) in present.take_while(|(_, likeness)| *likeness == best) {
        if !code.does_work(program, kernel) {
            continue;
        }
        match program.and_then(|program| program.kernel(kernel).ok()) {
            Some(code) if code.body() == Some(Body::Empty) => {
                if matches!(found, Twin::Hollow) {
                    found = Twin::Empty(kernel.name);
                }
            }
            _ => return Twin::Real(kernel.name),
        }
    }
    found
}

fn mismatch(device: &MachineCode<'_>, template: &str, difference: &Difference) -> Fault {
    let (host, twin, target) = (&difference.host, &difference.device, device.entry.label());
    device
        .fault(Rule::KernelMismatch, format!("the host registers {}, but {target} has {}", host.plain(), twin.plain()))
        .caused_by(format!("{template} {} {}", host.differing, twin.differing))
        .with_detail(format!("{} on the host, {} on the device", host.marked(), twin.marked()))
}

/// A bundle with no device entry serves no GPU at all.
pub(super) fn check_has_code(bundle: &Bundle, modules: &[&HostModule<'_>], faults: &mut Vec<Fault>) {
    if bundle.device_entries().next().is_some() || bundle.kpack().is_some() {
        return;
    }
    for kernel in modules.iter().flat_map(|module| &module.kernels).filter(|kernel| !kernel.shadowed) {
        let fault =
            Fault::new(Rule::EmptyBundle, "the host registers kernels against a bundle that has no device entry");
        faults.push(fault.in_bundle(bundle).for_kernel(kernel.name));
    }
}

pub(super) fn check_variables(modules: &[&HostModule<'_>], targets: &[Target<'_>], faults: &mut Vec<Fault>) {
    for variable in modules.iter().flat_map(|module| &module.variables) {
        faults.extend(targets.iter().filter_map(|target| check_variable(variable, target.device)));
    }
}

pub(super) fn check_variable(variable: &RegisteredVariable<'_>, device: &MachineCode<'_>) -> Option<Fault> {
    let name = || demangle::signature(variable.name);
    let Some(symbol) = device.symbols.get(variable.name).filter(|symbol| symbol.global) else {
        let fault = device.fault(
            Rule::VariableMissing,
            format!("the host registers the variable {}, which some targets lack", name()),
        );
        return Some(fault);
    };
    let symbol = if variable.managed { device.symbols.get(&format!("{}.managed", variable.name))? } else { symbol };
    let (host, on_device) = (variable.size?, symbol.size);
    // Assembly may leave a symbol without a size, and the address sanitizer pads variables.
    let is_padded = || {
        on_device > host
            && device.symbols.iter().any(|it| it.name.starts_with(b"__asan_") || it.name.starts_with(b"asan."))
    };
    (host != on_device && on_device != 0 && !is_padded()).then(|| {
        device.fault(
            Rule::VariableSize,
            format!("the variable {} is {host} bytes on the host and {on_device} on the device", name()),
        )
    })
}
