//! Pads each detector row, transforms it, and multiplies its spectrum by a factor.
//!
//! A row of W columns is padded to L. The first half of the padding continues its right edge, and the second
//! half, which wraps around, its left. With the signed frequency k, the factor of a view is
//! `response[k] * weight * exp(2 pi i k shift / L)`.

mod cpu;
mod gpu;

use std::ops::Range;

use num_complex::Complex32;

use super::{Dimensions, OnDevice, Subset};
use crate::choices::named_choices;
use crate::device::{Backend, Device, Footprint};
use crate::{Array, Result};

named_choices! {
    /// What lies beyond the ends of a detector row.
    Padding, "padding" {
        /// Its end values, which suits a sample that is wider than the view.
        #[default]
        Edge = "edge",
        /// Air.
        Zero = "zero",
    }
}

/// What the filter leaves, in the layout that the next primitive wants on the same device.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Domain {
    /// Padded rows, transformed back, for `backproject`.
    Rows,
    /// The same with the slices innermost, for `joseph`.
    Cells,
    /// Their spectra, for `gridding`.
    Spectra,
}

/// One view of the output.
#[derive(Debug, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct View {
    /// Its number in the geometry, and in the ray weights.
    pub number: u32,
    /// Which view of the projections it comes from.
    pub source: u32,
    pub weight: f32,
    /// At most one column, and zero but for [`Domain::Spectra`].
    pub shift: f32,
}

pub(crate) struct Settings {
    pub dimensions: Dimensions,
    pub domain: Domain,
    pub padding: Padding,
    /// In the order of a transform's output. It must be that of a real kernel, or paired slices would mix.
    pub response: Vec<Complex32>,
    pub views: Vec<View>,
    /// `[view, column]`, by which the projections are multiplied first. It may be empty.
    pub ray_weights: Vec<f32>,
    /// Whether [`RowFilter::run_transposed`] is needed too.
    pub is_paired: bool,
}

pub(crate) struct RowFilter {
    device: Device,
    settings: Settings,
    state: OnDevice<cpu::Filter, gpu::Filter>,
}

impl RowFilter {
    pub fn new(device: &Device, settings: Settings) -> Result<Self> {
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(cpu::Filter::new(&settings)),
            Backend::Gpu(gpu) => OnDevice::Gpu(gpu::Filter::new(gpu, &settings)?),
        };
        Ok(Self { device: device.clone(), settings, state })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The factors of the number of values in the output.
    pub fn output_shape(dimensions: Dimensions) -> [usize; 3] {
        [dimensions.views, dimensions.padded, dimensions.batch]
    }

    pub fn footprint(device: &Device, dimensions: Dimensions) -> Footprint {
        match device.backend() {
            Backend::Cpu(cpu) => {
                Footprint::on_host(&[cpu.threads(), dimensions.padded, dimensions.batch + 4, 4])
            }
            Backend::Gpu(_) => gpu::transform(dimensions, Domain::Rows).footprint(),
        }
    }

    /// The transpose of [`RowFilter::run`] for spectra, zero padding and all views.
    pub fn run_transposed(
        &self,
        spectra: &Array<f32>,
        rows: Range<usize>,
        projections: &mut Array<f32>,
    ) -> Result<()> {
        match &self.state {
            OnDevice::Cpu(filter) => {
                filter.run_transposed(self.device.cpu(), &self.settings, spectra.host()?, rows, projections)
            }
            OnDevice::Gpu(filter) => filter.run_transposed(
                self.device.gpu()?,
                &self.settings,
                spectra.buffer()?,
                rows,
                projections,
            ),
        }
    }

    /// Filters `rows` of `projections`, at most a batch of them. The rest of the batch becomes zero, and so
    /// do the views outside `subset`.
    pub fn run(
        &self,
        projections: &Array<f32>,
        rows: Range<usize>,
        subset: Subset,
        output: &mut Array<f32>,
    ) -> Result<()> {
        let height = projections.shape()[1];
        match &self.state {
            OnDevice::Cpu(filter) => {
                filter.run(
                    self.device.cpu(),
                    &self.settings,
                    (projections.host()?, height),
                    (rows, subset),
                    output.host_mut()?,
                );
                Ok(())
            }
            OnDevice::Gpu(filter) => filter.run(
                self.device.gpu()?,
                &self.settings,
                (projections.buffer()?, height),
                (rows, subset),
                output.buffer()?,
            ),
        }
    }
}
