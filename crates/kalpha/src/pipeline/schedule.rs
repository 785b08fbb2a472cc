//! Which lines go in, and which come out, at each turn of the pipeline.

use std::ops::Range;

use super::binning::widened;
use crate::ops::cut;

/// Either may be empty.
#[derive(Clone, Default)]
pub(super) struct Turn {
    pub read: Range<usize>,
    pub given: Range<usize>,
}

pub(super) struct Schedule {
    read: Range<usize>,
    pub given: Range<usize>,
    slab: usize,
    /// The turns before the first that gives anything.
    pub delay: usize,
}

impl Schedule {
    /// Each slab comes out as it went in.
    pub fn direct(lines: Range<usize>, slab: usize) -> Self {
        Self { read: lines.clone(), given: lines, slab, delay: 0 }
    }

    /// A line needs all the `usable` ones within `reach` of its `block`.
    pub fn coupled(
        given: Range<usize>,
        slab: usize,
        [reach, block]: [usize; 2],
        usable: &Range<usize>,
    ) -> Self {
        let read = widened(&given, reach, usable);
        let delay =
            (given.start - read.start + reach + block - 1).div_ceil(slab).min(read.len().div_ceil(slab) - 1);
        Self { read, given, slab, delay }
    }

    pub fn turns(&self) -> impl Iterator<Item = Turn> + Send + use<> {
        let read = cut(self.read.clone(), self.slab).chain(std::iter::repeat(0..0));
        let given = std::iter::repeat_n(0..0, self.delay).chain(cut(self.given.clone(), self.slab));
        read.zip(given).map(|(read, given)| Turn { read, given })
    }
}
