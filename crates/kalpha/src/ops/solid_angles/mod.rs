//! The weight of each pixel of a diffraction detector, and the background that falls on it.
//!
//! The weight is the pixel's solid angle at its middle, times the polarisation factor. The background is
//! `uniform + weight · rings(turn)`, where the turn is the distance between the unit vectors to the pixel and along the beam.

mod cpu;

use super::laue::{GAP, Pixels};
use crate::device::{Backend, arguments, defines, index};
use crate::{Array, Result};

const THREADS: usize = 256;

/// What falls on the detector besides the crystals' photons.
pub(crate) struct Scattering<'a> {
    /// The photons in each pixel.
    pub uniform: f32,
    /// The photons in a steradian, at evenly spaced turns from 0, but for the factor `ring_scale`. There are at least two.
    pub rings: &'a Array<f32>,
    pub ring_scale: f32,
    /// The entries of `rings` in a turn of 1.
    pub entries_per_turn: f32,
}

/// Fills the weights of `pixels` from their geometry, and fills `background`. The polarisation factor is 1 minus the squares of the
/// direction's x and y, each times its share in `polarisation`.
pub(crate) fn tabulate(
    pixels: &mut Pixels,
    polarisation: [f32; 2],
    scattering: &Scattering,
    background: &mut Array<f32>,
) -> Result<()> {
    let gpu = match scattering.rings.device().backend() {
        Backend::Cpu(threads) => {
            return cpu::tabulate(threads, pixels, polarisation, scattering, background.host_mut()?);
        }
        Backend::Gpu(gpu) => gpu,
    };
    let source = || defines!(THREADS = THREADS, GAP = format_args!("{GAP}u")) + include_str!("kernel.cl");
    let kernel = gpu.kernel("solid_angles", "", source)?;
    let all = arguments![
        pixels.weights.buffer()?,
        background.buffer()?,
        pixels.panels.buffer()?,
        pixels.geometry.buffer()?,
        scattering.rings.buffer()?,
        index(background.count())?,
        index(scattering.rings.count())?,
        polarisation[0],
        polarisation[1],
        scattering.uniform,
        scattering.ring_scale,
        scattering.entries_per_turn
    ];
    gpu.launch(&kernel, background.count().div_ceil(THREADS), THREADS, &all)
}
