//! Ranges of views, rows or columns, as a user gives them.

use std::fmt;
use std::ops::Range;

/// A range as in Python: either end may be left out, or be counted back from the end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    pub start: Option<isize>,
    pub stop: Option<isize>,
}

impl Span {
    /// The range among `length` items, unless an end lies before the first of them.
    pub fn within(self, length: usize) -> Option<Range<usize>> {
        let place = |at: isize| if at < 0 { length.checked_add_signed(at) } else { Some(at as usize) };
        Some(self.start.map_or(Some(0), place)?..self.stop.map_or(Some(length), place)?)
    }

    /// The range among `length` items, if it has one or more of them and nothing else.
    pub fn part_of(self, length: usize) -> Option<Range<usize>> {
        self.within(length).filter(|range| !range.is_empty() && range.end <= length)
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        let [start, stop] = [range.start, range.end].map(|end| Some(end.min(isize::MAX as usize) as isize));
        Self { start, stop }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [start, stop] =
            [self.start, self.stop].map(|end| end.map(|end| end.to_string()).unwrap_or_default());
        write!(out, "{start}:{stop}")
    }
}
