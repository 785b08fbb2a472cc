//! A stack of detector frames, read in slabs of rows.

use std::ops::Range;
use std::path::PathBuf;

use rayon::prelude::*;

use crate::hdf5::Dataset;
use crate::{Dtype, Result, with_dtype};

/// Frames of one shape, `[frame, row, column]`. Reads run on the current thread pool.
pub struct Frames {
    dataset: Dataset,
    shape: [usize; 3],
    fill: Option<f64>,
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
        if dataset.dtype.is_complex() {
            return Err(dataset.error("holds complex numbers, not counts"));
        }
        Ok(Self { fill: dataset.fill_value().filter(|&fill| fill != 0.0), dataset, shape })
    }

    /// The numbers of frames, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The type that [`Frames::read_rows`] gives: the stored one, or `F32` if that is wider than 32 bits.
    pub fn dtype(&self) -> Dtype {
        if self.dataset.dtype.size() > 4 { Dtype::F32 } else { self.dataset.dtype }
    }

    /// About the most memory that `threads` threads take for themselves while they read `rows` rows.
    pub fn reading_bytes(&self, rows: usize, threads: usize) -> f64 {
        let chunk =
            self.dataset.chunk().map_or(0.0, |chunk| chunk.iter().map(|&length| length as f64).product());
        let frames = self.frames_a_task(rows);
        let values = 2.0 * chunk + (frames * rows * self.shape[2]) as f64;
        values * (self.dataset.dtype.size() * threads.min(self.shape[0].div_ceil(frames))) as f64
    }

    /// Reads `rows` of every frame into `out`, as `[frame, row, column]`. `out` must be aligned for the type.
    ///
    /// What was never written reads as zero, whatever the file fills it with.
    pub fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.read_as(self.dtype(), rows, out)
    }

    /// The same as floats. The greatest 32-bit count, with which detectors mark a masked pixel, becomes NaN.
    pub fn read_rows_as_f32(&self, rows: Range<usize>, out: &mut [f32]) -> Result<()> {
        self.read_as(Dtype::F32, rows, bytemuck::cast_slice_mut(out))?;
        if self.dataset.dtype == Dtype::U32 {
            out.iter_mut().filter(|value| **value == u32::MAX as f32).for_each(|value| *value = f32::NAN);
        }
        Ok(())
    }

    #[allow(clippy::unnecessary_cast)]
    fn read_as(&self, dtype: Dtype, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (columns, step) = (self.shape[2], self.frames_a_task(rows.len()));
        let frame_bytes = rows.len() * columns * dtype.size();
        // A run of a few pixels could hold the fill value by chance.
        let chunk_width = self.dataset.chunk().and_then(|chunk| chunk.last().copied());
        let width = chunk_width.filter(|&width| width >= 16).unwrap_or(columns);
        out.par_chunks_mut(step * frame_bytes).enumerate().try_for_each(|(task, out)| {
            let (start, count) = self.block(task * step..task * step + out.len() / frame_bytes, &rows);
            self.dataset.read_box(&start, &count, dtype, out)?;
            if let Some(fill) = self.fill {
                with_dtype!(dtype, T => {
                    let runs = bytemuck::cast_slice_mut::<u8, T>(out).chunks_mut(columns).flat_map(|line| line.chunks_mut(width));
                    runs.filter(|run| run.iter().all(|&value| value == fill as T)).for_each(|run| run.fill(0 as T));
                });
            }
            Ok(())
        })
    }

    pub(crate) fn files(&self) -> &[PathBuf] {
        &self.dataset.files
    }

    fn frames_a_task(&self, rows: usize) -> usize {
        if self.dataset.shape.len() < 3 {
            return 1;
        }
        self.dataset.steps_a_task(rows * self.shape[2] * self.dtype().size())
    }

    fn block(&self, frames: Range<usize>, rows: &Range<usize>) -> (Vec<usize>, Vec<usize>) {
        let skipped = 3 - self.dataset.shape.len();
        let (start, count) = ([frames.start, rows.start, 0], [frames.len(), rows.len(), self.shape[2]]);
        (start[skipped..].to_vec(), count[skipped..].to_vec())
    }
}
