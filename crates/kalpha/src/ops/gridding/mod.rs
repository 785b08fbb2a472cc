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
//! Laminography has many *planes*, which are summed one at a time. In each, a view's samples lie on a line that passes
//! frequency zero at another distance. Samples beyond the grid's inner circle are left out.
//!
//! The transpose takes the same steps backwards, with the same weights, and so gives the spectra of a slice's views.

mod cpu;
mod cpu_transposed;
mod gpu;
mod tiles;
mod window;

use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::ops::Range;

use glam::DVec2;
use rayon::prelude::*;

use super::{Dimensions, OnDevice};
use crate::device::{Backend, Device, Footprint};
use crate::error::error;
use crate::fft_lines::fast_length;
use crate::{Array, Result};

/// Lines that differ by less than this many radians cross the same tiles, as far as single precision can tell.
const SAME_DIRECTION: f64 = 1e-10;

/// What both devices need.
struct Grid {
    dimensions: Dimensions,
    side: usize,
    /// For each view, the cells from one sample to the next, along a row and along a column.
    steps: Vec<[f64; 2]>,
    /// For each view, the cells by which its line moves from one plane to the next.
    offsets: Vec<[f64; 2]>,
    planes: usize,
    /// For each row or column of a slice, one over the window's transform.
    correction: Vec<f32>,
}

impl Grid {
    /// The cells from frequency zero to the lines of a plane.
    fn distance(&self, plane: usize) -> f64 {
        DVec2::from(self.offsets[0]).length() * plane as f64
    }

    /// The last sample of a plane's lines, on either side of their middle.
    fn highest_sample(&self, plane: usize) -> usize {
        let half = self.dimensions.padded / 2;
        let share = (1.0 - (2.0 * self.distance(plane) / self.side as f64).powi(2)).max(0.0).sqrt();
        ((share * half as f64) as usize).min(half - 1)
    }
}

/// Where the samples of one view lie, in cycles for each voxel along a slice's row and along its column.
#[derive(Clone, Copy)]
pub(crate) struct SampleLine {
    /// From one sample to the next. Its length is one over that of a padded row.
    pub step: DVec2,
    /// From one plane to the next. It is at right angles to the step, and as long in all views.
    pub offset: DVec2,
}

impl SampleLine {
    /// The direction of the offset, in [0, 2 pi]. Views with several planes must come sorted by it.
    pub fn normal(&self) -> f64 {
        self.offset.to_angle().rem_euclid(TAU)
    }
}

/// One plane of an array that has the spectra of several, one after another.
#[derive(Clone, Copy, Default)]
pub(crate) struct Plane {
    pub number: usize,
    /// How many come before it in the array.
    pub place: usize,
}

pub(crate) struct Gridding {
    device: Device,
    grid: Grid,
    /// The normals of the lines that the lists of a GPU were made for.
    normals: Vec<f64>,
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

/// The lines of views in parallel beam, and their normals.
fn lines_at(angles: &[f64], dimensions: Dimensions) -> (Vec<SampleLine>, Vec<f64>) {
    let line = |&angle: &f64| SampleLine {
        step: DVec2::from_angle(-angle) / dimensions.padded as f64,
        offset: DVec2::ZERO,
    };
    (
        angles.iter().map(line).collect(),
        angles.iter().map(|&angle| line_direction(angle) + FRAC_PI_2).collect(),
    )
}

fn steps_of(lines: &[SampleLine], side: usize) -> Vec<[f64; 2]> {
    lines.iter().map(|line| (line.step * side as f64).to_array()).collect()
}

impl Gridding {
    /// For parallel beam, which has one plane.
    pub fn new(device: &Device, dimensions: Dimensions, angles: &[f64]) -> Result<Self> {
        let (lines, normals) = lines_at(angles, dimensions);
        Self::of_lines(device, dimensions, &lines, &normals, 1)
    }

    /// The same gridding in parallel beam for as many other `angles`. Its kernels and its large buffers are kept.
    pub fn with_angles(self, angles: &[f64]) -> Result<Self> {
        let (lines, normals) = lines_at(angles, self.grid.dimensions);
        let is_same = |(own, other): (&f64, &f64)| (own - other).abs() < SAME_DIRECTION;
        let has_same_directions = normals.iter().zip(&self.normals).all(is_same);
        let grid = Grid { steps: steps_of(&lines, self.grid.side), ..self.grid };
        let state = match self.state {
            OnDevice::Gpu(gridder) => {
                let tiles = (!has_same_directions).then(|| {
                    [self.device.cpu().pool.install(|| tiles::Tiles::new(grid.side, &normals, 0.0))]
                });
                OnDevice::Gpu(gridder.with_steps(
                    self.device.gpu()?,
                    &grid,
                    tiles.as_ref().map(|tiles| &tiles[..]),
                )?)
            }
            on_cpu => on_cpu,
        };
        let normals = if has_same_directions { self.normals } else { normals };
        Ok(Self { device: self.device, grid, normals, state, transposed: None })
    }

    pub fn of_planes(
        device: &Device,
        dimensions: Dimensions,
        lines: &[SampleLine],
        planes: usize,
    ) -> Result<Self> {
        let normals: Vec<_> = lines.iter().map(SampleLine::normal).collect();
        Self::of_lines(device, dimensions, lines, &normals, planes)
    }

    /// The `normals` are the directions at right angles to the lines, in rising order.
    fn of_lines(
        device: &Device,
        dimensions: Dimensions,
        lines: &[SampleLine],
        normals: &[f64],
        planes: usize,
    ) -> Result<Self> {
        let side = grid_side(dimensions.size);
        let grid = Grid {
            dimensions,
            side,
            steps: steps_of(lines, side),
            offsets: lines.iter().map(|line| (line.offset * side as f64).to_array()).collect(),
            planes,
            correction: window::correction(dimensions.size, side),
        };
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(cpu::Gridder::new(device, &grid)?),
            Backend::Gpu(gpu) => {
                let of_plane = |plane| tiles::Tiles::new(side, normals, grid.distance(plane));
                let tiles: Vec<_> =
                    device.cpu().pool.install(|| (0..grid.planes).into_par_iter().map(of_plane).collect());
                OnDevice::Gpu(gpu::Gridder::new(gpu, &grid, &tiles)?)
            }
        };
        Ok(Self { device: device.clone(), grid, normals: normals.to_vec(), state, transposed: None })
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
                let images = &volume.host()?[slices.start * area..slices.end * area];
                let half_way = gridder.half_way.host_mut()?;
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

    pub fn footprint(device: &Device, dimensions: Dimensions, planes: usize) -> Footprint {
        let side = grid_side(dimensions.size);
        match device.backend() {
            Backend::Cpu(cpu) => cpu::footprint(cpu, dimensions, side),
            Backend::Gpu(_) => gpu::footprint(dimensions, side, planes),
        }
    }

    /// Makes `slices` of `volume` from the spectra that `row_filter` left, and overwrites those.
    pub fn run(
        &mut self,
        spectra: &mut Array<f32>,
        volume: &mut Array<f32>,
        slices: Range<usize>,
    ) -> Result<()> {
        // On a GPU the spectra have been read before the scratch is written.
        self.run_plane(Plane::default(), spectra, spectra, volume, slices)
    }

    /// Makes `slices` of `volume` from the spectra of one plane. It overwrites `scratch`, which has the
    /// [shape](Self::scratch_shape) that this device needs.
    pub fn run_plane(
        &mut self,
        plane: Plane,
        spectra: &Array<f32>,
        scratch: &Array<f32>,
        volume: &mut Array<f32>,
        slices: Range<usize>,
    ) -> Result<()> {
        let Dimensions { views, padded, size, batch, .. } = self.grid.dimensions;
        match &mut self.state {
            OnDevice::Cpu(gridder) => {
                let spectra = &spectra.host()?[plane.place * views * padded * batch..];
                let images = &mut volume.host_mut()?[slices.start * size * size..slices.end * size * size];
                gridder.run(self.device.cpu(), &self.grid, (spectra, plane.number), images)
            }
            OnDevice::Gpu(gridder) => {
                let gpu = self.device.gpu()?;
                gridder.gather(gpu, &self.grid, spectra.buffer()?, plane)?;
                gridder.transform(gpu, &self.grid, scratch.buffer()?, volume.buffer()?, slices)
            }
        }
    }
}
