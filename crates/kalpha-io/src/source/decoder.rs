//! What each format provides: what it has found in a file, and a decoder for the values.

use std::ops::Range;

use rayon::prelude::*;
use serde_json::Value;

use super::settings::Scale;
use crate::dtype::with_aligned;
use crate::hdf5::Dataset;
use crate::{Dtype, InputFile, Result};

/// One format's way to give steps along the first axis, in C order and this machine's byte order.
pub(super) trait Decoder: Send + Sync {
    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()>;

    /// Gives `rows` along the second of three axes. Some formats can only decode whole steps.
    fn read_rows(
        &self,
        shape: &[usize],
        steps: Range<usize>,
        rows: Range<usize>,
        out: &mut [u8],
    ) -> Result<()> {
        read_rows_of_steps(self, shape, steps, rows, out)
    }

    fn row_cost(&self) -> RowCost {
        RowCost::Nothing
    }

    fn chunk(&self) -> Option<Vec<usize>> {
        None
    }

    /// Whether a chunk is decoded whole, however little of it is read.
    fn decodes_whole_chunks(&self) -> bool {
        false
    }

    /// What a part that was never written reads as, in a format that can have such parts.
    fn fill(&self) -> Option<f64> {
        None
    }

    /// Whether the file of a chunk is absent or cut short, in a format that keeps its chunks in files of their own.
    fn lacks_chunk_files(&self) -> bool {
        false
    }

    /// What is amiss with the array, as far as it has been read.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// The HDF5 dataset behind the array, if there is one. No other format has attributes.
    fn dataset(&self) -> Option<&Dataset> {
        None
    }
}

/// What it costs to read a few rows of each frame, beyond their bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowCost {
    /// The rows are read where they lie.
    Nothing,
    /// Many files are opened.
    Opening,
    /// Much more than the wanted rows is decoded.
    Decoding,
}

/// Gives `rows` of some steps by decoding each step whole.
pub(super) fn read_rows_of_steps(
    decoder: &(impl Decoder + ?Sized),
    shape: &[usize],
    steps: Range<usize>,
    rows: Range<usize>,
    out: &mut [u8],
) -> Result<()> {
    let row_bytes = out.len() / steps.len() / rows.len();
    out.par_chunks_mut(rows.len() * row_bytes).zip(steps).try_for_each(|(out, step)| {
        with_aligned(shape[1] * row_bytes, |whole| {
            let read = decoder.read(step..step + 1, whole);
            read.map(|()| out.copy_from_slice(&whole[rows.start * row_bytes..rows.end * row_bytes]))
        })
    })
}

/// The array that a format finds in a file.
pub(super) struct Found {
    pub shape: Vec<usize>,
    pub dtype: Dtype,
    /// The array's name within the file.
    pub dataset: Option<String>,
    /// Other files that hold the array's values.
    pub linked: Vec<InputFile>,
    /// How the array was made, if one run of kalpha made it.
    pub settings: Option<Value>,
    /// The scale of the stored numbers: none, one for all, or one for each step along the first axis.
    pub scales: Vec<Scale>,
    pub decoder: Box<dyn Decoder>,
}

impl Found {
    pub fn new(shape: Vec<usize>, dtype: Dtype, decoder: impl Decoder + 'static) -> Self {
        let decoder = Box::new(decoder);
        Self { shape, dtype, dataset: None, linked: Vec::new(), settings: None, scales: Vec::new(), decoder }
    }

    pub fn with_settings(self, settings: Option<Value>) -> Self {
        let scales = settings.iter().map(|settings| Scale::of(settings, self.dtype)).collect();
        Self { settings, scales, ..self }
    }
}
