//! What a question is asked about, and under which conditions.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{Blob, MemoryBudget, Progress};

/// One thing to read.
#[derive(Debug, Clone)]
pub enum Input {
    /// A file, directory, package or `file://` URI; `-` is standard input.
    Path(PathBuf),
    /// The contents of a file or package, and the name to show for it.
    Bytes(String, Blob),
}

impl Input {
    /// The name to show.
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Bytes(name, _) => name.clone(),
        }
    }
}

/// The inputs of a question. A slice of paths converts to this.
///
/// ```
/// use gfxbin::{Inputs, validate};
///
/// let built = std::fs::read("testdata/objects/kernels-gfx90a.hsaco")?;
/// assert!(validate::validate(Inputs::bytes("just-built.hsaco", built), &Default::default()).passed());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    /// What to read, in order.
    pub items: Vec<Input>,
    /// The variables that steer the search for needed libraries, kpack archives and Tensile's files.
    pub environment: Environment,
    /// Keep a clone of this to watch or cancel the question.
    pub progress: Progress,
    /// How much inflated data the question may hold in memory. Questions that run at once can share one.
    pub memory: MemoryBudget,
}

impl Inputs {
    /// One file that is in memory.
    pub fn bytes(name: impl Into<String>, data: impl Into<Blob>) -> Self {
        let data = data.into();
        Self { memory: data.budget().clone(), items: vec![Input::Bytes(name.into(), data)], ..Self::default() }
    }

    /// Other items, under the same conditions.
    #[must_use]
    pub fn with_items(&self, items: Vec<Input>) -> Self {
        Self {
            items,
            environment: self.environment.clone(),
            progress: self.progress.clone(),
            memory: self.memory.clone(),
        }
    }

    /// The items that are paths.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.items.iter().filter_map(|item| match item {
            Input::Path(path) => Some(path.as_path()),
            Input::Bytes(..) => None,
        })
    }
}

impl From<&[PathBuf]> for Inputs {
    fn from(paths: &[PathBuf]) -> Self {
        Self { items: paths.iter().cloned().map(Input::Path).collect(), ..Self::default() }
    }
}

impl<const N: usize> From<&[PathBuf; N]> for Inputs {
    fn from(paths: &[PathBuf; N]) -> Self {
        paths.as_slice().into()
    }
}

impl From<&Vec<PathBuf>> for Inputs {
    fn from(paths: &Vec<PathBuf>) -> Self {
        paths.as_slice().into()
    }
}

impl From<&Self> for Inputs {
    fn from(inputs: &Self) -> Self {
        inputs.clone()
    }
}

/// Environment variables. The default has none.
#[derive(Debug, Clone, Default)]
pub struct Environment(Arc<HashMap<OsString, OsString>>);

impl Environment {
    /// Those of this process.
    pub fn of_process() -> Self {
        std::env::vars_os().collect()
    }

    /// The value of `name`, if it is set.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }
}

impl<Name: Into<OsString>, Value: Into<OsString>> FromIterator<(Name, Value)> for Environment {
    fn from_iter<I: IntoIterator<Item = (Name, Value)>>(variables: I) -> Self {
        Self(Arc::new(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}
