//! Which lines go in, and which come out, at each turn of the pipeline.
//!
//! A *unit* is the least that is made and kept by itself: one slab, or many if lines need their neighbours. Its values
//! do not depend on which units were made before it, or where.

use std::ops::Range;

use super::binning::widened;
use crate::ops::cut;

/// Either of the first two may be empty.
#[derive(Clone, Default)]
pub(super) struct Turn {
    pub read: Range<usize>,
    pub given: Range<usize>,
    pub unit: Range<usize>,
    pub is_first: bool,
}

impl Turn {
    pub fn is_last(&self) -> bool {
        self.given.end == self.unit.end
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
    pairs.map(move |(number, (read, given))| Turn { read, given, unit: unit.clone(), is_first: number == 0 })
}
