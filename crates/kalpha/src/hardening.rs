//! Fitting the polynomial that undoes beam hardening, after Kachelrieß and others, Med. Phys. 33 (2006) 1269.
//!
//! Reconstruction is linear, so the slices of a₁ p + a₂ p² + a₃ p³ are the same sum of the slices of p, p² and p³. The coefficients
//! are those that make the sample's main material most even, and keep the air at 0.

use serde::{Deserialize, Serialize};

use crate::blur::blurred_image;
use crate::cholesky::Cholesky;
use crate::rank::{median, quantile};

/// The highest power of the polynomial.
pub(crate) const POWERS: usize = 3;
/// The deviation of the blur that lessens the noise, in voxels.
const SMOOTHING: f64 = 1.0;
/// A voxel is well within a region if the region fills this share of a Gaussian of this deviation about it.
const WELL_WITHIN: f32 = 0.99;
const EROSION: f64 = 1.3;
/// Voxels count within this share of a slice's side from its middle.
const FIELD: f64 = 0.47;
/// A voxel is of the sample above this share of the main material's value, and is air below the second.
const LEAST_SOLID: f32 = 0.4;
const MOST_AIR: f32 = 0.2;
/// In each round, the main material is within this share of its usual value, beyond the noise.
const TOLERANCES: [f32; 4] = [0.3, 0.15, 0.08, 0.05];
/// The side of the blocks whose means are fitted, in voxels.
const BLOCK: usize = 6;
const FEWEST_VOXELS: usize = 200;
/// The cubic is taken if it leaves less than this share of the quadratic's unevenness.
const CUBIC_WINS: f64 = 0.8;
/// A polynomial that changes the material's evenness by a smaller RMS is not applied.
const LEAST_CHANGE: f64 = 0.002;
/// The sample is of several materials if over the first share of it is not the main one. Beyond the second, no fit is trusted.
const SEVERAL_MATERIALS: f64 = 0.05;
const NO_MAIN_MATERIAL: f64 = 0.4;
/// One material is no more uneven than this after the correction, beyond its noise.
const MOST_UNEVEN: f64 = 0.015;

/// What `--hardening auto` has found.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hardening {
    /// The coefficients of p, p² and so on that were applied, of which the first is 1. It is empty if none were.
    pub coefficients: Vec<f64>,
    /// The standard deviation of the main material over its mean, without the correction. It includes some noise.
    pub unevenness_before: f64,
    /// The same with the correction.
    pub unevenness_after: f64,
    /// The share of the sample that is of other materials.
    pub other_materials: f64,
    /// Why no coefficients could be found, or why they are in doubt.
    pub warnings: Vec<String>,
}

impl Hardening {
    /// The result for a scan in which nothing can be fitted, for a `reason`.
    pub(crate) fn not_found(reason: &str) -> Self {
        Self {
            warnings: vec![format!(
                "--hardening auto has corrected nothing, since {reason}. Give the coefficients from a scan of a plain piece of its main material"
            )],
            ..Self::default()
        }
    }
}

/// The same few slices for each power of the line integrals, after a slight blur.
pub(crate) struct Bases {
    images: [Vec<f32>; POWERS],
    side: usize,
}

/// The voxels that a fit is made on.
struct Regions {
    material: Vec<usize>,
    air: Vec<usize>,
    /// The number of voxels that are well within the sample, whatever their material.
    solid: usize,
}

impl Bases {
    /// Each of the `volumes` has two or more square slices with this `side`.
    pub fn new(volumes: [Vec<f32>; POWERS], side: usize) -> Self {
        Self { images: volumes.map(|volume| blurred(&volume, side, SMOOTHING)), side }
    }

    fn image_of(&self, coefficients: &[f64]) -> Vec<f32> {
        let voxel = |at: usize| {
            self.images.iter().zip(coefficients).map(|(image, &factor)| factor as f32 * image[at]).sum()
        };
        (0..self.images[0].len()).map(voxel).collect()
    }

    /// The voxels of the field that are well within the region in which an `image` has values that `belong` to it.
    fn well_within(&self, image: &[f32], belong: impl Fn(f32) -> bool) -> Vec<usize> {
        let middle = (self.side - 1) as f64 / 2.0;
        let is_in_field = |at: usize| {
            ((at % self.side) as f64 - middle).hypot((at / self.side % self.side) as f64 - middle)
                < FIELD * self.side as f64
        };
        let region: Vec<_> = image.iter().map(|&value| f32::from(belong(value))).collect();
        let filled = blurred(&region, self.side, EROSION);
        (0..image.len()).filter(|&at| filled[at] > WELL_WITHIN && is_in_field(at)).collect()
    }

    /// The standard deviation of the noise in some `voxels` of an image, from the differences between its slices.
    fn noise(&self, image: &[f32], voxels: &[usize]) -> f32 {
        let slice = self.side * self.side;
        let beside = |at: usize| if at < slice { at + slice } else { at - slice };
        let mut differences: Vec<_> =
            voxels.iter().map(|&at| (image[at] - image[beside(at)]).abs()).collect();
        // The median of a difference's magnitude is 0.954 times the deviation of one of its terms.
        median(&mut differences) / 0.954
    }

    /// The main material of an image is the one that has the median of the sample. It is nothing if there is too little of that.
    fn regions(&self, image: &[f32], tolerance: f32) -> Option<Regions> {
        let values_of = |voxels: &[usize]| {
            (voxels.len() >= FEWEST_VOXELS).then(|| voxels.iter().map(|&at| image[at]).collect::<Vec<_>>())
        };
        let mut level = quantile(&mut values_of(&self.well_within(image, f32::is_finite))?, 0.99);
        let mut solid = Vec::new();
        // A dense inclusion may be the brightest hundredth, so the first threshold is a low one.
        for share in [LEAST_SOLID / 4.0, LEAST_SOLID] {
            solid = self.well_within(image, |value| value > share * level);
            level = median(&mut values_of(&solid)?);
        }
        let allowed = tolerance * level + 3.0 * self.noise(image, &solid);
        let material = self.well_within(image, |value| (value - level).abs() < allowed);
        let air = self.well_within(image, |value| value.abs() < MOST_AIR * level);
        (material.len() >= FEWEST_VOXELS).then_some(Regions { material, air, solid: solid.len() })
    }

    /// Groups some voxels by the block of all slices that they are in. A fit to single voxels would rather lessen their noise.
    fn in_blocks(&self, voxels: &[usize]) -> impl Iterator<Item = Vec<usize>> {
        let across = self.side.div_ceil(BLOCK);
        let mut blocks = vec![Vec::new(); across * across];
        voxels.iter().for_each(|&at| {
            blocks[at / self.side % self.side / BLOCK * across + at % self.side / BLOCK].push(at)
        });
        blocks.into_iter().filter(|block| !block.is_empty())
    }

    /// The coefficients of so many `powers`, with a first of 1, that come closest to an even material in empty air.
    fn coefficients(&self, regions: &Regions, powers: usize) -> Vec<f64> {
        let mut products: Vec<_> = (0..powers).map(|row| vec![0.0; row + 1]).collect();
        let mut coefficients = vec![0.0; powers];
        // However much air there is, it counts less than the material.
        let weight_of_air =
            0.25 * regions.material.len() as f64 / regions.air.len().max(regions.material.len()) as f64;
        for (voxels, wanted, weight) in [(&regions.material, 1.0, 1.0), (&regions.air, 0.0, weight_of_air)] {
            for block in self.in_blocks(voxels) {
                let values = self.images.each_ref().map(|image| mean(image, &block));
                let weight = weight * block.len() as f64;
                for (row, products) in products.iter_mut().enumerate() {
                    products
                        .iter_mut()
                        .zip(values)
                        .for_each(|(sum, value)| *sum += weight * values[row] * value);
                    coefficients[row] += weight * values[row] * wanted;
                }
            }
        }
        Cholesky::with_ridge(products, 1e-10).solve(&mut coefficients);
        let four_digits = |value: f64| format!("{value:.3e}").parse().unwrap_or(value);
        coefficients.iter().map(|coefficient| four_digits(coefficient / coefficients[0])).collect()
    }

    /// The quadratic, or the cubic if that is clearly better. Only one that bends upwards undoes hardening; else it is p alone.
    fn best_coefficients(&self, regions: &Regions) -> Vec<f64> {
        let [first, second] = [0, 1].map(|power| mean(&self.images[power], &regions.material));
        // Other slices may have longer rays than these, whose line integrals are near that ratio.
        let longest = 2.0 * second / first;
        let bends_upwards = |coefficients: &Vec<f64>| {
            let third = coefficients.get(2).copied().unwrap_or(0.0);
            (1..=8)
                .map(|step| longest * f64::from(step) / 8.0)
                .all(|p| 2.0 * coefficients[1] + 3.0 * third * p > 0.0)
        };
        let left = |coefficients: &Vec<f64>| unevenness(&self.image_of(coefficients), &regions.material);
        match [2, 3].map(|powers| Some(self.coefficients(regions, powers)).filter(bends_upwards)) {
            [Some(quadratic), Some(cubic)] if left(&cubic) < CUBIC_WINS * left(&quadratic) => cubic,
            [quadratic, _] => quadratic.unwrap_or(vec![1.0]),
        }
    }

    pub fn fit(&self) -> Hardening {
        let mut coefficients = vec![1.0];
        let mut last = None;
        for tolerance in TOLERANCES {
            let Some(regions) = self.regions(&self.image_of(&coefficients), tolerance) else { break };
            coefficients = self.best_coefficients(&regions);
            last = Some(regions);
        }
        let Some(Regions { material, solid, .. }) = last else {
            return Hardening::not_found(
                "the sample has no part of one material that is several voxels thick",
            );
        };
        let plain = &self.images[0];
        let corrected = self.image_of(&coefficients);
        let [level_before, level] = [plain, &corrected].map(|image| mean(image, &material));
        let change = (material
            .iter()
            .map(|&at| (f64::from(corrected[at]) / level - f64::from(plain[at]) / level_before).powi(2))
            .sum::<f64>()
            / material.len() as f64)
            .sqrt();
        let [before, after] = [plain, &corrected].map(|image| unevenness(image, &material));
        let noise = f64::from(self.noise(&corrected, &material)) / level;
        let is_near = |value: f32| {
            (f64::from(value) / level - 1.0).abs() < f64::from(TOLERANCES[TOLERANCES.len() - 1]) + 3.0 * noise
        };
        let within_sample =
            self.well_within(&corrected, |value| f64::from(value) > f64::from(LEAST_SOLID) * level);
        let other_materials = within_sample.iter().filter(|&&at| !is_near(corrected[at])).count() as f64
            / solid.max(within_sample.len()) as f64;

        let measured = Hardening {
            unevenness_before: before,
            unevenness_after: before,
            other_materials,
            ..Hardening::default()
        };
        if other_materials > NO_MAIN_MATERIAL || after > MOST_UNEVEN.hypot(1.5 * noise) {
            return Hardening {
                warnings: Hardening::not_found("the sample is not of one material").warnings,
                ..measured
            };
        }
        let warnings = Vec::from_iter((other_materials > SEVERAL_MATERIALS).then(|| {
            format!(
                "the sample is not of one material: {:.0}% of it differs from the main one. --hardening auto suits that one alone, so the others keep some shading",
                100.0 * other_materials
            )
        }));
        if change < LEAST_CHANGE || after >= before {
            return Hardening { warnings, ..measured };
        }
        Hardening { coefficients, unevenness_after: after, warnings, ..measured }
    }
}

fn blurred(slices: &[f32], side: usize, deviation: f64) -> Vec<f32> {
    slices.chunks(side * side).flat_map(|slice| blurred_image(slice, side, deviation)).collect()
}

fn mean(image: &[f32], voxels: &[usize]) -> f64 {
    voxels.iter().map(|&at| f64::from(image[at])).sum::<f64>() / voxels.len() as f64
}

/// The standard deviation of some voxels over their mean.
fn unevenness(image: &[f32], voxels: &[usize]) -> f64 {
    let level = mean(image, voxels);
    (voxels.iter().map(|&at| (f64::from(image[at]) / level - 1.0).powi(2)).sum::<f64>() / voxels.len() as f64)
        .sqrt()
}
