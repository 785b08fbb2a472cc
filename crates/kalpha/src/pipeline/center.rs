//! Choosing and reading the rows in which the centre is searched for.

use std::ops::Range;

use kalpha_io::scan::Reference;
use rayon::prelude::*;

use super::binning::widened;
use super::correction::Correction;
use super::reader::Reader;
use super::request::Request;
use super::source::{RawSlab, with_beam};
use super::{ReconOptions, tilt};
use crate::array::zeroed_vec;
use crate::center::{Sinograms, estimate};
use crate::device::Footprint;
use crate::ops::tilt::Tilt;
use crate::{Array, BeamOptions, Center, Data, Device, Estimate, Result, Scan};

const MOST_ROWS: usize = 7;
/// A row's contrast is that between this many parts of it.
const PARTS: usize = 48;
/// A row is used with these shares of the best row's beam and contrast.
const LEAST_BEAM: f32 = 0.2;
const LEAST_CONTRAST: f32 = 0.4;

/// Finds the detector column of the rotation axis, by several methods in several rows that hold the sample. It is an
/// error if there is nothing to go by. Of the `options`, the beam, the tilt and the scratch folder count.
///
/// The work is done on the host's threads of `device`, so the answer is the same with every GPU.
pub fn find_center(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<Center> {
    Request::new(scan, &ReconOptions::default().beam(options.beam).tilt(options.tilt))?;
    let tilt = options.finds_tilt.then(|| tilt::find(scan, options, device)).transpose()?;
    let search = device
        .cpu()
        .pool
        .install(|| Search::new(scan, tilt.as_ref().map_or(options.tilt, |found| found.angle)))?;
    let mut reader = Reader::new(scan);
    reader.hold(
        search.rows().collect(),
        device,
        Footprint::default(),
        options.scratch.as_deref(),
        &mut || Ok(()),
    )?;
    let found = search.run(&reader, &options.beam, device)?;
    let (tilt_uncertainty, about_tilt) = tilt.map(|found| (found.uncertainty, found.warning)).unzip();
    let warnings = [scan.warnings.clone(), Vec::from_iter(about_tilt.flatten()), found.warnings].concat();
    Ok(Center { tilt_uncertainty, warnings, ..found })
}

/// Those with beam that are within `margin` of some `rows` with the sample.
pub(super) fn lit_rows(reader: &Reader, rows: &[usize], margin: usize) -> Result<Range<usize>> {
    with_beam(reader, rows[0]..rows[rows.len() - 1] + 1, margin)
}

/// Of each row, in a few views.
pub(super) fn contrasts(scan: &Scan) -> Result<Vec<f32>> {
    let [views, rows, columns] = scan.shape();
    if rows == 1 {
        return Ok(vec![1.0]);
    }
    let width = columns.div_ceil(PARTS);
    let mean = |part: &[f32]| {
        let finite = part.iter().filter(|value| value.is_finite());
        finite.clone().sum::<f32>() / finite.count() as f32
    };
    let coarse = |frames: &kalpha_io::Frames, frame: usize| {
        Result::Ok(
            frames
                .floats(frame, 0..rows)?
                .chunks(columns)
                .flat_map(|line| line.chunks(width).map(mean))
                .collect::<Vec<_>>(),
        )
    };
    let parts = columns.div_ceil(width);
    // One frame may be blank or lit, so this takes the better of two.
    let level = |reference: &Option<Reference>, better: fn(f32, f32) -> f32, lacking: f32| match reference {
        Some(Reference::Frames(frames)) => {
            let (one, other) = rayon::join(
                || coarse(frames, frames.shape()[0] / 3),
                || coarse(frames, frames.shape()[0] - 1),
            );
            Result::Ok(one?.into_iter().zip(other?).map(|(one, other)| better(one, other)).collect())
        }
        &Some(Reference::Constant(value)) => Ok(vec![value as f32; rows * parts]),
        None => Ok(vec![lacking; rows * parts]),
    };
    let read_views = || {
        [1, 3, 5]
            .into_par_iter()
            .map(|sixths| coarse(&scan.views, views * sixths / 6))
            .collect::<Result<Vec<_>>>()
    };
    let (views, (flat, dark)) = rayon::join(read_views, || {
        rayon::join(|| level(&scan.flats, f32::max, 1.0), || level(&scan.darks, f32::min, 0.0))
    });
    let (views, flat, dark): (_, Vec<f32>, Vec<f32>) = (views?, flat?, dark?);
    let beam = |at: usize| if scan.flats.is_some() { flat[at] - dark[at] } else { 1.0 };
    let least_beam = LEAST_BEAM * (0..rows * parts).map(beam).fold(0.0, f32::max);
    let contrast = |row: usize| {
        let lit = (row * parts..(row + 1) * parts).filter(|&at| beam(at) > least_beam);
        let in_view = |view: &Vec<f32>| {
            let values = lit.clone().map(|at| {
                if scan.data == Data::Attenuation {
                    view[at]
                } else {
                    ((view[at] - dark[at]) / beam(at)).ln()
                }
            });
            let values: Vec<_> = values.filter(|value| value.is_finite()).collect();
            let middle = mean(&values);
            (values.iter().map(|value| (value - middle).powi(2)).sum::<f32>() / parts as f32).sqrt()
        };
        views.iter().map(in_view).sum::<f32>()
    };
    Ok((0..rows).map(contrast).collect())
}

/// Evenly spread over those with contrast. They do not depend on the rows that are reconstructed.
pub(super) fn rows_with_sample(scan: &Scan) -> Result<Vec<usize>> {
    let (contrasts, rows) = (contrasts(scan)?, scan.shape()[1]);
    let least = LEAST_CONTRAST * contrasts.iter().copied().fold(0.0, f32::max);
    let good: Vec<_> = (0..rows).filter(|&row| contrasts[row] >= least).collect();
    let count = good.len().min(MOST_ROWS);
    Ok(if good.is_empty() {
        vec![rows / 2]
    } else {
        (0..count).map(|place| good[(2 * place + 1) * good.len() / (2 * count)]).collect()
    })
}

/// The rows in which the centre is searched for. With a tilt, each is taken across the frames at right angles to the axis.
pub(super) struct Search {
    rows: Vec<usize>,
    /// About the middle of the frames.
    tilt: Tilt,
    reach: usize,
    height: usize,
}

impl Search {
    pub fn new(scan: &Scan, angle: f64) -> Result<Self> {
        let ([_, height, columns], rows) = (scan.shape(), rows_with_sample(scan)?);
        let tilt = Tilt { angle, pivot: [height, columns].map(|side| (side - 1) as f64 / 2.0) };
        let reach = if angle == 0.0 { 0 } else { tilt.reach([height, columns]) };
        // Each tilted row costs many.
        let rows = if reach > 0 && rows.len() == MOST_ROWS {
            rows.into_iter().skip(1).step_by(2).collect()
        } else {
            rows
        };
        Ok(Self { rows, tilt, reach, height })
    }

    /// All that are read.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().flat_map(|&row| widened(&(row..row + 1), self.reach, &(0..self.height)))
    }

    pub fn run(&self, reader: &Reader, beam: &BeamOptions, device: &Device) -> Result<Center> {
        let (scan, host, [views, _, columns]) = (reader.scan, device.host()?, reader.scan.shape());
        let request = Request::new(scan, &ReconOptions::default().beam(*beam))?;
        let needed =
            |_: &()| Footprint::on_host(&[self.rows.len() * (1 + self.reach.min(2)) + 3, views, columns, 4]);
        host.first_that_fits([()], needed, "give --center")?;
        let lit = host.cpu().pool.install(|| lit_rows(reader, &self.rows, self.reach))?;
        let sinogram = |&row: &usize| {
            let (mut slab, mut attenuation) =
                (RawSlab::new(scan, &host, 1)?, Array::zeros(&host, &[views, 1, columns])?);
            let (mut correction, mut sums) =
                (Correction::new(&host, &request, 1)?, zeroed_vec::<f32>(views * columns)?);
            for source in widened(&(row..row + 1), self.reach, &lit) {
                let taps = self.taps([row, source], &lit, columns);
                if !taps.is_empty() {
                    slab.read(reader, source..source + 1, 0)?;
                    correction.run(&slab, &mut attenuation, (&(0..0), &mut Default::default()))?;
                    let lines = sums.par_chunks_mut(columns).zip(attenuation.host()?.par_chunks(columns));
                    lines.for_each(|(sums, line)| {
                        taps.iter().for_each(|&(to, from, weight)| sums[to] += weight * line[from])
                    });
                }
            }
            Result::Ok((row, sums))
        };
        let found = host.cpu().pool.install(|| {
            // A row that cannot be read matters only if it is reconstructed, or if no other can be.
            let read: Vec<_> = self.rows.par_iter().map(sinogram).collect();
            let rows = if read.iter().any(Result::is_ok) {
                read.into_iter().flatten().collect()
            } else {
                read.into_iter().collect::<Result<_>>()?
            };
            estimate(Sinograms { rows, angles: scan.angles().to_vec(), columns, fan: beam.fan() }, &host)
        })?;
        let (middle, tilt) = (self.tilt.pivot[1], self.tilt.angle);
        let unturned = |column: f64| (100.0 * (middle + (column - middle) / tilt.cos())).round() / 100.0;
        let estimates =
            found.estimates.iter().map(|&of| Estimate { center: unturned(of.center), ..of }).collect();
        Ok(Center { center: unturned(found.center), tilt, estimates, ..found })
    }

    /// What the columns of a turned row take from one raw row, by linear interpolation: to, from and how much.
    fn taps(
        &self,
        [row, source]: [usize; 2],
        lit: &Range<usize>,
        columns: usize,
    ) -> Vec<(usize, usize, f32)> {
        let ((sin, cos), [middle_row, middle]) = (self.tilt.angle.sin_cos(), self.tilt.pivot);
        let of_column = |column: usize| {
            let (height, off) = (row as f64 - middle_row, column as f64 - middle);
            let down = (middle_row - off * sin + height * cos).clamp(lit.start as f64, (lit.end - 1) as f64);
            let along = (middle + off * cos + height * sin).clamp(0.0, (columns - 1) as f64);
            let share = 1.0 - (down - source as f64).abs();
            [(0, 1.0 - along.fract()), (1, along.fract())]
                .map(|(next, weight)| (column, along as usize + next, (share * weight) as f32))
        };
        (0..columns).flat_map(of_column).filter(|&(_, _, weight)| weight > 0.0).collect()
    }
}
