//! Rows of all views that are kept for the steps which look across rows.

use std::ops::Range;

use crate::{Array, Layout, Result};

/// A window that rolls down the frames. Row r is at `r % capacity`, so no row ever moves.
pub(crate) struct HeldRows {
    /// `[view, capacity, column]`.
    pub array: Array<f32>,
    /// The rows that there are at all. Beyond them, the first and the last are repeated.
    pub extent: Range<usize>,
}

impl HeldRows {
    pub fn shape(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.array.shape()[axis])
    }

    /// Takes `rows` from the first rows of `source`.
    pub fn put(&mut self, source: &Array<f32>, rows: Range<usize>) -> Result<()> {
        self.put_from(source, 0, rows)
    }

    /// Takes `rows`, which `source` has from its row `first` on.
    pub fn put_from(&mut self, source: &Array<f32>, first: usize, rows: Range<usize>) -> Result<()> {
        let from = source.layout().slice(1, first..first + rows.len())?;
        self.runs(&from, rows)?.iter().try_for_each(|[own, other]| self.array.copy_part(own, source, other))
    }

    /// Gives `rows` to the first rows of `target`.
    pub fn get(&self, rows: Range<usize>, target: &mut Array<f32>) -> Result<()> {
        self.runs(&target.layout(), rows)?
            .iter()
            .try_for_each(|[own, other]| target.copy_part(other, &self.array, own))
    }

    /// The parts before and after the window's end, here and in another array.
    fn runs(&self, other: &Layout, rows: Range<usize>) -> Result<[[Layout; 2]; 2]> {
        let capacity = self.shape()[1];
        let run = |part: Range<usize>| {
            let first = (rows.start + part.start) % capacity;
            Result::Ok([
                self.array.layout().slice(1, first..first + part.len())?,
                other.clone().slice(1, part)?,
            ])
        };
        let before_end = rows.len().min(capacity - rows.start % capacity);
        Ok([run(0..before_end)?, run(before_end..rows.len())?])
    }
}
