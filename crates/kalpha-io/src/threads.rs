//! The threads that read files when the caller has no pool of its own.

use std::error::Error as _;
use std::sync::LazyLock;

use crate::{Error, Result};

/// Starts rayon's global pool, unless this thread belongs to another. Left to start by itself, that pool panics where the
/// system gives no more threads.
pub fn start_threads() -> Result<()> {
    static REFUSAL: LazyLock<Option<String>> = LazyLock::new(|| {
        // A pool that has been started already is reported as an error with no source.
        let error = rayon::ThreadPoolBuilder::new().build_global().err()?;
        error.source().map(ToString::to_string)
    });
    if rayon::current_thread_index().is_some() {
        return Ok(());
    }
    REFUSAL.as_ref().map_or(Ok(()), |cause| {
        Err(Error::Input(format!(
            "cannot start the threads that read files: {cause}. Raise the limit on processes (ulimit -u), or set \
             RAYON_NUM_THREADS lower"
        )))
    })
}
