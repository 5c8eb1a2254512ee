//! From Python's values to the library's.

use std::{fmt::Display, path::PathBuf, str::FromStr};

use gfxbin::{
    Inputs,
    artifact::Selection,
    input::{Environment, Input},
    target::{TargetId, parse_targets},
    validate::{Level, Options, RuleSelector},
};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    types::{PyByteArray, PyBytes, PyMemoryView, PyString},
};
use regex::Regex;

use crate::call::exception;

/// What results and errors call an input that has no name.
const UNNAMED: &str = "<bytes>";

pub fn invalid(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

pub fn parse<T: FromStr<Err: Display>>(text: Option<&str>) -> PyResult<Option<T>> {
    text.map(str::parse).transpose().map_err(invalid)
}

/// `None` unless `value` is a path or bytes. Bytes are copied, because Python may change or free them meanwhile.
pub fn input(value: &Bound<'_, PyAny>) -> PyResult<Option<Input>> {
    let data = if let Ok(bytes) = value.cast::<PyBytes>() {
        bytes.as_bytes().to_vec()
    } else if value.is_instance_of::<PyByteArray>() || value.is_instance_of::<PyMemoryView>() {
        PyByteArray::from(value)?.to_vec()
    } else {
        return Ok(value.extract::<PathBuf>().ok().map(Input::Path));
    };
    Ok(Some(Input::Bytes(UNNAMED.to_owned(), data.into())))
}

pub fn not_an_input(value: &Bound<'_, PyAny>) -> PyErr {
    let name = value.get_type().name().map(|name| name.to_string()).unwrap_or_default();
    PyTypeError::new_err(format!("expected a path or bytes, or an iterable of them, not {name}"))
}

/// One input, or any number of them.
pub struct Items(pub Vec<Input>);

impl FromPyObject<'_, '_> for Items {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Some(one) = input(&value)? {
            return Ok(Self(vec![one]));
        }
        let mut items = Vec::new();
        for (position, item) in value.try_iter().map_err(|_| not_an_input(&value))?.enumerate() {
            let item = item?;
            items.push(match input(&item)?.ok_or_else(|| not_an_input(&item))? {
                Input::Bytes(_, data) => Input::Bytes(format!("<bytes {position}>"), data),
                path => path,
            });
        }
        // A pattern that matched no file must not pass for a build with no fault.
        if items.is_empty() { Err(invalid("there are no inputs")) } else { Ok(Self(items)) }
    }
}

impl From<Items> for Inputs {
    fn from(Items(items): Items) -> Self {
        Self { items, environment: Environment::of_process(), ..Self::default() }
    }
}

/// One string, or any number of them.
#[derive(Default)]
pub struct Words(pub Vec<String>);

impl FromPyObject<'_, '_> for Words {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if value.is_instance_of::<PyString>() {
            return Ok(Self(vec![value.extract()?]));
        }
        value.try_iter()?.map(|word| word?.extract()).collect::<PyResult<_>>().map(Self)
    }
}

/// GPUs by any of their names. As on the command line, an empty list is refused.
pub fn targets(words: Option<Words>) -> PyResult<Vec<TargetId>> {
    let Some(Words(words)) = words else { return Ok(Vec::new()) };
    parse_targets(&words.join(",")).map_err(invalid)
}

pub fn selection(target: Option<Words>, kernel: Option<&str>) -> PyResult<Selection> {
    Ok(Selection { targets: targets(target)?, kernel: parse::<Regex>(kernel)? })
}

/// The settings of the file `config`, with the rules to allow, warn of and deny over them.
pub fn rule_options(py: Python<'_>, config: Option<PathBuf>, levels: [Option<Words>; 3]) -> PyResult<Options> {
    let mut options = match config {
        Some(path) => Options::load(&path).map_err(|error| exception(py, &error))?,
        None => Options::default(),
    };
    for (rules, level) in levels.into_iter().zip([Level::Allow, Level::Warn, Level::Deny]) {
        for rule in rules.unwrap_or_default().0 {
            options.policy.levels.insert(rule.parse::<RuleSelector>().map_err(invalid)?, level);
        }
    }
    Ok(options)
}
