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
use crate::error::error;
use crate::ops::tilt::Tilt;
use crate::{Array, BeamOptions, Center, Data, Device, Estimate, Result, Scan};

const MOST_ROWS: usize = 7;
/// A row's contrast is that between this many parts of it.
const PARTS: usize = 48;
/// A row is used with these shares of the best row's beam and contrast.
const LEAST_BEAM: f32 = 0.2;
const LEAST_CONTRAST: f32 = 0.4;
/// In a cone, this share of the rows is near enough to the orbit's plane to be a fan.
const LEVEL_SHARE: usize = 50;

/// Finds the detector column of the rotation axis, by several methods in several rows that hold the sample. It is an
/// error if there is nothing to go by. Of the `options`, the beam, the tilt and the scratch folder count.
///
/// The work is done on the host's threads of `device`, so the answer is the same with every GPU.
pub fn find_center(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<Center> {
    Request::new(scan, &ReconOptions::default().beam(options.beam).tilt(options.tilt))?;
    if !scan.vectors.is_empty() {
        return Err(error!(
            Argument,
            "--vectors place the detector themselves, so there is no centre to find"
        ));
    }
    let tilt = options.finds_tilt.then(|| tilt::find(scan, options, device)).transpose()?;
    let search = device.cpu().pool.install(|| {
        Search::new(scan, &options.beam, tilt.as_ref().map_or(options.tilt, |found| found.angle))
    })?;
    let mut reader = Reader::new(scan);
    reader.hold(
        search.rows().collect(),
        device,
        Footprint::default(),
        options.scratch.as_deref(),
        &mut || Ok(()),
    )?;
    let found = search.run(&reader, &options.beam, device)?;
    scan.check_unchanged()?;
    let (tilt_uncertainty, about_tilt) = tilt.map(|found| (found.uncertainty, found.warning)).unzip();
    let warnings = [
        scan.warnings.clone(),
        scan.reading_warnings(),
        Vec::from_iter(about_tilt.flatten()),
        found.warnings,
    ]
    .concat();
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
    let coarse = |frames: &kalpha_io::Frames, wanted: &[usize]| {
        let means = |frame: Vec<f32>| {
            frame.chunks(columns).flat_map(|line| line.chunks(width).map(mean)).collect::<Vec<_>>()
        };
        Result::Ok(frames.whole_frames(wanted)?.into_par_iter().map(means).collect::<Vec<_>>())
    };
    let parts = columns.div_ceil(width);
    // One frame may be blank or lit, so this takes the better of two.
    let level = |reference: &Option<Reference>, better: fn(f32, f32) -> f32, lacking: f32| match reference {
        Some(Reference::Frames(frames)) => {
            let both = coarse(frames, &[frames.shape()[0] / 3, frames.shape()[0] - 1])?;
            Result::Ok(both[0].iter().zip(&both[1]).map(|(&one, &other)| better(one, other)).collect())
        }
        &Some(Reference::Constant(value)) => Ok(vec![value as f32; rows * parts]),
        None => Ok(vec![lacking; rows * parts]),
    };
    let read_views = || coarse(&scan.views, &[1, 3, 5].map(|sixths| views * sixths / 6));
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
    all_rows_with_sample(scan).map(|rows| spread(&rows))
}

fn all_rows_with_sample(scan: &Scan) -> Result<Vec<usize>> {
    let (contrasts, rows) = (contrasts(scan)?, scan.shape()[1]);
    let least = LEAST_CONTRAST * contrasts.iter().copied().fold(0.0, f32::max);
    let good: Vec<_> = (0..rows).filter(|&row| contrasts[row] >= least).collect();
    Ok(if good.is_empty() { vec![rows / 2] } else { good })
}

fn spread(rows: &[usize]) -> Vec<usize> {
    let count = rows.len().min(MOST_ROWS);
    (0..count).map(|place| rows[(2 * place + 1) * rows.len() / (2 * count)]).collect()
}

/// The rows in which the centre is searched for. With a tilt, each is taken across the frames at right angles to the axis.
pub(super) struct Search {
    rows: Vec<usize>,
    /// About the middle of the frames.
    tilt: Tilt,
    reach: usize,
    height: usize,
    /// In laminography only the sum of all rows is a sinogram.
    is_summed: bool,
    warning: Option<&'static str>,
}

impl Search {
    pub fn new(scan: &Scan, beam: &BeamOptions, angle: f64) -> Result<Self> {
        let ([_, height, columns], mut rows, is_summed) =
            (scan.shape(), all_rows_with_sample(scan)?, beam.lamino != 0.0);
        let mut warning = (beam.slants[1] != 0.0).then_some(
            "the search for the centre ignores --detector-yaw. Check it with kalpha center --sweep",
        );
        if is_summed && angle != 0.0 {
            return Err(error!(
                Argument,
                "in laminography with a tilt, the centre cannot be found. Give --center, from kalpha center --sweep"
            ));
        } else if is_summed {
            let is_cut_off = rows[0] < height.div_ceil(LEVEL_SHARE)
                || rows[rows.len() - 1] >= height - height.div_ceil(LEVEL_SHARE);
            warning = warning.or(is_cut_off.then_some("the sample reaches the detector's top or bottom, so in laminography the centre that was found may be off. Check it with kalpha center --sweep"));
            rows = lit_rows(&Reader::new(scan), &rows, height)?.collect();
        } else if beam.is_volumetric() {
            let level = beam.center_row.unwrap_or((height - 1) as f64 / 2.0);
            rows.sort_by(|one, other| (*one as f64 - level).abs().total_cmp(&(*other as f64 - level).abs()));
            rows.truncate(MOST_ROWS.max(height / LEVEL_SHARE));
            rows.sort_unstable();
        }
        let rows = if is_summed { rows } else { spread(&rows) };
        let tilt = Tilt { angle, pivot: [height, columns].map(|side| (side - 1) as f64 / 2.0) };
        let reach = if angle == 0.0 { 0 } else { tilt.reach([height, columns]) };
        // Each tilted row costs many.
        let rows = if reach > 0 && rows.len() == MOST_ROWS {
            rows.into_iter().skip(1).step_by(2).collect()
        } else {
            rows
        };
        Ok(Self { rows, tilt, reach, height, is_summed, warning })
    }

    /// All that are read.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().flat_map(|&row| widened(&(row..row + 1), self.reach, &(0..self.height)))
    }

    pub fn run(&self, reader: &Reader, beam: &BeamOptions, device: &Device) -> Result<Center> {
        let (scan, host, [views, _, columns]) = (reader.scan, device.host()?, reader.scan.shape());
        let request = Request::new(scan, &ReconOptions::default().beam(*beam))?;
        let needed = |_: &()| {
            Footprint::on_host(&[
                self.rows.len().min(3 * MOST_ROWS) * (1 + self.reach.min(2)) + 3,
                views,
                columns,
                4,
            ])
        };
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
            let add = |sum: Result<(usize, Vec<f32>)>, next: Result<(usize, Vec<f32>)>| {
                let ((row, mut sum), (_, next)) = (sum?, next?);
                sum.iter_mut().zip(next).for_each(|(sum, next)| *sum += next);
                Ok((row, sum))
            };
            let runs = self.rows.par_chunks(self.rows.len().div_ceil(MOST_ROWS));
            let mut read: Vec<_> = runs.filter_map(|rows| rows.iter().map(sinogram).reduce(add)).collect();
            if self.is_summed {
                let mean = |(_, sum): (_, Vec<f32>)| {
                    (self.height / 2, sum.iter().map(|sum| sum / self.rows.len() as f32).collect())
                };
                read = Vec::from_iter(read.into_iter().reduce(add).map(|sum| sum.map(mean)));
            }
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
        let warnings = found.warnings.into_iter().chain(self.warning.map(String::from)).collect();
        Ok(Center { center: unturned(found.center), tilt, estimates, warnings, ..found })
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
