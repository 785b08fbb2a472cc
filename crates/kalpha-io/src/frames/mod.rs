//! A stack of detector frames, read in slabs of rows.

mod cost;
mod crop;
mod kept;
mod orient;
mod read;
mod scattered;

use std::sync::Arc;

use self::crop::Crop;
pub(crate) use self::kept::KeptFrames;
pub use self::orient::Reorientation;
use crate::source::Fill;
use crate::{Dtype, Error, InputFile, Result, Source};

pub(crate) const MOST_FRAMES: usize = 1 << 24;
const MOST_SIDE: usize = 1 << 20;

/// Frames of one shape, `[frame, row, column]`, whichever way and wherever they are stored. There is at least one,
/// unless a choice has left none. Reads run on the current thread pool.
#[derive(Clone)]
pub struct Frames {
    places: Vec<FramePlace>,
    arrays: Vec<Array>,
    /// The rows and the columns of a frame.
    size: [usize; 2],
    flips: Flips,
    /// Whether rows and columns change places, after the flips.
    is_transposed: bool,
    /// The columns that are kept, after the transposition, unless all are.
    crop: Option<Crop>,
    /// How many exposures each stored frame is the sum of. Frames are read as the mean.
    summed: u32,
}

/// Where one frame is stored.
#[derive(Clone, Copy)]
struct FramePlace {
    /// The index of the frame's array in [`Frames::arrays`].
    array: usize,
    /// The frame's index within that array.
    index: usize,
}

/// Which axes of a frame are stored in reverse.
#[derive(Clone, Copy, Default)]
pub(crate) struct Flips {
    pub rows: bool,
    pub columns: bool,
}

impl Flips {
    /// What a scan's notes say of these flips, which `origin` states.
    pub fn described(self, origin: &str) -> Option<(&'static str, String)> {
        let reversed = match [self.rows, self.columns] {
            [true, true] => "rows and columns",
            [true, false] => "rows",
            [false, true] => "columns",
            [false, false] => return None,
        };
        Some(("flips", format!("{reversed} are reversed, as {origin} says, and counted after that")))
    }
}

/// An array that holds frames.
#[derive(Clone)]
struct Array {
    source: Arc<Source>,
    /// Whether the array is stored as sinograms, `[row, frame, column]`.
    has_rows_first: bool,
    fill: Option<Fill>,
    kept: Arc<KeptFrames>,
}

impl Frames {
    /// Takes an array as frames. An array of two axes is one frame. With `has_rows_first` the array is `[row, frame,
    /// column]` or `[frame, column]`, as it also is if its `axes` attribute says so. Frames that cannot be read within
    /// `memory` bytes are refused.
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
        if source.is_unwritten() {
            return refuse(
                ", but its frames were never written. The scan may have been aborted: copy it again",
            );
        }
        if let Some(shortfall) = cost::memory_shortfall(&source, count, memory) {
            return refuse(&shortfall);
        }
        let array =
            Array { fill: source.fill(), source: Arc::new(source), has_rows_first, kept: Arc::default() };
        Ok(Self {
            places: (0..count).map(|index| FramePlace { array: 0, index }).collect(),
            arrays: vec![array],
            size,
            flips: Flips::default(),
            is_transposed: false,
            crop: None,
            summed: 1,
        })
    }

    /// A stack of only the frames with these indices, in the order given.
    pub fn choose(&self, frames: impl IntoIterator<Item = usize>) -> Self {
        Self {
            places: frames.into_iter().map(|frame| self.places[frame]).collect(),
            arrays: self.arrays.clone(),
            ..*self
        }
    }

    /// The settings of the frames, if they are the line integrals that `kalpha correct` or `kalpha project` has written.
    fn settings_of_line_integrals(&self) -> Option<&serde_json::Value> {
        self.arrays[0]
            .source
            .settings()
            .filter(|settings| settings["command"] == "correct" || settings["command"] == "project")
    }

    /// What kalpha has stored of the beam with such frames.
    pub fn stored_beam(&self) -> Option<&serde_json::Value> {
        self.settings_of_line_integrals()?.get("beam")
    }

    /// The angles that kalpha has stored with such frames.
    pub(crate) fn stored_degrees(&self) -> Option<Vec<f64>> {
        serde_json::from_value(self.settings_of_line_integrals()?["degrees"].clone()).ok()
    }

    /// These frames, followed by the frames of `other`, which have the same size.
    pub(crate) fn chain(mut self, other: Self) -> Self {
        let known =
            |array: &Array| self.arrays.iter().position(|own| Arc::ptr_eq(&own.source, &array.source));
        let numbers: Vec<_> = other
            .arrays
            .iter()
            .enumerate()
            .map(|(number, array)| known(array).unwrap_or(self.arrays.len() + number))
            .collect();
        self.places
            .extend(other.places.iter().map(|&place| FramePlace { array: numbers[place.array], ..place }));
        if numbers.iter().any(|&number| number >= self.arrays.len()) {
            self.arrays.extend(other.arrays);
        }
        self
    }

    pub(crate) fn flipped(self, flips: Flips) -> Self {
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

    /// The type that [`Frames::read`] gives: the stored type, or `F32` if that is wider than 32 bits, if the arrays
    /// differ in type, or if the frames are sums.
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

    /// Where the frames are stored, for messages.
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

    /// What is amiss with the frames' files, as far as they have been read.
    pub fn warnings(&self) -> Vec<String> {
        self.arrays.iter().flat_map(|array| array.source.warnings()).collect()
    }
}
