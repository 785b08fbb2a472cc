use std::f32::consts::TAU;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{DEAD, Electronics, HOT, HOT_WITHOUT_LIMIT, LARGE_MEAN, Noise, Response};
use crate::Result;
use crate::device::Cpu;
use crate::random::philox;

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
        let mut gaussian_words = [[0; 2]; BLOCK];
        // Most pixels need one draw, and these go in vectors.
        if let Some(noise) = noise {
            dispatch!(cpu.level, _ => {
                for ((place, out), spare) in (first as u32..).zip(out.iter_mut()).zip(&mut gaussian_words) {
                    let [high, low, third, fourth] = noise.words(place, 0);
                    *out = (high as f32 + (low as f32 + 0.5) * PER_WORD) * PER_WORD;
                    *spare = [third, fourth];
                }
            });
        }
        for ((place, out), words) in (first..).zip(out).zip(gaussian_words) {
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
                    let has_read_noise = noise.is_some() && read_noise > 0.0;
                    let offset = pedestal + if has_read_noise { read_noise * gaussian(words) } else { 0.0 };
                    let value = gain * sensitivity * count + offset;
                    least_integer.map_or(value, |least| value.round_ties_even().max(least)).min(most)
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

/// A draw of unit variance, by Box and Muller's transform.
fn gaussian([first, second]: [u32; 2]) -> f32 {
    let radius = (-2.0 * (((first >> 8) as f32 + 0.5) * (256.0 * PER_WORD)).ln()).sqrt();
    radius * (TAU * PER_WORD * second as f32).cos()
}

fn invert(mean: f32, uniform: f32) -> f32 {
    if uniform >= mean {
        return 0.0;
    }
    let (mut count, mut term, mut tail) = (0.0, (-mean).exp(), -(-mean).exp_m1());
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
    let (a, whole) = (0.02483 * b - 0.059, mean.floor());
    let (inverse_alpha, squeeze) = (1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2.0));
    let attempt = |attempt| {
        let [first, second, ..] = noise.words(place, attempt);
        let (u, v) =
            (((first as i32 >> 8) as f32 + 0.5) * (256.0 * PER_WORD), (second as f32 + 0.5) * PER_WORD);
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
    let (x, inverse) = (excess / mean, 1.0 / count);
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
