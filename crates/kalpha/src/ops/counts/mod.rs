//! From expected photons to what a detector records: `min(gain · Poisson(photons + background) + pedestal + read noise, most)`.
//!
//! The noise is exact at every mean. Small means invert the distribution's tail. Large ones use Hörmann's transformed
//! rejection (PTRS, 1993), written in distances from the mean, so that single precision serves beyond 2²⁴ too. A
//! pixel's draws depend only on the seed, the pattern's number and its place. A mean that is not finite gives NaN.

mod cpu;
#[cfg(test)]
mod tests;

use crate::device::{Backend, arguments, defines, index};
use crate::{Array, Result};

const THREADS: usize = 256;
/// The least mean for rejection, which holds from 10 on.
const LARGE_MEAN: f32 = 12.0;
/// The sensitivity of a pixel that always records 0.
pub(crate) const DEAD: f32 = -1.0;
/// The sensitivity of a pixel that always records the most that its panel can.
pub(crate) const HOT: f32 = -2.0;
/// What a hot pixel records in a panel that has no limit.
const HOT_WITHOUT_LIMIT: f32 = 65535.0;

/// How each value of a frame responds.
pub(crate) struct Response<'a> {
    /// Its row of `gains`. A value that is no pixel has a number beyond them, and records 0.
    pub panels: &'a Array<u32>,
    /// For each panel, the gain and the most that it records.
    pub gains: &'a Array<f32>,
    pub background: Option<&'a Array<f32>>,
    /// For each value, a factor on the gain, or [`DEAD`] or [`HOT`].
    pub sensitivities: Option<&'a Array<f32>>,
    pub electronics: Electronics,
}

/// What the readout does to every pixel.
#[derive(Clone, Copy, Default)]
pub(crate) struct Electronics {
    pub pedestal: f32,
    /// The standard deviation of the Gaussian noise. It is added only with the photons' noise.
    pub read_noise: f32,
    /// If there is one, the values are rounded to integers that are at least this.
    pub least_integer: Option<f32>,
}

impl<'a> Response<'a> {
    /// The response of equal pixels, with no background and a perfect readout.
    pub fn ideal(panels: &'a Array<u32>, gains: &'a Array<f32>) -> Self {
        Self { panels, gains, background: None, sensitivities: None, electronics: Electronics::default() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Noise {
    pub seed: u64,
    pub pattern: u64,
}

pub(crate) fn record(
    photons: &Array<f32>,
    response: &Response,
    noise: Option<Noise>,
    out: &mut Array<f32>,
) -> Result<()> {
    let gpu = match photons.device().backend() {
        Backend::Cpu(threads) => {
            return cpu::record(threads, photons.host()?, response, noise, out.host_mut()?);
        }
        Backend::Gpu(gpu) => gpu,
    };
    let names = || {
        let [large_mean, dead, hot, hot_without_limit] =
            [LARGE_MEAN, DEAD, HOT, HOT_WITHOUT_LIMIT].map(|value| format!("({value:?}f)"));
        defines!(
            THREADS = THREADS,
            LARGE_MEAN = large_mean,
            DEAD = dead,
            HOT = hot,
            HOT_WITHOUT_LIMIT = hot_without_limit
        )
    };
    let kernel = gpu.kernel("record", "", || names() + include_str!("kernel.cl"))?;
    let all = arguments![
        out.buffer()?,
        photons.buffer()?,
        response.panels.buffer()?,
        response.gains.buffer()?,
        response.background.unwrap_or(photons).buffer()?,
        response.sensitivities.unwrap_or(photons).buffer()?,
        index(photons.count())?,
        index(response.gains.count() / 2)?,
        u32::from(response.background.is_some()),
        u32::from(response.sensitivities.is_some()),
        u32::from(noise.is_some()),
        u32::from(response.electronics.least_integer.is_some()),
        response.electronics.least_integer.unwrap_or(0.0),
        response.electronics.pedestal,
        response.electronics.read_noise,
        noise.map_or(0, |noise| noise.seed),
        noise.map_or(0, |noise| noise.pattern)
    ];
    gpu.launch(&kernel, photons.count().div_ceil(THREADS), THREADS, &all)
}
