//! Choosing and reading the sinograms in which the centre is searched for.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::contrast::{MOST_ROWS, all_rows_with_sample, spread};
use super::helix::center_of_helix;
use super::matching::{Purpose, match_projections};
use crate::array::zeroed_vec;
use crate::center::{Sinograms, estimate, estimate_with_yaw};
use crate::checks::Examination;
use crate::device::Footprint;
use crate::ops::tilt::Tilt;
use crate::recon::ReconOptions;
use crate::recon::correct::SlabCorrector;
use crate::recon::read::{FrameReader, RawSlab, rows_with_beam};
use crate::recon::setup::{Setup, widened};
use crate::{Array, BeamOptions, Center, Device, Estimate, Result};

/// In a cone, one row in this many is near enough to the orbit's plane to be a fan.
const LEVEL_SHARE: usize = 50;

/// With a tilt, each row of the search is taken across the frames at right angles to the axis. With shifts, it is taken from
/// where each view has it.
pub(in crate::recon) struct CenterSearch {
    /// The raw rows of the sinograms, in order.
    rows: Vec<usize>,
    beam: BeamOptions,
    /// The tilt, about the middle of the frames.
    tilt: Tilt,
    /// The raw rows on each side that a tilted or shifted row crosses.
    halo: usize,
    /// The raw rows of a frame.
    height: usize,
    /// In laminography only the sum of all rows is a sinogram.
    is_summed: bool,
    /// The setup, if the centre must be found by projection matching. That is so in laminography if no sum of rows is a sinogram.
    to_match: Option<Setup>,
    /// What the checks have found, which may put any centre in doubt.
    examination: Arc<Examination>,
}

/// A raw row's number, and its attenuation as `[view, column]`.
type Sinogram = (usize, Vec<f32>);

/// One term of the linear interpolation of a tilted row.
struct Tap {
    /// The column of the tilted row that the term is added to.
    to: usize,
    /// The column of the raw row that it is taken from.
    from: usize,
    weight: f32,
}

/// The raw rows with beam that are within `halo` of some `rows` with the sample, which are in order.
pub(super) fn lit_rows(reader: &FrameReader, rows: &[usize], halo: usize) -> Result<Range<usize>> {
    rows_with_beam(reader, rows[0]..rows[rows.len() - 1] + 1, halo)
}

impl CenterSearch {
    /// Chooses the rows, for the beam and the tilt of `setup`.
    pub fn new(setup: &Setup, device: &Device) -> Result<Self> {
        let [_, height, columns] = setup.scan.shape();
        let beam = setup.options.beam;
        let tilt =
            Tilt { angle: setup.axis.tilt, pivot: [height, columns].map(|side| (side - 1) as f64 / 2.0) };
        let is_summed = beam.lamino != 0.0;
        let of_tilt = if tilt.angle == 0.0 { 0 } else { tilt.reach([height, columns]) };
        // No shift along the axis changes the sum of all rows.
        let of_shifts =
            setup.scan.shifts.iter().filter(|_| !is_summed).map(|[rows, _]| rows.abs().ceil() as usize).max();
        let halo = of_tilt + of_shifts.unwrap_or(0);
        let pool = &device.cpu().pool;
        let with_sample = pool.install(|| all_rows_with_sample(&setup.scan))?;
        let margin = height.div_ceil(LEVEL_SHARE);
        let is_cut_off = with_sample[0] < margin || with_sample[with_sample.len() - 1] >= height - margin;
        let has_no_sinogram = beam.feed.is_some() || is_summed && (is_cut_off || tilt.angle != 0.0);
        let to_match = has_no_sinogram.then(|| setup.clone());
        let mut rows = if has_no_sinogram {
            Vec::new()
        } else if is_summed {
            pool.install(|| lit_rows(&FrameReader::new(setup.scan.clone()), &with_sample, height))?.collect()
        } else if beam.is_volumetric() {
            spread(&nearest_to_orbit(with_sample, &beam, height))
        } else {
            spread(&with_sample)
        };
        // Each tilted row costs many raw ones.
        if halo > 0 && rows.len() == MOST_ROWS {
            rows = rows.into_iter().skip(1).step_by(2).collect();
        }
        Ok(Self {
            rows,
            beam,
            tilt,
            halo,
            height,
            is_summed,
            to_match,
            examination: setup.examination.clone(),
        })
    }

    /// All raw rows that the search reads.
    pub fn raw_rows(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().flat_map(|&row| widened(&(row..row + 1), self.halo, &(0..self.height)))
    }

    /// Makes the part of the search that needs no checks, and keeps its result with the scan for [`Self::run`].
    pub fn run_ahead(&self, reader: &FrameReader, device: &Device) -> Result<()> {
        let found = self.search(reader, device, false)?;
        reader.scan.keep_center(self.beam, self.tilt.angle, found);
        Ok(())
    }

    /// The centre along the rows of the search.
    fn search(&self, reader: &FrameReader, device: &Device, subtracts_air: bool) -> Result<Center> {
        if let Some(kept) = reader.scan.kept_center(self.beam, self.tilt.angle).filter(|_| !subtracts_air) {
            return Ok(kept);
        }
        let host = device.host()?;
        let [views, _, columns] = reader.scan.shape();
        let plain = Setup::of_shared(reader.scan.clone(), &ReconOptions::default().beam(self.beam))?;
        let held_rows = self.rows.len().min(3 * MOST_ROWS) * (1 + self.halo.min(2)) + 3;
        host.first_that_fits(
            [()],
            |()| Footprint::on_host(&[held_rows, views, columns, 4]),
            "give --center",
        )?;
        host.cpu().pool.install(|| {
            let mut rows = self.read_sinograms(reader, &plain, &host)?;
            for (_, values) in rows.iter_mut().filter(|_| subtracts_air) {
                self.subtract_air(values, columns);
            }
            let angles = reader.scan.angles().to_vec();
            let sinograms = Sinograms { rows, angles, columns, fan: self.beam.fan() };
            if self.beam.is_yawed() && sinograms.fan.is_some() {
                return estimate_with_yaw(sinograms, plain.geometry.clone(), reader.scan.first_column, &host);
            }
            estimate(sinograms, reader.scan.first_column, &host)
        })
    }

    /// Whether the centre cannot be found in sinograms.
    pub fn needs_matching(&self) -> bool {
        self.to_match.is_some()
    }

    /// Runs the search for a caller that reads nothing else of the scan of `setup`.
    pub fn run_alone(&self, setup: &Setup, device: &Device) -> Result<Center> {
        let mut reader = FrameReader::new(setup.scan.clone());
        if !self.needs_matching() {
            let scratch = setup.options.scratch.as_deref();
            reader.cache(self.raw_rows().collect(), device, Footprint::default(), scratch, &mut || Ok(()))?;
        }
        self.run(&reader, device)
    }

    pub fn run(&self, reader: &FrameReader, device: &Device) -> Result<Center> {
        if let Some(setup) = &self.to_match {
            if self.beam.feed.is_some() {
                return device.cpu().pool.install(|| center_of_helix(setup));
            }
            return Ok(
                match_projections(setup, Purpose::Center, &device.host()?, &mut || Ok(()))?.found_center()
            );
        }
        let search = |subtracts_air: bool| self.search(reader, device, subtracts_air);
        // Opposite views do not match under a beam that has drifted. But the air misleads where the beam only changed its profile.
        let found = match self.examination.is_drifting() {
            true => search(true).or_else(|_| search(false)),
            false => search(false),
        }?;

        let first_column = reader.scan.first_column as f64;
        let middle = first_column + self.tilt.pivot[1];
        let tilt = self.tilt.angle;
        // A column along a tilted row becomes one of the detector's middle row, to a hundredth of a pixel.
        let on_detector = |column: f64| (100.0 * (middle + (column - middle) / tilt.cos())).round() / 100.0;
        let estimates =
            found.estimates.iter().map(|&one| Estimate { center: on_detector(one.center), ..one }).collect();
        let center = on_detector(found.center);
        let uncertainty = self.examination.honest_uncertainty(center - first_column, found.uncertainty);
        Ok(Center { center, uncertainty, tilt, estimates, ..found })
    }

    fn subtract_air(&self, sinogram: &mut [f32], columns: usize) {
        for (view, line) in sinogram.chunks_mut(columns).enumerate() {
            let air = self.examination.air_at(view);
            line.iter_mut().for_each(|value| *value -= air);
        }
    }

    /// `plain` is a setup with no corrections.
    fn read_sinograms(&self, reader: &FrameReader, plain: &Setup, host: &Device) -> Result<Vec<Sinogram>> {
        let lit = lit_rows(reader, &self.rows, self.halo)?;
        let read = |&row: &usize| Ok((row, self.read_sinogram(reader, plain, host, row, &lit)?));
        // A run is one row, unless the rows are summed.
        let runs = self.rows.par_chunks(self.rows.len().div_ceil(MOST_ROWS));
        let sums: Vec<_> = runs.filter_map(|rows| rows.iter().map(read).reduce(add)).collect();
        if self.is_summed {
            let mean = |(_, sum): Sinogram| {
                (self.height / 2, sum.iter().map(|sum| sum / self.rows.len() as f32).collect())
            };
            return sums.into_iter().reduce(add).into_iter().map(|sum| sum.map(mean)).collect();
        }
        // A row that cannot be read matters only if it is reconstructed, or if no other can be read.
        if sums.iter().any(Result::is_ok) {
            Ok(sums.into_iter().flatten().collect())
        } else {
            sums.into_iter().collect()
        }
    }

    /// One row of the search, made from the `lit` raw rows that it crosses.
    fn read_sinogram(
        &self,
        reader: &FrameReader,
        plain: &Setup,
        host: &Device,
        row: usize,
        lit: &Range<usize>,
    ) -> Result<Vec<f32>> {
        let [views, _, columns] = reader.scan.shape();
        let mut slab = RawSlab::new(&reader.scan, host, 1)?;
        let mut attenuation = Array::zeros(host, &[views, 1, columns])?;
        let mut corrector = SlabCorrector::new(plain, host, 1)?;
        let mut sinogram = zeroed_vec::<f32>(views * columns)?;
        // A fresh page that is read before it is written is replaced twice, and the second time interrupts every core.
        sinogram.par_chunks_mut(columns).for_each(|line| line.fill(0.0));
        for raw_row in widened(&(row..row + 1), self.halo, lit) {
            let shifts = &reader.scan.shifts;
            let shared_taps = shifts.is_empty().then(|| self.taps(row, raw_row, [0.0; 2], lit, columns));
            if shared_taps.as_ref().is_some_and(Vec::is_empty) {
                continue;
            }
            slab.read(reader, raw_row..raw_row + 1, 0)?;
            corrector.run_uncounted(&slab, &mut attenuation)?;
            let of_views = sinogram.par_chunks_mut(columns).zip(attenuation.host()?.par_chunks(columns));
            of_views.enumerate().for_each(|(view, (sums, values))| {
                let mut add =
                    |taps: &[Tap]| taps.iter().for_each(|tap| sums[tap.to] += tap.weight * values[tap.from]);
                match &shared_taps {
                    Some(taps) => add(taps),
                    None => add(&self.taps(row, raw_row, shifts[view], lit, columns)),
                }
            });
        }

        Ok(sinogram)
    }

    /// What a tilted `row` takes from one raw row, in a view with this `shift`.
    fn taps(
        &self,
        row: usize,
        raw_row: usize,
        shift: [f64; 2],
        lit: &Range<usize>,
        columns: usize,
    ) -> Vec<Tap> {
        let (sin, cos) = self.tilt.angle.sin_cos();
        let [middle_row, middle_column] = self.tilt.pivot;
        let height = row as f64 - middle_row;
        let row_shift = if self.is_summed { 0.0 } else { shift[0] };
        let row_at = |column: usize| {
            let down = middle_row - (column as f64 - middle_column) * sin + height * cos + row_shift;
            down.clamp(lit.start as f64, (lit.end - 1) as f64)
        };
        let ends = [0, columns - 1].map(|column| row_at(column) - raw_row as f64);
        if ends.iter().all(|&off| off >= 1.0) || ends.iter().all(|&off| off <= -1.0) {
            return Vec::new();
        }
        let of_column = |column: usize| {
            let down = row_at(column);
            let along = middle_column + (column as f64 - middle_column) * cos + height * sin + shift[1];
            let along = along.clamp(0.0, (columns - 1) as f64);
            let share = 1.0 - (down - raw_row as f64).abs();
            let tap = |from: usize, weight: f64| Tap { to: column, from, weight: (share * weight) as f32 };
            [tap(along as usize, 1.0 - along.fract()), tap(along as usize + 1, along.fract())]
        };
        (0..columns).flat_map(of_column).filter(|tap| tap.weight > 0.0).collect()
    }
}

/// Those of some raw rows that are nearest to the plane of a cone's orbit, in order.
fn nearest_to_orbit(mut rows: Vec<usize>, beam: &BeamOptions, height: usize) -> Vec<usize> {
    let level = beam.center_row.unwrap_or((height - 1) as f64 / 2.0);
    let distance = |row: &usize| (*row as f64 - level).abs();
    rows.sort_by(|one, other| distance(one).total_cmp(&distance(other)));
    rows.truncate(MOST_ROWS.max(height / LEVEL_SHARE));
    rows.sort_unstable();
    rows
}

/// Sums two sinograms, under the first one's row number.
fn add(sum: Result<Sinogram>, next: Result<Sinogram>) -> Result<Sinogram> {
    let (row, mut sum) = sum?;
    sum.iter_mut().zip(next?.1).for_each(|(sum, value)| *sum += value);
    Ok((row, sum))
}
