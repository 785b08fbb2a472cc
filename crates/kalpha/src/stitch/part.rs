//! One of the volumes that are joined.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;

use kalpha_io::ValueUnits;

use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::{ArrayFile, Device};

/// The slices of one part that the interpolation along z needs at once.
const HELD_SLICES: usize = 4;

pub(super) struct Part {
    pub file: ArrayFile,
    /// `[z, y, x]`.
    pub shape: [usize; 3],
}

impl Part {
    pub fn open(path: &Path) -> Result<Self> {
        let file = ArrayFile::open(path)?;
        match *file.shape() {
            [depth, height, width] if !file.shape().contains(&0) && !file.0.dtype().is_complex() => {
                Ok(Self { file, shape: [depth, height, width] })
            }
            _ => Err(error!(Input, "{file:?} is no volume. Give a real array of three axes")),
        }
    }

    /// One of the settings that kalpha has stored with it. It is null for a volume of another program's.
    pub fn setting(&self, key: &str) -> serde_json::Value {
        self.file.0.settings().map(|settings| settings[key].clone()).unwrap_or_default()
    }

    /// The memory that a reader takes which reads so many slices `at_once`.
    pub fn footprint(&self, at_once: usize, device: &Device) -> Footprint {
        self.file.reading_footprint(at_once, device)
            + Footprint::on_host(&[2 * at_once + HELD_SLICES, self.shape[1], self.shape[2], 4])
    }

    pub fn reader(&self, at_once: usize) -> SliceReader<'_> {
        SliceReader { part: self, at_once, first: 0, slices: VecDeque::new() }
    }
}

/// Gives the slices of a part in rising order, and reads each once. It works on the current thread pool.
pub(super) struct SliceReader<'a> {
    part: &'a Part,
    at_once: usize,
    /// The number of the first slice that is held.
    first: usize,
    slices: VecDeque<Vec<f32>>,
}

impl SliceReader<'_> {
    /// Makes some slices ready for [`SliceReader::slice`], and drops those before them.
    pub fn hold(&mut self, wanted: Range<usize>) -> Result<()> {
        let [depth, height, width] = self.part.shape;
        self.slices.drain(..(wanted.start - self.first).min(self.slices.len()));
        self.first = wanted.start;
        while self.first + self.slices.len() < wanted.end {
            let start = self.first + self.slices.len();
            // Reads end where the chunks of a file do.
            let end = (start + 1).next_multiple_of(self.at_once).min(depth);
            let mut values = zeroed_vec((end - start) * height * width)?;
            self.part.file.read_values(start..end, ValueUnits::AsMade, &mut values)?;
            self.slices.extend(values.chunks(height * width).map(<[f32]>::to_vec));
        }
        Ok(())
    }

    pub fn slice(&self, number: usize) -> &[f32] {
        &self.slices[number - self.first]
    }
}
