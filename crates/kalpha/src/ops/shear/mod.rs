//! Shears frames twice: it moves each column along itself, and then each row along itself.
//!
//! With the pivot at the column c, the first shear takes the pixel `[v, u]` from the row `v + slope (u - c)`. The second
//! takes it from the column `u + first_shift + lean v`. Both use Keys' cubic convolution, and continue frames by their edges.

use std::ops::Range;

use rayon::prelude::*;

use super::HeldRows;
use super::cubic::{self, cubic};
use crate::device::{Backend, arguments, defines, index};
use crate::{Array, Device, Result};

const THREADS: usize = 256;

/// The terms of the two shears in one view.
#[derive(Debug, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct ViewShear {
    /// The rows that a new row crosses from one column to the next.
    pub slope: f32,
    /// The columns that a new column crosses from one row to the next.
    pub lean: f32,
    /// The columns by which row 0 is moved.
    pub first_shift: f32,
}

pub(crate) struct Shear {
    /// A [`ViewShear`] for each view.
    shears: Array<f32>,
    pivot: f32,
}

impl Shear {
    pub fn new(device: &Device, shears: &[ViewShear], pivot: f32) -> Result<Self> {
        let terms: &[f32] = bytemuck::cast_slice(shears);
        Ok(Self { shears: Array::from_slice(device, &[terms.len()], terms)?, pivot })
    }

    /// Fills the first rows of `target` with `rows`.
    pub fn run(&self, source: &HeldRows, rows: Range<usize>, target: &mut Array<f32>) -> Result<()> {
        let Backend::Gpu(gpu) = source.array.device().backend() else {
            return self.run_on_cpu(source, rows, target);
        };
        let [views, capacity, columns] = source.shape();
        let text = || defines!(THREADS = THREADS) + cubic::SOURCE + include_str!("kernel.cl");
        let kernel = gpu.kernel("shear", "", text)?;
        let all = arguments![
            source.array.buffer()?,
            target.buffer()?,
            self.shears.buffer()?,
            index(capacity)?,
            index(source.extent.start)?,
            index(source.extent.end)?,
            index(rows.start)?,
            index(rows.len())?,
            index(target.shape()[1])?,
            index(columns)?,
            self.pivot
        ];
        gpu.launch(&kernel, views * rows.len(), THREADS, &all)
    }

    fn run_on_cpu(&self, source: &HeldRows, rows: Range<usize>, target: &mut Array<f32>) -> Result<()> {
        let [_, capacity, columns] = source.shape();
        let height = target.shape()[1];
        let extent = &source.extent;
        let move_columns = |frame: &[f32], slope: f32, sheared: &mut [f32]| {
            let shifts: Vec<_> = (0..columns).map(|column| slope * (column as f32 - self.pivot)).collect();
            sheared[..rows.len() * columns].fill(0.0);
            // The columns of one run read the same four rows.
            let mut first = 0;
            for run in shifts.chunk_by(|a, b| a.floor() == b.floor()) {
                let whole = run[0].floor();
                for tap in 0..4 {
                    let weights: Vec<_> = run.iter().map(|shift| cubic(tap, shift - whole)).collect();
                    for (line, row) in sheared.chunks_mut(columns).zip(rows.clone()) {
                        let from = row.saturating_add_signed(whole as isize + tap as isize - 1);
                        let from = from.clamp(extent.start, extent.end - 1);
                        let values = &frame[from % capacity * columns + first..];
                        for ((sum, weight), value) in line[first..].iter_mut().zip(&weights).zip(values) {
                            *sum += weight * value;
                        }
                    }
                }
                first += run.len();
            }
        };
        let shear_frame = |frame: &[f32], shear: &ViewShear, sheared: &mut [f32]| {
            move_columns(frame, shear.slope, sheared);
            let mut padded = Vec::new();
            for (line, row) in sheared.chunks_mut(columns).zip(rows.clone()) {
                move_row(line, shear.first_shift + shear.lean * row as f32, &mut padded);
            }
        };
        let shears: &[ViewShear] = bytemuck::cast_slice(self.shears.host()?);
        let frames = source.array.host()?.par_chunks(capacity * columns).zip(shears);
        let all = frames.zip(target.host_mut()?.par_chunks_mut(height * columns));
        let pool = &source.array.device().cpu().pool;
        pool.install(|| all.for_each(|((frame, shear), sheared)| shear_frame(frame, shear, sheared)));
        Ok(())
    }
}

/// Gives each pixel of a `line` the value that lies `shift` columns further on. `padded` is scratch.
fn move_row(line: &mut [f32], shift: f32, padded: &mut Vec<f32>) {
    let last = line.len() - 1;
    let first_tap = shift.floor() as isize - 1;
    padded.clear();
    padded.extend((0..line.len() + 3).map(|at| line[at.saturating_add_signed(first_tap).min(last)]));
    let weights = [0, 1, 2, 3].map(|tap| cubic(tap, shift - shift.floor()));
    for (value, taps) in line.iter_mut().zip(padded.windows(4)) {
        *value = taps.iter().zip(weights).map(|(tap, weight)| tap * weight).sum();
    }
}
