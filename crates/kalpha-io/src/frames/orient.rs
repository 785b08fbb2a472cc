//! Turning and mirroring frames as the user asks.

use std::ops::Range;

use rayon::prelude::*;

use super::Frames;
use crate::dtype::with_aligned;
use crate::{Dtype, Result, with_dtype};

/// One change to the orientation of every frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reorientation {
    /// Rows become columns, and columns rows.
    Transpose,
    /// The rows come in the opposite order.
    FlipRows,
    /// The columns come in the opposite order.
    FlipColumns,
}

impl Frames {
    /// These frames after some `changes`, each of which applies to the result of those before it.
    pub(crate) fn oriented(mut self, changes: &[Reorientation]) -> Self {
        for change in changes {
            // The flips are those of the stored axes, and the transposition comes after them.
            match (change, self.is_transposed) {
                (Reorientation::Transpose, _) => self = self.transposed(),
                (Reorientation::FlipRows, false) | (Reorientation::FlipColumns, true) => {
                    self.flips.rows ^= true
                }
                (Reorientation::FlipColumns, false) | (Reorientation::FlipRows, true) => {
                    self.flips.columns ^= true
                }
            }
        }
        self
    }

    pub(super) fn transposed(self) -> Self {
        Self { size: [self.size[1], self.size[0]], is_transposed: !self.is_transposed, ..self }
    }

    /// Does the work of [`Frames::read`] for transposed frames, whose rows are columns of whole stored frames.
    pub(super) fn read_transposed(
        &self,
        frames: Range<usize>,
        rows: Range<usize>,
        dtype: Dtype,
        out: &mut [u8],
    ) -> Result<()> {
        let [height, width] = self.size;
        let depth = self.depth();
        let groups = out
            .par_chunks_mut(depth * rows.len() * width * dtype.size())
            .zip(frames.clone().into_par_iter().step_by(depth));
        groups.try_for_each(|(out, first)| {
            let group = self.choose(first..frames.end.min(first + depth)).transposed();
            let count = group.shape()[0];
            with_aligned(count * height * width * dtype.size(), |stored| {
                group.read(0..count, 0..width, dtype, stored)?;
                with_dtype!(dtype, T => {
                    let stored_frames = bytemuck::cast_slice::<u8, T>(stored).chunks(height * width);
                    for (frame, stored) in bytemuck::cast_slice_mut::<u8, T>(out).chunks_mut(rows.len() * width).zip(stored_frames) {
                        for (column, stored_row) in stored.chunks(height).enumerate() {
                            let places = frame[column..].iter_mut().step_by(width);
                            places.zip(&stored_row[rows.clone()]).for_each(|(place, value)| *place = *value);
                        }
                    }
                });
                Ok(())
            })
        })
    }
}
