use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::device::Cpu;
use crate::ops::cubic::cubic;
use crate::ops::{HeldRows, parts};
use crate::{Array, Result};

/// How one row is made, in every view.
struct Taps {
    /// Down and along, for each of the four taps and each column.
    weights: [[Vec<f32>; 4]; 2],
    /// Columns that read alike, with the places in a frame of their four rows, and the first of their four columns.
    runs: Vec<(Range<usize>, [[usize; 4]; 2])>,
}

impl Taps {
    fn new(
        [sine, cosine_less_one, pivot_row, pivot_column]: [f32; 4],
        source: &HeldRows,
        row: usize,
    ) -> Self {
        let ([_, capacity, columns], height) = (source.shape(), row as f32 - pivot_row);
        let shifts = (0..columns)
            .map(|column| column as f32 - pivot_column)
            .map(|off| [height * cosine_less_one - off * sine, off * cosine_less_one + height * sine]);
        let mut runs: Vec<(Range<usize>, [[usize; 4]; 2])> = Vec::new();
        for (column, [down, along]) in shifts.clone().enumerate() {
            let around = |at: usize, shift: f32, within: &Range<usize>| {
                [-1, 0, 1, 2].map(|tap| {
                    at.saturating_add_signed(shift.floor() as isize + tap).clamp(within.start, within.end - 1)
                })
            };
            let read = [
                around(row, down, &source.extent).map(|row| row % capacity * columns),
                around(column, along, &(0..columns)),
            ];
            match runs.last_mut() {
                Some((run, [rows, firsts])) if [*rows, firsts.map(|first| first + run.len())] == read => {
                    run.end += 1
                }
                _ => runs.push((column..column + 1, read)),
            }
        }
        let weights = [0, 1].map(|axis| {
            [0, 1, 2, 3].map(|tap| {
                shifts.clone().map(|shift| cubic(tap, shift[axis] - shift[axis].floor())).collect()
            })
        });
        Self { weights, runs }
    }

    #[inline(always)]
    fn apply(&self, frame: &[f32], line: &mut [f32]) {
        line.fill(0.0);
        for (run, [rows, firsts]) in &self.runs {
            let (out, count) = (&mut line[run.clone()], run.len());
            let [a, b, c, d] = self.weights[1].each_ref().map(|weights| &weights[run.start..][..count]);
            for (row, down) in rows.iter().zip(&self.weights[0]) {
                let ([e, f, g, h], down) =
                    (firsts.map(|first| &frame[row + first..][..count]), &down[run.start..][..count]);
                for at in 0..count {
                    out[at] += down[at] * (a[at] * e[at] + b[at] * f[at] + c[at] * g[at] + d[at] * h[at]);
                }
            }
        }
    }
}

pub(super) fn turn(
    cpu: &Cpu,
    terms: [f32; 4],
    source: &HeldRows,
    views: usize,
    rows: Range<usize>,
    target: &mut Array<f32>,
) -> Result<()> {
    let ([_, capacity, columns], height, frames) = (source.shape(), target.shape()[1], source.array.host()?);
    let lines = parts(target.host_mut()?.chunks_mut(height * columns).take(views), columns);
    let turn_row = |(lines, row): (Vec<&mut [f32]>, usize)| {
        let (taps, pairs) =
            (Taps::new(terms, source, row), lines.into_par_iter().zip(frames.par_chunks(capacity * columns)));
        pairs.with_min_len(64).for_each(|(line, frame)| dispatch!(cpu.level, _ => taps.apply(frame, line)));
    };
    cpu.pool.install(|| lines.into_par_iter().zip(rows).for_each(turn_row));
    Ok(())
}
