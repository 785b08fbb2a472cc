//! How long work reports, and is stopped.

use std::ops::ControlFlow;

use crate::Iteration;
use crate::error::{Result, error};

/// How far some work has come.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress {
    /// Slices or frames that have been written.
    pub done: usize,
    /// All that there are.
    pub total: usize,
    /// The latest of a solver, on the slices that are in hand.
    pub iteration: Option<Iteration>,
}

impl Progress {
    /// The progress of work that the caller counts itself.
    #[doc(hidden)]
    pub fn new(done: usize, total: usize) -> Self {
        Self { done, total, iteration: None }
    }
}

pub(crate) type Watcher<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// Tells the caller of the progress, and fails if that wants to stop.
pub(crate) fn tell(progress: Watcher, [done, total]: [usize; 2], iteration: Option<Iteration>) -> Result<()> {
    match progress(Progress { done, total, iteration }) {
        ControlFlow::Break(()) => Err(error!(Interrupted, "interrupted; no output was kept")),
        ControlFlow::Continue(()) => Ok(()),
    }
}
