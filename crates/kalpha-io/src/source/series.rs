//! Many files of frames as one array.

use std::ops::Range;
use std::path::PathBuf;

use rayon::prelude::*;

use super::plain::{Paged, Pictures};
use super::settings::Scale;
use super::{Found, RowCost, Source, is_possible, names};
use crate::{Error, Result};

struct Series {
    files: Vec<Source>,
    /// The number of frames before each file.
    firsts: Vec<usize>,
}

/// There is at least one file.
pub(super) fn open(paths: &[PathBuf]) -> Result<Found> {
    names::check_slices_finished(paths)?;
    let open = |path: &PathBuf| match Source::of_file(path, true)? {
        file if file.found.dataset.is_some() => {
            Err(Error::input(path, "is HDF5, so it cannot be one of several files of frames. Give it alone"))
        }
        file => Ok(file),
    };
    let mut files = paths.par_iter().map(open).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    let kind = |file: &Source| (file.shape()[file.shape().len().saturating_sub(2)..].to_vec(), file.dtype());
    let ((image, dtype), mut firsts, mut count) = (kind(&files[0]), Vec::new(), 0usize);
    for file in &files {
        if kind(file) != (image.clone(), dtype)
            || !(2..=3).contains(&file.shape().len())
            || dtype.is_complex()
        {
            let (own, first) =
                (format!("{} of shape {:?}", file.dtype().name(), file.shape()), paths[0].display());
            let problem = format!(
                "has {own}, but frames must be real images like those of {first}, {} of {image:?}. Move it away",
                dtype.name()
            );
            return Err(file.file.error(problem));
        }
        firsts.push(count);
        count = count.saturating_add(if file.shape().len() == 2 { 1 } else { file.shape()[0] });
    }
    let shape = [vec![count], image].concat();
    if !is_possible(shape.iter().map(|&length| length as u64)) {
        return Err(Error::input(
            &paths[0],
            format_args!("and the other files claim the impossible shape {shape:?}"),
        ));
    }
    // Slices of several runs may have been gathered in one folder, each with the range of its own run.
    let scale_of = |file: &Source| file.found.scales.first().copied().unwrap_or(Scale::NONE);
    let frames_of = |file: &Source| if file.shape().len() == 2 { 1 } else { file.shape()[0] };
    let scales = match files.iter().all(|file| scale_of(file) == scale_of(&files[0])) {
        true => files[0].found.scales.clone(),
        false => files.iter().flat_map(|file| std::iter::repeat_n(scale_of(file), frames_of(file))).collect(),
    };
    let settings: Vec<_> = files.iter_mut().map(|file| file.found.settings.take()).collect();
    let is_of_one_run = settings.iter().all(|own| *own == settings[0]);
    let settings = settings.into_iter().next().flatten().filter(|_| is_of_one_run);
    let linked = files.iter().map(|file| file.file.clone()).collect();
    let found = Paged { pictures: Box::new(Series { files, firsts }), shape, is_offset: false }.found(dtype);
    Ok(Found { linked, settings, scales, ..found })
}

impl Pictures for Series {
    fn read(&self, page: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let number = self.firsts.partition_point(|&first| first <= page) - 1;
        let (file, page) = (&self.files[number], page - self.firsts[number]);
        file.read_rows(page..page + 1, rows, file.dtype(), out)
    }

    fn row_cost(&self) -> RowCost {
        self.files.iter().map(Source::row_cost).fold(RowCost::Opening, RowCost::max)
    }
}
