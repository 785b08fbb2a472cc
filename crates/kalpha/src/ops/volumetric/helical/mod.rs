//! Backprojects the rebinned and filtered views of a helix.
//!
//! A voxel sums the bilinear interpolation of each view, times w / Σ w. The weight w is 1 in the middle rows, and falls smoothly to
//! 0 at the top and the bottom. The sum Σ is over the views that are whole half turns from this one, and that the scan has.
//!
//! All vertical lines of a tile of 8 x 8 take the weights of the tile's middle. The weights of each direction still add up to
//! exactly 1, and they then cost little beside the interpolation.

mod cpu;

use std::ops::Range;

use glam::Vec2;
use kalpha_gpu::Buffer;

use super::band::Frames;
use super::{PIXELS, POSE, RUNS};
use crate::device::{Backend, Footprint, arguments, defines, index};
use crate::{Array, Device, Result};

/// No ray to a voxel is taken to be farther from the one through the axis than the angle with this sine.
pub(crate) const WIDEST_SINE: f64 = 0.9;
/// The voxels of a tile along x and along y.
const SIDE: usize = 8;
/// A GPU's tile has four of those side by side, and this many voxels along z.
const SIDE_ON_GPU: usize = 2 * SIDE;
const DEPTH_ON_GPU: usize = 32;
/// The window that a GPU stages of each view. It holds a tile whose voxels are about as large as the pixels.
const STAGED_COLUMNS: usize = 32;
const STAGED_ROWS: usize = 64;
/// The cells from one staged row to the next, which spread a warp's rows over the banks of local memory.
const ROW_STRIDE: usize = STAGED_COLUMNS + 12;
/// The share of the rows on each side of the middle over which the weight falls.
const TAPER: f32 = 0.3;
/// The least depth that a voxel is taken to have, as a share of that of the axis. Only corners beyond the field come so near.
const LEAST_DEPTH: f32 = 0.02;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct RebinnedView {
    pub cos: f32,
    pub sin: f32,
    /// The height of the source of its ray through the axis, as the number of a slice.
    pub source_slice: f32,
    /// The half turns from this view to the first, and to the last, of those views that may see the same voxels.
    pub half_turns: [i32; 2],
}

/// Where the rebinned views see each voxel. Lengths in a slice are in pixels at the axis, and count from the axis.
pub(crate) struct HelicalRig {
    pub views: Vec<RebinnedView>,
    /// `[z, y, x]`.
    pub shape: [usize; 3],
    pub first_voxel: Vec2,
    /// The steps to the next voxel of a line, and to the next line.
    pub voxel_steps: Vec2,
    /// The rebinned column of the axis.
    pub axis_column: f32,
    pub level_row: f32,
    /// One over the distance from the source to the axis.
    pub curvature: f32,
    /// The tangent of the detector's yaw.
    pub yaw_slope: f32,
    /// The rows from one slice to the next, at the axis.
    pub rows_per_slice: f32,
    /// The slices by which the source climbs in one radian.
    pub climb: f32,
}

pub(crate) struct HelicalSum {
    rig: HelicalRig,
    /// The views, on a GPU.
    table: Option<Buffer>,
}

/// The middle of the `lit` rows, and the rows from there to where the weight is 0.
fn window_of(lit: &Range<usize>) -> [f32; 2] {
    [(lit.start + lit.end - 1) as f32 / 2.0, lit.len() as f32 / 2.0]
}

impl HelicalSum {
    pub fn footprint(device: &Device, views: usize) -> Footprint {
        let table = Footprint::on_device(&[views, size_of::<RebinnedView>()]);
        match device.backend() {
            Backend::Cpu(cpu) => table + cpu::footprint(cpu.threads()),
            Backend::Gpu(_) => table,
        }
    }

    pub fn new(device: &Device, rig: HelicalRig) -> Result<Self> {
        let table = device.gpu().ok().map(|gpu| gpu.table(&rig.views)).transpose()?;
        Ok(Self { rig, table })
    }

    /// Fills the start of `volume` with `slices`, or adds to it. The `frames` must repeat the rows that have data.
    pub fn run(
        &self,
        frames: &Frames,
        (volume, slices): (&mut Array<f32>, Range<usize>),
        is_added: bool,
    ) -> Result<()> {
        let rig = &self.rig;
        let lit = frames.repeated.clone().unwrap_or(frames.rows.clone());
        let Some(table) = &self.table else {
            return cpu::backproject(rig, frames, window_of(&lit), (volume, slices), is_added);
        };
        let gpu = frames.values.device().gpu()?;
        let constants = defines!(
            SIDE = SIDE_ON_GPU,
            DEPTH = DEPTH_ON_GPU,
            COLUMNS = STAGED_COLUMNS,
            ROWS = STAGED_ROWS,
            ROW_STRIDE = ROW_STRIDE,
            COLUMN_STRIDE = 1,
            WEIGHS_LEVELS = 1,
            ALIGNED = 1
        ) + &format!(
            "#define TAPER {TAPER:?}f\n#define LEAST_DEPTH {LEAST_DEPTH:?}f\n#define WIDEST_SINE {WIDEST_SINE:?}f\n"
        );
        let kernel =
            gpu.kernel("helical_sum", "", || constants + POSE + PIXELS + RUNS + include_str!("kernel.cl"))?;
        let [_, height, width] = rig.shape;
        // The kernel counts the pixels of a frame in 32 bits.
        index(frames.values.shape()[1..].iter().product())?;
        let [middle_row, half_rows] = window_of(&lit);
        let all = arguments![
            frames.values.buffer()?,
            volume.buffer()?,
            table,
            index(rig.views.len())?,
            index(frames.values.shape()[1])?,
            index(frames.values.shape()[2])?,
            index(frames.rows.start)?,
            index(frames.rows.len())?,
            index(height)?,
            index(width)?,
            index(slices.start)?,
            index(slices.end)?,
            u32::from(is_added),
            rig.first_voxel.x,
            rig.first_voxel.y,
            rig.voxel_steps.x,
            rig.voxel_steps.y,
            rig.axis_column - frames.first_column as f32,
            rig.level_row,
            rig.curvature,
            rig.yaw_slope,
            rig.rows_per_slice,
            rig.climb,
            middle_row,
            half_rows
        ];
        let layers = slices.end.div_ceil(DEPTH_ON_GPU) - slices.start / DEPTH_ON_GPU;
        let tiles = layers * height.div_ceil(SIDE_ON_GPU) * width.div_ceil(SIDE_ON_GPU);
        gpu.launch(&kernel, tiles, SIDE_ON_GPU * SIDE_ON_GPU, &all)
    }
}
