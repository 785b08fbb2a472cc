//! Keeping only some columns of every frame.

use std::ops::Range;

use rayon::prelude::*;

use super::Frames;
use crate::dtype::with_aligned;
use crate::{Dtype, Result};

/// Which columns a stack of frames has of a wider one.
#[derive(Clone, Copy)]
pub(super) struct Crop {
    first_column: usize,
    /// The columns of the wider frames.
    whole_width: usize,
}

impl Frames {
    /// These frames with only some of their `columns`. It is the last change that is made to them.
    pub(crate) fn cropped(self, columns: &Range<usize>) -> Self {
        let crop = Crop { first_column: columns.start, whole_width: self.size[1] };
        Self { size: [self.size[0], columns.len()], crop: Some(crop), ..self }
    }

    /// These frames with all their columns, if they lack some.
    pub(super) fn uncropped(&self) -> Option<Self> {
        self.crop.map(|crop| Self { size: [self.size[0], crop.whole_width], crop: None, ..self.clone() })
    }

    /// Does the work of [`Frames::read`] for cropped frames. Whole rows are read, for a few frames at a time.
    pub(super) fn read_cropped(
        &self,
        crop: Crop,
        frames: Range<usize>,
        rows: Range<usize>,
        dtype: Dtype,
        out: &mut [u8],
    ) -> Result<()> {
        let whole = self.uncropped().unwrap_or_else(|| self.clone());
        let at_once = whole.frames_a_task(rows.len());
        let line_bytes = self.size[1] * dtype.size();
        let whole_bytes = crop.whole_width * dtype.size();
        let groups = out
            .par_chunks_mut(at_once * rows.len() * line_bytes)
            .zip(frames.clone().into_par_iter().step_by(at_once));
        groups.try_for_each(|(out, first)| {
            let group = first..frames.end.min(first + at_once);
            with_aligned(group.len() * rows.len() * whole_bytes, |lines| {
                whole.read(group, rows.clone(), dtype, lines)?;
                for (out, line) in out.chunks_mut(line_bytes).zip(lines.chunks(whole_bytes)) {
                    out.copy_from_slice(&line[crop.first_column * dtype.size()..][..line_bytes]);
                }
                Ok(())
            })
        })
    }
}
