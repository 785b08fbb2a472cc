//! Between raw pixels and binned ones. A *line* is a row of the binned frames, and gives one slice.

use std::ops::Range;

use crate::error::{Result, error};

#[derive(Debug, Clone, Copy)]
pub(super) struct Binning {
    pub side: usize,
    /// The raw row at which line 0 starts, so that the first row that is asked for starts a line too.
    origin: usize,
    /// The raw rows and columns.
    detector: [usize; 2],
}

impl Binning {
    pub fn new(side: usize, rows: &Range<usize>, detector: [usize; 2]) -> Result<Self> {
        if (1..=rows.len().min(detector[1])).contains(&side) {
            return Ok(Self { side, origin: rows.start % side, detector });
        }
        Err(error!(
            Argument,
            "--bin joins rows as well as columns, so it must be from 1 to {} here, not {side}",
            rows.len().min(detector[1])
        ))
    }

    /// The lines and the columns of a whole frame.
    pub fn frame(self) -> [usize; 2] {
        [(self.detector[0] - self.origin) / self.side, self.detector[1] / self.side]
    }

    /// Those that lie wholly within `rows`.
    pub fn lines(self, rows: &Range<usize>) -> Range<usize> {
        rows.start.saturating_sub(self.origin).div_ceil(self.side)
            ..rows.end.saturating_sub(self.origin) / self.side
    }

    pub fn rows(self, lines: &Range<usize>) -> Range<usize> {
        self.origin + lines.start * self.side..self.origin + lines.end * self.side
    }

    pub fn column(self, raw: f64) -> f64 {
        (raw - (self.side - 1) as f64 / 2.0) / self.side as f64
    }

    /// How far a line's middle is from that of the first raw row, in lines.
    pub fn height(self, line: usize) -> f64 {
        line as f64 - self.column(-(self.origin as f64))
    }

    /// Where the detector's middle row is.
    pub fn middle_line(self) -> f64 {
        self.column((self.detector[0] - 1) as f64 / 2.0 - self.origin as f64)
    }
}

/// With `margin` more on each side, as far as that is `within`.
pub(super) fn widened(range: &Range<usize>, margin: usize, within: &Range<usize>) -> Range<usize> {
    range.start.saturating_sub(margin).max(within.start)..within.end.min(range.end + margin)
}
