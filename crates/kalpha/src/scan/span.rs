//! Ranges of views or rows, as a user gives them.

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
}
