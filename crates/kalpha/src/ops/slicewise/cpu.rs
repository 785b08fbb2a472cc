use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{Factors, LEAST_GROWTH, Lines, Rule};
use crate::device::Cpu;

/// Sums that run side by side, so that they are vectorised.
const LANES: usize = 8;

pub(super) fn update(
    cpu: &Cpu,
    lines: Lines,
    values: &mut [f32],
    rule: Rule,
    factors: Factors,
    [other, weights]: [Option<&[f32]>; 2],
) {
    let Lines { length, slice_pitch, line_pitch, .. } = lines;
    let ones = vec![1.0; lines.length];
    let update_line = |(number, values): (usize, &mut [f32])| {
        let (slice, line) = if slice_pitch < line_pitch {
            (number % line_pitch, number / line_pitch)
        } else {
            (number / lines.lines, number % lines.lines)
        };
        if slice >= lines.slices || !lines.subset.contains(line) {
            return;
        }
        let [a, b] = match factors {
            Factors::Same(factors) => factors,
            Factors::Each(factors) => factors[slice],
        };
        let other = other.map_or(&ones[..], |all| &all[number * length..]);
        let weights = weights
            .map_or(&ones[..], |all| &all[if lines.has_own_weights { number } else { line } * length..]);
        let each = values.iter_mut().zip(other).zip(weights);
        dispatch!(cpu.level, _ => match rule {
            Rule::Mix([low, high]) => each.for_each(|((y, &x), &w)| {
                let mixed = if b == 0.0 { 0.0 } else { b * *y } + if a == 0.0 { 0.0 } else { a * w * x };
                *y = if (mixed < low) & (w != 0.0) { low } else if (mixed > high) & (w != 0.0) { high } else { mixed };
            }),
            Rule::Weigh => each.for_each(|((y, _), &w)| *y *= w),
            Rule::Excess => each.for_each(|((y, &x), &w)| *y = w * (*y / ((x - *y).max(0.0) + a)).max(-1.0)),
            Rule::Grow => each.for_each(|((y, &x), &w)| *y *= (1.0 + a * w * x).max(LEAST_GROWTH)),
        });
    };
    cpu.pool.install(|| values.par_chunks_mut(length).enumerate().with_min_len(16).for_each(update_line));
}

pub(super) fn dot(cpu: &Cpu, lines: Lines, arrays: [&[f32]; 2], weights: &[f32]) -> Vec<f64> {
    let of_line = |slice: usize, line: usize| {
        let start = (slice * lines.slice_pitch + line * lines.line_pitch) * lines.length;
        let first_weight = if lines.has_own_weights { start } else { line * lines.length };
        let [one, other, weights] = [&arrays[0][start..], &arrays[1][start..], &weights[first_weight..]]
            .map(|values| values[..lines.length].as_chunks::<LANES>());
        let mut sums = [0.0; LANES];
        let product = |a: f32, b: f32, w: f32| f64::from(a * w) * f64::from(b);
        dispatch!(cpu.level, _ => for ((one, other), weights) in one.0.iter().zip(other.0).zip(weights.0) {
            (0..LANES).for_each(|lane| sums[lane] += product(one[lane], other[lane], weights[lane]));
        });
        (0..one.1.len()).map(|at| product(one.1[at], other.1[at], weights.1[at])).chain(sums).sum::<f64>()
    };
    let of_slice = |slice: usize| {
        let numbers: Vec<_> = lines.subset.of(lines.lines).collect();
        numbers
            .par_iter()
            .with_min_len(16)
            .map(|&line| of_line(slice, line))
            .collect::<Vec<_>>()
            .into_iter()
            .sum()
    };
    cpu.pool.install(|| (0..lines.slices).into_par_iter().map(of_slice).collect())
}
