use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use crate::device::Cpu;
use crate::ops::cubic::cubic;
use crate::ops::{HeldRows, parts};
use crate::{Array, Result};

/// How one row is made, in every view that has the same shift.
struct Taps {
    /// Down and along, for each of the four taps and each column.
    weights: [[Vec<f32>; 4]; 2],
    /// Columns that read alike, with the places in a frame of their four rows, and the first of their four columns.
    runs: Vec<(Range<usize>, [[usize; 4]; 2])>,
}

impl Taps {
    fn new(
        [sine, cosine_less_one, pivot_row, pivot_column]: [f32; 4],
        shift: [f32; 2],
        source: &HeldRows,
        row: usize,
    ) -> Self {
        let [_, capacity, columns] = source.shape();
        let height = row as f32 - pivot_row;
        let shifts = (0..columns).map(|column| column as f32 - pivot_column).map(|off| {
            [
                height * cosine_less_one - off * sine + shift[0],
                off * cosine_less_one + height * sine + shift[1],
            ]
        });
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
            let out = &mut line[run.clone()];
            let count = run.len();
            let [a, b, c, d] = self.weights[1].each_ref().map(|weights| &weights[run.start..][..count]);
            for (row, down) in rows.iter().zip(&self.weights[0]) {
                let [e, f, g, h] = firsts.map(|first| &frame[row + first..][..count]);
                let down = &down[run.start..][..count];
                for at in 0..count {
                    out[at] += down[at] * (a[at] * e[at] + b[at] * f[at] + c[at] * g[at] + d[at] * h[at]);
                }
            }
        }
    }
}

/// Makes one `row` of a frame that is shifted and not turned. `mixed` is scratch with the length of a row.
#[inline(always)]
fn shift_row(
    source: &HeldRows,
    frame: &[f32],
    shift: [f32; 2],
    row: usize,
    mixed: &mut [f32],
    line: &mut [f32],
) {
    let [_, capacity, columns] = source.shape();
    let [down, along] = shift.map(|shift| [0, 1, 2, 3].map(|tap| cubic(tap, shift - shift.floor())));
    let [first_row, first_column] = shift.map(|shift| shift.floor() as isize - 1);
    mixed.fill(0.0);
    for (offset, weight) in (first_row..).zip(down) {
        let from = row.saturating_add_signed(offset).clamp(source.extent.start, source.extent.end - 1);
        mixed
            .iter_mut()
            .zip(&frame[from % capacity * columns..])
            .for_each(|(sum, value)| *sum += weight * value);
    }
    line.fill(0.0);
    for (offset, weight) in (first_column..).zip(along) {
        // Only the columns between these take a pixel within the row.
        let [start, end] =
            [-offset, columns as isize - offset].map(|at| at.clamp(0, columns as isize) as usize);
        line[..start].iter_mut().for_each(|sum| *sum += weight * mixed[0]);
        line[end..].iter_mut().for_each(|sum| *sum += weight * mixed[columns - 1]);
        let within = mixed.get(start.wrapping_add_signed(offset)..).unwrap_or_default();
        line[start..end].iter_mut().zip(within).for_each(|(sum, value)| *sum += weight * value);
    }
}

/// `shifts` are those of the views that are made.
pub(super) fn turn(
    cpu: &Cpu,
    terms: [f32; 4],
    source: &HeldRows,
    shifts: &[[f32; 2]],
    rows: Range<usize>,
    target: &mut Array<f32>,
) -> Result<()> {
    let [_, capacity, columns] = source.shape();
    let height = target.shape()[1];
    let frames = source.array.host()?;
    let targets = &mut target.host_mut()?[..shifts.len() * height * columns];
    if shifts.iter().all(|&shift| shift == [0.0; 2]) {
        let lines = parts(targets.chunks_mut(height * columns), columns);
        let turn_row = |(lines, row): (Vec<&mut [f32]>, usize)| {
            let taps = Taps::new(terms, [0.0; 2], source, row);
            let pairs = lines.into_par_iter().zip(frames.par_chunks(capacity * columns));
            pairs
                .with_min_len(64)
                .for_each(|(line, frame)| dispatch!(cpu.level, _ => taps.apply(frame, line)));
        };
        cpu.pool.install(|| lines.into_par_iter().zip(rows).for_each(turn_row));
        return Ok(());
    }
    let is_turned = terms[0] != 0.0;
    let move_frame = |mixed: &mut Vec<f32>, ((target, frame), &shift): ((&mut [f32], &[f32]), &[f32; 2])| {
        for (line, row) in target.chunks_mut(columns).zip(rows.clone()) {
            if is_turned {
                let taps = Taps::new(terms, shift, source, row);
                dispatch!(cpu.level, _ => taps.apply(frame, line));
            } else {
                dispatch!(cpu.level, _ => shift_row(source, frame, shift, row, mixed, line));
            }
        }
    };
    let views =
        targets.par_chunks_mut(height * columns).zip(frames.par_chunks(capacity * columns)).zip(shifts);
    cpu.pool.install(|| views.for_each_init(|| vec![0.0; columns], move_frame));
    Ok(())
}
