//! A copy is halved until its pieces fit the cache, whichever way it runs through memory.

use super::{Axis, Route};
use crate::device::Cpu;

const VALUES_A_TASK: usize = 1 << 18;
const VALUES_IN_CACHE: usize = 1 << 10;

pub(super) fn copy<T: Copy + Send + Sync>(cpu: &Cpu, route: &Route, source: &[T], target: &mut [T]) {
    cpu.pool.install(|| share(route.axes.clone(), source, route.from, &mut target[route.to as usize..]));
}

fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.length).product()
}

/// Only the target's slowest axis parts it into slices that threads can own.
fn share<T: Copy + Send + Sync>(mut axes: Vec<Axis>, source: &[T], from: isize, target: &mut [T]) {
    let Some(slowest) =
        axes.iter().rposition(|axis| axis.length > 1).filter(|_| count(&axes) > VALUES_A_TASK)
    else {
        return halve(&mut axes, source, from, target);
    };
    let axis = axes[slowest];
    let mut rest = axes.clone();
    let half = axis.length / 2;
    (axes[slowest].length, rest[slowest].length) = (half, axis.length - half);
    let (first, second) = target.split_at_mut(half * axis.to as usize);
    rayon::join(
        || share(axes, source, from, first),
        || share(rest, source, from + half as isize * axis.from, second),
    );
}

fn halve<T: Copy>(axes: &mut [Axis], source: &[T], from: isize, target: &mut [T]) {
    let is_transposing = axes.iter().any(|axis| axis.length > 1 && axis.from.abs() < axes[0].from.abs());
    if !is_transposing || count(axes) <= VALUES_IN_CACHE {
        return walk(axes, source, from, target);
    }
    let longest = (0..axes.len()).max_by_key(|&axis| axes[axis].length).unwrap_or(0);
    let axis = axes[longest];
    for (start, end) in [(0, axis.length / 2), (axis.length / 2, axis.length)] {
        axes[longest].length = end - start;
        halve(axes, source, from + start as isize * axis.from, &mut target[start * axis.to as usize..]);
    }
    axes[longest] = axis;
}

fn walk<T: Copy>(axes: &[Axis], source: &[T], from: isize, target: &mut [T]) {
    match axes {
        [] => {}
        [Axis { length, from: 1, to: 1 }] => {
            target[..*length].copy_from_slice(&source[from as usize..][..*length])
        }
        [axis] => {
            for at in 0..axis.length as isize {
                target[(at * axis.to) as usize] = source[(from + at * axis.from) as usize];
            }
        }
        [finer @ .., axis] => {
            for at in 0..axis.length as isize {
                walk(finer, source, from + at * axis.from, &mut target[(at * axis.to) as usize..]);
            }
        }
    }
}
