//! What it costs to read frames, in time and in memory, and the pieces in which they are best read.

use super::{Array, Frames};
use crate::{RowCost, Source};

/// The bytes that the lists of a scan take for each frame.
const BOOKKEEPING_BYTES: u64 = 128;
/// Decoding a chunk takes its packed bytes, its values, and the copy that is asked for.
const COPIES_OF_A_CHUNK: u64 = 3;
/// Opening a scan may take this many bytes under any budget.
const FREE_BYTES: u64 = 96 << 20;
/// The chunks that are decoded at once for a sample take no more than this together, unless one alone does.
pub(super) const SAMPLING_BYTES: usize = 32 << 20;

/// The end of an error's sentence, if `count` frames of `source` cannot be read within `memory` bytes.
pub(super) fn memory_shortfall(source: &Source, count: usize, memory: Option<u64>) -> Option<String> {
    let chunk_bytes = source.decoded_chunk_bytes().unwrap_or(0) as u64;
    let needed =
        chunk_bytes.saturating_mul(COPIES_OF_A_CHUNK).saturating_add(BOOKKEEPING_BYTES * count as u64);
    if needed <= memory?.max(FREE_BYTES) {
        return None;
    }
    let mut cause = String::new();
    let mut remedy = "";
    if chunk_bytes > needed / 8 {
        cause = format!(" in chunks of {} MiB", chunk_bytes >> 20);
        remedy = ", or store it in smaller chunks, as with h5repack";
    }
    let mebibytes = needed.div_ceil(1 << 20);
    Some(format!("{cause}, so reading it takes {mebibytes} MiB. Give at least that --memory{remedy}"))
}

impl Frames {
    /// What it costs to read the frames a few rows at a time.
    pub fn row_cost(&self) -> RowCost {
        if self.is_transposed {
            return RowCost::Decoding;
        } else if self.are_kept() {
            return RowCost::Nothing;
        }
        self.arrays
            .iter()
            .filter(|array| !array.has_rows_first)
            .map(|array| array.source.row_cost())
            .fold(RowCost::Nothing, RowCost::max)
    }

    /// How many frames are decoded together.
    pub fn depth(&self) -> usize {
        let chunk =
            self.arrays[0].source.chunk().filter(|chunk| chunk.len() == 3 && !self.arrays[0].has_rows_first);
        chunk.map_or(1, |chunk| chunk[0]).clamp(1, self.places.len().max(1))
    }

    /// How many frames and how many rows are decoded together, however few of them are read.
    pub fn block(&self) -> [usize; 2] {
        let Array { source, has_rows_first, .. } = &self.arrays[0];
        let [count, rows, _] = self.shape();
        let chunk = source.decoded_chunk_bytes().and(source.chunk());
        let [block_frames, block_rows] = match (chunk.as_deref(), has_rows_first) {
            (Some(&[frames, rows, _]), false) | (Some(&[rows, frames, _]), true) => [frames, rows],
            (_, true) => [count, 1],
            (_, false) => [1, rows],
        };
        let block_rows = if self.is_transposed { rows } else { block_rows };
        [block_frames.clamp(1, count.max(1)), block_rows.clamp(1, rows)]
    }

    /// How many [blocks](Frames::block) may be decoded at once while the frames are sampled, which no budget counts.
    pub fn blocks_at_once(&self) -> usize {
        let whole_frame = usize::from(self.row_cost() == RowCost::Decoding)
            * self.size[0]
            * self.size[1]
            * self.dtype().size();
        (SAMPLING_BYTES / self.arrays[0].source.decoded_chunk_bytes().unwrap_or(whole_frame).max(1)).max(1)
    }

    /// About the most memory that `threads` threads take for themselves while they read `rows` rows.
    pub fn reading_bytes(&self, rows: usize, threads: usize) -> f64 {
        if let Some(whole) = self.uncropped() {
            let frames = (whole.frames_a_task(rows) * threads).min(self.places.len());
            return (frames * rows * whole.size[1] * self.dtype().size()) as f64
                + whole.reading_bytes(rows, threads);
        }
        if self.is_transposed {
            let [count, height, columns] = self.shape();
            let whole_frames =
                (self.depth() * threads).min(count) as f64 * (height * columns * self.dtype().size()) as f64;
            return whole_frames + self.clone().transposed().reading_bytes(columns, threads);
        }
        let Array { source, has_rows_first, .. } = &self.arrays[0];
        let [count, height, columns] = self.shape().map(|length| length as f64);
        let decoded_values: f64 = match source.chunk() {
            Some(chunk) => chunk.iter().map(|&length| length as f64).product(),
            None if self.row_cost() == RowCost::Decoding => height * columns,
            None => 0.0,
        };
        let copied_frames = if *has_rows_first {
            2.0 * count
        } else {
            ((self.frames_a_task(rows) * threads) as f64).min(2.0 * count)
        };
        let busy_threads = count.min(threads as f64);
        let values = 2.0 * decoded_values * busy_threads + copied_frames * rows as f64 * columns;
        values * source.dtype().size() as f64
    }

    /// How many frames one thread reads at once. They are whole chunks, so that no two threads decode the same chunk.
    pub(super) fn frames_a_task(&self, rows: usize) -> usize {
        const BYTES_A_TASK: usize = 1 << 20;
        (BYTES_A_TASK / (rows * self.size[1] * self.dtype().size())).max(1).next_multiple_of(self.depth())
    }
}
