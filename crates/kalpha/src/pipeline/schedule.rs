//! Which lines go in, and which come out, at each turn of the pipeline.
//!
//! A *unit* is the least that is made and kept by itself: one slab, or many if lines need their neighbours. Its values
//! do not depend on which units were made before it, or where.

use std::ops::Range;

use super::binning::widened;
use crate::ops::cut;

/// Any of the first three may be empty.
#[derive(Clone, Default)]
pub(super) struct Turn {
    pub read: Range<usize>,
    /// The lines that are then ready, and the slices that come out.
    pub given: Range<usize>,
    pub made: Range<usize>,
    pub unit: Range<usize>,
    /// The slices that are in hand, their lines, and those of them whose repairs count.
    pub block: Range<usize>,
    pub lines: Range<usize>,
    pub counted: Range<usize>,
    /// Of its block.
    pub is_first: bool,
}

impl Turn {
    pub fn is_last(&self) -> bool {
        self.made.end == self.unit.end
    }
}

/// A line needs all the `usable` ones within `reach` of its `block`. With no reach, each slab comes out as it went in.
pub(super) fn turns(
    unit: Range<usize>,
    slab: usize,
    [reach, block]: [usize; 2],
    usable: &Range<usize>,
) -> impl Iterator<Item = Turn> + use<> {
    let read = widened(&unit, reach, usable);
    let delay =
        (unit.start - read.start + reach + block - 1).div_ceil(slab).min(read.len().div_ceil(slab) - 1);
    let given = std::iter::repeat_n(0..0, delay).chain(cut(unit.clone(), slab));
    let pairs = cut(read, slab).chain(std::iter::repeat(0..0)).zip(given).enumerate();
    pairs.map(move |(number, (read, given))| {
        let [unit, block, lines, counted] = [&unit; 4].map(Range::clone);
        Turn { read, made: given.clone(), given, unit, block, lines, counted, is_first: number == 0 }
    })
}
