//! Answers about names, kept because the names recur on every target.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

/// It may be shared between threads.
#[derive(Debug, Default)]
pub(crate) struct ByName<T>(Mutex<HashMap<Box<str>, T>>);

impl<T: Clone> ByName<T> {
    /// The answer that was kept for `name`, or else that of `work_out`.
    pub(crate) fn get(&self, name: &str, work_out: impl FnOnce() -> T) -> T {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = known().get(name) {
            return answer.clone();
        }
        let answer = work_out();
        known().insert(name.into(), answer.clone());
        answer
    }
}
