//! Paganin's filter on attenuation p: `-ln F⁻¹[F[exp(-p)] / (1 + ℓ² k²)]`, with k in radians a pixel and ℓ in pixels.
//! An unsharp mask multiplies the spectrum by `1 + c - c exp(-σ² k² / 2)` as well.
//!
//! Frames are continued by their edges. Two views ride as one complex frame, and what is transformed is the
//! transmission less 1, which keeps the digits of a weak object. Where the result has no logarithm, as in the ringing
//! beside something opaque, the pixel keeps its value and is counted.

mod cpu;
mod gpu;
#[cfg(test)]
mod tests;

use std::f64::consts::TAU;
use std::ops::Range;

use super::{HeldRows, OnDevice};
use crate::device::{Backend, Footprint};
use crate::fft_lines::fast_length;
use crate::{Device, Result};

/// Below this, a filtered transmission is rounding.
const LEAST_TRANSMISSION: f32 = 1e-6;

/// What the filter does to a frame. Lengths are in pixels.
#[derive(Clone, Copy, Default)]
pub(crate) struct Response {
    /// ℓ.
    pub length: f64,
    /// The strength c of the unsharp mask, which is 0 without one.
    pub sharpening: f64,
    /// The standard deviation σ of that mask's Gaussian.
    pub deviation: f64,
}

impl Response {
    /// The pixels beyond which the filter's kernel, which falls as exp(-r / ℓ), has under 1e-5 of its weight.
    pub fn reach(self) -> usize {
        (12.0 * self.length + 5.0 * self.deviation).ceil() as usize + 8
    }
}

/// The terms of the filter at one frequency along one axis.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Terms {
    /// ℓ² k².
    damping: f32,
    /// √c exp(-σ² k² / 2). Its product with that of the other axis is what the unsharp mask takes away.
    blur: f32,
}

#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub response: Response,
    /// The most rows that are filtered at once, and the most that are read for them.
    pub block: usize,
    pub held: usize,
    pub columns: usize,
}

impl Sizes {
    /// Of the transforms down the rows and along the columns.
    fn padded(self) -> [usize; 2] {
        [self.block, self.columns].map(|side| fast_length(side + 2 * self.response.reach()))
    }

    /// The terms along each of those.
    fn terms(self) -> [Vec<Terms>; 2] {
        let Response { length, sharpening, deviation } = self.response;
        let at = |bin: usize, side: usize| {
            let times_k = |length: f64| length * TAU * bin.min(side - bin) as f64 / side as f64;
            Terms {
                damping: times_k(length).powi(2) as f32,
                blur: (sharpening.sqrt() * (-0.5 * times_k(deviation).powi(2)).exp()) as f32,
            }
        };
        self.padded().map(|side| (0..side).map(|bin| at(bin, side)).collect())
    }
}

/// The rows of one run. The transform down the rows starts `lead` rows before those that are `held`.
struct Window {
    held: Range<usize>,
    rows: Range<usize>,
    lead: usize,
}

pub(crate) struct Paganin {
    sizes: Sizes,
    state: OnDevice<cpu::Filter, gpu::Filter>,
}

impl Paganin {
    pub fn footprint(device: &Device, sizes: Sizes) -> Footprint {
        match device.backend() {
            Backend::Cpu(cpu) => Footprint::on_host(&[cpu.threads(), sizes.held, sizes.padded()[1], 8]),
            Backend::Gpu(_) => gpu::footprint(sizes),
        }
    }

    pub fn new(device: &Device, sizes: Sizes) -> Result<Self> {
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(cpu::Filter::new(sizes)),
            Backend::Gpu(gpu) => OnDevice::Gpu(gpu::Filter::new(gpu, sizes)?),
        };
        Ok(Self { sizes, state })
    }

    /// Filters `rows` of the first `views`, for which `source` must hold all within reach. Gives the number of pixels
    /// that were left as they were.
    pub fn run(
        &self,
        source: &HeldRows,
        views: usize,
        rows: Range<usize>,
        target: &mut HeldRows,
    ) -> Result<u64> {
        let reach = self.sizes.response.reach();
        let device = source.array.device();
        let held = rows.start.saturating_sub(reach).max(source.extent.start)
            ..source.extent.end.min(rows.end + reach);
        let window = Window { lead: reach - (rows.start - held.start), held, rows };
        match &self.state {
            OnDevice::Cpu(filter) => filter.run(device.cpu(), source, views, &window, target),
            OnDevice::Gpu(filter) => filter.run(device.gpu()?, source, views, &window, target),
        }
    }
}
