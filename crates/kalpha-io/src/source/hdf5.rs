//! A dataset of an HDF5 file.

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

use super::{Decoder, Found, RowCost};
use crate::hdf5::{Dataset, Reader};
use crate::{Error, Result};

/// Where Data Exchange and NeXus keep their main array.
const USUAL_PLACES: [&str; 2] = ["/exchange/data", "/entry/data/data"];

pub(super) fn open(path: &Path, name: Option<&str>) -> Result<Found> {
    let file = Reader::open(path)?;
    let dataset = match name {
        Some(name) => file
            .dataset(name)?
            .ok_or_else(|| Error::input(path, format_args!("has no dataset {name}. {}", file.listing()))),
        None => main_dataset(&file, path),
    }?;
    Ok(Found {
        shape: dataset.shape.clone(),
        dtype: dataset.dtype,
        dataset: Some(dataset.name.clone()),
        linked: dataset.files.clone(),
        decoder: Box::new(dataset),
    })
}

fn main_dataset(file: &Reader, path: &Path) -> Result<Dataset> {
    if let Some(usual) = USUAL_PLACES.iter().find_map(|name| file.dataset(name).transpose()) {
        return usual;
    }
    let arrays: Vec<_> = file.dataset_names().into_iter().filter(|name| file.may_be_array(name)).collect();
    let only = if let [name] = &arrays[..] { file.dataset(name)? } else { None };
    only.ok_or_else(|| {
        let (count, listing) = (arrays.len(), file.listing());
        Error::input(
            path,
            format_args!("has {count} arrays. Name one, as {}::/DATASET. {listing}", path.display()),
        )
    })
}

impl Decoder for Dataset {
    fn chunk(&self) -> Option<Vec<usize>> {
        Dataset::chunk(self)
    }

    fn dataset(&self) -> Option<&Dataset> {
        Some(self)
    }

    fn row_cost(&self) -> RowCost {
        // Below these, the waste is small.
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
    let share = dataset.steps_a_task(step_bytes);
    out.par_chunks_mut(share * step_bytes).enumerate().try_for_each(|(task, out)| {
        let (mut start, mut count) = (vec![0; dataset.shape.len()], dataset.shape.clone());
        (start[0], count[0]) = (steps.start + task * share, out.len() / step_bytes);
        if let Some(rows) = &rows {
            (start[1], count[1]) = (rows.start, rows.len());
        }
        dataset.read_box(&start, &count, dataset.dtype, out)
    })
}
