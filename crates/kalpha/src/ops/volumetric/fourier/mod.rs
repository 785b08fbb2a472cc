//! Backprojects filtered views of laminography in parallel beam through Fourier space, one tile of voxels after another.
//!
//! 1. Each view sees a tile within a *window* of pixels, which is transformed along both of its axes.
//! 2. A wave on the detector is a wave in the volume. Its frequency along z depends only on its frequency along the
//!    detector's columns, which numbers the *planes*. In each plane, `gridding` sums all views into a complex image.
//! 3. Each slice of the tile is the real part of a sum of those images, with the phases of its z.
//!
//! The waves have the response of linear interpolation, so the result has the sharpness of `feldkamp`'s. All tiles have their
//! samples at the same frequencies, so a batch of tiles shares the weights of gridding, as slices do in tomography.

mod cpu;
mod gpu;
mod tiling;

use std::f64::consts::TAU;
use std::ops::Range;

use glam::{DVec2, DVec3};

pub(crate) use self::tiling::Tiling;
use super::band::Frames;
use super::rig::half;
use super::{Pose, Rig};
use crate::device::{Backend, Footprint};
use crate::fft_lines::{bin_frequency, sinc};
use crate::ops::gridding::{Gridding, Plane, SampleLine};
use crate::ops::{Dimensions, OnDevice, batch_sizes, cut};
use crate::{Array, Device, Result};

/// The floats of a batch, which are two for each tile. More would gain little for their memory.
const LARGEST_BATCH: usize = 32;
/// A batch is halved while it is larger than this, and then the planes that are taken at once are.
const SMALL_BATCH: usize = 8;
/// The rows of the table of phases are longer than a tile is deep by this, so that a last run of slices needs no test.
const PHASE_PADDING: usize = 32;

/// The sizes of the arrays.
#[derive(Clone, Copy)]
struct Sizes {
    tiling: Tiling,
    views: usize,
    /// The tiles of a batch.
    tiles: usize,
    /// The planes that are taken at once. The windows are transformed again for each such part.
    planes: usize,
}

impl Sizes {
    /// The sizes whose arrays are half as large for each of the `halvings`, as far as that is possible.
    fn new(device: &Device, rig: &Rig, halvings: u32) -> Self {
        let tiling = Tiling::of(rig);
        let batches = batch_sizes(device);
        let is_well_filled = |batch: &usize| {
            let tiles = tiling.tiles_in_layer();
            *batch <= LARGEST_BATCH && 3 * tiles.next_multiple_of(batch / 2) <= 4 * tiles
        };
        let mut batch = batches.iter().copied().find(is_well_filled).unwrap_or(batches[batches.len() - 1]);
        let mut planes = tiling.planes();
        for _ in 0..halvings {
            if batch > SMALL_BATCH { batch /= 2 } else { planes = planes.div_ceil(2) }
        }
        Self { tiling, views: rig.poses.len(), tiles: batch / 2, planes }
    }

    fn of_gridding(self) -> Dimensions {
        let columns = self.tiling.window_columns;
        Dimensions {
            views: self.views,
            columns,
            padded: columns,
            size: self.tiling.side,
            batch: 2 * self.tiles,
        }
    }

    fn of_spectra(self) -> [usize; 4] {
        [self.planes, self.views, self.tiling.window_columns, 2 * self.tiles]
    }

    fn of_images(self) -> [usize; 4] {
        [self.planes, 2 * self.tiles, self.tiling.side, self.tiling.side]
    }

    fn of_phases(self) -> [usize; 3] {
        [self.tiling.planes(), 2, self.tiling.depth.next_multiple_of(4) + PHASE_PADDING]
    }
}

/// Where one view sees the middle of one tile.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Window {
    /// The view's number in the band.
    view: u32,
    /// The nearest pixel, which is the window's origin.
    column: i32,
    row: i32,
    /// From that pixel to the tile's middle, as shares of the window's width and height.
    right: f32,
    down: f32,
}

/// The work of one batch for some planes.
struct Part<'a> {
    /// `[view, tile]`, with the views in the order of the spectra.
    windows: &'a [Window],
    /// The slice, row and column of each tile's first voxel.
    corners: &'a [[usize; 3]],
    planes: Range<usize>,
}

/// The volume that tiles are written to.
struct Target<'a> {
    values: &'a mut Array<f32>,
    /// The slices with which it starts. No others are made.
    slices: Range<usize>,
    is_added: bool,
}

pub(crate) struct FourierSum {
    rig: Rig,
    sizes: Sizes,
    /// The views in the order that gridding needs.
    order: Vec<usize>,
    /// The response of linear interpolation at each frequency along a window's rows.
    response: Array<f32>,
    /// `[plane, part, slice]`: the factors of an image's real and imaginary part in each slice of a tile.
    phases: Array<f32>,
    /// For each plane, in the layout that gridding takes.
    spectra: Array<f32>,
    gridding: Gridding,
    gridding_scratch: Array<f32>,
    /// `[plane, tile, part, y, x]`.
    images: Array<f32>,
    state: OnDevice<cpu::Transforms, gpu::Kernels>,
}

fn sample_line(pose: &Pose, tiling: &Tiling) -> SampleLine {
    let [columns, rows] = pose.slopes(DVec3::ZERO).map(DVec3::truncate);
    SampleLine { step: columns / tiling.window_columns as f64, offset: rows / tiling.window_rows as f64 }
}

/// The table of phases. It also has the response along the columns, and the scale of both transforms.
fn phases(rig: &Rig, sizes: Sizes) -> Vec<f32> {
    let Tiling { depth, window_rows, window_columns, .. } = sizes.tiling;
    let [planes, _, pitch] = sizes.of_phases();
    let rows_a_slice = rig.poses[0].slopes(DVec3::ZERO)[1].z;
    let mut table = Vec::new();
    for plane in 0..planes {
        let frequency = bin_frequency(plane, window_rows);
        // Each plane but the first also stands for its complex conjugate.
        let count = if plane == 0 { 1.0 } else { 2.0 };
        let scale = count * sinc(frequency).powi(2) / (window_rows * window_columns) as f64;
        let angles =
            (0..pitch).map(|slice| TAU * frequency * rows_a_slice * (slice as f64 - (depth / 2) as f64));
        table.extend(angles.clone().map(|angle| (scale * angle.cos()) as f32));
        table.extend(angles.map(|angle| (-scale * angle.sin()) as f32));
    }
    table
}

impl FourierSum {
    pub fn footprint(device: &Device, rig: &Rig, halvings: u32) -> Footprint {
        let sizes = Sizes::new(device, rig, halvings);
        let floats = |shape: &[usize]| Footprint::on_device(&[shape, &[4]].concat());
        let own = match device.backend() {
            Backend::Cpu(cpu) => cpu::footprint(sizes, cpu.threads()),
            Backend::Gpu(_) => gpu::footprint(sizes),
        };
        own + floats(&sizes.of_spectra())
            + floats(&sizes.of_images())
            + floats(&sizes.of_phases())
            + floats(&Gridding::scratch_shape(device, sizes.of_gridding()))
            + Gridding::footprint(device, sizes.of_gridding(), sizes.tiling.planes())
            + Footprint::on_host(&[sizes.views, sizes.tiles, size_of::<Window>()])
    }

    /// How often each window is transformed after that many `halvings`.
    pub fn transforms_of_window(device: &Device, rig: &Rig, halvings: u32) -> usize {
        let sizes = Sizes::new(device, rig, halvings);
        sizes.tiling.planes().div_ceil(sizes.planes)
    }

    /// The `rig` must be laminography in parallel beam, onto an untilted detector whose pixels are as wide as the voxels.
    pub fn new(device: &Device, rig: Rig, halvings: u32) -> Result<Self> {
        let sizes = Sizes::new(device, &rig, halvings);
        let tiling = sizes.tiling;
        let line_of = |view: &usize| sample_line(&rig.poses[*view], &tiling);
        let mut order: Vec<_> = (0..sizes.views).collect();
        order.sort_by(|one, other| line_of(one).normal().total_cmp(&line_of(other).normal()));
        let lines: Vec<_> = order.iter().map(line_of).collect();
        let response: Vec<_> = (0..tiling.window_columns)
            .map(|bin| sinc(bin_frequency(bin, tiling.window_columns)).powi(2) as f32)
            .collect();
        Ok(Self {
            response: Array::from_slice(device, &[response.len()], &response)?,
            phases: Array::from_slice(device, &sizes.of_phases(), &phases(&rig, sizes))?,
            spectra: Array::zeros(device, &sizes.of_spectra())?,
            gridding: Gridding::of_planes(device, sizes.of_gridding(), &lines, tiling.planes())?,
            gridding_scratch: Array::zeros(device, &Gridding::scratch_shape(device, sizes.of_gridding()))?,
            images: Array::zeros(device, &sizes.of_images())?,
            state: match device.backend() {
                Backend::Cpu(_) => OnDevice::Cpu(cpu::Transforms::new(&tiling)),
                Backend::Gpu(gpu) => OnDevice::Gpu(gpu::Kernels::new(gpu, sizes)?),
            },
            rig,
            sizes,
            order,
        })
    }

    pub fn tiling(&self) -> &Tiling {
        &self.sizes.tiling
    }

    pub fn batch_tiles(&self) -> usize {
        self.sizes.tiles
    }

    /// Fills the part that some `tiles` have of `slices`, with which `volume` starts, or adds to it.
    pub fn run(
        &mut self,
        frames: &Frames,
        tiles: Range<usize>,
        (volume, slices): (&mut Array<f32>, Range<usize>),
        is_added: bool,
    ) -> Result<()> {
        let tiling = self.sizes.tiling;
        let mut target = Target { values: volume, slices, is_added };
        for batch in cut(tiles, self.sizes.tiles) {
            let windows = self.windows(&batch);
            let corners: Vec<_> = batch.map(|tile| tiling.corner(tile)).collect();
            for planes in cut(0..tiling.planes(), self.sizes.planes) {
                target.is_added = is_added || planes.start > 0;
                self.run_part(frames, &Part { windows: &windows, corners: &corners, planes }, &mut target)?;
            }
        }
        Ok(())
    }

    /// The windows of a batch. The last tile is repeated to fill it.
    fn windows(&self, batch: &Range<usize>) -> Vec<Window> {
        let Self { rig, sizes, .. } = self;
        let middle = |place: usize| {
            let voxel = sizes.tiling.middle((batch.start + place).min(batch.end - 1));
            DVec3::from([2, 1, 0].map(|axis| voxel[axis] as f64 - half(rig.shape[axis])))
        };
        let middles: Vec<_> = (0..sizes.tiles).map(middle).collect();
        let detector_middle = DVec2::new(half(rig.detector[1]), half(rig.detector[0]));
        let window = |view: usize, middle: DVec3| {
            let pixel = rig.poses[view].pixel(middle) + detector_middle;
            let nearest = pixel.round();
            Window {
                view: view as u32,
                column: nearest.x as i32,
                row: nearest.y as i32,
                right: ((pixel.x - nearest.x) / sizes.tiling.window_columns as f64) as f32,
                down: ((pixel.y - nearest.y) / sizes.tiling.window_rows as f64) as f32,
            }
        };
        self.order.iter().flat_map(|&view| middles.iter().map(move |&middle| window(view, middle))).collect()
    }

    fn run_part(&mut self, frames: &Frames, part: &Part, target: &mut Target) -> Result<()> {
        let Self { sizes, response, phases, spectra, images, state, .. } = self;
        match state {
            OnDevice::Cpu(transforms) => transforms.make_spectra(*sizes, frames, part, response, spectra)?,
            OnDevice::Gpu(kernels) => kernels.make_spectra(*sizes, frames, part, response, spectra)?,
        }
        let batch = 2 * sizes.tiles;
        for (place, number) in part.planes.clone().enumerate() {
            let own_images = place * batch..(place + 1) * batch;
            self.gridding.run_plane(
                Plane { number, place },
                spectra,
                &self.gridding_scratch,
                images,
                own_images,
            )?;
        }
        match state {
            OnDevice::Cpu(_) => cpu::sum_images(*sizes, part, images, phases, target),
            OnDevice::Gpu(kernels) => kernels.sum_images(*sizes, part, images, phases, target),
        }
    }
}
