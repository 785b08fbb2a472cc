//! Reading rows of frames, as they are stored or as floats.

use std::ops::Range;

use rayon::prelude::*;

use super::cost::SAMPLING_BYTES;
use super::{Array, FramePlace, Frames};
use crate::dtype::with_aligned;
use crate::{Dtype, Error, Result, with_dtype};

/// The greatest 32-bit count, with which detectors mark a masked pixel.
const MASKED: f32 = u32::MAX as f32;

/// A band of rows that is read at once for some of the frames that are wanted.
struct Band {
    /// Indices into the list of wanted frames.
    members: Range<usize>,
    rows: Range<usize>,
}

impl Frames {
    /// Reads `rows` of some frames into `out`, as `[frame, row, column]`. `out` must be aligned for the type.
    ///
    /// What was never written reads as zero, whatever the file fills it with.
    pub fn read(&self, frames: Range<usize>, rows: Range<usize>, dtype: Dtype, out: &mut [u8]) -> Result<()> {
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

    /// Reads a few whole frames as floats, with NaN for masked pixels. `wanted` is in rising order. Where the frames share
    /// chunks, each chunk is decoded once.
    pub fn whole_frames(&self, wanted: &[usize]) -> Result<Vec<Vec<f32>>> {
        let mut frames = vec![Vec::new(); wanted.len()];
        for batch in self.plan_bands(wanted).chunks(self.blocks_at_once()) {
            let read = |band: &Band| self.read_band(&wanted[band.members.clone()], band.rows.clone());
            let parts_of_bands: Vec<_> = batch.par_iter().map(read).collect::<Result<_>>()?;
            for (band, parts) in batch.iter().zip(parts_of_bands) {
                for (frame, part) in frames[band.members.clone()].iter_mut().zip(parts) {
                    frame.extend(part);
                }
            }
        }
        Ok(frames)
    }

    /// Divides the reading of whole frames. Frames that share chunks are read together, one row of chunks at a time, if
    /// that fits in memory. Any other frame is read alone.
    fn plan_bands(&self, wanted: &[usize]) -> Vec<Band> {
        let [block_frames, block_rows] = self.block();
        let [height, columns] = self.size;
        let mut bands = Vec::new();
        let mut first = 0;
        for group in wanted.chunk_by(|one, next| one / block_frames == next / block_frames) {
            let members = first..first + group.len();
            first = members.end;
            let band_bytes = span_of(group).len() * block_rows * columns * size_of::<f32>();
            if group.len() > 1 && band_bytes <= SAMPLING_BYTES {
                for top in (0..height).step_by(block_rows) {
                    bands.push(Band { members: members.clone(), rows: top..height.min(top + block_rows) });
                }
            } else {
                bands.extend(members.map(|member| Band { members: member..member + 1, rows: 0..height }));
            }
        }
        bands
    }

    /// Gives `rows` of each frame of a `group`, from one read that spans the group.
    fn read_band(&self, group: &[usize], rows: Range<usize>) -> Result<Vec<Vec<f32>>> {
        let length = rows.len() * self.size[1];
        let values = self.floats_of(span_of(group), rows)?;
        Ok(group.iter().map(|frame| values[(frame - group[0]) * length..][..length].to_vec()).collect())
    }
}

/// The range from the first to the last of some frames, which are in rising order.
fn span_of(frames: &[usize]) -> Range<usize> {
    frames[0]..frames[frames.len() - 1] + 1
}

impl Array {
    fn read(&self, frames: Range<usize>, rows: Range<usize>, dtype: Dtype, out: &mut [u8]) -> Result<()> {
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
