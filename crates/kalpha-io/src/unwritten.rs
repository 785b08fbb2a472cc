//! Keeping track of the chunks of an array that were read but are not stored.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// At most this many chunks are remembered, so that the memory stays small.
const MOST_COUNTED: usize = 10_000;

/// The name of a chunk's array, and the index of the chunk's first value.
type Chunk = (Arc<str>, Vec<usize>);

/// The chunks that read as the fill value because nothing is stored for them. Clones share one list.
#[derive(Clone)]
pub(crate) struct UnwrittenChunks {
    /// The array whose chunks are added through this handle.
    array: Arc<str>,
    found: Arc<Mutex<BTreeSet<Chunk>>>,
}

impl UnwrittenChunks {
    pub fn new(array: &str) -> Self {
        Self { array: array.into(), found: Arc::default() }
    }

    /// A handle on the same list for one of the arrays that this array is made of.
    pub fn for_source(&self, array: &str) -> Self {
        Self { array: array.into(), found: self.found.clone() }
    }

    fn found(&self) -> MutexGuard<'_, BTreeSet<Chunk>> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records an unwritten chunk. `start` is the index of the chunk's first value.
    pub fn add(&self, start: Vec<usize>) {
        let mut found = self.found();
        found.insert((self.array.clone(), start));
        if found.len() > MOST_COUNTED {
            found.pop_last();
        }
    }

    /// What to tell the user, if any chunk was missing.
    pub fn warning(&self) -> Option<String> {
        let found = self.found();
        let (array, start) = found.first()?;
        let or_more = if found.len() == MOST_COUNTED { " or more" } else { "" };
        Some(format!(
            "{}{or_more} chunk(s) were never written or are missing, and read as the fill value. The first is at {start:?} in \
             {array}. Unless that array is meant to be sparse, it is incomplete: copy it again",
            found.len()
        ))
    }
}
