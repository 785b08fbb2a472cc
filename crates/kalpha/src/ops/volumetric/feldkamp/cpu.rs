//! A task sums one tile of voxels after another, over all views. The lanes of a vector are voxels along z, which a view sees
//! in neighbouring rows. So the band has its rows innermost.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use glam::DVec3;
use rayon::prelude::*;

use crate::device::Footprint;
use crate::ops::cut;
use crate::ops::volumetric::band::Frames;
use crate::ops::volumetric::lanes::{
    AlignedZeros, Axis, Floats, Grid, MOST_LANES, Run, add_to, lane_count, load,
};
use crate::ops::volumetric::rig::{Packed, Rig, half};
use crate::ops::volumetric::strips::{Strip, strips};
use crate::{Array, Result};

/// The voxels of a tile along x and along y.
const SIDE: usize = 16;
/// The most voxels of a tile along z.
const DEPTH: usize = 128;

pub(super) fn footprint(threads: usize) -> Footprint {
    Footprint::on_host(&[threads, SIDE * SIDE + 1, DEPTH, 4])
}

pub(super) fn backproject(
    (rig, poses): (&Rig, &[Packed]),
    frames: &Frames,
    (volume, slices): (&mut Array<f32>, Range<usize>),
    is_added: bool,
) -> Result<()> {
    let cpu = frames.values.device().cpu();
    let band = Band::new(rig, poses, frames)?;
    let width = rig.shape[2];
    let strips = strips(volume.host_mut()?, rig.shape, slices, DEPTH, SIDE);
    let fill_strip = |Strip { mut voxels, slices, lines }: Strip| {
        let mut sums = AlignedZeros::new(SIDE * SIDE * slices.len().next_multiple_of(MOST_LANES));
        let sums = sums.as_mut_slice();
        for columns in cut(0..width, SIDE) {
            let tile = Tile::new(rig, [&slices, &lines, &columns]);
            sums.fill(0.0);
            dispatch!(cpu.level, simd => band.sum_views(simd, &tile, sums));
            for (level, slice) in voxels.iter_mut().enumerate() {
                let targets = slice.chunks_mut(width).flat_map(|line| &mut line[columns.clone()]);
                for (voxel, sums) in targets.zip(sums.chunks(tile.z.len())) {
                    *voxel = sums[level] + if is_added { *voxel } else { 0.0 };
                }
            }
        }
    };
    cpu.pool.install(|| strips.into_par_iter().with_max_len(1).for_each(fill_strip));
    Ok(())
}

/// A box of voxels, in voxels from the volume's middle.
struct Tile {
    /// The x of each vertical line.
    x: Vec<f32>,
    /// The y of each vertical line.
    y: Vec<f32>,
    /// The z of each slice. The last is repeated, to fill a vector.
    z: Vec<f32>,
    slice_count: usize,
    corners: [DVec3; 8],
}

impl Tile {
    /// The box has these indices along z, y and x.
    fn new(rig: &Rig, indices: [&Range<usize>; 3]) -> Self {
        let centred =
            |axis: usize| indices[axis].clone().map(move |at| (at as f64 - half(rig.shape[axis])) as f32);
        let mut z: Vec<_> = centred(0).collect();
        let slice_count = z.len();
        z.resize(slice_count.next_multiple_of(MOST_LANES), z[slice_count - 1]);
        Self {
            x: centred(1).flat_map(|_| centred(2)).collect(),
            y: centred(1).flat_map(|y| centred(2).map(move |_| y)).collect(),
            z,
            slice_count,
            corners: rig.box_corners(indices, 0.0),
        }
    }
}

/// The filtered rows, with the views that they belong to.
struct Band<'a> {
    rig: &'a Rig,
    poses: &'a [Packed],
    is_upright: bool,
    values: &'a [f32],
    /// The values from one column to the next.
    pitch: usize,
    /// The values from one view to the next.
    frame_length: usize,
    columns: Axis,
    rows: Axis,
    /// The position of the first zero after the rows.
    zero_after: f32,
    /// The column and the row of the detector's middle.
    middle: [f32; 2],
}

impl<'a> Band<'a> {
    fn new(rig: &'a Rig, poses: &'a [Packed], frames: &'a Frames) -> Result<Self> {
        let pitch = frames.values.shape()[2];
        let stored_columns = frames.values.shape()[1];
        let [columns, rows] = frames.axes_on_cpu();
        Ok(Self {
            rig,
            poses,
            is_upright: rig.is_upright(),
            values: frames.values.host()?,
            pitch,
            frame_length: stored_columns * pitch,
            columns,
            rows,
            zero_after: (frames.rows.len() + 1) as f32,
            middle: [half(rig.detector[1]) as f32, half(rig.detector[0]) as f32],
        })
    }

    /// Whether a view sees the whole of a tile in the zeros before or after the band's rows.
    fn misses(&self, view: usize, tile: &Tile) -> bool {
        let [least, most] = self.rig.shadow(view..view + 1, &tile.corners);
        let position = |row: f64| (row as f32 - self.rows.origin).clamp(self.rows.lowest, self.rows.highest);
        position(most.y) <= 0.0 || position(least.y) >= self.zero_after
    }

    /// Adds all views to the `sums` of a tile, which are `[y, x, z]`.
    #[inline(always)]
    fn sum_views<S: Simd>(&self, simd: S, tile: &Tile, sums: &mut [f32]) {
        for (view, (pose, values)) in self.poses.iter().zip(self.values.chunks(self.frame_length)).enumerate()
        {
            if self.misses(view, tile) {
                continue;
            }
            let frame = Grid { values, line_stride: self.pitch };
            if self.is_upright {
                self.add_upright(simd, pose, frame, tile, sums);
            } else {
                self.add_slanted(simd, pose, frame, tile, sums);
            }
        }
    }

    /// Adds a view in which each vertical line of voxels has one column and one depth.
    #[inline(always)]
    fn add_upright<S: Simd>(&self, simd: S, pose: &Packed, frame: Grid, tile: &Tile, sums: &mut [f32]) {
        let lanes = lane_count::<S>();
        let depth_in_lanes = tile.slice_count.next_multiple_of(lanes);
        let line_groups = tile.x.chunks(lanes).zip(tile.y.chunks(lanes));
        for ((x, y), sums) in line_groups.zip(sums.chunks_mut(lanes * tile.z.len())) {
            // Here the lanes are vertical lines.
            let line_count = x.len();
            let x = Floats::<S>::from_fn(simd, |lane| x[lane.min(line_count - 1)]);
            let y = Floats::<S>::from_fn(simd, |lane| y[lane.min(line_count - 1)]);
            let [column, row, depth] = pose.matrix;
            let scale = x.mul_add(depth[0], y.mul_add(depth[1], depth[3])).recip();
            let column = x.mul_add(column[0], y.mul_add(column[1], column[3])).mul_add(scale, self.middle[0]);
            let columns = self.columns.positions(simd, column);
            let row_at_zero = x.mul_add(row[0], y.mul_add(row[1], row[3])).mul_add(scale, self.middle[1]);
            let row_step = scale * row[2];
            let far = columns.share * scale * scale;
            let near = scale * scale - far;
            for (line, sums) in sums.chunks_mut(tile.z.len()).enumerate().take(line_count) {
                let column = columns.before[line] as usize;
                let weights = [near[line], far[line]];
                let step = row_step[line];
                let first = f64::from(row_at_zero[line]) + f64::from(step) * f64::from(tile.z[0]);
                let rows = Run { axis: self.rows, first, step };
                frame.add_along_line(simd, column, weights, rows, None, &mut sums[..depth_in_lanes]);
            }
        }
    }

    /// Adds any view.
    #[inline(always)]
    fn add_slanted<S: Simd>(&self, simd: S, pose: &Packed, frame: Grid, tile: &Tile, sums: &mut [f32]) {
        let lanes = lane_count::<S>();
        let heights = &tile.z[..tile.slice_count.next_multiple_of(lanes)];
        let [column, row, depth] = pose.matrix;
        for ((x, y), sums) in tile.x.iter().zip(&tile.y).zip(sums.chunks_mut(tile.z.len())) {
            let column_at_zero = column[0] * x + column[1] * y + column[3];
            let row_at_zero = row[0] * x + row[1] * y + row[3];
            let depth_at_zero = depth[0] * x + depth[1] * y + depth[3];
            for (sums, z) in sums.chunks_exact_mut(lanes).zip(heights.chunks_exact(lanes)) {
                let z = load(simd, z);
                let scale = z.mul_add(depth[2], depth_at_zero).recip();
                let columns = z.mul_add(column[2], column_at_zero).mul_add(scale, self.middle[0]);
                let rows = z.mul_add(row[2], row_at_zero).mul_add(scale, self.middle[1]);
                let columns = self.columns.positions(simd, columns);
                let rows = self.rows.positions(simd, rows);
                add_to(simd, sums, frame.along_slant(simd, columns, rows) * scale * scale);
            }
        }
    }
}
