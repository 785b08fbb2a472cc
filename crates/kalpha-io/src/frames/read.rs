//! Reading rows of frames, as they are stored or as floats.

use std::ops::Range;

use rayon::prelude::*;

use super::{Array, FramePlace, Frames};
use crate::dtype::with_aligned;
use crate::{Dtype, Error, Result, with_dtype};

/// The greatest 32-bit count, with which detectors mark a masked pixel.
const MASKED: f32 = u32::MAX as f32;

impl Frames {
    /// Reads `rows` of some frames into `out`, as `[frame, row, column]`. `out` must be aligned for the type.
    ///
    /// What was never written reads as zero, whatever the file fills it with.
    pub fn read(&self, frames: Range<usize>, rows: Range<usize>, dtype: Dtype, out: &mut [u8]) -> Result<()> {
        if let Some(crop) = self.crop {
            return self.read_cropped(crop, frames, rows, dtype, out);
        }
        if self.is_transposed {
            return self.read_transposed(frames, rows, dtype, out);
        }
        let [height, columns] = self.size;
        let stored_rows = if self.flips.rows { height - rows.end..height - rows.start } else { rows };
        let frame_bytes = stored_rows.len() * columns * dtype.size();
        let frames_a_task = self.frames_a_task(stored_rows.len());
        let is_one_task = |one: &FramePlace, next: &FramePlace| {
            let follows = next.array == one.array && next.index == one.index + 1;
            follows && (!next.index.is_multiple_of(frames_a_task) || self.arrays[one.array].has_rows_first)
        };
        let mut tasks = Vec::new();
        let mut unassigned = out;
        for run in self.places[frames].chunk_by(is_one_task) {
            let (task_out, rest) = unassigned.split_at_mut(run.len() * frame_bytes);
            unassigned = rest;
            tasks.push((run, task_out));
        }
        tasks.into_par_iter().try_for_each(|(run, out)| {
            let first = run[0];
            self.arrays[first.array].read(
                first.index..first.index + run.len(),
                stored_rows.clone(),
                dtype,
                out,
            )?;
            self.undo_flips(stored_rows.len(), dtype, out);
            if self.summed > 1 && dtype == Dtype::F32 {
                self.divide_sums(bytemuck::cast_slice_mut(out));
            }
            Ok(())
        })
    }

    /// Puts frames of `rows` rows each, which are as they were stored, the right way round.
    fn undo_flips(&self, rows: usize, dtype: Dtype, frames: &mut [u8]) {
        let [_, columns] = self.size;
        with_dtype!(dtype, T => {
            for frame in bytemuck::cast_slice_mut::<u8, T>(frames).chunks_mut(rows * columns) {
                // Reversing a whole frame reverses both its rows and its columns.
                if self.flips.rows {
                    frame.reverse();
                }
                if self.flips.rows != self.flips.columns {
                    frame.chunks_mut(columns).for_each(<[T]>::reverse);
                }
            }
        });
    }

    /// Turns sums of exposures into means. The mark of a masked pixel is no sum, and is kept.
    fn divide_sums(&self, values: &mut [f32]) {
        values.iter_mut().filter(|value| **value != MASKED).for_each(|value| *value /= self.summed as f32);
    }

    /// Converts what [`Frames::read`] gave in [`Frames::dtype`]. The greatest 32-bit count, with which detectors mark a
    /// masked pixel, becomes NaN.
    pub fn as_floats(&self, read: &[u8], out: &mut [f32]) {
        self.dtype().convert(read, Dtype::F32, bytemuck::cast_slice_mut(out));
        if self.stored_dtype() == Dtype::U32 {
            out.iter_mut().filter(|value| **value == MASKED).for_each(|value| *value = f32::NAN);
        }
    }

    /// Reads `rows` of one frame as floats, with NaN for masked pixels.
    pub fn floats(&self, frame: usize, rows: Range<usize>) -> Result<Vec<f32>> {
        self.floats_of(frame..frame + 1, rows)
    }

    /// Reads `rows` of some frames as floats, with NaN for masked pixels.
    pub fn floats_of(&self, frames: Range<usize>, rows: Range<usize>) -> Result<Vec<f32>> {
        let count = frames.len() * rows.len() * self.size[1];
        with_aligned(count * self.dtype().size(), |read| {
            let refusal =
                |()| Error::Input(format!("{}: out of memory for a frame of {:?}", self.name(), self.size));
            let mut values = bytemuck::try_zeroed_vec(count).map_err(refusal)?;
            self.read(frames, rows, self.dtype(), read).map(|()| self.as_floats(read, &mut values))?;
            Ok(values)
        })
    }
}

impl Array {
    pub(super) fn read(
        &self,
        frames: Range<usize>,
        rows: Range<usize>,
        dtype: Dtype,
        out: &mut [u8],
    ) -> Result<()> {
        if frames.start < self.kept.len() {
            self.read_with_kept(frames, rows, dtype, out)
        } else {
            self.read_files(frames, rows, dtype, out)
        }
    }

    pub(super) fn read_files(
        &self,
        frames: Range<usize>,
        rows: Range<usize>,
        dtype: Dtype,
        out: &mut [u8],
    ) -> Result<()> {
        let line_bytes = out.len() / frames.len() / rows.len();
        if self.has_rows_first {
            self.read_sinograms(frames, rows, dtype, out)?;
        } else {
            self.source.read_rows(frames, rows, dtype, out)?;
        }
        self.zero_unwritten(line_bytes / dtype.size(), dtype, out);
        Ok(())
    }

    /// Reads an array that is stored as `[row, frame, column]` into `out`, as `[frame, row, column]`.
    fn read_sinograms(
        &self,
        frames: Range<usize>,
        rows: Range<usize>,
        dtype: Dtype,
        out: &mut [u8],
    ) -> Result<()> {
        let line_bytes = out.len() / frames.len() / rows.len();
        with_aligned(out.len(), |sinograms| {
            self.source.read_rows(rows.clone(), frames.clone(), dtype, sinograms)?;
            out.par_chunks_mut(line_bytes).enumerate().for_each(|(line, out)| {
                let frame = line / rows.len();
                let row = line % rows.len();
                out.copy_from_slice(&sinograms[(row * frames.len() + frame) * line_bytes..][..line_bytes]);
            });
            Ok(())
        })
    }

    /// Sets to zero each run of pixels that holds nothing but the fill value, and so was never written.
    #[allow(clippy::unnecessary_cast)]
    fn zero_unwritten(&self, columns: usize, dtype: Dtype, pixels: &mut [u8]) {
        let Some(fill) = self.fill else { return };
        with_dtype!(dtype, T => {
            for line in bytemuck::cast_slice_mut::<u8, T>(pixels).chunks_mut(columns) {
                for run in line.chunks_mut(fill.least_columns) {
                    if run.iter().all(|&value| value == fill.value as T) {
                        run.fill(0 as T);
                    }
                }
            }
        });
    }
}
