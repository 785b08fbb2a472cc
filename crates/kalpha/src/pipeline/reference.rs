//! Reducing the flat and dark fields to a dark and some gains for each pixel.

use std::ops::Range;

use kalpha_io::scan::Reference as Stored;
use rayon::prelude::*;

use super::reader::{Part, Reader};
use crate::Result;

/// A flat's row is left out below this share of the brightest in its series: it was not written, or the shutter was
/// closed. A whole series is left out below the second share of the brightest series.
const DIMMEST_FLAT: f64 = 0.5;
const DIMMEST_SERIES: f64 = 0.1;
/// A dark's row has the beam on if it is this share of the way from the darkest to the flat.
const BRIGHTEST_DARK: f64 = 0.02;
/// A pixel's greatest value is a zinger if it is this many deviations above its others.
const ZINGER: f64 = 10.0;
/// Where the other frames are above this, an exact zero is no count but a value that was never written.
const NEVER_ZERO: f64 = 25.0;
/// A pixel is lit if its beam exceeds this many deviations of the dark, and this share of its row's beam.
const DEVIATIONS: f32 = 3.0;
const DIMMEST_PIXEL: f32 = 0.002;
/// A row is lit if this share of its pixels is, which noise alone does not reach.
const FEWEST_LIT: f32 = 0.02;

/// What turns one row's counts into transmission.
#[derive(Clone)]
pub(super) struct Reference {
    pub dark: Vec<f32>,
    /// For each series, one over flat minus dark, or NaN where no series has beam.
    pub gain: Vec<f32>,
    /// Whether some of the frames were blank here, and were left out.
    pub had_blanks: bool,
    pub had_lit_darks: bool,
}

/// One row of a stack, over its frames.
struct Averaged {
    means: Vec<f32>,
    deviations: Vec<f32>,
    had_blanks: bool,
}

impl Reference {
    pub fn read(reader: &Reader, rows: Range<usize>) -> Result<Vec<Self>> {
        let (scan, columns) = (reader.scan, reader.scan.shape()[2]);
        let values = |part, stored: &Option<Stored>| match stored {
            Some(Stored::Frames(_)) => reader.floats(part, rows.clone()),
            &Some(Stored::Constant(value)) => Ok(vec![value as f32; rows.len() * columns]),
            None => Ok(Vec::new()),
        };
        let (flats, darks) = (values(Part::Flats, &scan.flats)?, values(Part::Darks, &scan.darks)?);
        let of_row = |row: usize| {
            let [flats, darks] = [&flats, &darks]
                .map(|values| values.chunks(columns).skip(row).step_by(rows.len()).collect::<Vec<_>>());
            let mut own = Self::new(&flats, &scan.series, &darks, columns);
            let dead = scan.dead_pixels.get((rows.start + row) * columns..).unwrap_or_default();
            for gains in own.gain.chunks_mut(columns) {
                gains
                    .iter_mut()
                    .zip(dead)
                    .filter(|(_, is_dead)| **is_dead)
                    .for_each(|(gain, _)| *gain = f32::NAN);
            }
            own
        };
        Ok((0..rows.len()).into_par_iter().map(of_row).collect())
    }

    /// `series` has the number of flats in each, or nothing if they are all one.
    fn new(flats: &[&[f32]], series: &[usize], darks: &[&[f32]], columns: usize) -> Self {
        let brightest = |lines: &[&[f32]]| lines.iter().map(|line| level(line)).fold(0.0, f64::max);
        let (flat_level, darkest) = (
            brightest(flats),
            darks.iter().map(|line| level(line)).filter(|&level| level != 0.0).fold(f64::MAX, f64::min),
        );
        // Without flats, only the darks themselves give a scale.
        let allowed = (BRIGHTEST_DARK * (flat_level - darkest))
            .max(darkest.abs() * if flats.is_empty() { 1.0 } else { 0.1 });
        let unlit: Vec<_> =
            darks.iter().copied().filter(|line| (level(line) - darkest).max(0.0) <= allowed).collect();
        let (had_lit_darks, dark) = (unlit.len() < darks.len(), average(&unlit, columns));
        if flats.is_empty() {
            return Self {
                gain: vec![1.0; columns],
                had_blanks: dark.had_blanks,
                had_lit_darks,
                dark: dark.means,
            };
        }
        let (mut rest, mut had_blanks, mut gains) = (flats, dark.had_blanks, Vec::new());
        for count in series.iter().copied().chain(series.is_empty().then_some(flats.len())) {
            let own = rest.split_off(..count).unwrap_or_default();
            let least = (DIMMEST_FLAT * brightest(own)).max(DIMMEST_SERIES * flat_level);
            let bright: Vec<_> = own
                .iter()
                .copied()
                .filter(|line| flat_level == 0.0 || (least - level(line)).max(0.0) == 0.0)
                .collect();
            let flat = average(&bright, columns);
            had_blanks |= flat.had_blanks || bright.len() < own.len();
            gains.push(gain(&flat, &dark));
        }
        // Where one series has no beam, the nearest that has some stands in.
        let filled = |own: usize, column: usize| {
            let nearest = (0..gains.len())
                .flat_map(|away| [own.wrapping_sub(away), own + away])
                .filter_map(|other| gains.get(other));
            nearest.map(|gain| gain[column]).find(|gain| !gain.is_nan()).unwrap_or(f32::NAN)
        };
        let gain =
            (0..gains.len()).flat_map(|own| (0..columns).map(move |column| filled(own, column))).collect();
        Self { dark: dark.means, gain, had_blanks, had_lit_darks }
    }

    pub fn has_beam(&self) -> bool {
        self.gain.iter().filter(|gain| !gain.is_nan()).count() as f32 > FEWEST_LIT * self.gain.len() as f32
    }
}

/// Of the finite values; 0 if there are none.
fn quantile(values: &[f32], share: f64) -> f32 {
    let mut finite: Vec<_> = values.iter().copied().filter(|value| value.is_finite()).collect();
    if finite.is_empty() { 0.0 } else { crate::rank::quantile(&mut finite, share) }
}

fn gain(flat: &Averaged, dark: &Averaged) -> Vec<f32> {
    let beams: Vec<_> = flat.means.iter().zip(&dark.means).map(|(flat, dark)| flat - dark).collect();
    let least =
        (DEVIATIONS * quantile(&dark.deviations, 0.5)).max(DIMMEST_PIXEL * quantile(&beams, 0.9)).max(0.0);
    let gain = |(&beam, &deviation): (&f32, &f32)| {
        let is_lit = beam > least.max(DEVIATIONS * deviation) && beam.is_normal();
        if is_lit { 1.0 / beam } else { f32::NAN }
    };
    beams.iter().zip(&dark.deviations).map(gain).collect()
}

/// The mean of the finite values.
fn level(line: &[f32]) -> f64 {
    let finite = line.iter().filter(|value| value.is_finite());
    finite.clone().map(|&value| f64::from(value)).sum::<f64>() / finite.count() as f64
}

/// One pixel's values.
#[derive(Clone, Copy, Default)]
struct Totals {
    count: f64,
    zeros: f64,
    sum: f64,
    squares: f64,
    greatest: f64,
}

impl Totals {
    fn mean_and_deviation(self) -> (f64, f64) {
        (
            self.sum / self.count,
            ((self.squares - self.sum.powi(2) / self.count) / (self.count - 1.0).max(1.0)).max(0.0).sqrt(),
        )
    }

    fn without_greatest(self) -> Self {
        Self {
            count: self.count - 1.0,
            sum: self.sum - self.greatest,
            squares: self.squares - self.greatest.powi(2),
            ..self
        }
    }
}

/// Leaves out what is not finite, what was never written, and zingers. No lines give zeros.
fn average(lines: &[&[f32]], columns: usize) -> Averaged {
    let mut totals = vec![Totals { count: f64::from(lines.is_empty()), ..Totals::default() }; columns];
    for line in lines {
        for (total, value) in totals.iter_mut().zip(*line).filter(|(_, value)| value.is_finite()) {
            let (Totals { count, zeros, sum, squares, greatest }, value) = (*total, f64::from(*value));
            let (zeros, greatest) =
                (zeros + f64::from(value == 0.0), if count == 0.0 { value } else { greatest.max(value) });
            *total = Totals {
                count: count + 1.0,
                zeros,
                sum: sum + value,
                squares: squares + value * value,
                greatest,
            };
        }
    }
    let mut had_blanks = false;
    // Among low counts, one stray high value must not make all the zeros look wrong.
    for total in totals.iter_mut().filter(|total| {
        total.zeros > 0.0
            && total.count >= 2.0 * total.zeros
            && total.sum > NEVER_ZERO * (total.count - total.zeros)
    }) {
        (total.count, had_blanks) = (total.count - total.zeros, true);
    }
    let usual = f64::from(quantile(
        &totals.iter().map(|total| total.mean_and_deviation().1 as f32).collect::<Vec<_>>(),
        0.5,
    ));
    let statistics = totals.into_iter().map(|total| {
        let others @ (mean, deviation) = total.without_greatest().mean_and_deviation();
        let is_zinger = total.count >= 3.0
            && total.greatest - mean > ZINGER * deviation.max(usual).max(1e-3 * mean.abs());
        let (mean, deviation) = if is_zinger { others } else { total.mean_and_deviation() };
        (mean as f32, deviation as f32)
    });
    let (means, deviations) = statistics.unzip();
    Averaged { means, deviations, had_blanks }
}
