//! Reading a few scattered rows of a few scattered frames.

use std::ops::Range;

use rayon::prelude::*;

use super::Frames;
use super::cost::SAMPLING_BYTES;
use crate::{Result, RowCost};

/// One read. Both ranges are places in the lists of what is wanted.
struct Piece {
    frames: Range<usize>,
    rows: Range<usize>,
}

/// The runs of places in a list whose neighbouring numbers `belong` together.
fn runs(numbers: &[usize], belong: impl Fn(usize, usize) -> bool) -> Vec<Range<usize>> {
    let mut end = 0;
    let as_places = |run: &[usize]| {
        end += run.len();
        end - run.len()..end
    };
    numbers.chunk_by(|&one, &next| belong(one, next)).map(as_places).collect()
}

/// The range from the first to the last of some numbers, which are in rising order.
fn span_of(numbers: &[usize]) -> Range<usize> {
    numbers[0]..numbers[numbers.len() - 1] + 1
}

impl Frames {
    /// Reads some `rows` of some `frames` as floats, with NaN for masked pixels. Both lists are in rising order. Gives
    /// `[row, column]` for each frame. Where frames or rows share a chunk, that is decoded once.
    pub fn scattered(&self, frames: &[usize], rows: &[usize]) -> Result<Vec<Vec<f32>>> {
        let columns = self.size[1];
        let read = |piece: &Piece| {
            let own_frames = &frames[piece.frames.clone()];
            let own_rows = &rows[piece.rows.clone()];
            let height = span_of(own_rows).len();
            let values = self.floats_of(span_of(own_frames), span_of(own_rows))?;
            let of_frame = |frame: &usize| {
                let line = |row: &usize| {
                    &values[((frame - own_frames[0]) * height + row - own_rows[0]) * columns..][..columns]
                };
                own_rows.iter().map(line).collect::<Vec<_>>().concat()
            };
            Ok(own_frames.iter().map(of_frame).collect::<Vec<_>>())
        };
        let mut wanted = vec![Vec::new(); frames.len()];
        for batch in self.pieces(frames, rows).chunks(self.blocks_at_once()) {
            for (piece, parts) in batch.iter().zip(batch.par_iter().map(read).collect::<Result<Vec<_>>>()?) {
                wanted[piece.frames.clone()]
                    .iter_mut()
                    .zip(parts)
                    .for_each(|(frame, part)| frame.extend(part));
            }
        }
        Ok(wanted)
    }

    /// Divides the reading into pieces that each decode their own chunks, and that fit in memory.
    fn pieces(&self, frames: &[usize], rows: &[usize]) -> Vec<Piece> {
        let is_decoded =
            self.row_cost() == RowCost::Decoding || self.arrays[0].source.decoded_chunk_bytes().is_some();
        let [block_frames, block_rows] = self.block();
        let mut pieces = Vec::new();
        for group in runs(frames, |one, next| is_decoded && one / block_frames == next / block_frames) {
            let depth = span_of(&frames[group.clone()]).len();
            let most_rows = (SAMPLING_BYTES / (depth * self.size[1] * size_of::<f32>())).max(1);
            let bands = runs(rows, |one, next| {
                let are_read_together =
                    if is_decoded { one / block_rows == next / block_rows } else { one + 1 == next };
                are_read_together && (depth == 1 || one / most_rows == next / most_rows)
            });
            pieces.extend(bands.into_iter().map(|rows| Piece { frames: group.clone(), rows }));
        }
        pieces
    }
}
