//! The commands that make bundles and take them apart: into files, or with no `output`, into bytes.

use std::path::PathBuf;

use gfxbin::{
    Inputs, Progress,
    bundle::compressed::{self, HashCheck},
    extract::{self, Extraction},
    input::Input,
    pack::{self, Part},
};
use pyo3::{
    prelude::*,
    types::{PyBytes, PyDict},
};

use crate::{
    arguments::{Items, Words, input, invalid, not_an_input, selection},
    call::{Answer, ask, run},
};

/// Each payload, with its ID if `code` is a dictionary.
fn payloads(code: &Bound<'_, PyAny>) -> PyResult<Vec<(Option<String>, Input)>> {
    let Ok(by_id) = code.cast::<PyDict>() else {
        return Ok(code.extract::<Items>()?.0.into_iter().map(|item| (None, item)).collect());
    };
    let mut payloads = Vec::new();
    for (id, value) in by_id {
        payloads.push((Some(id.extract()?), input(&value)?.ok_or_else(|| not_an_input(&value))?));
    }
    Ok(payloads)
}

/// Makes an offload bundle of code objects, or of a dictionary from target or entry IDs to payloads.
#[pyfunction]
#[pyo3(signature = (code, *, output=None, compress=false, level=None, header_version=None, align=4096, host=true))]
pub fn bundle<'py>(
    py: Python<'py>,
    code: &Bound<'py, PyAny>,
    output: Option<PathBuf>,
    compress: bool,
    level: Option<i32>,
    header_version: Option<u16>,
    align: u32,
    host: bool,
) -> PyResult<Bound<'py, PyAny>> {
    if !compress && (level.is_some() || header_version.is_some()) {
        return Err(invalid("level and header_version need compress=True"));
    }
    let compression = compress.then(|| compressed::Options { level, version: header_version, ..Default::default() });
    let options = pack::Options { alignment: align, add_host: host, compression };
    let payloads = payloads(code)?;
    let parts = move || -> gfxbin::Result<Vec<Part>> {
        payloads.into_iter().map(|(id, item)| Part::of_input(id.as_deref(), item)).collect()
    };
    if let Some(output) = output {
        let write = move || Answer::of(pack::pack(parts()?, options, &output)?, |_| Vec::new());
        return run(py, &Progress::default(), write)?.into_python(py);
    }
    let gather = move || {
        pack::with_bundle(&pack::complete(parts()?, options)?, options, |bytes, _| bytes.to_blob(&Default::default()))
    };
    Ok(PyBytes::new(py, &run(py, &Progress::default(), gather)?).into_any())
}

/// Takes code objects out: each of "files" has its "path" in the directory `output`, or else its bytes as "data".
#[pyfunction]
#[pyo3(signature = (inputs, *, output=None, target=None, kernel=None, verify=true))]
pub fn unbundle<'py>(
    py: Python<'py>,
    inputs: Items,
    output: Option<PathBuf>,
    target: Option<Words>,
    kernel: Option<&str>,
    verify: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (inputs, selection) = (Inputs::from(inputs), selection(target, kernel)?);
    let check = if verify { HashCheck::Verify } else { HashCheck::Skip };
    if let Some(output) = output {
        return ask(py, inputs, move |inputs| {
            Answer::of(extract::extract(inputs, &selection, check, &output)?, |it| it.inputs.errors)
        });
    }
    let (answer, payloads) = run(py, &inputs.progress.clone(), move || {
        let scan = extract::payloads(inputs, &selection, check);
        let (files, payloads): (_, Vec<_>) = scan.results.into_iter().flatten().unzip();
        Ok((Answer::of(Extraction { files, inputs: scan.inputs }, |it| it.inputs.errors)?, payloads))
    })?;
    answer.into_python_with(py, |result| {
        for (file, payload) in result.get_item("files")?.try_iter()?.zip(payloads) {
            let file = file?;
            file.del_item("path")?;
            file.set_item("data", PyBytes::new(py, &payload))?;
        }
        Ok(())
    })
}
