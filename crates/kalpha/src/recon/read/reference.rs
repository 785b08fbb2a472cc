//! Reducing the flat and dark fields to a dark and some gains for each pixel.
//!
//! Each raw row is reduced by itself. Its *copies* are that row in each of the frames.

use std::ops::Range;

use kalpha_io::scan::Reference;
use rayon::prelude::*;

use super::frames::{FrameKind, FrameReader};
use crate::Result;
use crate::rank::finite_quantile;
use crate::scan::copies::{bright_flats, brightest_level, unlit_darks};

/// A pixel's greatest value is a zinger if it is this many deviations above its others.
const ZINGER_DEVIATIONS: f64 = 10.0;
/// Where the other frames are above this, an exact zero is no count but a value that was never written.
const NEVER_ZERO: f64 = 25.0;
/// A pixel is lit if its beam exceeds this many deviations of the dark, and this share of its row's beam.
const LIT_DEVIATIONS: f32 = 3.0;
const DIMMEST_PIXEL: f32 = 0.002;
/// A row is lit if this share of its pixels is, which noise alone does not reach.
const FEWEST_LIT: f32 = 0.02;

/// What turns one raw row's counts into transmission.
#[derive(Clone)]
pub(super) struct RowReference {
    pub dark: Vec<f32>,
    /// `[series, column]`: one over flat minus dark, or NaN where no series has beam.
    pub gain: Vec<f32>,
    /// Whether some of the frames were blank in this row, and were left out.
    pub had_blanks: bool,
    /// Whether some of the darks had the beam on in this row, and were left out.
    pub had_lit_darks: bool,
}

/// The statistics of each pixel of a row, over its copies.
struct Averaged {
    means: Vec<f32>,
    deviations: Vec<f32>,
    had_blanks: bool,
}

impl RowReference {
    /// The reference of each of some raw rows.
    pub fn read(reader: &FrameReader, rows: Range<usize>) -> Result<Vec<Self>> {
        let scan = &reader.scan;
        let columns = scan.shape()[2];
        let values = |kind, stored: &Option<Reference>| match stored {
            Some(Reference::Frames(_)) => reader.floats(kind, rows.clone()),
            &Some(Reference::Constant(value)) => Ok(vec![value as f32; rows.len() * columns]),
            None => Ok(Vec::new()),
        };
        let flats = values(FrameKind::Flats, &scan.flats)?;
        let darks = values(FrameKind::Darks, &scan.darks)?;
        let of_row = |row: usize| {
            let [flats, darks] = [&flats, &darks]
                .map(|values| values.chunks(columns).skip(row).step_by(rows.len()).collect::<Vec<_>>());
            let mut reference = Self::new(&flats, &scan.series, &darks, columns);
            let dead_pixels = scan.dead_pixels.get((rows.start + row) * columns..).unwrap_or_default();
            for gains in reference.gain.chunks_mut(columns) {
                gains
                    .iter_mut()
                    .zip(dead_pixels)
                    .filter(|(_, is_dead)| **is_dead)
                    .for_each(|(gain, _)| *gain = f32::NAN);
            }
            reference
        };
        Ok((0..rows.len()).into_par_iter().map(of_row).collect())
    }

    /// Reduces the copies of one row. `series` has the number of flats in each series, or nothing if they are all one.
    fn new(flats: &[&[f32]], series: &[usize], darks: &[&[f32]], columns: usize) -> Self {
        let flat_level = brightest_level(flats);
        let unlit_darks = unlit_darks(darks, (!flats.is_empty()).then_some(flat_level));
        let had_lit_darks = unlit_darks.len() < darks.len();
        let dark = average(&unlit_darks, columns);
        let mut had_blanks = dark.had_blanks;
        if flats.is_empty() {
            return Self { gain: vec![1.0; columns], dark: dark.means, had_blanks, had_lit_darks };
        }
        let mut remaining = flats;
        let mut gains = Vec::new();
        for count in series.iter().copied().chain(series.is_empty().then_some(flats.len())) {
            let own = remaining.split_off(..count).unwrap_or_default();
            let copies = own.iter().zip(bright_flats(own, flat_level));
            let bright: Vec<_> = copies.filter(|&(_, is_bright)| is_bright).map(|(&copy, _)| copy).collect();
            let flat = average(&bright, columns);
            had_blanks |= flat.had_blanks || bright.len() < own.len();
            gains.push(gain(&flat, &dark));
        }
        Self { dark: dark.means, gain: filled_from_other_series(&gains, columns), had_blanks, had_lit_darks }
    }

    pub fn has_beam(&self) -> bool {
        self.gain.iter().filter(|gain| !gain.is_nan()).count() as f32 > FEWEST_LIT * self.gain.len() as f32
    }
}

/// Joins the gains of all series. Where one has no beam in a pixel, the nearest series that has some stands in.
fn filled_from_other_series(gains: &[Vec<f32>], columns: usize) -> Vec<f32> {
    let filled = |own: usize, column: usize| {
        let outwards = (0..gains.len()).flat_map(|away| [own.wrapping_sub(away), own + away]);
        outwards
            .filter_map(|other| gains.get(other))
            .map(|gain| gain[column])
            .find(|gain| !gain.is_nan())
            .unwrap_or(f32::NAN)
    };
    (0..gains.len()).flat_map(|own| (0..columns).map(move |column| filled(own, column))).collect()
}

/// One over flat minus dark for each pixel, or NaN where that is not clearly above the dark's noise.
fn gain(flat: &Averaged, dark: &Averaged) -> Vec<f32> {
    let beams: Vec<_> = flat.means.iter().zip(&dark.means).map(|(flat, dark)| flat - dark).collect();
    let least = (LIT_DEVIATIONS * finite_quantile(&dark.deviations, 0.5))
        .max(DIMMEST_PIXEL * finite_quantile(&beams, 0.9))
        .max(0.0);
    let gain = |(&beam, &deviation): (&f32, &f32)| {
        let is_lit = beam > least.max(LIT_DEVIATIONS * deviation) && beam.is_normal();
        if is_lit { 1.0 / beam } else { f32::NAN }
    };
    beams.iter().zip(&dark.deviations).map(gain).collect()
}

/// The running totals of one pixel's values.
#[derive(Clone, Copy, Default)]
struct Totals {
    count: f64,
    zeros: f64,
    sum: f64,
    squares: f64,
    greatest: f64,
}

impl Totals {
    fn add(&mut self, value: f64) {
        self.greatest = if self.count == 0.0 { value } else { self.greatest.max(value) };
        self.count += 1.0;
        self.zeros += f64::from(value == 0.0);
        self.sum += value;
        self.squares += value * value;
    }

    fn mean(self) -> f64 {
        self.sum / self.count
    }

    fn deviation(self) -> f64 {
        ((self.squares - self.sum.powi(2) / self.count) / (self.count - 1.0).max(1.0)).max(0.0).sqrt()
    }

    /// Whether its zeros are values that were never written. Among low counts, one stray high value must not make them look so.
    fn has_unwritten_zeros(self) -> bool {
        self.zeros > 0.0
            && self.count >= 2.0 * self.zeros
            && self.sum > NEVER_ZERO * (self.count - self.zeros)
    }

    /// Leaves out the greatest value if it is a zinger. `usual_deviation` is that of the row's pixels.
    fn without_zinger(self, usual_deviation: f64) -> Self {
        let others = Self {
            count: self.count - 1.0,
            sum: self.sum - self.greatest,
            squares: self.squares - self.greatest.powi(2),
            ..self
        };
        let noise = others.deviation().max(usual_deviation).max(1e-3 * others.mean().abs());
        let is_zinger = self.count >= 3.0 && self.greatest - others.mean() > ZINGER_DEVIATIONS * noise;
        if is_zinger { others } else { self }
    }
}

/// Averages each pixel, without what is not finite, what was never written, and zingers. No copies give zeros.
fn average(copies: &[&[f32]], columns: usize) -> Averaged {
    let mut totals = vec![Totals { count: f64::from(copies.is_empty()), ..Totals::default() }; columns];
    for copy in copies {
        let finite = totals.iter_mut().zip(*copy).filter(|(_, value)| value.is_finite());
        finite.for_each(|(total, &value)| total.add(value.into()));
    }
    let mut had_blanks = false;
    for total in totals.iter_mut().filter(|total| total.has_unwritten_zeros()) {
        total.count -= total.zeros;
        had_blanks = true;
    }
    let deviations: Vec<_> = totals.iter().map(|total| total.deviation() as f32).collect();
    let usual_deviation = f64::from(finite_quantile(&deviations, 0.5));
    let cleaned = totals.into_iter().map(|total| total.without_zinger(usual_deviation));
    let (means, deviations) = cleaned.map(|total| (total.mean() as f32, total.deviation() as f32)).unzip();
    Averaged { means, deviations, had_blanks }
}
