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
    let panels = response.panels.host()?;
    let (gains, _) = response.gains.host()?.as_chunks::<2>();
    let background = response.background.map(|values| values.host()).transpose()?;
    let sensitivities = response.sensitivities.map(|values| values.host()).transpose()?;
    let Electronics { pedestal, read_noise, least_integer } = response.electronics;
    let record_block = |(block, out): (usize, &mut [f32])| {
        let first = block * BLOCK;
        let mut offsets = [pedestal; BLOCK];
        // Most pixels need one draw, and these go in vectors.
        if let Some(noise) = noise {
            dispatch!(cpu.level, _ => {
                for ((place, out), offset) in (first as u32..).zip(out.iter_mut()).zip(&mut offsets) {
                    let [high, low, third, fourth] = noise.words(place, 0);
                    *out = (high as f32 + (low as f32 + 0.5) * PER_WORD) * PER_WORD;
                    *offset += read_noise * gaussian(third, fourth);
                }
            });
        }
        for ((place, out), offset) in (first..).zip(out).zip(offsets) {
            let mean = photons[place] + background.map_or(0.0, |background| background[place]);
            let sensitivity = sensitivities.map_or(1.0, |sensitivities| sensitivities[place]);
            *out = match gains.get(panels[place] as usize) {
                None => 0.0,
                _ if !mean.is_finite() => f32::NAN,
                _ if sensitivity == DEAD => 0.0,
                Some(&[_, f32::INFINITY]) if sensitivity == HOT => HOT_WITHOUT_LIMIT,
                Some(&[_, most]) if sensitivity == HOT => most,
                Some(&[gain, most]) => {
                    let count = match noise {
                        None => mean,
                        Some(_) if mean < LARGE_MEAN => invert(mean, *out),
                        Some(noise) => reject(mean, noise, place as u32),
                    };
                    let value = gain * sensitivity * count + offset;
                    least_integer.map_or(value, |least| nearest_integer(value).max(least)).min(most)
                }
            };
        }
    };
    cpu.pool.install(|| out.par_chunks_mut(BLOCK).enumerate().for_each(record_block));
    Ok(())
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

/// As `round_ties_even`, which on a plain x86-64 build is a call.
fn nearest_integer(value: f32) -> f32 {
    const LEAST_WITHOUT_FRACTION: f32 = 8_388_608.0;
    let shift = LEAST_WITHOUT_FRACTION.copysign(value);
    if value.abs() < LEAST_WITHOUT_FRACTION { value + shift - shift } else { value }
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
