//! A dataset of an HDF5 file.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::{Decoder, Found, RowCost, settings};
use crate::dtype::with_aligned;
use crate::hdf5::{Dataset, Reader};
use crate::{Error, Result};

/// Where kalpha writes an array.
const OWN_PLACE: &str = "/entry/data/data";
/// Where Data Exchange and NeXus keep their main array.
const USUAL_PLACES: [&str; 2] = ["/exchange/data", OWN_PLACE];

pub(super) fn open(file: &Reader, name: Option<&str>) -> Result<Found> {
    let dataset = match name {
        Some(name) => file
            .dataset(name)?
            .ok_or_else(|| file.input().error(format_args!("has no dataset {name}. {}", file.listing()))),
        None => main_dataset(file),
    }?;
    let may_be_own = dataset.name.trim_matches('/') == OWN_PLACE.trim_matches('/');
    let settings = may_be_own.then(|| settings::parse(&file.text("/entry/process/settings/data")?)).flatten();
    let name = Some(dataset.name.clone());
    let linked = dataset.files.clone();
    let found = Found::new(dataset.shape.clone(), dataset.dtype, dataset);
    Ok(Found { dataset: name, linked, ..found }.with_settings(settings))
}

/// The dataset in one of the usual places, or else the file's only array, or only array of simulated patterns.
fn main_dataset(file: &Reader) -> Result<Dataset> {
    let path = file.path();
    if let Some(usual) = USUAL_PLACES.iter().find_map(|name| file.dataset(name).transpose()) {
        return usual;
    }
    let is_simulated = file.has("/kalpha/settings");
    let is_wanted = |name: &String| file.may_be_array(name) && (!is_simulated || holds_patterns(file, name));
    let arrays: Vec<_> = file.dataset_names().into_iter().filter(is_wanted).collect();
    let only = if let [name] = &arrays[..] { file.dataset(name)? } else { None };
    only.ok_or_else(|| {
        let count = arrays.len();
        let listing = file.listing();
        Error::input(
            path,
            format_args!("has {count} arrays. Name one, as {}::/DATASET. {listing}", path.display()),
        )
    })
}

/// Whether a dataset of a file from `kalpha diffract` holds patterns, and not their truth, a mask or a map of saturation.
fn holds_patterns(file: &Reader, name: &str) -> bool {
    let is_truth =
        ["truth/", "two_theta"].iter().any(|start| name.trim_start_matches('/').starts_with(start));
    // A mask or a map of saturation has one value for all pixels, and so stores none.
    let is_pattern = |dataset: Dataset| dataset.shape.len() >= 2 && !dataset.is_unwritten();
    !is_truth && file.dataset(name).ok().flatten().is_some_and(is_pattern)
}

impl Decoder for Dataset {
    fn chunk(&self) -> Option<Vec<usize>> {
        Dataset::chunk(self)
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(self)
    }

    fn decodes_whole_chunks(&self) -> bool {
        self.is_filtered
    }

    fn fill(&self) -> Option<f64> {
        self.fill_value()
    }

    fn warnings(&self) -> Vec<String> {
        Dataset::warnings(self)
    }

    fn row_cost(&self) -> RowCost {
        // With at most this many rows in a chunk, or this many files, little work is wasted.
        const CHUNK_ROWS: usize = 16;
        const FILES: usize = 8;
        match Dataset::chunk(self).as_deref() {
            Some(&[.., rows, _]) if self.is_filtered && rows > CHUNK_ROWS => RowCost::Decoding,
            _ if self.files.len() > FILES => RowCost::Opening,
            _ => RowCost::Nothing,
        }
    }

    fn read(&self, steps: Range<usize>, out: &mut [u8]) -> Result<()> {
        read_part(self, steps, None, out)
    }

    fn read_rows(&self, _: &[usize], steps: Range<usize>, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        read_part(self, steps, Some(rows), out)
    }
}

fn read_part(
    dataset: &Dataset,
    steps: Range<usize>,
    rows: Option<Range<usize>>,
    out: &mut [u8],
) -> Result<()> {
    let step_bytes = out.len() / steps.len();
    let steps_a_task = dataset.steps_a_task(step_bytes);
    out.par_chunks_mut(steps_a_task * step_bytes).enumerate().try_for_each(|(task, out)| {
        let mut start = vec![0; dataset.shape.len()];
        let mut count = dataset.shape.clone();
        start[0] = steps.start + task * steps_a_task;
        count[0] = out.len() / step_bytes;
        if let Some(rows) = &rows {
            start[1] = rows.start;
            count[1] = rows.len();
        }
        read_in_bands(dataset, &start, &count, out)
    })
}

/// Reads a box. Where compressed chunks hold many frames and few rows, as sinograms do, threads share the rows.
fn read_in_bands(dataset: &Dataset, start: &[usize], count: &[usize], out: &mut [u8]) -> Result<()> {
    let band = match Dataset::chunk(dataset).as_deref() {
        Some(&[frames, rows, _]) if frames > 1 && dataset.is_filtered && rows < count[1] => rows,
        _ => return dataset.read_box(start, count, dataset.dtype, out),
    };
    let line_bytes = count[2] * dataset.dtype.size();
    let end = start[1] + count[1];
    let out = Mutex::new(out);
    (start[1] / band..end.div_ceil(band)).into_par_iter().try_for_each(|number| {
        let rows = (number * band).max(start[1])..((number + 1) * band).min(end);
        with_aligned(count[0] * rows.len() * line_bytes, |values| {
            let own_start = [start[0], rows.start, start[2]];
            dataset.read_box(&own_start, &[count[0], rows.len(), count[2]], dataset.dtype, values)?;
            let mut out = out.lock().unwrap_or_else(PoisonError::into_inner);
            for (frame, lines) in
                out.chunks_mut(count[1] * line_bytes).zip(values.chunks(rows.len() * line_bytes))
            {
                frame[(rows.start - start[1]) * line_bytes..][..lines.len()].copy_from_slice(lines);
            }
            Ok(())
        })
    })
}
