//! Many files of frames as one array.

use std::ops::Range;
use std::path::{Path, PathBuf};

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

/// Opens one or more files of frames as one array, `[frame, row, column]`.
pub(super) fn open(paths: &[PathBuf]) -> Result<Found> {
    names::check_slices_finished(paths)?;
    let open = |path: &PathBuf| match Source::of_file(path, true)? {
        file if file.found.decoder.dataset().is_some() => Err(Error::input(
            path,
            "is HDF5, so it cannot be one of several files of frames. Give it alone, or name the dataset of all, as in 'part_*.h5::/DATASET'",
        )),
        file => Ok(file),
    };
    let mut files = paths.par_iter().map(open).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    check_alike(&files, &paths[0])?;
    let dtype = files[0].dtype();
    let mut firsts = Vec::new();
    let mut count = 0usize;
    for file in &files {
        firsts.push(count);
        count = count.saturating_add(frame_count(file));
    }
    let shape = [&[count], image_shape(&files[0])].concat();
    if !is_possible(shape.iter().map(|&length| length as u64)) {
        return Err(Error::input(
            &paths[0],
            format_args!("and the other files claim the impossible shape {shape:?}"),
        ));
    }
    let scales = scales_of(&files);
    let settings: Vec<_> = files.iter_mut().map(|file| file.found.settings.take()).collect();
    let is_of_one_run = settings.iter().all(|own| *own == settings[0]);
    let settings = settings.into_iter().next().flatten().filter(|_| is_of_one_run);
    let linked = files.iter().map(|file| file.file.clone()).collect();
    let found = Paged { pictures: Box::new(Series { files, firsts }), shape, is_offset: false }.found(dtype);
    Ok(Found { linked, settings, scales, ..found })
}

fn image_shape(file: &Source) -> &[usize] {
    &file.shape()[file.shape().len().saturating_sub(2)..]
}

fn frame_count(file: &Source) -> usize {
    if file.shape().len() == 2 { 1 } else { file.shape()[0] }
}

/// Refuses any file whose frames are not real images of the first file's size and type.
fn check_alike(files: &[Source], first_path: &Path) -> Result<()> {
    let image = image_shape(&files[0]);
    let dtype = files[0].dtype();
    for file in files {
        let is_like_first = image_shape(file) == image && file.dtype() == dtype;
        if !is_like_first || !(2..=3).contains(&file.shape().len()) || dtype.is_complex() {
            let own = format!("{} of shape {:?}", file.dtype().name(), file.shape());
            let first = first_path.display();
            let problem = format!(
                "has {own}, but frames must be real images like those of {first}, {} of {image:?}. Move it away",
                dtype.name()
            );
            return Err(file.file.error(problem));
        }
    }
    Ok(())
}

/// The scale that all files share, or else one for each frame. Slices of several runs may have been gathered in one
/// folder, each with the range of its own run.
fn scales_of(files: &[Source]) -> Vec<Scale> {
    let scale_of = |file: &Source| file.found.scales.first().copied().unwrap_or(Scale::NONE);
    if files.iter().all(|file| scale_of(file) == scale_of(&files[0])) {
        return files[0].found.scales.clone();
    }
    files.iter().flat_map(|file| std::iter::repeat_n(scale_of(file), frame_count(file))).collect()
}

impl Pictures for Series {
    fn read(&self, page: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let number = self.firsts.partition_point(|&first| first <= page) - 1;
        let file = &self.files[number];
        let page = page - self.firsts[number];
        file.read_rows(page..page + 1, rows, file.dtype(), out)
    }

    fn row_cost(&self) -> RowCost {
        self.files.iter().map(Source::row_cost).fold(RowCost::Opening, RowCost::max)
    }
}
