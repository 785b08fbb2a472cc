//! An array that is not in a file.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{Decoder, Found, Source};
use crate::{Dtype, Error, InputFile, Result};

/// Gives some steps of the first axis, or only some rows of each along the second.
pub type Fetch =
    dyn Fn(Range<usize>, Option<Range<usize>>, &mut [u8]) -> std::result::Result<(), String> + Send + Sync;

/// An array that is in no file. It is read through a function, so it may be on any device.
#[derive(Clone)]
pub struct InMemory {
    /// What messages call the array.
    pub name: &'static str,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The type of the array's values.
    pub dtype: Dtype,
    /// The function that reads the values.
    pub fetch: Arc<Fetch>,
}

impl InMemory {
    pub(crate) fn source(&self) -> Source {
        let found = Found::new(self.shape.clone(), self.dtype, self.clone());
        Source { file: InputFile::unnamed(self.name.as_ref()), found }
    }
}

impl Decoder for InMemory {
    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()> {
        (self.fetch)(steps, None, out).map_err(Error::Input)
    }

    fn read_rows(&self, _: &[usize], steps: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        (self.fetch)(steps, Some(rows), out).map_err(Error::Input)
    }
}

impl fmt::Debug for InMemory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} of shape {:?}", self.name, self.shape)
    }
}
