//! Direct backprojection of filtered rows, in parallel beam.
//!
//! Voxel `[i, j]` is the sum over the views of the row at `center + x cos + y sin`, interpolated linearly,
//! with x = j - (N - 1) / 2 and y = (N - 1) / 2 - i. The rows are periodic and include their padding, so a
//! voxel that is off the detector in some views still gets the tails of the filter.

mod cpu;
mod gpu;

use std::ops::Range;

use super::{Dimensions, OnDevice, matrix};
use crate::device::{Backend, Device, Footprint};
use crate::{Array, Result};

pub(crate) struct Backprojector {
    device: Device,
    dimensions: Dimensions,
    state: OnDevice<cpu::Backprojector, gpu::Backprojector>,
}

/// The column's change with j and with i.
fn slopes(angles: &[f64]) -> Vec<[f32; 2]> {
    angles.iter().map(|angle| [angle.cos() as f32, -angle.sin() as f32]).collect()
}

impl Backprojector {
    pub fn new(device: &Device, dimensions: Dimensions, angles: &[f64], center: f64) -> Result<Self> {
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(cpu::Backprojector { slopes: slopes(angles), center }),
            Backend::Gpu(gpu) => OnDevice::Gpu(gpu::Backprojector::new(gpu, dimensions, angles, center)?),
        };
        Ok(Self { device: device.clone(), dimensions, state })
    }

    pub fn footprint(device: &Device, dimensions: Dimensions) -> Footprint {
        match device.backend() {
            Backend::Cpu(cpu) => {
                Footprint::on_host(&[cpu.threads(), cpu::SCRATCH_CELLS, dimensions.batch, 4])
            }
            Backend::Gpu(_) => matrix::Backward::footprint(dimensions.views),
        }
    }

    /// Makes `slices` of `volume` from what `row_filter` left, which gets spoilt.
    pub fn run(
        &self,
        filtered: &mut Array<f32>,
        volume: &mut Array<f32>,
        slices: Range<usize>,
    ) -> Result<()> {
        match &self.state {
            OnDevice::Cpu(state) => {
                let area = self.dimensions.size.pow(2);
                let images = &mut volume.host_mut()?[slices.start * area..slices.end * area];
                state.run(self.device.cpu(), self.dimensions, filtered.host()?, images);
                Ok(())
            }
            OnDevice::Gpu(state) => {
                state.run(self.device.gpu()?, self.dimensions, filtered.buffer()?, volume.buffer()?, slices)
            }
        }
    }
}
