//! Shears frames, by moving each column along itself.
//!
//! With the pivot at the column c and a slope s for each view, the pixel `[v, u]` is taken from the row `v + s (u - c)`,
//! by Keys' cubic convolution. Frames are continued by their first and last rows.

use std::ops::Range;

use rayon::prelude::*;

use super::HeldRows;
use super::cubic::{self, cubic};
use crate::device::{Backend, arguments, defines, index};
use crate::{Array, Device, Result};

const THREADS: usize = 256;

pub(crate) struct Shear {
    slopes: Array<f32>,
    pivot: f32,
}

impl Shear {
    pub fn new(device: &Device, slopes: &[f32], pivot: f32) -> Result<Self> {
        Ok(Self { slopes: Array::from_slice(device, &[slopes.len()], slopes)?, pivot })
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
            self.slopes.buffer()?,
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
        let shear_frame = |frame: &[f32], slope: f32, sheared: &mut [f32]| {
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
        let frames = source.array.host()?.par_chunks(capacity * columns).zip(self.slopes.host()?);
        let all = frames.zip(target.host_mut()?.par_chunks_mut(height * columns));
        let pool = &source.array.device().cpu().pool;
        pool.install(|| all.for_each(|((frame, &slope), sheared)| shear_frame(frame, slope, sheared)));
        Ok(())
    }
}
