use std::ops::Range;

use fearless_simd::dispatch;

use super::{NO_EXTREMES, join_extremes};
use crate::Real;
use crate::device::Cpu;

const VALUES_A_TASK: usize = 1 << 15;
const LANES: usize = 16;

fn in_halves<R: Send>(
    range: Range<usize>,
    leaf: &(impl Fn(Range<usize>) -> R + Sync),
    join: fn(R, R) -> R,
) -> R {
    if range.len() <= VALUES_A_TASK {
        return leaf(range);
    }
    let middle = range.start + range.len() / 2;
    let (first, second) = rayon::join(
        || in_halves(range.start..middle, leaf, join),
        || in_halves(middle..range.end, leaf, join),
    );
    join(first, second)
}

/// Folds pairs of values into separate lanes, which lets the compiler use vectors without reordering.
#[inline(always)]
fn in_lanes<T: Copy, R: Copy>(
    first: &[T],
    second: &[T],
    start: R,
    fold: impl Fn(R, T, T) -> R,
) -> [R; LANES] {
    let mut lanes = [start; LANES];
    let (first, first_rest) = first.as_chunks::<LANES>();
    let (second, second_rest) = second.as_chunks::<LANES>();
    for (first, second) in first.iter().zip(second) {
        for lane in 0..LANES {
            lanes[lane] = fold(lanes[lane], first[lane], second[lane]);
        }
    }
    lanes[0] = first_rest.iter().zip(second_rest).fold(lanes[0], |lane, (&a, &b)| fold(lane, a, b));
    lanes
}

pub(super) fn sum<T: Real>(
    cpu: &Cpu,
    values: &[T],
    other: Option<&[T]>,
    [scale, other_scale]: [f64; 2],
) -> f64 {
    let leaf = |range: Range<usize>| {
        let values = &values[range.clone()];
        let lanes = dispatch!(cpu.level, _ => match other {
            None => in_lanes(values, values, 0.0, |sum, a, _| sum + a.widen() * scale),
            Some(other) => in_lanes(values, &other[range], 0.0, |sum, a, b| sum + (a.widen() * scale) * (b.widen() * other_scale)),
        });
        lanes.iter().sum()
    };
    cpu.pool.install(|| in_halves(0..values.len(), &leaf, |a: f64, b| a + b))
}

pub(super) fn extremes<T: Real>(cpu: &Cpu, values: &[T]) -> [f64; 2] {
    let leaf = |range: Range<usize>| {
        let values = &values[range];
        let (least, greatest) = dispatch!(cpu.level, _ => (
            in_lanes(values, values, f64::INFINITY, |least, a, _| if a.widen() < least || a.widen().is_nan() { a.widen() } else { least }),
            in_lanes(values, values, f64::NEG_INFINITY, |most, a, _| if a.widen() > most { a.widen() } else { most }),
        ));
        least.into_iter().zip(greatest).map(<[f64; 2]>::from).fold(NO_EXTREMES, join_extremes)
    };
    cpu.pool.install(|| in_halves(0..values.len(), &leaf, join_extremes))
}
