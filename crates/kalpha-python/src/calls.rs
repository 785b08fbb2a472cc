//! Leaving the interpreter for a call of the library, and bringing back its errors.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::ThreadId;

use kalpha::internal::locked;
use kalpha::{ErrorKind, Finding, Iteration, Progress};
use pyo3::prelude::*;

use crate::messages::{findings_in_keywords, in_keywords};

/// The process that imported the package.
static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);

pub enum Failure {
    /// The kind of the failure, its message, and what the checks of a scan had found.
    Ours(ErrorKind, String, Vec<Finding>),
    Python(PyErr),
}

pub type Result<T> = std::result::Result<T, Failure>;

pub fn wrong(message: impl Into<String>) -> Failure {
    Failure::Ours(ErrorKind::Argument, message.into(), Vec::new())
}

impl From<kalpha::Error> for Failure {
    fn from(error: kalpha::Error) -> Self {
        Self::Ours(error.kind(), in_keywords(&error.to_string()), findings_in_keywords(error.findings()))
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Python(error) => error,
            Failure::Ours(kind, message, findings) => Python::attach(|py| {
                let findings = Finding::list_to_json(&findings).to_string();
                let made = py.import("kalpha._errors").and_then(|errors| {
                    errors.call_method1("exception", (format!("{kind:?}"), message, findings))
                });
                made.map_or_else(|error| error, PyErr::from_value)
            }),
        }
    }
}

pub fn note_process() {
    FIRST_PROCESS.store(std::process::id(), Ordering::Relaxed);
}

/// What one call uses at a time. Another thread waits its turn, but a `progress` function would wait for ever.
pub struct Exclusive<T> {
    value: Mutex<T>,
    user: Mutex<Option<ThreadId>>,
}

impl<T> Exclusive<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), user: Mutex::default() }
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let caller = Some(std::thread::current().id());
        if *locked(&self.user) == caller {
            return Err(wrong(
                "`progress` cannot use the plan or simulator that is calling it. Make another",
            ));
        }
        let mut value = locked(&self.value);
        *locked(&self.user) = caller;
        let outcome = work(&mut value);
        *locked(&self.user) = None;
        outcome
    }
}

/// Lets other Python threads run meanwhile.
pub fn released<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    py.detach(|| {
        // A fork has none of the threads of the pool that is used unasked.
        let is_fork = FIRST_PROCESS.load(Ordering::Relaxed) != std::process::id();
        if is_fork && rayon::current_thread_index().is_none() {
            // The caller's thread becomes a pool for good, since only it sees Ctrl-C.
            std::mem::forget(rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
        }
        work()
    })
}

/// Brings progress and Ctrl-C to Python, and keeps what that raises.
pub struct Watcher {
    callback: Option<Py<PyAny>>,
    raised: Mutex<Option<PyErr>>,
}

impl Watcher {
    pub fn new(callback: Option<Py<PyAny>>) -> Self {
        Self { callback, raised: Mutex::default() }
    }

    /// Keeps an exception, and gives nothing.
    pub fn catch<T>(&self, call: impl FnOnce(Python) -> Result<T>) -> Option<T> {
        Python::attach(call).map_err(|failure| *locked(&self.raised) = Some(failure.into())).ok()
    }

    pub fn tell(&self, [done, total]: [usize; 2], iteration: Option<Iteration>) -> ControlFlow<()> {
        let told = self.catch(|py| {
            py.check_signals()?;
            let iteration = iteration.map(|of| (of.number, of.total, of.residual));
            Ok(self
                .callback
                .iter()
                .try_for_each(|callback| callback.call1(py, (done, total, iteration)).map(drop))?)
        });
        told.map_or(ControlFlow::Break(()), ControlFlow::Continue)
    }

    pub fn hear(&self, progress: Progress) -> ControlFlow<()> {
        self.tell([progress.done, progress.total], progress.iteration)
    }

    /// What Python raised comes first, since it is why the work stopped.
    pub fn outcome<T>(&self, result: kalpha::Result<T>) -> Result<T> {
        locked(&self.raised).take().map_or_else(|| Ok(result?), |raised| Err(raised.into()))
    }
}
