use std::f32::consts::TAU;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{DEAD, Electronics, HOT, HOT_WITHOUT_LIMIT, LARGE_MEAN, Noise, Response};
use crate::Result;
use crate::device::Cpu;
use crate::random::philox;
use kalpha_expr::log_of_normal;

const BLOCK: usize = 1024;
const PER_WORD: f32 = 1.0 / 4_294_967_296.0;

pub(super) fn record(
    cpu: &Cpu,
    photons: &[f32],
    response: &Response,
    noise: Option<Noise>,
    out: &mut [f32],
) -> Result<()> {
    let readout = Readout::of(response)?;
    let background = response.background.map(|values| values.host()).transpose()?;
    let Electronics { pedestal, read_noise, .. } = response.electronics;
    let record_block = |(block, out): (usize, &mut [f32])| {
        let first = block * BLOCK;
        let own = first..first + out.len();
        let mut means = [0.0; BLOCK];
        let means = &mut means[..out.len()];
        means.copy_from_slice(&photons[own.clone()]);
        if let Some(background) = background {
            means.iter_mut().zip(&background[own]).for_each(|(mean, background)| *mean += background);
        }
        let mut offsets = [pedestal; BLOCK];
        match noise {
            Some(noise) => {
                draw_counts(cpu, noise, first as u32, means, out);
                if read_noise > 0.0 {
                    add_read_noise(cpu, noise, first as u32, read_noise, &mut offsets);
                }
            }
            None => out.copy_from_slice(means),
        }
        readout.apply(cpu, first, means, &offsets, out);
    };
    cpu.pool.install(|| out.par_chunks_mut(BLOCK).enumerate().for_each(record_block));
    Ok(())
}

/// The parts of a [`Response`] that turn counts of photons into recorded values.
struct Readout<'a> {
    panels: &'a [u32],
    gains: &'a [[f32; 2]],
    sensitivities: Option<&'a [f32]>,
    least_integer: Option<f32>,
}

impl<'a> Readout<'a> {
    fn of(response: &Response<'a>) -> Result<Self> {
        Ok(Self {
            panels: response.panels.host()?,
            gains: response.gains.host()?.as_chunks().0,
            sensitivities: response.sensitivities.map(|values| values.host()).transpose()?,
            least_integer: response.electronics.least_integer,
        })
    }

    /// Replaces the `counts` of the pixels from `first` on with what the detector records. A mean that is not finite gives NaN.
    fn apply(&self, cpu: &Cpu, first: usize, means: &[f32], offsets: &[f32], counts: &mut [f32]) {
        let own = first..first + counts.len();
        let least_integer = self.least_integer;
        let sensitivities = self.sensitivities.map_or(&[1.0; BLOCK][..], |all| &all[own.clone()]);
        let mut start = 0;
        for in_panel in self.panels[own].chunk_by(PartialEq::eq) {
            let run = start..start + in_panel.len();
            start = run.end;
            let counts = &mut counts[run.clone()];
            let Some(&[gain, most]) = self.gains.get(in_panel[0] as usize) else {
                counts.fill(0.0);
                continue;
            };
            let hot = if most == f32::INFINITY { HOT_WITHOUT_LIMIT } else { most };
            let inputs = means[run.clone()].iter().zip(&sensitivities[run.clone()]).zip(&offsets[run]);
            dispatch!(cpu.level, _ => {
                for (count, ((mean, &sensitivity), offset)) in counts.iter_mut().zip(inputs) {
                    let value = gain * sensitivity * *count + offset;
                    let value = least_integer.map_or(value, |least| value.round_ties_even().max(least));
                    let value = if sensitivity == HOT { hot } else { value.min(most) };
                    let value = if sensitivity == DEAD { 0.0 } else { value };
                    *count = if mean.is_finite() { value } else { f32::NAN };
                }
            });
        }
    }
}

/// Draws a count of photons for each of the `means`, which are those of the pixels from `first` on.
fn draw_counts(cpu: &Cpu, noise: Noise, first: u32, means: &[f32], counts: &mut [f32]) {
    // Most pixels need one uniform draw, and these go in vectors.
    dispatch!(cpu.level, _ => {
        for (at, uniform) in counts.iter_mut().enumerate() {
            let [high, low, ..] = noise.words(first.wrapping_add(at as u32), 0);
            *uniform = (high as f32 + (low as f32 + 0.5) * PER_WORD) * PER_WORD;
        }
    });
    for ((place, count), &mean) in (first..).zip(counts).zip(means) {
        if mean < LARGE_MEAN {
            *count = invert(mean, *count);
        } else if mean.is_finite() {
            *count = reject(mean, noise, place);
        }
    }
}

/// Adds Gaussian noise of this standard `deviation` to the offsets of the pixels from `first` on.
fn add_read_noise(cpu: &Cpu, noise: Noise, first: u32, deviation: f32, offsets: &mut [f32; BLOCK]) {
    // The random words are drawn first, so that each loop is simple enough to run in vectors.
    let mut words = [[0; BLOCK]; 2];
    dispatch!(cpu.level, _ => {
        let [thirds, fourths] = &mut words;
        for (at, (third, fourth)) in thirds.iter_mut().zip(fourths.iter_mut()).enumerate() {
            [_, _, *third, *fourth] = noise.words(first.wrapping_add(at as u32), 0);
        }
        for ((offset, &third), &fourth) in offsets.iter_mut().zip(&*thirds).zip(&*fourths) {
            *offset += deviation * gaussian(third, fourth);
        }
    });
}

impl Noise {
    #[inline(always)]
    fn words(self, place: u32, attempt: u32) -> [u32; 4] {
        philox(self.seed, [place, self.pattern as u32, (self.pattern >> 32) as u32, attempt])
    }
}

/// A draw of unit variance, by Box and Muller's transform. It calls no function of the system, so that a loop of it runs in vectors.
#[inline(always)]
fn gaussian(first: u32, second: u32) -> f32 {
    let radius = (-2.0 * log_of_normal(((first >> 8) as f32 + 0.5) * (256.0 * PER_WORD))).max(0.0).sqrt();
    // The cosine of `second` turns is the sine of this angle, which is within a quarter turn of 0.
    let angle = TAU * (0.25 - (second as i32 as f32 * PER_WORD).abs());
    let square = angle * angle;
    let taylor = [110.0, 72.0, 42.0, 20.0, 6.0]
        .iter()
        .fold(1.0, |rest, divisor: &f32| 1.0 - square * divisor.recip() * rest);
    radius * angle * taylor
}

fn invert(mean: f32, uniform: f32) -> f32 {
    if uniform >= mean {
        return 0.0;
    }
    let mut count = 0.0;
    let mut term = (-mean).exp();
    let mut tail = -(-mean).exp_m1();
    while uniform < tail {
        count += 1.0;
        term *= mean / count;
        // Far out the tail is below its last term, whatever rounding has left of it.
        tail = (tail - term).min(if count >= 2.0 * mean { term } else { 1.0 });
    }
    count
}

fn reject(mean: f32, noise: Noise, place: u32) -> f32 {
    let b = 0.931 + 2.53 * mean.sqrt();
    let a = 0.02483 * b - 0.059;
    let whole = mean.floor();
    let inverse_alpha = 1.1239 + 1.1328 / (b - 3.4);
    let squeeze = 0.9277 - 3.6224 / (b - 2.0);
    let attempt = |attempt| {
        let [first, second, ..] = noise.words(place, attempt);
        let u = ((first as i32 >> 8) as f32 + 0.5) * (256.0 * PER_WORD);
        let v = (second as f32 + 0.5) * PER_WORD;
        let margin = 0.5 - u.abs();
        let step = ((2.0 * a / margin + b) * u + (mean - whole) + 0.43).floor();
        let is_accepted = (margin >= 0.07 && v <= squeeze)
            || (step >= -whole
                && (margin >= 0.013 || v <= margin)
                && (v * inverse_alpha / (a / (margin * margin) + b)).ln()
                    <= log_chance(mean, whole + step, step - (mean - whole)));
        is_accepted.then_some(whole + step)
    };
    (0..u32::MAX).find_map(attempt).unwrap_or(f32::NAN)
}

/// Of a `count` that is `excess` above the mean, by Stirling's series.
fn log_chance(mean: f32, count: f32, excess: f32) -> f32 {
    if count == 0.0 {
        return -mean;
    }
    let x = excess / mean;
    let inverse = 1.0 / count;
    let deviance = match x.abs() < 0.1 {
        true => {
            excess
                * x
                * (1.0 / 2.0
                    - x * (1.0 / 6.0 - x * (1.0 / 12.0 - x * (1.0 / 20.0 - x * (1.0 / 30.0 - x / 42.0)))))
        }
        false => count * x.ln_1p() - excess,
    };
    -deviance - 0.5 * (count.ln() + TAU.ln()) - inverse * (1.0 / 12.0 - inverse * inverse / 360.0)
}
