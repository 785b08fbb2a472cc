//! Comparing slices with the phantom that they should show.

use std::path::Path;

use kalpha::{ArrayFile, Simulation};

use crate::failure::{Failure, Result};

/// What the slice was made from.
#[derive(Clone, Copy, PartialEq)]
pub enum Projections {
    Exact,
    Noisy,
}

pub fn read_slice(folder: &Path, row: usize) -> Result<Vec<f32>> {
    let file = ArrayFile::open(folder.join(format!("slice_{row:05}.tif")))?;
    let mut slice = vec![0.0; file.shape().iter().product()];
    file.read(0..file.shape()[0], &mut slice)?;
    Ok(slice)
}

/// The relative L2 distance of some values from those that were expected.
pub fn distance<T: Copy + Into<f64>>(got: &[T], expected: &[T]) -> f64 {
    let squares: f64 =
        got.iter().zip(expected).map(|(&got, &expected)| (got.into() - expected.into()).powi(2)).sum();
    (squares / expected.iter().map(|&expected| expected.into().powi(2)).sum::<f64>()).sqrt()
}

/// The relative L2 distance between the block means of a slice and of the phantom, if it is small enough.
pub fn compare(simulation: &Simulation, row: usize, slice: &[f32], projections: Projections) -> Result<f64> {
    let size = simulation.geometry().volume_shape()[1];
    // Averaging over blocks takes out the blur of edges that any sampling has, and over larger ones the noise.
    let block = if projections == Projections::Noisy { (size / 24).max(16) } else { 16 };
    let blocks = |slice: &[f32]| {
        let mut sums = vec![0.0; size.div_ceil(block).pow(2)];
        for (at, &value) in slice.iter().enumerate() {
            sums[at / size / block * size.div_ceil(block) + at % size / block] += f64::from(value);
        }
        sums
    };
    let error = distance(&blocks(slice), &blocks(&simulation.slice(row)?));
    // Edges, where the error lies, are a larger part of a smaller slice.
    let bound = 0.005 * (2048.0 / size as f64).sqrt().max(1.0);
    if error <= bound {
        return Ok(error);
    }
    Err(Failure::new(format!(
        "slice {row} is {:.2}% from the phantom, and may be at most {:.2}%. Try another --device, and report this",
        100.0 * error,
        100.0 * bound
    )))
}
