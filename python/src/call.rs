//! Running a question without the interpreter's lock, and handing its answer or its error to Python.

use std::{
    io,
    panic::{self, AssertUnwindSafe},
    process,
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use gfxbin::{Progress, report::Report};
use pyo3::{
    create_exception,
    exceptions::{PyException, PyRuntimeError},
    prelude::*,
    sync::PyOnceLock,
    types::PyBytes,
};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// How long Ctrl-C may go unnoticed.
const POLL: Duration = Duration::from_millis(20);
/// How long an interrupted question is given to remove its unfinished files.
const GRACE: Duration = Duration::from_millis(500);
/// As much as a program's main thread has.
const STACK_SIZE: usize = 8 << 20;

create_exception!(gfxbin, Error, PyException, "An input could not be read, or a request could not be carried out.");

/// The threads of this process. Those of the parent do not survive a `fork`, so a child starts its own.
fn pool(_: Python<'_>) -> PyResult<Arc<ThreadPool>> {
    // It is locked only under the interpreter's lock, and so never during a `fork`.
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut current = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = current.as_ref().filter(|(owner, _)| *owner == process::id()) {
        return Ok(Arc::clone(pool));
    }
    let built = ThreadPoolBuilder::new().stack_size(STACK_SIZE).build();
    let pool = Arc::new(built.map_err(|error| PyRuntimeError::new_err(error.to_string()))?);
    // Dropping the parent's would take locks that its threads may have held.
    std::mem::forget(current.replace((process::id(), Arc::clone(&pool))));
    Ok(pool)
}

/// Runs `work` on other threads. Only this one sees signals, and on one it cancels `progress`.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    progress: &Progress,
    work: impl FnOnce() -> gfxbin::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, receiver) = mpsc::channel();
    // After an interrupt no one waits for the answer.
    pool(py)?.spawn(move || drop(sender.send(panic::catch_unwind(AssertUnwindSafe(work)))));
    let outcome = py.detach(move || {
        loop {
            match receiver.recv_timeout(POLL) {
                Ok(outcome) => return Ok(outcome),
                Err(RecvTimeoutError::Disconnected) => return Err(PyRuntimeError::new_err("the work was lost")),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Err(interrupt) = Python::attach(|py| py.check_signals()) {
                progress.cancel();
                drop(receiver.recv_timeout(GRACE));
                return Err(interrupt);
            }
        }
    })?;
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic)).map_err(|error| exception(py, &error))
}

/// An [`Error`] with the parts of the place as attributes.
pub fn exception(py: Python<'_>, error: &gfxbin::Error) -> PyErr {
    let raised = Error::new_err(error.to_string());
    let (value, place) = (raised.value(py), error.place());
    let describe = || {
        value.setattr("path", &place.path)?;
        value.setattr("member", &place.member)?;
        value.setattr("bundle", place.bundle)?;
        value.setattr("entry", &place.entry)?;
        value.setattr("offset", place.offset)?;
        value.setattr("inflated", place.inflated)?;
        value.setattr("message", error.cause().to_string())?;
        value.setattr("result", py.None())
    };
    describe().err().unwrap_or(raised)
}

/// A result as the JSON that the command prints, so that the two cannot differ.
pub struct Answer {
    json: Vec<u8>,
    /// The first input that could not be read.
    error: Option<gfxbin::Error>,
    /// What the command says by its exit status.
    passed: Option<bool>,
}

impl Answer {
    /// `errors` leads to the inputs of `report` that could not be read.
    pub fn of<R: Report>(report: R, errors: fn(R) -> Vec<gfxbin::Error>) -> gfxbin::Result<Self> {
        Self::written(report, |report, out| out.write_all(&gfxbin::json::compact_document(report)?), errors)
    }

    /// As [`Answer::of`], for a result that is made while it is written.
    pub fn written<R>(
        mut result: R,
        write: fn(&mut R, &mut dyn io::Write) -> io::Result<()>,
        errors: fn(R) -> Vec<gfxbin::Error>,
    ) -> gfxbin::Result<Self> {
        let mut json = Vec::new();
        write(&mut result, &mut json)?;
        Ok(Self { json, error: errors(result).into_iter().next(), passed: None })
    }

    pub fn with_passed(self, passed: bool) -> Self {
        Self { passed: Some(passed), ..self }
    }

    /// The dictionary. If an input could not be read, it is raised instead, with the dictionary as its `result`.
    pub fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        self.into_python_with(py, |_| Ok(()))
    }

    /// As [`Answer::into_python`], once `complete` has added what JSON cannot hold.
    pub fn into_python_with<'py>(
        self,
        py: Python<'py>,
        complete: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<()>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let result = LOADS.import(py, "json", "loads")?.call1((PyBytes::new(py, &self.json),))?;
        complete(&result)?;
        if let Some(passed) = self.passed {
            result.set_item("passed", passed)?;
        }
        let Some(error) = self.error else { return Ok(result) };
        let raised = exception(py, &error);
        raised.value(py).setattr("result", result)?;
        Err(raised)
    }
}

/// Runs `question` on `inputs`, and returns its answer.
pub fn ask(
    py: Python<'_>,
    inputs: gfxbin::Inputs,
    question: impl FnOnce(gfxbin::Inputs) -> gfxbin::Result<Answer> + Send + 'static,
) -> PyResult<Bound<'_, PyAny>> {
    let progress = inputs.progress.clone();
    run(py, &progress, move || question(inputs))?.into_python(py)
}
