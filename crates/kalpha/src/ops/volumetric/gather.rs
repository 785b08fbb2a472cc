//! The GPU's backprojections. A group owns a tile of voxels, and stages the pixels in its shadow for one view after another.

use std::ops::Range;

use glam::DVec3;
use kalpha_gpu::{Buffer, Kernel};

use super::band::Frames;
use super::rig::{Rig, half};
use super::{POSE, Views};
use crate::device::{Gpu, arguments, defines, index};
use crate::{Array, Result};

const SIDE: usize = 16;
const DEPTH: usize = 32;
const THREADS: usize = SIDE * SIDE;
/// What every device has, less the table of windows.
const MOST_STAGED: usize = 27 << 10;
const MOST_TAPS: usize = 6;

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

impl Gather {
    pub fn new(gpu: &Gpu, rig: &Rig, weights: Weights) -> Result<Self> {
        let (is_joseph, is_upright) = (weights == Weights::Joseph, rig.is_upright());
        let slices = 0..rig.shape[0].next_multiple_of(if is_upright { DEPTH } else { 1 }) as isize;
        let taps =
            if is_joseph { (2.001 * rig.widest_shadow(DVec3::Z, &slices)[1]).ceil().max(2.0) } else { 0.0 };
        let sides =
            DVec3::from([SIDE, SIDE, DEPTH].map(|side| side as f64 + if is_joseph { 1.0 } else { -1.0 }));
        let [columns, rows] = rig.widest_shadow(sides, &slices);
        let [columns, rows] =
            [(columns + 4.0).max(32.0), rows + taps + 5.0].map(|count| count.min(1e4) as usize);
        // Few sizes keep the kernel cache small. That of the pitch spreads a warp's rows over the banks.
        let (cell, skew) = if is_joseph { (4, 11) } else { (8, 8) };
        let (pitch, stagers) =
            ((columns - skew).next_multiple_of(128 / cell) + skew, (THREADS / columns).max(1));
        let (columns, rows) = (pitch.min(THREADS / stagers), rows.next_multiple_of(stagers));
        let is_staged = stagers > 1
            && rows * pitch * cell <= MOST_STAGED
            && (!is_joseph || is_upright && rig.is_shallow() && taps <= MOST_TAPS as f64);
        let [columns, rows, pitch, taps] =
            if is_staged { [columns, rows, pitch, taps as usize] } else { [1; 4] };
        // Without a window to share, threads do better with a voxel each.
        let depth = if is_staged { DEPTH } else { 1 };
        let names = defines!(
            SIDE = SIDE,
            DEPTH = depth,
            COLUMNS = columns,
            ROWS = rows,
            PITCH = pitch,
            TAPS = taps,
            JOSEPH = u8::from(is_joseph),
            STAGED = u8::from(is_staged),
            UPRIGHT = u8::from(is_upright && is_staged),
        );
        let kernel = gpu.build(&(names + POSE + include_str!("gather.cl")))?.kernel("gather")?;
        Ok(Self { kernel, depth, is_staged })
    }

    /// Fills the start of `volume` with `slices`, or adds to it.
    pub fn run(
        &self,
        (rig, poses): (&Rig, &Buffer),
        (frames, views): (&Frames, &Views),
        (volume, slices): (&mut Array<f32>, Range<usize>),
        is_added: bool,
    ) -> Result<()> {
        let ([depth, height, width], stored, traced) = (rig.shape, frames.values.shape(), views.traced());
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
