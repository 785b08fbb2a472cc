//! A stack of detector frames, read in slabs of rows.

use std::ops::Range;

use std::sync::Arc;

use rayon::prelude::*;

use crate::dtype::with_aligned;
use crate::{Dtype, Error, InputFile, Result, RowCost, Source, with_dtype};

const MOST_FRAMES: usize = 1 << 24;
const MOST_SIDE: usize = 1 << 20;
/// What the lists of a scan take for each frame.
const BOOKKEEPING_BYTES: u64 = 128;
/// Decoding a chunk takes its packed bytes, its values, and the copy that is asked for.
const COPIES_OF_A_CHUNK: u64 = 3;
/// Opening a scan may take this much under any budget.
const FREE_BYTES: u64 = 96 << 20;
/// The chunks that are decoded at once for a sample take no more than this together, unless one alone does.
const SAMPLING_BYTES: usize = 32 << 20;

/// Frames of one shape, `[frame, row, column]`, whichever way and wherever they are stored. There is at least one,
/// unless a choice has left none. Reads run on the current thread pool.
#[derive(Clone)]
pub struct Frames {
    /// Each frame's array, and its index there.
    places: Vec<(usize, usize)>,
    arrays: Vec<Array>,
    size: [usize; 2],
    /// Whether the rows, and the columns, are stored in reverse.
    flips: [bool; 2],
    /// How many exposures each stored frame is the sum of. Frames are read as the mean.
    summed: u32,
}

#[derive(Clone)]
struct Array {
    source: Arc<Source>,
    has_rows_first: bool,
    fill: Option<(f64, usize)>,
}

impl Frames {
    /// Two axes are one frame. With `has_rows_first` the array is `[row, frame, column]` or `[frame, column]`, as it
    /// also is if its `axes` say so. Frames that cannot be read within `memory` bytes are refused.
    pub(crate) fn new(source: Source, has_rows_first: bool, memory: Option<u64>) -> Result<Self> {
        let refuse = |problem: &str| {
            Err(Error::Input(format!("{} has the shape {:?}{problem}", source.name(), source.shape())))
        };
        let axes = source.attribute("axes").unwrap_or_default();
        let has_rows_first = match axes.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            ["y", angle, "x"] if angle.starts_with("theta") => true,
            ["x" | "y" | "z", _, _] | [_, "x", _] => {
                return refuse(&format!(", and its axes in the order {axes}. Store it as theta:y:x"));
            }
            _ => has_rows_first,
        };
        let (count, size) = match (source.shape(), has_rows_first) {
            (shape, _) if shape.contains(&0) => return refuse(", and so is empty"),
            _ if source.dtype().is_complex() => {
                return refuse(" and complex values, but frames must be real");
            }
            (&[count, rows, columns], false) | (&[rows, count, columns], true) => (count, [rows, columns]),
            (&[count, columns], true) => (count, [1, columns]),
            (&[rows, columns], false) => (1, [rows, columns]),
            _ => return refuse(", but must be [view, row, column]"),
        };
        if count > MOST_FRAMES || size.iter().any(|&side| side > MOST_SIDE) {
            return refuse(", which is beyond the limits of 2^24 frames and 2^20 pixels a side");
        }
        let chunk_bytes = source.decoded_chunk_bytes().unwrap_or(0) as u64;
        let needed =
            chunk_bytes.saturating_mul(COPIES_OF_A_CHUNK).saturating_add(BOOKKEEPING_BYTES * count as u64);
        if source.is_unwritten() {
            return refuse(
                ", but its frames were never written. The scan may have been aborted: copy it again",
            );
        } else if memory.is_some_and(|memory| needed > memory.max(FREE_BYTES)) {
            let (cause, remedy) = match chunk_bytes > needed / 8 {
                true => (
                    format!(" in chunks of {} MiB", chunk_bytes >> 20),
                    ", or store it in smaller chunks, as with h5repack",
                ),
                false => (String::new(), ""),
            };
            return refuse(&format!(
                "{cause}, so reading it takes {} MiB. Give at least that --memory{remedy}",
                needed.div_ceil(1 << 20)
            ));
        }
        let array = Array { fill: source.fill(), source: Arc::new(source), has_rows_first };
        Ok(Self {
            places: (0..count).map(|frame| (0, frame)).collect(),
            arrays: vec![array],
            size,
            flips: [false; 2],
            summed: 1,
        })
    }

    /// These of its frames.
    pub fn choose(&self, frames: impl IntoIterator<Item = usize>) -> Self {
        Self {
            places: frames.into_iter().map(|frame| self.places[frame]).collect(),
            arrays: self.arrays.clone(),
            ..*self
        }
    }

    /// Its frames and then those of `other`, which have the same size.
    pub(crate) fn chain(mut self, other: Self) -> Self {
        let known =
            |array: &Array| self.arrays.iter().position(|own| Arc::ptr_eq(&own.source, &array.source));
        let numbers: Vec<_> = other
            .arrays
            .iter()
            .enumerate()
            .map(|(number, array)| known(array).unwrap_or(self.arrays.len() + number))
            .collect();
        self.places.extend(other.places.iter().map(|&(array, frame)| (numbers[array], frame)));
        if numbers.iter().any(|&number| number >= self.arrays.len()) {
            self.arrays.extend(other.arrays);
        }
        self
    }

    pub(crate) fn flipped(self, flips: [bool; 2]) -> Self {
        Self { flips, ..self }
    }

    /// Takes each frame as the sum of this many exposures, and gives their mean.
    pub(crate) fn averaged(self, summed: u32) -> Self {
        Self { summed, ..self }
    }

    /// The numbers of frames, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        [self.places.len(), self.size[0], self.size[1]]
    }

    /// The type of the first array.
    pub fn stored_dtype(&self) -> Dtype {
        self.arrays[0].source.dtype()
    }

    /// The type that [`Frames::read`] gives: the stored one, or `F32` if that is wider than 32 bits, if there are several,
    /// or if the frames are sums.
    pub fn dtype(&self) -> Dtype {
        let stored = self.stored_dtype();
        if stored.size() > 4
            || self.summed > 1
            || self.arrays.iter().any(|array| array.source.dtype() != stored)
        {
            Dtype::F32
        } else {
            stored
        }
    }

    /// Where they are.
    pub fn name(&self) -> String {
        let more = if self.arrays.len() > 1 {
            format!(" and {} more", self.arrays.len() - 1)
        } else {
            String::new()
        };
        self.arrays[0].source.name() + &more
    }

    /// Every file that is read.
    pub fn files(&self) -> Vec<InputFile> {
        self.arrays.iter().flat_map(|array| array.source.files()).collect()
    }

    /// What is amiss with their files, as far as they have been read.
    pub fn warnings(&self) -> Vec<String> {
        self.arrays.iter().flat_map(|array| array.source.warnings()).collect()
    }

    /// What it costs to read them a few rows at a time.
    pub fn row_cost(&self) -> RowCost {
        self.arrays
            .iter()
            .filter(|array| !array.has_rows_first)
            .map(|array| array.source.row_cost())
            .fold(RowCost::Nothing, RowCost::max)
    }

    /// Frames that are decoded together.
    pub fn depth(&self) -> usize {
        let chunk =
            self.arrays[0].source.chunk().filter(|chunk| chunk.len() == 3 && !self.arrays[0].has_rows_first);
        chunk.map_or(1, |chunk| chunk[0]).clamp(1, self.places.len().max(1))
    }

    /// The frames and the rows that are decoded together, however few of them are read.
    pub fn block(&self) -> [usize; 2] {
        let Array { source, has_rows_first, .. } = &self.arrays[0];
        let [count, rows, _] = self.shape();
        let chunk = source.decoded_chunk_bytes().and(source.chunk());
        let [block_frames, block_rows] = match (chunk.as_deref(), has_rows_first) {
            (Some(&[frames, rows, _]), false) | (Some(&[rows, frames, _]), true) => [frames, rows],
            (_, true) => [count, 1],
            (_, false) => [1, rows],
        };
        [block_frames.clamp(1, count.max(1)), block_rows.clamp(1, rows)]
    }

    /// How many [blocks](Frames::block) may be decoded at once while the frames are sampled, which no budget counts.
    pub fn blocks_at_once(&self) -> usize {
        (SAMPLING_BYTES / self.arrays[0].source.decoded_chunk_bytes().unwrap_or(0).max(1)).max(1)
    }

    /// About the most memory that `threads` threads take for themselves while they read `rows` rows.
    pub fn reading_bytes(&self, rows: usize, threads: usize) -> f64 {
        let (Array { source, has_rows_first, .. }, [count, height, columns]) =
            (&self.arrays[0], self.shape().map(|length| length as f64));
        let whole = if self.row_cost() == RowCost::Decoding { height * columns } else { 0.0 };
        let decoded =
            source.chunk().map_or(whole, |chunk| chunk.iter().map(|&length| length as f64).product());
        let copied = if *has_rows_first { 2.0 * count } else { (self.frames_a_task(rows) * threads) as f64 }
            .min(2.0 * count);
        (2.0 * decoded * count.min(threads as f64) + copied * rows as f64 * columns)
            * source.dtype().size() as f64
    }

    /// Reads `rows` of some frames into `out`, as `[frame, row, column]`. `out` must be aligned for the type.
    ///
    /// What was never written reads as zero, whatever the file fills it with.
    pub fn read(&self, frames: Range<usize>, rows: Range<usize>, dtype: Dtype, out: &mut [u8]) -> Result<()> {
        let [height, columns] = self.size;
        let (line_bytes, stored_rows) = (
            columns * dtype.size(),
            if self.flips[0] { height - rows.end..height - rows.start } else { rows },
        );
        let (frame_bytes, step, mut rest, mut tasks) =
            (stored_rows.len() * line_bytes, self.frames_a_task(stored_rows.len()), out, Vec::new());
        let is_one_task = |one: &(usize, usize), next: &(usize, usize)| {
            *next == (one.0, one.1 + 1) && (!next.1.is_multiple_of(step) || self.arrays[one.0].has_rows_first)
        };
        for run in self.places[frames].chunk_by(is_one_task) {
            let own;
            (own, rest) = rest.split_at_mut(run.len() * frame_bytes);
            tasks.push((&self.arrays[run[0].0], run[0].1..run[0].1 + run.len(), own));
        }
        tasks.into_par_iter().try_for_each(|(array, frames, out)| {
            array.read(frames, stored_rows.clone(), dtype, out)?;
            with_dtype!(dtype, T => for frame in bytemuck::cast_slice_mut::<u8, T>(out).chunks_mut(stored_rows.len() * columns) {
                if self.flips[0] {
                    frame.reverse();
                }
                if self.flips[0] != self.flips[1] {
                    frame.chunks_mut(columns).for_each(<[T]>::reverse);
                }
            });
            if self.summed > 1 && dtype == Dtype::F32 {
                let values = bytemuck::cast_slice_mut::<u8, f32>(out).iter_mut();
                // The greatest 32-bit count marks a masked pixel, and is no sum.
                values.filter(|value| **value != u32::MAX as f32).for_each(|value| *value /= self.summed as f32);
            }
            Ok(())
        })
    }

    /// Converts what [`Frames::read`] gave in [`Frames::dtype`]. The greatest 32-bit count, with which detectors mark a
    /// masked pixel, becomes NaN.
    pub fn as_floats(&self, read: &[u8], out: &mut [f32]) {
        self.dtype().convert(read, Dtype::F32, bytemuck::cast_slice_mut(out));
        if self.stored_dtype() == Dtype::U32 {
            out.iter_mut().filter(|value| **value == u32::MAX as f32).for_each(|value| *value = f32::NAN);
        }
    }

    /// `rows` of one frame, likewise.
    pub fn floats(&self, frame: usize, rows: Range<usize>) -> Result<Vec<f32>> {
        self.floats_of(frame..frame + 1, rows)
    }

    /// `rows` of some frames, likewise.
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

    /// A few whole frames, likewise, which are given in rising order. Where they share chunks, each chunk is decoded once.
    pub fn whole_frames(&self, wanted: &[usize]) -> Result<Vec<Vec<f32>>> {
        let [block_frames, block_rows] = self.block();
        let [height, columns] = self.size;
        let span_of = |group: &[usize]| group[group.len() - 1] + 1 - group[0];
        let is_worth_sharing = |group: &[usize]| {
            group.len() > 1 && span_of(group) * block_rows * columns * size_of::<f32>() <= SAMPLING_BYTES
        };
        let mut tasks = Vec::new();
        let mut first = 0;
        for group in wanted.chunk_by(|one, next| one / block_frames == next / block_frames) {
            if is_worth_sharing(group) {
                let bands = (0..height).step_by(block_rows).map(|row| row..height.min(row + block_rows));
                tasks.extend(bands.map(|rows| (first..first + group.len(), rows)));
            } else {
                tasks.extend((first..first + group.len()).map(|frame| (frame..frame + 1, 0..height)));
            }
            first += group.len();
        }
        let read = |(members, rows): &(Range<usize>, Range<usize>)| {
            let group = &wanted[members.clone()];
            let values = self.floats_of(group[0]..group[0] + span_of(group), rows.clone())?;
            let length = rows.len() * columns;
            Ok(group.iter().map(|frame| values[(frame - group[0]) * length..][..length].to_vec()).collect())
        };
        let mut frames = vec![Vec::new(); wanted.len()];
        for turn in tasks.chunks(self.blocks_at_once()) {
            let parts: Vec<Vec<Vec<f32>>> = turn.par_iter().map(read).collect::<Result<_>>()?;
            for ((members, _), parts) in turn.iter().zip(parts) {
                frames[members.clone()].iter_mut().zip(parts).for_each(|(frame, part)| frame.extend(part));
            }
        }
        Ok(frames)
    }

    /// Whole chunks, so that no two threads decode the same one.
    fn frames_a_task(&self, rows: usize) -> usize {
        const BYTES_A_TASK: usize = 1 << 20;
        (BYTES_A_TASK / (rows * self.size[1] * self.dtype().size())).max(1).next_multiple_of(self.depth())
    }
}

impl Array {
    #[allow(clippy::unnecessary_cast)]
    fn read(&self, frames: Range<usize>, rows: Range<usize>, dtype: Dtype, out: &mut [u8]) -> Result<()> {
        let line_bytes = out.len() / frames.len() / rows.len();
        if self.has_rows_first {
            with_aligned(out.len(), |sinograms| {
                self.source.read_rows(rows.clone(), frames.clone(), dtype, sinograms)?;
                out.par_chunks_mut(line_bytes).enumerate().for_each(|(line, out)| {
                    out.copy_from_slice(
                        &sinograms[(line % rows.len() * frames.len() + line / rows.len()) * line_bytes..]
                            [..line_bytes],
                    );
                });
                Ok(())
            })
        } else {
            self.source.read_rows(frames, rows, dtype, out)
        }?;
        if let Some((fill, width)) = self.fill {
            let columns = line_bytes / dtype.size();
            with_dtype!(dtype, T => {
                let runs = bytemuck::cast_slice_mut::<u8, T>(out).chunks_mut(columns).flat_map(|line| line.chunks_mut(width));
                runs.filter(|run| run.iter().all(|&value| value == fill as T)).for_each(|run| run.fill(0 as T));
            });
        }
        Ok(())
    }
}
