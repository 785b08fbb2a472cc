//! The GPU's backprojections. A group owns a tile of voxels, and stages the pixels in its shadow for one view after another.
//! Where that shadow is too large for local memory, or Joseph's rays are steep, each thread reads its own pixels.

use std::ops::Range;

use glam::DVec3;
use kalpha_gpu::{Buffer, Kernel};

use super::band::Frames;
use super::rig::{Rig, half};
use super::{PIXELS, POSE, RUNS, Views};
use crate::device::{Gpu, arguments, defines, index, usable_local_bytes};
use crate::{Array, Result};

const SIDE: usize = 16;
const DEPTH: usize = 32;
/// Joseph's transpose does much for each vertical line, so it is a tenth faster in tiles this deep. Feldkamp's sum is slower.
const DEEP: usize = 64;
/// A volume of fewer slices would leave too much of such tiles empty.
const SLICES_FOR_DEEP_TILES: usize = 4 * DEEP;
const THREADS: usize = SIDE * SIDE;
/// The views whose windows are found at once, and the bytes of each window.
const VIEWS_AT_ONCE: usize = 64;
const WINDOW_BYTES: usize = 64;
/// The views whose rays Joseph's transpose has in local memory, and the bytes for each of their columns.
const RAY_SETS: usize = 4;
const RAYS_BYTES: usize = 48;
/// Narrower windows are as wide as this, so that few kernels have to be compiled.
const LEAST_COLUMNS: usize = 36;
/// The cells from one row to the next leave one of these rests of local memory's 32 banks, which spreads a warp's rows over them.
const ROW_SKEWS: [usize; 2] = [12, 20];
const MOST_TAPS: usize = 6;
/// Those of both kernels, in the order in which [`Gather::run`] passes them.
const PARAMETERS: &str = "__global const float* restrict frames, __global float* restrict volume, __global const Pose* restrict poses,
    int first_column, int top_row, int bottom_row, float half_columns, float half_rows, float aspect_y, float aspect_z,
    uint first_view, uint stride, uint first_held, uint end_view, uint frame_rows, uint columns, uint first_row, uint end_row,
    uint width, uint height, uint depth, uint first_slice, uint end_slice, uint is_added";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Weights {
    /// Bilinear interpolation, over the square of the depth.
    Feldkamp,
    /// The transpose of the tracer's.
    Joseph,
}

pub(super) struct Gather {
    kernel: Kernel,
    /// A tile's.
    depth: usize,
    pub is_staged: bool,
}

/// The size of the window in which any view sees any tile.
#[derive(Debug)]
struct WindowSize {
    columns: usize,
    rows: usize,
    /// The most rows whose rays touch one voxel. It is 0 for Feldkamp's weights.
    taps: usize,
    /// That of the tile.
    depth: usize,
}

impl WindowSize {
    fn of(rig: &Rig, weights: Weights, depth: usize) -> Self {
        let is_joseph = weights == Weights::Joseph;
        let slices = 0..rig.shape[0].next_multiple_of(if rig.is_upright() { depth } else { 1 }) as isize;
        let rows_a_voxel = rig.widest_shadow(DVec3::Z, &slices)[1];
        let taps = if is_joseph { (2.001 * rows_a_voxel).ceil().clamp(2.0, 1e4) as usize } else { 0 };
        let sides =
            DVec3::from([SIDE, SIDE, depth].map(|side| side as f64 + if is_joseph { 1.0 } else { -1.0 }));
        let [columns, rows] = rig.widest_shadow(sides, &slices).map(|count| (count + 0.2).min(1e4) as usize);
        // Rounding and interpolation take three more columns, and starting at a multiple of 4 takes another three.
        Self {
            columns: (columns + 6).next_multiple_of(4).max(LEAST_COLUMNS),
            rows: (rows + 5 + taps).next_multiple_of(8),
            taps,
            depth,
        }
    }

    fn row_stride(&self) -> usize {
        let [one, other] = ROW_SKEWS.map(|skew| (self.columns - skew).next_multiple_of(32) + skew);
        one.min(other)
    }

    /// How many sets of cells a kernel with this many `local_bytes` takes, if it has room for any.
    fn cell_sets(&self, local_bytes: usize) -> Option<usize> {
        let of_rays = if self.taps > 0 { RAY_SETS * self.columns * RAYS_BYTES } else { 0 };
        let besides = (VIEWS_AT_ONCE + 1) * WINDOW_BYTES + of_rays;
        let fits = |sets: &usize| sets * self.rows * self.row_stride() * 4 + besides <= local_bytes;
        [2, 1].into_iter().find(fits).filter(|_| self.columns <= THREADS && self.taps <= MOST_TAPS)
    }
}

impl Gather {
    pub fn new(gpu: &Gpu, rig: &Rig, weights: Weights) -> Result<Self> {
        let is_joseph = weights == Weights::Joseph;
        let local_bytes = usable_local_bytes(gpu.properties());
        let deep =
            (is_joseph && rig.shape[0] >= SLICES_FOR_DEEP_TILES).then(|| WindowSize::of(rig, weights, DEEP));
        let window = deep
            .filter(|deep| deep.cell_sets(local_bytes) == Some(2))
            .unwrap_or_else(|| WindowSize::of(rig, weights, DEPTH));
        let has_kernel = !is_joseph || rig.is_upright() && rig.is_shallow();
        let cell_sets = window.cell_sets(local_bytes).filter(|_| has_kernel);
        let is_staged = cell_sets.is_some();
        // Without a window to share, threads do better with a voxel each.
        let depth = if is_staged { window.depth } else { 1 };
        // The rows of a band start at multiples of four values.
        let is_aligned = !is_joseph || rig.detector[1].is_multiple_of(4);
        let shared = defines!(
            SIDE = SIDE,
            DEPTH = depth,
            JOSEPH = u8::from(is_joseph),
            ALIGNED = u8::from(is_aligned)
        ) + POSE
            + PIXELS
            + include_str!("tile.cl");
        let own = if let Some(cell_sets) = cell_sets {
            let names = defines!(
                COLUMNS = window.columns,
                ROWS = window.rows,
                TAPS = window.taps,
                ROW_STRIDE = window.row_stride(),
                COLUMN_STRIDE = 1,
                VIEWS_AT_ONCE = VIEWS_AT_ONCE,
                CELL_SETS = cell_sets,
                RAY_SETS = RAY_SETS,
                UPRIGHT = u8::from(rig.is_upright()),
                WEIGHS_LEVELS = 0,
            );
            let adding = if is_joseph { include_str!("joseph.cl") } else { include_str!("feldkamp.cl") };
            names + RUNS + include_str!("window.cl") + adding + include_str!("staged.cl")
        } else {
            include_str!("unstaged.cl").into()
        };
        let source = shared + &own.replace("$PARAMETERS", PARAMETERS);
        Ok(Self { kernel: gpu.build(&source)?.kernel("gather")?, depth, is_staged })
    }

    /// Fills the start of `volume` with `slices`, or adds to it.
    pub fn run(
        &self,
        (rig, poses): (&Rig, &Buffer),
        (frames, views): (&Frames, &Views),
        (volume, slices): (&mut Array<f32>, Range<usize>),
        is_added: bool,
    ) -> Result<()> {
        let [depth, height, width] = rig.shape;
        let stored = frames.values.shape();
        let traced = views.traced();
        // The kernel counts the pixels of a frame in 32 bits.
        index(stored[1] * stored[2])?;
        let repeated = frames.row_limits();
        let counts = [
            traced.first,
            traced.stride,
            views.held.start,
            views.held.end,
            stored[1],
            stored[2],
            frames.rows.start,
            frames.rows.end,
            width,
            height,
            depth,
            slices.start,
            slices.end,
            is_added.into(),
        ];
        let counts =
            counts.into_iter().map(|count| Ok(arguments![index(count)?][0])).collect::<Result<Vec<_>>>()?;
        let [half_rows, half_columns] = rig.detector.map(|count| half(count) as f32);
        let own = arguments![
            frames.values.buffer()?,
            volume.buffer()?,
            poses,
            frames.first_column as i32,
            repeated[0],
            repeated[1],
            half_columns,
            half_rows,
            rig.aspects.y as f32,
            rig.aspects.z as f32
        ];
        let layers = slices.end.div_ceil(self.depth) - slices.start / self.depth;
        let tiles = layers * height.div_ceil(SIDE) * width.div_ceil(SIDE);
        volume.device().gpu()?.launch(&self.kernel, tiles, THREADS, &[&own[..], &counts].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Geometry;

    /// A window that does not fit makes the transpose more than ten times slower.
    #[test]
    fn the_windows_of_usual_and_of_wide_cones_fit_a_large_gpu() {
        let angles: Vec<_> = (0..64).map(|view| std::f64::consts::TAU * f64::from(view) / 64.0).collect();
        for (source, sets) in [(3000.0, 2), (1700.0, 1)] {
            let rig = Geometry::cone(&angles, [1024, 1024], source, source).rig();
            for weights in [Weights::Feldkamp, Weights::Joseph] {
                let window = WindowSize::of(&rig, weights, DEPTH);
                assert!(window.cell_sets(47 << 10) >= Some(sets), "{source}: {window:?}");
            }
        }
    }
}
