//! Virtual datasets, whose values are mapped from parts of other datasets, their sources.
//!
//! They are read here because the library holds all sources open, and reads any that it cannot open as the fill value.

mod hyperslab;
mod mapping;
mod open;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use self::hyperslab::value_count;
use self::mapping::Mapping;
use super::{Dataset, Reader};
use crate::unwritten::UnwrittenChunks;
use crate::{Dtype, InputFile, Result};

/// How many sources stay open between reads.
const KEPT_OPEN: usize = 4;

pub(super) struct VirtualDataset {
    sources: Vec<SourceName>,
    mappings: Vec<Mapping>,
    /// The sources that were opened last, each with its index in `sources`.
    open_sources: Mutex<VecDeque<(usize, Arc<Dataset>)>>,
    /// How many other virtual datasets led to this one.
    depth: usize,
    /// The shape of a source's chunks, along this dataset's axes.
    pub chunk: Option<Vec<usize>>,
    /// Whether any source has chunks that can only be decoded whole.
    pub is_filtered: bool,
    /// The files of all sources.
    pub files: Vec<InputFile>,
    /// What is amiss with the sources: one warning of each kind.
    pub opening_warnings: Vec<String>,
    unwritten: UnwrittenChunks,
}

/// Where a source is.
struct SourceName {
    file: InputFile,
    dataset: String,
}

impl VirtualDataset {
    /// A warning that says how many values have no source, if any have none.
    pub fn gap_warning(&self, shape: &[usize]) -> Option<String> {
        let covered: f64 = self.mappings.iter().map(|mapping| value_count(&mapping.virtual_axes)).sum();
        let whole: f64 = shape.iter().map(|&length| length as f64).product();
        (covered < whole).then(|| {
            format!(
                "is virtual, and has a gap: {} of its {whole} values have no source, and read as the fill value",
                whole - covered
            )
        })
    }

    /// Whether part of each frame has no source, judged by the first frame of the first mapping.
    pub fn has_gaps(&self, shape: &[usize]) -> bool {
        let first_axis = self.mappings.first().and_then(|mapping| mapping.virtual_axes.first());
        let frame = first_axis.map_or(0, |axis| axis.start);
        let pixels_in_frame = |mapping: &Mapping| {
            let (frames, image_axes) = mapping.virtual_axes.split_first()?;
            let has_frame = frames.count_below(frame) < frames.count_below(frame + 1);
            has_frame.then(|| value_count(image_axes))
        };
        let covered: f64 = self.mappings.iter().filter_map(pixels_in_frame).sum();
        covered < shape.iter().skip(1).map(|&length| length as f64).product()
    }

    /// Makes the sources add their unwritten chunks to another list.
    pub fn report_unwritten_to(&mut self, unwritten: UnwrittenChunks) {
        self.unwritten = unwritten;
        // The sources that are open still have the earlier list.
        self.open_sources = Mutex::default();
    }

    fn open_source(&self, index: usize) -> Result<Arc<Dataset>> {
        let lock = || self.open_sources.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, dataset)) = lock().iter().find(|(known, _)| *known == index) {
            return Ok(dataset.clone());
        }
        let SourceName { file, dataset: name } = &self.sources[index];
        let dataset = Reader::open(file)?.nested_dataset(name, self.depth + 1)?;
        let mut dataset = dataset.ok_or_else(|| file.error(format_args!("has no dataset {name}")))?;
        dataset.report_unwritten_to(self.unwritten.for_source(&format!("{}::{name}", file.name().display())));
        let dataset = Arc::new(dataset);
        let mut open_sources = lock();
        open_sources.truncate(KEPT_OPEN - 1);
        open_sources.push_front((index, dataset.clone()));
        Ok(dataset)
    }

    /// Reads a box as `dtype`. The parts of `out` that no source covers are left as they are.
    pub fn read(&self, start: &[usize], count: &[usize], dtype: Dtype, out: &mut [u8]) -> Result<()> {
        for mapping in self.mappings.iter().filter(|mapping| mapping.overlaps(start, count)) {
            let source = self.open_source(mapping.source)?;
            mapping.read(&source, start, count, dtype, out)?;
        }
        Ok(())
    }
}
