//! The commands that only read.

use std::path::PathBuf;

use gfxbin::{Inputs, explain::Request, report, validate::Baseline};
use pyo3::prelude::*;

use crate::{
    arguments::{Items, Words, parse, rule_options, selection, targets},
    call::{Answer, ask},
};

type Dictionary<'py> = PyResult<Bound<'py, PyAny>>;

/// Which GPU targets do the inputs hold?
#[pyfunction]
pub fn list(py: Python<'_>, inputs: Items) -> Dictionary<'_> {
    ask(py, inputs.into(), |inputs| Answer::of(gfxbin::list::list(inputs), |it| it.inputs.errors))
}

/// Registers, spills, scratch, LDS and occupancy: one row for each kernel and target, under "kernels".
#[pyfunction]
#[pyo3(signature = (inputs, *, target=None, kernel=None, code=false, demangle=false))]
pub fn kernels<'py>(
    py: Python<'py>,
    inputs: Items,
    target: Option<Words>,
    kernel: Option<&str>,
    code: bool,
    demangle: bool,
) -> Dictionary<'py> {
    let selection = selection(target, kernel)?;
    ask(py, inputs.into(), move |inputs| {
        let read = if code { gfxbin::kernels::kernels_with_code } else { gfxbin::kernels::kernels };
        let mut table = read(inputs, &selection);
        if demangle {
            table.demangle();
        }
        Answer::of(table, |it| it.inputs.errors)
    })
}

/// Everything about each code object and its kernels.
#[pyfunction]
#[pyo3(signature = (inputs, *, target=None, kernel=None))]
pub fn inspect<'py>(py: Python<'py>, inputs: Items, target: Option<Words>, kernel: Option<&str>) -> Dictionary<'py> {
    let selection = selection(target, kernel)?;
    ask(py, inputs.into(), move |inputs| {
        Answer::of(gfxbin::inspect::inspect(inputs, &selection), |it| it.inputs.errors)
    })
}

/// The instructions of each function, under "functions".
#[pyfunction]
#[pyo3(signature = (inputs, *, target=None, kernel=None, live=false))]
pub fn disasm<'py>(
    py: Python<'py>,
    inputs: Items,
    target: Option<Words>,
    kernel: Option<&str>,
    live: bool,
) -> Dictionary<'py> {
    let selection = selection(target, kernel)?;
    ask(py, inputs.into(), move |inputs| {
        let code = gfxbin::disasm::disasm(inputs, &selection, gfxbin::disasm::Options { live });
        Answer::written(code, report::write_listing_json, |it| it.rest.inputs.errors)
    })
}

/// Is the device code sound and complete, and does it match the host code? "passed" says whether no finding is an error.
#[pyfunction]
#[pyo3(signature = (
    inputs, *, require=None, rocm=None, baseline=None, allow=None, warn=None, deny=None, notes=false, config=None
))]
pub fn validate<'py>(
    py: Python<'py>,
    inputs: Items,
    require: Option<Words>,
    rocm: Option<&str>,
    baseline: Option<Items>,
    allow: Option<Words>,
    warn: Option<Words>,
    deny: Option<Words>,
    notes: bool,
    config: Option<PathBuf>,
) -> Dictionary<'py> {
    let mut options = rule_options(py, config, [allow, warn, deny])?;
    options.policy.show_notes = notes;
    options.rocm = parse(rocm)?.or(options.rocm);
    options.baseline = baseline.map(|Items(items)| Baseline(items)).or(options.baseline);
    if require.is_some() {
        options.require = targets(require)?;
    }
    ask(py, inputs.into(), move |inputs| {
        let validation = gfxbin::validate::validate(inputs, &options);
        let passed = validation.passed();
        Ok(Answer::of(validation, |it| it.inputs.errors)?.with_passed(passed))
    })
}

/// Does it run on these GPUs, or on this machine's? If not, why, and what is the fix? `log` is the text of an error.
#[pyfunction]
#[pyo3(signature = (inputs, *, gpu=None, rocm=None, log=None, rocminfo=None, sysfs=None))]
pub fn explain<'py>(
    py: Python<'py>,
    inputs: Items,
    gpu: Option<Words>,
    rocm: Option<&str>,
    log: Option<String>,
    rocminfo: Option<PathBuf>,
    sysfs: Option<PathBuf>,
) -> Dictionary<'py> {
    let request = Request { gpus: gpu.unwrap_or_default().0, rocminfo, sysfs, rocm: parse(rocm)?, log };
    ask(py, inputs.into(), move |inputs| Answer::of(gfxbin::explain::answer(inputs, &request)?, |it| it.inputs.errors))
}

/// Which GPUs and products does it run on?
#[pyfunction]
#[pyo3(signature = (inputs, *, rocm=None))]
pub fn supports<'py>(py: Python<'py>, inputs: Items, rocm: Option<&str>) -> Dictionary<'py> {
    let rocm = parse(rocm)?;
    ask(py, inputs.into(), move |inputs| Answer::of(gfxbin::supports::supports(inputs, rocm), |it| it.inputs.errors))
}

/// What changed between two builds? "passed" says whether no finding is an error.
#[pyfunction]
#[pyo3(signature = (old, new, *, target=None, kernel=None, allow=None, warn=None, deny=None, config=None))]
pub fn diff<'py>(
    py: Python<'py>,
    old: Items,
    new: Items,
    target: Option<Words>,
    kernel: Option<&str>,
    allow: Option<Words>,
    warn: Option<Words>,
    deny: Option<Words>,
    config: Option<PathBuf>,
) -> Dictionary<'py> {
    let (selection, options) = (selection(target, kernel)?, rule_options(py, config, [allow, warn, deny])?);
    ask(py, Inputs::from(old), move |old| {
        let diff = gfxbin::diff::compare_chosen(&old, old.with_items(new.0), &selection, &options.policy);
        let passed = diff.passed();
        Ok(Answer::of(diff, |it| it.errors)?.with_passed(passed))
    })
}
