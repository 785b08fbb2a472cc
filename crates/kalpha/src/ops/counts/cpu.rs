use std::f32::consts::TAU;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{LARGE_MEAN, Noise, Response};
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
    let (panels, gains) = (response.panels.host()?, response.gains.host()?.as_chunks::<2>().0);
    let background = response.background.map(|values| values.host()).transpose()?;
    let record_block = |(block, out): (usize, &mut [f32])| {
        let first = block * BLOCK;
        // Most pixels need one draw, and these go in vectors.
        if let Some(noise) = noise {
            dispatch!(cpu.level, _ => {
                for (place, out) in (first as u32..).zip(out.iter_mut()) {
                    let [high, low, ..] = noise.words(place, 0);
                    *out = (high as f32 + (low as f32 + 0.5) * PER_WORD) * PER_WORD;
                }
            });
        }
        for (place, out) in (first..).zip(out) {
            let mean = photons[place] + background.map_or(0.0, |background| background[place]);
            *out = match (gains.get(panels[place] as usize), noise) {
                (None, _) => 0.0,
                _ if !mean.is_finite() => f32::NAN,
                (Some(&[gain, most]), None) => (gain * mean).min(most),
                (Some(&[gain, most]), Some(_)) if mean < LARGE_MEAN => (gain * invert(mean, *out)).min(most),
                (Some(&[gain, most]), Some(noise)) => (gain * reject(mean, noise, place as u32)).min(most),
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
