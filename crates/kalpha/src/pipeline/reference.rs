//! Reducing the flat and dark fields to a dark and a gain for each pixel.

use std::ops::Range;

use kalpha_io::Frames;
use rayon::prelude::*;

use crate::array::zeroed_vec;
use crate::{Result, Scan};

/// A flat's row is left out below this share of the brightest: it was not written, or the shutter was closed.
const DIMMEST_FLAT: f64 = 0.5;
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
    /// One over flat minus dark, or NaN where there is no beam.
    pub gain: Vec<f32>,
    /// Whether some of the frames were blank here, and were left out.
    pub had_blanks: bool,
}

/// One row of a stack, over its frames.
struct Averaged {
    means: Vec<f32>,
    deviations: Vec<f32>,
    had_blanks: bool,
}

impl Reference {
    pub fn read(scan: &Scan, rows: Range<usize>) -> Result<Vec<Self>> {
        let zeros = || vec![0.0; scan.shape()[2]];
        let Some((flats, darks)) = scan.storage.references() else {
            return Ok(vec![
                Self { dark: zeros(), gain: vec![1.0; scan.shape()[2]], had_blanks: false };
                rows.len()
            ]);
        };
        let flats = average(flats, rows.clone(), DIMMEST_FLAT)?;
        let darks = match darks {
            Some(darks) => average(darks, rows, f64::NAN)?,
            None => {
                rows.map(|_| Averaged { means: zeros(), deviations: zeros(), had_blanks: false }).collect()
            }
        };
        Ok(flats.into_par_iter().zip(darks).map(|(flat, dark)| Self::new(flat, dark)).collect())
    }

    fn new(flat: Averaged, dark: Averaged) -> Self {
        let beams: Vec<_> = flat.means.iter().zip(&dark.means).map(|(flat, dark)| flat - dark).collect();
        let least = (DEVIATIONS * quantile(&dark.deviations, 0.5))
            .max(DIMMEST_PIXEL * quantile(&beams, 0.9))
            .max(0.0);
        let gain = |(&beam, &deviation): (&f32, &f32)| {
            let is_lit = beam > least.max(DEVIATIONS * deviation) && beam.is_normal();
            if is_lit { 1.0 / beam } else { f32::NAN }
        };
        let gain = beams.iter().zip(&dark.deviations).map(gain).collect();
        Self { dark: dark.means, gain, had_blanks: flat.had_blanks || dark.had_blanks }
    }

    pub fn has_beam(&self) -> bool {
        self.gain.iter().filter(|gain| !gain.is_nan()).count() as f32 > FEWEST_LIT * self.gain.len() as f32
    }
}

/// Of the finite values; 0 if there are none.
fn quantile(values: &[f32], share: f32) -> f32 {
    let mut finite: Vec<_> = values.iter().copied().filter(|value| value.is_finite()).collect();
    let place = (share * finite.len() as f32) as usize;
    if finite.is_empty() { 0.0 } else { *finite.select_nth_unstable_by(place, f32::total_cmp).1 }
}

/// Leaves out what is not finite, and a frame's row whose mean is below `dimmest` of the brightest.
fn average(frames: &Frames, rows: Range<usize>, dimmest: f64) -> Result<Vec<Averaged>> {
    let [count, _, columns] = frames.shape();
    let mut values = zeroed_vec(count.saturating_mul(rows.len() * columns))?;
    frames.read_rows_as_f32(rows.clone(), &mut values)?;
    let average_row = |row: usize| {
        let lines = values.chunks(columns).skip(row).step_by(rows.len());
        let level = |line: &[f32]| {
            let finite = line.iter().filter(|value| value.is_finite());
            finite.clone().map(|&value| f64::from(value)).sum::<f64>() / finite.count() as f64
        };
        let levels: Vec<_> = lines.clone().map(level).collect();
        let brightest = levels.iter().copied().fold(0.0, f64::max);
        let is_dim = |level: f64| brightest > 0.0 && level < dimmest * brightest;

        // For each pixel: how many values, how many of them zero, their sum, and the sum of their squares.
        let mut totals = vec![[0f64; 4]; columns];
        for (line, _) in lines.zip(&levels).filter(|(_, level)| !is_dim(**level)) {
            for (total, &value) in totals.iter_mut().zip(line).filter(|(_, value)| value.is_finite()) {
                let value = f64::from(value);
                *total = [
                    total[0] + 1.0,
                    total[1] + f64::from(value == 0.0),
                    total[2] + value,
                    total[3] + value * value,
                ];
            }
        }
        let mut had_blanks = levels.iter().any(|&level| is_dim(level));
        let statistics = totals.into_iter().map(|[count, zeros, sum, squares]| {
            // Among low counts, one stray high value must not make all the zeros look wrong.
            let are_blank = zeros > 0.0 && count >= 2.0 * zeros && sum > NEVER_ZERO * (count - zeros);
            had_blanks |= are_blank;
            let count = if are_blank { count - zeros } else { count };
            (
                (sum / count) as f32,
                ((squares - sum * sum / count) / (count - 1.0).max(1.0)).max(0.0).sqrt() as f32,
            )
        });
        let (means, deviations) = statistics.unzip();
        Averaged { means, deviations, had_blanks }
    };
    Ok((0..rows.len()).into_par_iter().map(average_row).collect())
}
