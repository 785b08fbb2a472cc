//! Boxes within an array: one range along each axis, with the last axis fastest.

use std::ops::Range;

/// The number of places in a box.
pub(crate) fn count(ranges: &[Range<usize>]) -> usize {
    ranges.iter().map(Range::len).product()
}

/// The `number`th place of a box.
pub(crate) fn place_in(ranges: &[Range<usize>], mut number: usize) -> Vec<usize> {
    let mut place = vec![0; ranges.len()];
    for (at, range) in place.iter_mut().zip(ranges).rev() {
        *at = range.start + number % range.len();
        number /= range.len();
    }
    place
}

/// The number of a place within a box, counted with the last axis fastest. It undoes [`place_in`].
pub(crate) fn number_in(ranges: &[Range<usize>], place: &[usize]) -> usize {
    ranges.iter().zip(place).fold(0, |number, (range, at)| number * range.len() + at - range.start)
}

/// The places, in the grid of chunks, of the chunks that a box touches.
pub(crate) fn chunks_touched(wanted: &[Range<usize>], chunk: &[usize]) -> Vec<Range<usize>> {
    wanted.iter().zip(chunk).map(|(range, &side)| range.start / side..range.end.div_ceil(side)).collect()
}

/// The box of the chunk at `place` in the grid of chunks.
pub(crate) fn of_chunk(place: &[usize], chunk: &[usize]) -> Vec<Range<usize>> {
    place.iter().zip(chunk).map(|(at, side)| at * side..(at + 1) * side).collect()
}

/// The lines along the last axis that two boxes share: the length of each, and where each starts.
pub(crate) fn shared_lines(
    one: &[Range<usize>],
    other: &[Range<usize>],
) -> (usize, impl Iterator<Item = Vec<usize>> + use<>) {
    let shared = one.iter().zip(other).map(|(one, other)| one.start.max(other.start)..one.end.min(other.end));
    let mut starts: Vec<_> = shared.collect();
    let length =
        starts.last_mut().map_or(0, |last| std::mem::replace(last, last.start..last.start + 1).len());
    (length, (0..count(&starts)).map(move |line| place_in(&starts, line)))
}
