//! The photons that a block of unit cells scatters into each pixel.
//!
//! A pixel gets `scale · weight · mean[I(hkl) · L(h) L(k) L(l)]`, where `L(x) = sin²(πNx) / (N² sin²(πx))`. The mean is
//! over its area and over the *rays*: each *frame*, which maps the turn of the beam to hkl, with each *colour*.
//!
//! [`Sampling::Adaptive`] first bounds a ray's integrand over the pixel. It then takes enough points of a shifted
//! low-discrepancy sequence that none can carry more than one *grain* of photons. So the error's variance is at most
//! about the grain times the pixel's value. Where that would cost nearly as much as resolving every fringe, it resolves
//! them, with blocks of Gauss-Legendre nodes.

mod cpu;
mod gpu;
mod lanes;

use std::f64::consts::PI;

use bytemuck::{Pod, Zeroable};

use crate::choices::named_choices;
use crate::device::Backend;
use crate::{Array, Result};

/// The panel of a value that is no pixel.
pub(crate) const GAP: u32 = u32::MAX;
/// Adaptive samples come in rows of this many, and a block is a square of them.
pub(crate) const TEAM: usize = 8;
/// sin(πx)/x as a polynomial in x², within 1e-6 up to x = ½.
const SINE: [f32; 4] = [3.141_589_7, -5.167_367, 2.543_596, -0.558_368_8];
/// Nearer than this to a peak, in fringes, L is 1 within 3e-5, and a quick sine would be less exact.
const CENTRE: f32 = 3e-3;
/// The steps of the sequence along fast and slow scan, in 2⁻³² pixels: the inverse plastic number and its square.
const STEPS: [u32; 2] = [0xC13F_A9A9, 0x91E1_0DA6];

named_choices! {
    /// The shape of a Bragg peak along each axis of the crystal.
    Profile, "profile" {
        /// The Laue function, with all its fringes.
        #[default]
        Full = "full",
        /// Only its main lobe.
        NoFringes = "no-fringes",
        /// A box as wide and as high as that lobe.
        Flat = "flat",
    }
}

named_choices! {
    /// The intensity between the lattice's points.
    Gradients, "gradient method" {
        /// That of the nearest.
        #[default]
        Mosaic = "mosaic",
        /// Trilinear.
        Interpolate = "interpolate",
        /// The modulus of the trilinear I·exp(iφ).
        Phased = "phased",
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Panel {
    /// The outer corner of its first pixel, and the steps along fast and slow scan.
    pub vectors: [[f32; 3]; 3],
    /// That pixel's place, and the distances to its two neighbours.
    pub start: u32,
    pub strides: [u32; 2],
}

/// A detector, on a device.
pub(crate) struct Pixels {
    /// Of each value of a frame, or [`GAP`].
    pub panels: Array<u32>,
    pub weights: Array<f32>,
    /// Each [`Panel`].
    pub geometry: Array<u32>,
}

/// Intensities of at most 1, for indices within ±`reach`, with l fastest. Phased ones are complex.
pub(crate) struct Intensities {
    pub gradients: Gradients,
    pub reach: [u32; 3],
    pub values: Array<f32>,
}

pub(crate) struct Exposure {
    pub cells: [u32; 3],
    pub profile: Profile,
    pub scale: f32,
    /// For each of h, k and l, the factors of the turn's x, y and z, and a constant.
    pub frames: Vec<[[f32; 4]; 3]>,
    /// A factor for hkl, and a weight. The weights of all rays add up to 1.
    pub colours: Vec<[f32; 2]>,
}

pub(crate) enum Sampling {
    /// The same places and weights along both axes of each pixel.
    Grid(Vec<[f32; 2]>),
    Adaptive(Adaptive),
}

#[derive(Clone, Copy)]
pub(crate) struct Adaptive {
    /// Grains in a photon. With infinitely many, all fringes are resolved.
    pub per_photon: f32,
    /// The blocks along an axis of a pixel that resolve them: this many for each fringe, and at least `least_blocks`.
    pub blocks_a_fringe: f32,
    pub least_blocks: f32,
    /// How far an index can bend away from a plane within a pixel.
    pub bend: f32,
}

/// Keeps what a GPU needs between patterns.
#[derive(Default)]
pub(crate) struct Laue(gpu::Tables);

impl Laue {
    /// Without `intensities`, all are 1.
    pub fn run(
        &mut self,
        pixels: &Pixels,
        intensities: Option<&Intensities>,
        exposure: &Exposure,
        sampling: &Sampling,
        photons: &mut Array<f32>,
    ) -> Result<()> {
        match pixels.panels.device().backend() {
            Backend::Cpu(threads) => {
                cpu::run(threads, pixels, intensities, exposure, sampling, photons.host_mut()?)
            }
            Backend::Gpu(gpu) => self.0.run(gpu, pixels, intensities, exposure, sampling, photons),
        }
    }
}

/// Places from 0 to 1 and their weights, by Newton's method on the Legendre polynomial.
pub(crate) fn gauss_legendre(order: usize) -> Vec<[f32; 2]> {
    let node = |number: usize| {
        let mut x = -(PI * (number as f64 + 0.75) / (order as f64 + 0.5)).cos();
        let mut slope = 1.0;
        for _ in 0..6 {
            let raise = |(lower, value): (f64, f64), n: f64| {
                (value, ((2.0 * n - 1.0) * x * value - (n - 1.0) * lower) / n)
            };
            let (lower, value) = (1..=order).map(|n| n as f64).fold((0.0, 1.0), raise);
            slope = order as f64 * (x * value - lower) / (x * x - 1.0);
            x -= value / slope;
        }
        [(x + 1.0) / 2.0, 1.0 / ((1.0 - x * x) * slope * slope)].map(|value| value as f32)
    };
    (0..order).map(node).collect()
}
