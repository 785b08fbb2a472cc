//! A stack of detector frames, read in slabs of rows.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;

use crate::dtype::with_aligned;
use crate::{Dtype, Error, Result, RowCost, Source, with_dtype};

const MOST_FRAMES: usize = 1 << 24;
const MOST_SIDE: usize = 1 << 20;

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
}

#[derive(Clone)]
struct Array {
    source: Arc<Source>,
    has_rows_first: bool,
    fill: Option<(f64, usize)>,
}

impl Frames {
    /// Two axes are one frame. With `has_rows_first` the array is `[row, frame, column]` or `[frame, column]`, as it
    /// also is if its `axes` say so.
    pub(crate) fn new(source: Source, has_rows_first: bool) -> Result<Self> {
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
        let array = Array { fill: source.fill(), source: Arc::new(source), has_rows_first };
        Ok(Self {
            places: (0..count).map(|frame| (0, frame)).collect(),
            arrays: vec![array],
            size,
            flips: [false; 2],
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

    /// The numbers of frames, rows and columns.
    pub fn shape(&self) -> [usize; 3] {
        [self.places.len(), self.size[0], self.size[1]]
    }

    /// The type of the first array.
    pub fn stored_dtype(&self) -> Dtype {
        self.arrays[0].source.dtype()
    }

    /// The type that [`Frames::read`] gives: the stored one, or `F32` if that is wider than 32 bits, or there are several.
    pub fn dtype(&self) -> Dtype {
        let stored = self.stored_dtype();
        if stored.size() > 4 || self.arrays.iter().any(|array| array.source.dtype() != stored) {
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
    pub fn files(&self) -> Vec<PathBuf> {
        self.arrays.iter().flat_map(|array| array.source.files()).collect()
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
        let count = rows.len() * self.size[1];
        with_aligned(count * self.dtype().size(), |read| {
            let refusal =
                |()| Error::Input(format!("{}: out of memory for a frame of {:?}", self.name(), self.size));
            let mut values = bytemuck::try_zeroed_vec(count).map_err(refusal)?;
            self.read(frame..frame + 1, rows, self.dtype(), read)
                .map(|()| self.as_floats(read, &mut values))?;
            Ok(values)
        })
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
