//! Paganin's filter on attenuation p: `-ln F⁻¹[F[exp(-p)] / (1 + ℓ² k²)]`, with k in radians a pixel and ℓ in pixels.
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

/// The pixels beyond which the filter's kernel, which falls as exp(-r / ℓ), has under 1e-5 of its weight.
pub(crate) fn reach(length: f64) -> usize {
    (12.0 * length).ceil() as usize + 8
}

#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    /// ℓ.
    pub length: f64,
    /// The most rows that are filtered at once, and the most that are read for them.
    pub block: usize,
    pub held: usize,
    pub columns: usize,
}

impl Sizes {
    /// Of the transforms down the rows and along the columns.
    fn padded(self) -> [usize; 2] {
        [self.block, self.columns].map(|side| fast_length(side + 2 * reach(self.length)))
    }

    /// ℓ² k² along each of those.
    fn terms(self) -> [Vec<f32>; 2] {
        self.padded().map(|side| {
            (0..side)
                .map(|k| (self.length * TAU * k.min(side - k) as f64 / side as f64).powi(2) as f32)
                .collect()
        })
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
        let (reach, device) = (reach(self.sizes.length), source.array.device());
        let held = rows.start.saturating_sub(reach).max(source.extent.start)
            ..source.extent.end.min(rows.end + reach);
        let window = Window { lead: reach - (rows.start - held.start), held, rows };
        match &self.state {
            OnDevice::Cpu(filter) => filter.run(device.cpu(), source, views, &window, target),
            OnDevice::Gpu(filter) => filter.run(device.gpu()?, source, views, &window, target),
        }
    }
}
