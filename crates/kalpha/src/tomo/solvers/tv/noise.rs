//! Measures the noise of the data, and whether it grows with the attenuation as the noise of photons does.
//!
//! Noise is taken from the second differences along the rows. Their median is not moved by the sample's edges.

use crate::ops::ray_duals::PhotonNoise;
use crate::rank::{median, quantile};

/// The median size of the second differences of Gaussian noise of deviation 1.
const MEDIAN_BEND: f64 = 0.6745 * 2.4495;
/// What counts as noise in data that have none, as a share of their RMS: no grid of voxels fits them exactly.
const LEAST_NOISE: f64 = 0.004;
/// About how many rays are taken from one sinogram.
const RAYS_IN_SAMPLE: usize = 1 << 14;
/// The share of the rays that stands for the brightest, and as much for the darkest.
const OUTER_SHARE: f64 = 0.2;
/// How fast the logarithm of the variance must grow with the attenuation, for the noise to be that of photons. It is 1 for
/// photons alone, and 2 for a detector's own noise alone.
const PHOTON_GROWTH: std::ops::Range<f64> = 0.4..3.0;
/// The least share of the bends whose sign is not that of the next, if they are noise. White noise has 73%, and the
/// curvature of a sample has nearly none.
const LEAST_ALTERNATING: f64 = 0.3;

/// Three neighbouring rays.
#[derive(Clone, Copy)]
struct Triple {
    /// Their mean, whose noise is independent of their bend.
    level: f32,
    /// The size of their second difference.
    bend: f32,
    /// Whether the second difference one column further has the other sign.
    alternates: bool,
}

#[derive(Default)]
pub(super) struct NoiseSample {
    triples: Vec<Triple>,
    /// The number of the sampled rays that have a weight.
    count: usize,
    /// The sum of their squares.
    squares: f64,
}

pub(super) struct Noise {
    /// The standard deviation of a typical ray, with what counts as noise in exact data.
    pub deviation: f64,
    pub photons: PhotonNoise,
}

impl NoiseSample {
    /// Takes rays from a sinogram. Values that were padded, masked or clipped have no noise, and are left out.
    pub fn add(&mut self, sinogram: &[f32], ray_weights: &[f32], columns: usize) {
        let views = sinogram.chunks(columns).zip(ray_weights.chunks(columns));
        for (values, weights) in views.step_by(sinogram.len().div_ceil(RAYS_IN_SAMPLE)) {
            for (&value, _) in values.iter().zip(weights).filter(|(_, weight)| **weight > 0.0) {
                self.count += 1;
                self.squares += f64::from(value).powi(2);
            }
            for (&[before, own, after, next], weights) in values.array_windows().zip(weights.windows(4)) {
                if !weights.contains(&0.0) && ![before, own, after].contains(&0.0) && before != own {
                    let bend = before - 2.0 * own + after;
                    self.triples.push(Triple {
                        level: (before + own + after) / 3.0,
                        bend: bend.abs(),
                        alternates: (bend < 0.0) != (own - 2.0 * after + next < 0.0),
                    });
                }
            }
        }
    }

    /// The RMS of the sampled rays, unless they are all 0.
    pub fn rms(&self) -> Option<f64> {
        (self.squares > 0.0).then(|| (self.squares / self.count as f64).sqrt())
    }

    /// The noise of data with this `rms`. Unless it `may_be_of_photons`, it is taken to be the same in all rays.
    pub fn noise(&self, rms: f64, may_be_of_photons: bool) -> Noise {
        let least = LEAST_NOISE * rms;
        if self.triples.is_empty() {
            return Noise { deviation: least, photons: PhotonNoise::default() };
        }
        let typical =
            self.typical_level().filter(|&typical| may_be_of_photons && self.grows_like_photons(typical));
        let at_typical = |triple: &Triple| {
            typical.map_or(1.0, |typical| ((typical - triple.level) / 2.0).exp()) * triple.bend
        };
        let bend = median(&mut self.triples.iter().map(at_typical).collect::<Vec<_>>());
        let measured = f64::from(bend) / MEDIAN_BEND;
        let deviation = measured.hypot(least);
        // Some variance is left to the brightest rays, so that none gets an infinite weight.
        let share = ((measured / deviation).powi(2) as f32).min(0.999);
        Noise {
            deviation,
            photons: typical.map(|typical| PhotonNoise { share, typical }).unwrap_or_default(),
        }
    }

    /// The mean attenuation of the rays, each counted by its attenuation, so that air does not count.
    fn typical_level(&self) -> Option<f32> {
        let levels = || self.triples.iter().map(|triple| f64::from(triple.level.max(0.0)));
        let sum: f64 = levels().sum();
        (sum > 0.0).then(|| (levels().map(|level| level * level).sum::<f64>() / sum) as f32)
    }

    /// Whether the darkest rays are as much noisier than the brightest as photons would make them.
    /// `typical` is the [typical level](Self::typical_level).
    fn grows_like_photons(&self, typical: f32) -> bool {
        let mut levels: Vec<_> = self.triples.iter().map(|triple| triple.level).collect();
        let brightest_end = quantile(&mut levels, OUTER_SHARE);
        // A small sample has fewer dark rays than that share.
        let darkest_start =
            quantile(&mut levels, 1.0 - OUTER_SHARE).max(typical.min(quantile(&mut levels, 0.999)));
        let bright = self.group(|level| level <= brightest_end);
        let dark = self.group(|level| level >= darkest_start);
        let growth = 2.0 * (dark.bend / bright.bend).ln() / (dark.level - bright.level);
        bright.alternates && dark.alternates && PHOTON_GROWTH.contains(&growth.into())
    }

    /// What is typical of the rays whose level is chosen. There must be some.
    fn group(&self, is_chosen: impl Fn(f32) -> bool) -> Triple {
        let chosen = || self.triples.iter().filter(|triple| is_chosen(triple.level));
        let alternating = chosen().filter(|triple| triple.alternates).count();
        Triple {
            level: median(&mut chosen().map(|triple| triple.level).collect::<Vec<_>>()),
            bend: median(&mut chosen().map(|triple| triple.bend).collect::<Vec<_>>()),
            alternates: alternating as f64 >= LEAST_ALTERNATING * chosen().count() as f64,
        }
    }
}
