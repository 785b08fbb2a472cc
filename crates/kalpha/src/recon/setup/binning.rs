//! Converting between raw pixels and binned ones.

use std::ops::Range;

use crate::error::{Result, error};

#[derive(Debug, Clone, Copy)]
pub(in crate::recon) struct Binning {
    /// The raw pixels along each side of a binned one.
    pub side: usize,
    /// The raw row at which row 0 starts. It is chosen so that the first raw row that is asked for starts a bin.
    origin: usize,
    /// The raw rows and columns of a frame.
    detector: [usize; 2],
}

impl Binning {
    pub fn new(side: usize, raw_rows: &Range<usize>, detector: [usize; 2]) -> Result<Self> {
        let largest = raw_rows.len().min(detector[1]);
        if (1..=largest).contains(&side) {
            return Ok(Self { side, origin: raw_rows.start % side, detector });
        }
        Err(error!(
            Argument,
            "--bin joins rows as well as columns, so it must be from 1 to {largest} here, not {side}"
        ))
    }

    /// The rows and columns of a whole binned frame.
    pub fn frame(self) -> [usize; 2] {
        [(self.detector[0] - self.origin) / self.side, self.detector[1] / self.side]
    }

    /// All rows of a binned frame.
    pub fn all_rows(self) -> Range<usize> {
        0..self.frame()[0]
    }

    /// The binned rows that lie wholly within `raw_rows`.
    pub fn rows_within(self, raw_rows: &Range<usize>) -> Range<usize> {
        raw_rows.start.saturating_sub(self.origin).div_ceil(self.side)
            ..raw_rows.end.saturating_sub(self.origin) / self.side
    }

    /// The raw rows that some binned rows are made of.
    pub fn raw_rows(self, rows: &Range<usize>) -> Range<usize> {
        self.origin + rows.start * self.side..self.origin + rows.end * self.side
    }

    /// A place that is given in raw pixels, in binned ones.
    pub fn place(self, raw: f64) -> f64 {
        (raw - (self.side - 1) as f64 / 2.0) / self.side as f64
    }

    /// How far the middle of a binned row is from the middle of raw row 0, in binned rows.
    pub fn height(self, row: usize) -> f64 {
        row as f64 - self.place(-(self.origin as f64))
    }

    /// Where the detector's middle is among the binned rows.
    pub fn middle_row(self) -> f64 {
        self.place((self.detector[0] - 1) as f64 / 2.0 - self.origin as f64)
    }
}

/// A range with `halo` more on each side, as far as that stays `within` another.
pub(in crate::recon) fn widened(range: &Range<usize>, halo: usize, within: &Range<usize>) -> Range<usize> {
    range.start.saturating_sub(halo).max(within.start)..within.end.min(range.end + halo)
}
