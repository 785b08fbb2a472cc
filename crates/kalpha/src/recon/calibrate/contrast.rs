//! Finding the raw rows that hold the sample, by their contrast in a few views.

use kalpha_io::Frames;
use kalpha_io::scan::Reference;
use rayon::prelude::*;

use crate::rank::finite_mean;
use crate::{Data, Result, Scan};

/// The most rows in which the centre is searched for.
pub(super) const MOST_ROWS: usize = 7;
/// A row's contrast is that between this many parts of it.
const PARTS: usize = 48;
/// A part counts if it has this share of the brightest part's beam.
const LEAST_BEAM: f32 = 0.2;
/// A row holds the sample if it has this share of the best row's contrast.
const LEAST_CONTRAST: f32 = 0.4;

/// A few raw rows, evenly spread over those that hold the sample. They do not depend on the rows that are reconstructed.
pub(in crate::recon) fn rows_with_sample(scan: &Scan) -> Result<Vec<usize>> {
    all_rows_with_sample(scan).map(|rows| spread(&rows))
}

/// All raw rows that hold the sample, in rising order. Without any contrast, that is the middle row.
pub(super) fn all_rows_with_sample(scan: &Scan) -> Result<Vec<usize>> {
    let contrasts = contrasts(scan)?;
    let least = LEAST_CONTRAST * contrasts.iter().copied().fold(0.0, f32::max);
    let rows: Vec<_> = (0..contrasts.len()).filter(|&row| contrasts[row] >= least).collect();
    Ok(if rows.is_empty() { vec![contrasts.len() / 2] } else { rows })
}

/// Up to [`MOST_ROWS`] of some rows, evenly spread.
pub(super) fn spread(rows: &[usize]) -> Vec<usize> {
    crate::checks::spread(rows, MOST_ROWS)
}

/// For each raw row, the standard deviation of the attenuation among its parts, summed over three views.
pub(in crate::recon) fn contrasts(scan: &Scan) -> Result<Vec<f32>> {
    let [view_count, rows, columns] = scan.shape();
    if rows == 1 {
        return Ok(vec![1.0]);
    }
    let parts = columns.div_ceil(columns.div_ceil(PARTS));
    let read_views = || coarse_frames(&scan.views, &[1, 3, 5].map(|sixths| view_count * sixths / 6));
    let read_flat = || coarse_reference(&scan.flats, f32::max, 1.0, rows * parts);
    let read_dark = || coarse_reference(&scan.darks, f32::min, 0.0, rows * parts);
    let (views, (flat, dark)) = rayon::join(read_views, || rayon::join(read_flat, read_dark));
    let views = views?;
    let flat = flat?;
    let dark = dark?;

    let beam = |part: usize| if scan.flats.is_some() { flat[part] - dark[part] } else { 1.0 };
    let least_beam = LEAST_BEAM * (0..rows * parts).map(beam).fold(0.0, f32::max);
    let logarithm = |view: &[f32], part: usize| match scan.data {
        Data::Attenuation => view[part],
        _ => ((view[part] - dark[part]) / beam(part)).ln(),
    };
    let contrast = |row: usize, view: &[f32]| {
        let lit = (row * parts..(row + 1) * parts).filter(|&part| beam(part) > least_beam);
        let values: Vec<_> =
            lit.map(|part| logarithm(view, part)).filter(|value| value.is_finite()).collect();
        let mean = finite_mean(&values);
        (values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / parts as f32).sqrt()
    };
    Ok((0..rows).map(|row| views.iter().map(|view| contrast(row, view)).sum()).collect())
}

/// The `wanted` frames, each as the means of the parts of its rows.
fn coarse_frames(frames: &Frames, wanted: &[usize]) -> Result<Vec<Vec<f32>>> {
    let [_, rows, columns] = frames.shape();
    let width = columns.div_ceil(PARTS);
    let means =
        |frame: Vec<f32>| frame.chunks(columns).flat_map(|row| row.chunks(width).map(finite_mean)).collect();
    Ok(frames.scattered(wanted, &Vec::from_iter(0..rows))?.into_par_iter().map(means).collect())
}

/// The flat or the dark in all `parts` of a frame. One frame may be blank or lit, so this takes the `better` of two.
fn coarse_reference(
    reference: &Option<Reference>,
    better: fn(f32, f32) -> f32,
    if_absent: f32,
    parts: usize,
) -> Result<Vec<f32>> {
    match reference {
        Some(Reference::Frames(frames)) => {
            let count = frames.shape()[0];
            let both = coarse_frames(frames, &[count / 3, count - 1])?;
            Ok(both[0].iter().zip(&both[1]).map(|(&one, &other)| better(one, other)).collect())
        }
        Some(Reference::Constant(value)) => Ok(vec![*value as f32; parts]),
        None => Ok(vec![if_absent; parts]),
    }
}
