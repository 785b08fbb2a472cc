//! Filtered backprojection, direct or through Fourier space.

use std::f64::consts::TAU;
use std::ops::Range;

use num_complex::{Complex32, Complex64};

use super::coverage::Coverage;
use super::filter::{self, sinc};
use super::{Algorithm, Method, ParallelBeam};
use crate::device::{Device, Footprint};
use crate::fft_lines::fast_length;
use crate::ops::backproject::Backprojector;
use crate::ops::gridding::{Gridding, line_direction};
use crate::ops::row_filter::{self, Domain, RowFilter, View};
use crate::ops::{Dimensions, SHORTEST_ROW, batch_sizes};
use crate::{Array, Result};

/// A reconstruction of arrays on a device. It holds its kernels, tables and scratch, so a run allocates none.
pub struct ReconPlan {
    device: Device,
    beam: ParallelBeam,
    batch: usize,
    filter: RowFilter,
    filtered: Array<f32>,
    summation: Summation,
}

enum Summation {
    Direct(Backprojector),
    Fourier(Box<Gridding>),
}

impl ReconPlan {
    /// Checks the geometry, and compiles and allocates all that a run needs.
    pub fn new(device: &Device, beam: &ParallelBeam, algorithm: Algorithm) -> Result<Self> {
        beam.check()?;
        let footprint = |&batch: &usize| Self::footprint(device, beam, algorithm.method, batch);
        let batch =
            device.first_that_fits(Self::batches(device, beam.rows), footprint, "set a smaller size")?;
        Self::with_batch(device, beam, algorithm, batch)
    }

    /// The batches that are worth trying for `rows` rows, the fastest first.
    pub(crate) fn batches(device: &Device, rows: usize) -> impl Iterator<Item = usize> + Clone {
        let sizes = batch_sizes(device);
        sizes.iter().copied().filter(move |&batch| batch / 2 < rows || Some(&batch) == sizes.last())
    }

    pub(crate) fn footprint(device: &Device, beam: &ParallelBeam, method: Method, batch: usize) -> Footprint {
        let dimensions = dimensions(beam, batch);
        let summation = match method {
            Method::Fbp => Backprojector::footprint(device, dimensions),
            Method::Fourier => Gridding::footprint(device, dimensions),
        };
        let filtered =
            Footprint::on_device(&[filtered_shape(device, dimensions, method).iter().product(), 4]);
        RowFilter::footprint(device, dimensions) + filtered + summation
    }

    /// `beam` must have been checked.
    pub(crate) fn with_batch(
        device: &Device,
        beam: &ParallelBeam,
        algorithm: Algorithm,
        batch: usize,
    ) -> Result<Self> {
        let dimensions = dimensions(beam, batch);
        let filtered = Array::zeros(device, &filtered_shape(device, dimensions, algorithm.method))?;
        let settings = filter_settings(beam, algorithm, dimensions);
        let angles: Vec<_> = settings.views.iter().map(|view| beam.angles[view.source as usize]).collect();
        let summation = match algorithm.method {
            Method::Fbp => Summation::Direct(Backprojector::new(device, dimensions, &angles, beam.center)?),
            Method::Fourier => Summation::Fourier(Box::new(Gridding::new(device, dimensions, &angles)?)),
        };
        let filter = RowFilter::new(device, settings)?;
        Ok(Self { device: device.clone(), beam: beam.clone(), batch, filter, filtered, summation })
    }

    /// Reconstructs line integrals, `[view, row, column]`, into attenuation per voxel, `[z, y, x]`.
    ///
    /// On a GPU this returns once the work has been started. A value that is not finite makes its slice NaN,
    /// and the neighbour that is computed with it.
    pub fn run(&mut self, projections: &Array<f32>, volume: &mut Array<f32>) -> Result<()> {
        projections.check("projections", &self.device, &self.beam.projections_shape())?;
        volume.check("volume", &self.device, &self.beam.volume_shape())?;
        self.run_rows(projections, volume, 0..self.beam.rows)
    }

    pub(crate) fn run_rows(
        &mut self,
        projections: &Array<f32>,
        volume: &mut Array<f32>,
        rows: Range<usize>,
    ) -> Result<()> {
        for first in rows.clone().step_by(self.batch) {
            let batch = first..rows.end.min(first + self.batch);
            self.filter.run(projections, batch.clone(), &mut self.filtered)?;
            match &mut self.summation {
                Summation::Direct(backprojector) => backprojector.run(&self.filtered, volume, batch)?,
                Summation::Fourier(gridding) => gridding.run(&mut self.filtered, volume, batch)?,
            }
        }
        Ok(())
    }
}

/// Twice the detector keeps the filter's convolution from wrapping onto it, and twice the slice keeps the
/// periodic images of a row off the slice's corners, wherever the axis is.
fn dimensions(beam: &ParallelBeam, batch: usize) -> Dimensions {
    let padded = fast_length((2 * beam.columns.max(beam.size)).max(SHORTEST_ROW));
    Dimensions { views: beam.angles.len(), columns: beam.columns, padded, size: beam.size, batch }
}

fn filtered_shape(device: &Device, dimensions: Dimensions, method: Method) -> [usize; 3] {
    let scratch = (method == Method::Fourier).then(|| Gridding::scratch_shape(device, dimensions));
    let output = RowFilter::output_shape(dimensions);
    scratch.filter(|scratch| scratch.iter().product::<usize>() > output.iter().product()).unwrap_or(output)
}

fn filter_settings(
    beam: &ParallelBeam,
    algorithm: Algorithm,
    dimensions: Dimensions,
) -> row_filter::Settings {
    let (length, is_fourier) = (dimensions.padded, algorithm.method == Method::Fourier);
    let factor = |(k, response): (usize, f64)| {
        let frequency = (k as f64 - if 2 * k < length { 0.0 } else { length as f64 }) / length as f64;
        let factor = match algorithm.method {
            Method::Fbp => Complex64::ONE,
            // The Nyquist bin has no mirror image, so it would leak between paired slices.
            Method::Fourier if 2 * k == length => Complex64::ZERO,
            // The squared sinc is the response of the direct method's linear interpolation.
            Method::Fourier => Complex64::from_polar(sinc(frequency).powi(2), TAU * frequency * beam.center),
        } * (response / length as f64);
        Complex32::new(factor.re as f32, factor.im as f32)
    };
    // Gridding counts from a whole voxel, which is half a voxel off the middle of an even slice.
    let off_middle = if is_fourier && beam.size.is_multiple_of(2) { 0.5 } else { 0.0 };
    let view = |(source, (angle, weight)): (u32, (&f64, f64))| View {
        source,
        weight: weight as f32,
        shift: (off_middle * (angle.cos() - angle.sin())) as f32,
    };
    let mut views: Vec<_> =
        (0..).zip(beam.angles.iter().zip(Coverage::of(&beam.angles).weights)).map(view).collect();
    let direction = |view: &View| line_direction(beam.angles[view.source as usize]);
    views.sort_by(|a, b| direction(a).total_cmp(&direction(b)));
    row_filter::Settings {
        dimensions,
        domain: if is_fourier { Domain::Spectra } else { Domain::Rows },
        padding: algorithm.padding,
        response: filter::response(algorithm.filter, length).into_iter().enumerate().map(factor).collect(),
        views,
    }
}
