//! Frames that were read as they arrived, and are kept in memory as they are stored.

use std::ops::Range;
use std::sync::Arc;

use super::{Array, Frames};
use crate::{Dtype, Error, Result};

/// One frame, in words that are aligned for any type.
pub(crate) type KeptFrame = Arc<Vec<u64>>;

/// The frames of one array, by their index in it.
pub(crate) type KeptFrames = Vec<Option<KeptFrame>>;

/// A stack is cheap to read if no more than this many of its frames are not kept.
const FEW_FRAMES: usize = 8;

impl Frames {
    /// Whether all frames are in one array that has them one after another.
    pub(crate) fn can_be_kept(&self) -> bool {
        matches!(&self.arrays[..], [only] if !only.has_rows_first)
    }

    /// The index of a frame in its array.
    pub(crate) fn stored_index(&self, frame: usize) -> usize {
        self.places[frame].index
    }

    /// The bytes of a row as it is stored, and those of a frame.
    pub(crate) fn stored_bytes(&self) -> [usize; 2] {
        let source = &self.arrays[0].source;
        [1, 2].map(|axes| source.shape().iter().rev().take(axes).product::<usize>() * source.dtype().size())
    }

    /// Reads a whole frame from its file, in the form in which it would be kept.
    pub(crate) fn read_to_keep(&self, frame: usize) -> Result<Vec<u64>> {
        let [row_bytes, frame_bytes] = self.stored_bytes();
        let mut words = bytemuck::try_zeroed_vec(frame_bytes.div_ceil(8))
            .map_err(|()| Error::Input(format!("{}: out of memory for a frame", self.name())))?;
        let index = self.stored_index(frame);
        let out = &mut bytemuck::cast_slice_mut(&mut words)[..frame_bytes];
        self.arrays[0].read(index..index + 1, 0..frame_bytes / row_bytes, self.stored_dtype(), out)?;
        Ok(words)
    }

    /// These frames, of which the `kept` ones are no longer read from their files.
    pub(crate) fn with_kept(mut self, kept: &KeptFrames) -> Self {
        self.arrays[0].kept = Arc::new(kept.clone());
        self
    }

    /// Whether nearly all frames are in memory.
    pub(super) fn are_kept(&self) -> bool {
        let is_in_file =
            |place: &&super::FramePlace| self.arrays[place.array].kept_frame(place.index).is_none();
        !self.arrays[0].kept.is_empty() && self.places.iter().filter(is_in_file).nth(FEW_FRAMES).is_none()
    }
}

impl Array {
    fn kept_frame(&self, index: usize) -> Option<&[u8]> {
        Some(bytemuck::cast_slice(self.kept.get(index)?.as_ref()?))
    }

    /// Reads `rows` of some `frames`, each from memory if it is kept there.
    pub(super) fn read_with_kept(
        &self,
        frames: Range<usize>,
        rows: Range<usize>,
        dtype: Dtype,
        out: &mut [u8],
    ) -> Result<()> {
        let stored = self.source.dtype();
        let frame_bytes = out.len() / frames.len();
        let row_bytes = frame_bytes / rows.len() / dtype.size() * stored.size();
        for (index, out) in frames.zip(out.chunks_mut(frame_bytes)) {
            match self.kept_frame(index).map(|frame| &frame[rows.start * row_bytes..rows.end * row_bytes]) {
                Some(bytes) if stored == dtype => out.copy_from_slice(bytes),
                Some(bytes) => stored.convert(bytes, dtype, out),
                None => self.read_files(index..index + 1, rows.clone(), dtype, out)?,
            }
        }
        Ok(())
    }
}
