//! Sums the spectra of all views into slices, through a Cartesian grid: a non-uniform Fourier transform.
//!
//! With i and j counted from voxel N / 2 (rounded down), voxel `[i, j]` is the sum over the views and over
//! |k| < L / 2 of `spectrum[k] exp(2 pi i k (j cos - i sin) / L)`.
//!
//! 1. Each sample is spread by a window onto the nearest 5 x 5 cells of a periodic grid, 1.5 times as wide
//!    as the slice. Each cell is summed by one thread in a fixed order, so results repeat to the bit.
//! 2. The grid is transformed along its columns, and then along the rows that the slice keeps.
//! 3. The slice is divided by the window's transform.
//!
//! The transpose takes the same steps backwards, with the same weights, and so gives the spectra of a slice's views.

mod cpu;
mod cpu_transposed;
mod gpu;
mod tiles;
mod window;

use std::f64::consts::PI;
use std::ops::Range;

use super::{Dimensions, OnDevice};
use crate::device::{Backend, Device, Footprint};
use crate::error::error;
use crate::fft_lines::fast_length;
use crate::{Array, Result};

/// What both devices need.
struct Grid {
    dimensions: Dimensions,
    side: usize,
    /// For each view, the cells from one sample to the next, along a row and along a column.
    steps: Vec<[f64; 2]>,
    /// For each row or column of a slice, one over the window's transform.
    correction: Vec<f32>,
}

pub(crate) struct Gridding {
    device: Device,
    grid: Grid,
    state: OnDevice<cpu::Gridder, gpu::Gridder>,
    transposed: Option<OnDevice<cpu_transposed::Sampler, gpu::Sampler>>,
}

/// The direction in [0, pi] of a view's line through the grid. Views must come sorted by it.
pub(crate) fn line_direction(angle: f64) -> f64 {
    (-angle).rem_euclid(PI)
}

fn grid_side(size: usize) -> usize {
    fast_length((3 * size).div_ceil(2).max(32))
}

impl Gridding {
    pub fn new(device: &Device, dimensions: Dimensions, angles: &[f64]) -> Result<Self> {
        let side = grid_side(dimensions.size);
        let step = side as f64 / dimensions.padded as f64;
        let steps = angles.iter().map(|angle| [step * angle.cos(), -step * angle.sin()]).collect();
        let grid = Grid { dimensions, side, steps, correction: window::correction(dimensions.size, side) };
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(cpu::Gridder::new(device, &grid)?),
            Backend::Gpu(gpu) => {
                let directions: Vec<_> = angles.iter().copied().map(line_direction).collect();
                let tiles = device.cpu().pool.install(|| tiles::Tiles::new(side, &directions));
                OnDevice::Gpu(gpu::Gridder::new(gpu, &grid, &tiles)?)
            }
        };
        Ok(Self { device: device.clone(), grid, state, transposed: None })
    }

    /// Prepares for [`Gridding::run_transposed`] too.
    pub fn paired(self) -> Result<Self> {
        let transposed = match self.device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(cpu_transposed::Sampler::new(&self.device, &self.grid)?),
            Backend::Gpu(gpu) => OnDevice::Gpu(gpu::Sampler::new(gpu, &self.grid)?),
        };
        Ok(Self { transposed: Some(transposed), ..self })
    }

    /// What that takes besides.
    pub fn transposed_footprint(device: &Device, dimensions: Dimensions) -> Footprint {
        let side = grid_side(dimensions.size);
        match device.backend() {
            Backend::Cpu(_) => cpu_transposed::footprint(dimensions, side),
            Backend::Gpu(_) => gpu::transforms_footprint(side),
        }
    }

    /// Makes spectra, as `row_filter` leaves them, from `slices` of `volume`.
    pub fn run_transposed(
        &mut self,
        volume: &Array<f32>,
        slices: Range<usize>,
        spectra: &mut Array<f32>,
    ) -> Result<()> {
        match (&mut self.state, &mut self.transposed) {
            (OnDevice::Cpu(gridder), Some(OnDevice::Cpu(sampler))) => {
                let area = self.grid.dimensions.size.pow(2);
                let (images, half_way) =
                    (&volume.host()?[slices.start * area..slices.end * area], gridder.half_way.host_mut()?);
                sampler.run(
                    self.device.cpu(),
                    (&self.grid, &gridder.windows),
                    images,
                    half_way,
                    spectra.host_mut()?,
                )
            }
            (OnDevice::Gpu(gridder), Some(OnDevice::Gpu(sampler))) => sampler.run(
                self.device.gpu()?,
                (&self.grid, gridder),
                volume.buffer()?,
                slices,
                spectra.buffer()?,
            ),
            _ => Err(error!(Argument, "this plan has no transpose")),
        }
    }

    /// The factors of the least size of the array of spectra, which serves as scratch once it has been read.
    pub fn scratch_shape(device: &Device, dimensions: Dimensions) -> [usize; 3] {
        match device.backend() {
            Backend::Cpu(_) => [0; 3],
            Backend::Gpu(_) => gpu::half_way_shape(dimensions, grid_side(dimensions.size)),
        }
    }

    pub fn footprint(device: &Device, dimensions: Dimensions) -> Footprint {
        let side = grid_side(dimensions.size);
        match device.backend() {
            Backend::Cpu(cpu) => cpu::footprint(cpu, dimensions, side),
            Backend::Gpu(_) => gpu::footprint(dimensions, side),
        }
    }

    /// Makes `slices` of `volume` from the spectra that `row_filter` left, and overwrites those.
    pub fn run(
        &mut self,
        spectra: &mut Array<f32>,
        volume: &mut Array<f32>,
        slices: Range<usize>,
    ) -> Result<()> {
        match &mut self.state {
            OnDevice::Cpu(gridder) => {
                let area = self.grid.dimensions.size.pow(2);
                let images = &mut volume.host_mut()?[slices.start * area..slices.end * area];
                gridder.run(self.device.cpu(), &self.grid, spectra.host()?, images)
            }
            OnDevice::Gpu(gridder) => {
                gridder.run(self.device.gpu()?, &self.grid, spectra.buffer()?, volume.buffer()?, slices)
            }
        }
    }
}
