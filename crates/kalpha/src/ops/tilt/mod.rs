//! Turns frames about a point, so that a tilted axis comes to lie along a column, and moves each back by a shift of its own.
//!
//! With the pivot at row m and column c, the pixel `[v, u]` is taken from the row `m - (u - c) sin t + (v - m) cos t` and
//! the column `c + (u - c) cos t + (v - m) sin t`, each plus the frame's shift, by Keys' cubic convolution.
//! Frames are continued by their edges.

mod cpu;

use std::ops::Range;

use super::{HeldRows, cubic};
use crate::device::{Backend, arguments, defines, index};
use crate::{Array, Result};

const THREADS: usize = 256;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Tilt {
    pub angle: f64,
    /// A row and a column.
    pub pivot: [f64; 2],
}

impl Tilt {
    /// The farthest that a pixel of a frame is taken from its own row.
    pub fn rise(self, [rows, columns]: [usize; 2]) -> f64 {
        let [down, along] = [(self.pivot[0], rows), (self.pivot[1], columns)]
            .map(|(at, side)| at.max(side as f64 - 1.0 - at));
        along * self.angle.sin().abs() + down * (1.0 - self.angle.cos())
    }

    /// The rows that are read on either side.
    pub fn reach(self, frame: [usize; 2]) -> usize {
        self.rise(frame).ceil() as usize + 2
    }

    /// Fills the start of `target` with `rows` of some `views`, with which `source` starts. `shifts` has the rows and the
    /// columns of the shift of every view.
    pub fn run(
        self,
        shifts: &Array<f32>,
        source: &HeldRows,
        views: Range<usize>,
        rows: Range<usize>,
        target: &mut Array<f32>,
    ) -> Result<()> {
        // A pixel's shift is small, so floats hold it well on any detector.
        let terms =
            [self.angle.sin(), self.angle.cos() - 1.0, self.pivot[0], self.pivot[1]].map(|term| term as f32);
        match source.array.device().backend() {
            Backend::Cpu(threads) => {
                cpu::turn(threads, terms, source, &shifts.host()?.as_chunks().0[views], rows, target)
            }
            Backend::Gpu(gpu) => {
                let kernel = gpu.kernel("turn", "", || {
                    defines!(THREADS = THREADS) + cubic::SOURCE + include_str!("kernel.cl")
                })?;
                let [_, capacity, columns] = source.shape().map(index);
                let [sine, cosine_less_one, row, column] = terms;
                let all = arguments![
                    source.array.buffer()?,
                    target.buffer()?,
                    shifts.buffer()?,
                    index(views.start)?,
                    capacity?,
                    index(source.extent.start)?,
                    index(source.extent.end)?,
                    index(rows.start)?,
                    index(rows.len())?,
                    index(target.shape()[1])?,
                    columns?,
                    sine,
                    cosine_less_one,
                    row,
                    column
                ];
                gpu.launch(&kernel, views.len() * rows.len(), THREADS, &all)
            }
        }
    }
}
