//! A stack of detector frames, read in slabs of rows.

use std::ops::Range;

use rayon::prelude::*;

use crate::hdf5::Dataset;
use crate::{Dtype, Result};

/// Frames of one shape, `[frame, row, column]`. Reads run on the current thread pool.
pub struct Frames {
    dataset: Dataset,
    shape: [usize; 3],
}

impl Frames {
    /// A dataset of two dimensions is one frame.
    pub(crate) fn new(dataset: Dataset) -> Result<Self> {
        let shape = match dataset.shape[..] {
            [frames, rows, columns] => [frames, rows, columns],
            [rows, columns] => [1, rows, columns],
            _ => {
                let shape = &dataset.shape;
                return Err(dataset.error(format_args!("has the shape {shape:?}, not [frame, row, column]")));
            }
        };
        Ok(Self { dataset, shape })
    }

    /// The numbers of frames, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The type that [`Frames::read_rows`] gives: the stored one, or `F32` if that is wider than 32 bits.
    pub fn dtype(&self) -> Dtype {
        if self.dataset.dtype.size() > 4 { Dtype::F32 } else { self.dataset.dtype }
    }

    /// About the most memory that one thread takes for itself while it reads `rows` rows.
    pub fn bytes_a_reader(&self, rows: usize) -> usize {
        let chunk = self.dataset.chunk().map_or(0, |chunk| chunk.into_iter().fold(1, usize::saturating_mul));
        let converted = if self.dtype() == self.dataset.dtype {
            0
        } else {
            self.frames_a_task(rows) * rows * self.shape[2]
        };
        chunk.saturating_mul(2 * self.dataset.dtype.size()).saturating_add(converted.saturating_mul(16))
    }

    /// Reads `rows` of every frame into `out`, as `[frame, row, column]`. `out` must be aligned for the type.
    pub fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let frame_bytes = rows.len() * self.shape[2] * self.dtype().size();
        let step = self.frames_a_task(rows.len());
        out.par_chunks_mut(step * frame_bytes).enumerate().try_for_each(|(task, out)| {
            let (start, count) = self.block(task * step..task * step + out.len() / frame_bytes, &rows);
            self.dataset.read_box(&start, &count, self.dtype(), out)
        })
    }

    /// The mean over all frames of each pixel in `rows`, leaving out values that are not finite.
    /// It is NaN where no value is left.
    pub fn mean_rows(&self, rows: Range<usize>) -> Result<Vec<f32>> {
        const FRAMES_AT_ONCE: usize = 8;
        let mut totals = vec![(0.0, 0.0); rows.len() * self.shape[2]];
        for first in (0..self.shape[0]).step_by(FRAMES_AT_ONCE) {
            let frames = (first..self.shape[0].min(first + FRAMES_AT_ONCE)).into_par_iter().map(|frame| {
                let (start, count) = self.block(frame..frame + 1, &rows);
                self.dataset.read_f64(&start, &count)
            });
            for frame in frames.collect::<Result<Vec<_>>>()? {
                for ((sum, count), value) in
                    totals.iter_mut().zip(frame).filter(|(_, value)| value.is_finite())
                {
                    *sum += value;
                    *count += 1.0;
                }
            }
        }
        Ok(totals.into_iter().map(|(sum, count)| (sum / count) as f32).collect())
    }

    fn frames_a_task(&self, rows: usize) -> usize {
        self.dataset.steps_a_task(rows * self.shape[2] * self.dtype().size())
    }

    fn block(&self, frames: Range<usize>, rows: &Range<usize>) -> (Vec<usize>, Vec<usize>) {
        let skipped = 3 - self.dataset.shape.len();
        let (start, count) = ([frames.start, rows.start, 0], [frames.len(), rows.len(), self.shape[2]]);
        (start[skipped..].to_vec(), count[skipped..].to_vec())
    }
}
