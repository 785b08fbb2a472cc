//! Moving frequency zero to the middle and back.

use crate::array::check_axes;
use crate::{Array, Element, Result};

/// Moves frequency zero to index `length / 2` along `axes`, as NumPy's `fftshift` does.
pub fn shift<T: Element>(source: &Array<T>, axes: &[usize], target: &mut Array<T>) -> Result<()> {
    roll(source, axes, |length| length / 2, target)
}

/// Undoes [`shift`], as NumPy's `ifftshift` does.
pub fn unshift<T: Element>(source: &Array<T>, axes: &[usize], target: &mut Array<T>) -> Result<()> {
    roll(source, axes, |length| length - length / 2, target)
}

/// Each axis falls into two parts that change places.
fn roll<T: Element>(
    source: &Array<T>,
    axes: &[usize],
    by: fn(usize) -> usize,
    target: &mut Array<T>,
) -> Result<()> {
    check_axes(axes, source.shape())?;
    target.check("target", source.device(), source.shape())?;
    let mut parts = vec![(source.layout(), source.layout())];
    for &axis in axes.iter().filter(|&&axis| source.shape()[axis] > 1 && source.count() > 0) {
        let length = source.shape()[axis];
        let by = by(source.shape()[axis]);
        let moves = [(0..length - by, by..length), (length - by..length, 0..by)];
        let split = parts.iter().flat_map(|(from, to)| {
            moves.clone().map(|(old, new)| Ok((from.clone().slice(axis, old)?, to.clone().slice(axis, new)?)))
        });
        parts = split.collect::<Result<_>>()?;
    }
    parts.iter().try_for_each(|(from, to)| target.copy_part(to, source, from))
}
