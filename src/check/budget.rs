//! Budgets: the most that a file may weigh, and that a kernel may spill or take of scratch.

use std::collections::{BTreeMap, BTreeSet};

use super::{Checked, Examination, Fault, FileFaults, Rule, Scope};
use crate::{
    Artifact, Inputs, Location,
    base::{demangle, words},
    io::input::Input,
    model::artifact::{Bundle, MachineCode},
};

/// Limits on what a [`Scope`] holds. Every budget that matches applies.
#[derive(Debug, Clone, Default)]
pub struct Budget {
    /// What is limited.
    pub scope: Scope,
    /// The bytes of each file or package that the scope names or, if the scope names targets, of each one's inflated code in a file.
    pub size: Option<u64>,
    /// The registers that each kernel spills, scalar and vector together.
    pub spills: Option<u64>,
    /// The scratch bytes of each work-item.
    pub scratch: Option<u64>,
}

impl Budget {
    /// The package around `file` that this budget names, if it limits a whole file. Its members are then not limited.
    fn package_around(&self, file: &Location) -> Option<Location> {
        let pattern = self.scope.path.as_ref().filter(|_| self.scope.targets.is_empty())?;
        std::iter::successors(file.package(), Location::package).find(|package| pattern.names(package))
    }

    fn overrun(&self, what: &str, size: u64) -> Option<Fault> {
        let most = self.size.filter(|most| size > *most)?;
        let [size, over, most] = [size, size - most, most].map(words::size);
        Some(Fault::new(Rule::SizeBudget, format!("{what} takes {size}, which is {over} over the budget of {most}")))
    }
}

pub(super) fn check_file(artifact: &Artifact, budgets: &[Budget], checked: &mut Checked) {
    for (position, budget) in budgets.iter().enumerate() {
        if budget.size.is_none()
            || !budget.scope.has_path(&artifact.path)
            || budget.package_around(&artifact.path).is_some()
        {
            continue;
        }
        if budget.scope.targets.is_empty() {
            checked.budgets_used.insert(position);
            checked.faults.extend(budget.overrun("the file", artifact.data.len() as u64));
            continue;
        }
        let mut sizes = BTreeMap::new();
        for entry in artifact.bundles.iter().flat_map(Bundle::device_entries) {
            if let Some(target) = entry.target.as_ref().filter(|target| budget.scope.has_target(Some(target))) {
                *sizes.entry(target).or_default() += entry.size;
            }
        }
        for (target, size) in sizes {
            checked.budgets_used.insert(position);
            let fault = budget.overrun(&format!("the code for {target}"), size);
            checked.faults.extend(fault.map(|fault| Fault { target: Some(target.clone()), ..fault }));
        }
    }
}

/// Applies each size budget to the packages that it names, among those that hold a binary.
pub(super) fn check_packages(inputs: &Inputs, budgets: &[Budget], examination: &mut Examination) {
    for (position, budget) in budgets.iter().enumerate().filter(|(_, budget)| budget.size.is_some()) {
        let with_code = examination.libraries.iter().flat_map(|examined| &examined.files).map(|file| &file.path);
        let files = with_code.chain(examination.inputs.other_files.iter().map(|file| &file.path));
        let packages: BTreeSet<Location> = files.filter_map(|file| budget.package_around(file)).collect();
        for package in packages {
            examination.budgets_used.insert(position);
            match stored_size(&package, inputs) {
                Some(size) => examination
                    .general
                    .extend(budget.overrun("the package", size).map(|it| FileFaults::one(package, it))),
                None => examination.summary.leave_unchecked("size budget", "the package is not a file of its own", 1),
            }
        }
    }
}

fn stored_size(package: &Location, inputs: &Inputs) -> Option<u64> {
    for input in &inputs.items {
        if let Input::Bytes(name, data) = input
            && *package == name.as_str()
        {
            return Some(data.len() as u64);
        }
    }
    let metadata = std::fs::metadata(&**package).ok().filter(|it| it.is_file() && package.package().is_none())?;
    Some(metadata.len())
}

pub(super) fn check_kernels(path: &Location, code: &MachineCode<'_>, budgets: &[Budget], checked: &mut Checked) {
    for (position, budget) in budgets.iter().enumerate() {
        let scope = &budget.scope;
        if budget.spills.or(budget.scratch).is_none()
            || !scope.has_path(path)
            || !scope.has_target(code.entry.target.as_ref())
        {
            continue;
        }
        for kernel in code.metadata.kernels.iter().filter(|kernel| scope.has_kernel(Some(kernel.name))) {
            checked.budgets_used.insert(position);
            let limits = [
                (Rule::SpillBudget, "spilled registers", kernel.spills(), budget.spills),
                (Rule::ScratchBudget, "scratch bytes", kernel.private_segment_fixed_size.unwrap_or(0), budget.scratch),
            ];
            for (rule, what, found, most) in limits {
                let Some(most) = most.filter(|most| found > *most) else { continue };
                let detail =
                    format!("{} on {}: {}", words::number(found), code.entry.label(), demangle::name(kernel.name));
                let message = format!("kernels have more {what} than the budget of {}", words::number(most));
                checked.faults.push(code.fault(rule, message).for_kernel(kernel.name).with_detail(detail));
            }
        }
    }
}
