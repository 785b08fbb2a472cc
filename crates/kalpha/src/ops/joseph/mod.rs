//! Projection by Joseph's method, its transpose, and backprojection of filtered rows, for any views of a slice.
//!
//! A ray is sampled where it crosses the middle of each row of voxels, or of each column if it runs nearer to the
//! rows. There it interpolates linearly, with zeros around the slice. So a voxel weighs
//! `length * max(0, 1 - distance)` in a ray. Each ray gathers its voxels, and each voxel its rays, in a fixed order,
//! so results repeat to the bit.

mod cpu;
mod cpu_backward;
mod gpu;
mod rays;

use std::ops::Range;

use self::rays::{Ray, Rays, View};
pub(crate) use self::rays::{Scene, Sight};
use super::{OnDevice, Subset, matrix};
use crate::device::{Backend, Device, Footprint};
use crate::{Array, Result};

/// What a plan is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// [`Joseph::forward`] and [`Joseph::adjoint`].
    Pair,
    /// [`Joseph::backproject`], of rows that are padded to this length.
    Filtered(usize),
}

#[derive(Clone, Copy)]
struct Sizes {
    views: usize,
    columns: usize,
    /// Of a slice.
    height: usize,
    width: usize,
    batch: usize,
    is_fan: bool,
}

impl Sizes {
    /// The cells from one row of a packed slice to the next. It has a border of zeros, and is odd so that a column
    /// falls into different cache sets.
    fn pitch(self) -> usize {
        (self.width + 2) | 1
    }

    /// Enough for a slice or for its projections.
    fn cells(self) -> usize {
        (self.pitch() * (self.height + 2)).max(self.views * self.columns)
    }
}

/// Lines of an array in the public layout, and where their cells go in a packed one.
#[derive(Clone, Copy)]
struct Packing {
    /// Values from one slice to the next, and from one line to the next.
    slice_pitch: usize,
    line_pitch: usize,
    /// Those that are packed, of `lines` of `length` values.
    subset: Subset,
    lines: usize,
    length: usize,
    /// The zeros before the first line and before each, and the cells of a line with its zeros.
    border: usize,
    pitch: usize,
}

pub(crate) struct Joseph {
    device: Device,
    sizes: Sizes,
    purpose: Purpose,
    /// What is gathered from, with the slices innermost.
    cells: Array<f32>,
    state: OnDevice<Rays, gpu::Joseph>,
}

impl Joseph {
    /// No view of `scene` may be degenerate, or have its source near the slice.
    pub fn new(device: &Device, scene: &Scene, batch: usize, purpose: Purpose) -> Result<Self> {
        let [height, width] = scene.shape;
        let is_pair = purpose == Purpose::Pair;
        let sizes = Sizes {
            views: scene.sights.len(),
            columns: scene.columns,
            height,
            width,
            batch,
            is_fan: scene.is_fan,
        };
        let rays = device.cpu().pool.install(|| scene.rays(scene.is_fan && is_pair))?;
        let state = match device.backend() {
            Backend::Cpu(_) => OnDevice::Cpu(rays),
            Backend::Gpu(gpu) => OnDevice::Gpu(gpu::Joseph::new(gpu, sizes, &rays, purpose)?),
        };
        let cells = Array::zeros(device, &[if is_pair { sizes.cells() } else { 0 }, batch])?;
        Ok(Self { device: device.clone(), sizes, purpose, cells, state })
    }

    /// Of a pair, for `[views, columns]` and a slice of `[height, width]`.
    pub fn footprint(
        [views, columns]: [usize; 2],
        [height, width]: [usize; 2],
        is_fan: bool,
        batch: usize,
    ) -> Footprint {
        let sizes = Sizes { views, columns, height, width, batch, is_fan };
        let table = [usize::from(is_fan) * views, columns, size_of::<Ray>()];
        let tables = [&table[..], &[views, size_of::<View>()]]
            .map(|factors| Footprint::on_device(factors) + Footprint::on_host(factors));
        Footprint::on_device(&[sizes.cells(), batch, 4])
            + tables.into_iter().sum()
            + matrix::Backward::footprint(views)
            + matrix::Forward::footprint(views, height.max(width))
    }

    /// Makes a subset of the views of `rows` of `projections`, from those slices of `volume`. They fit a batch.
    pub fn forward(
        &mut self,
        volume: &Array<f32>,
        rows: Range<usize>,
        subset: Subset,
        projections: &mut Array<f32>,
    ) -> Result<()> {
        let Sizes { height, width, .. } = self.sizes;
        let packing = Packing {
            slice_pitch: height * width,
            line_pitch: width,
            subset: Subset::ALL,
            lines: height,
            length: width,
            border: 1,
            pitch: self.sizes.pitch(),
        };
        self.pack(volume, rows.clone(), packing)?;
        match &self.state {
            OnDevice::Cpu(rays) => cpu::forward(
                self.device.cpu(),
                self.sizes,
                rays,
                self.cells.host()?,
                (rows, subset),
                projections,
            ),
            OnDevice::Gpu(state) => {
                state.forward(self.device.gpu()?, self.sizes, &self.cells, (rows, subset), projections)
            }
        }
    }

    /// The transpose of that.
    pub fn adjoint(
        &mut self,
        projections: &Array<f32>,
        rows: Range<usize>,
        subset: Subset,
        volume: &mut Array<f32>,
    ) -> Result<()> {
        let Sizes { views, columns, .. } = self.sizes;
        let line_pitch = projections.shape()[1] * columns;
        let packing = Packing {
            slice_pitch: columns,
            line_pitch,
            subset,
            lines: views,
            length: columns,
            border: 0,
            pitch: columns,
        };
        self.pack(projections, rows.clone(), packing)?;
        self.gather_rays(&self.cells, (rows, subset), volume)
    }

    /// Sums the rows that `row_filter` left as cells, interpolated linearly at each voxel's column and divided by the
    /// square of its relative distance from the source.
    pub fn backproject(
        &self,
        filtered: &Array<f32>,
        volume: &mut Array<f32>,
        slices: Range<usize>,
    ) -> Result<()> {
        self.gather_rays(filtered, (slices, Subset::ALL), volume)
    }

    fn gather_rays(
        &self,
        cells: &Array<f32>,
        part: (Range<usize>, Subset),
        volume: &mut Array<f32>,
    ) -> Result<()> {
        match &self.state {
            OnDevice::Cpu(rays) => cpu_backward::backward(
                self.device.cpu(),
                self.sizes,
                rays,
                (cells.host()?, self.purpose),
                part,
                volume,
            ),
            OnDevice::Gpu(state) => {
                state.backward(self.device.gpu()?, self.sizes, (cells, self.purpose), part, volume)
            }
        }
    }

    fn pack(&mut self, source: &Array<f32>, slices: Range<usize>, packing: Packing) -> Result<()> {
        match &self.state {
            OnDevice::Cpu(_) => {
                cpu::pack(self.device.cpu(), source.host()?, slices, packing, &mut self.cells)
            }
            OnDevice::Gpu(state) => state.pack(self.device.gpu()?, source, slices, packing, &self.cells),
        }
    }
}
