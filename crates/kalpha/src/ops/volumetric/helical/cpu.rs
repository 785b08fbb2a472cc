//! A task sums one tile of voxels after another, over all views. The lanes of a vector are voxels along z, as in FDK.

use std::f32::consts::PI;
use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use glam::Vec2;
use rayon::prelude::*;

use super::{HelicalRig, LEAST_DEPTH, RebinnedView, SIDE, TAPER};
use crate::device::Footprint;
use crate::ops::cut;
use crate::ops::volumetric::WIDEST_SINE;
use crate::ops::volumetric::band::Frames;
use crate::ops::volumetric::lanes::{
    AlignedZeros, Axis, Floats, Grid, MOST_LANES, Run, counting, lane_count, load,
};
use crate::ops::volumetric::strips::{Strip, strips};
use crate::{Array, Result};

/// The most voxels of a tile along z.
const DEPTH: usize = 256;
const LINES: usize = SIDE * SIDE;
/// The coefficients of x, x³ and so on in the series of the arc sine.
const ARC_SINE: [f32; 6] = [1.0, 1.0 / 6.0, 3.0 / 40.0, 15.0 / 336.0, 105.0 / 3456.0, 945.0 / 42240.0];

pub(super) fn footprint(threads: usize) -> Footprint {
    Footprint::on_host(&[threads, LINES + 2, DEPTH, 4])
}

/// `window` has the middle of the rows with data, and the rows from there to where the weight is 0.
pub(super) fn backproject(
    rig: &HelicalRig,
    frames: &Frames,
    window: [f32; 2],
    (volume, slices): (&mut Array<f32>, Range<usize>),
    is_added: bool,
) -> Result<()> {
    let cpu = frames.values.device().cpu();
    let [columns, rows] = frames.axes_on_cpu();
    let pitch = frames.values.shape()[2];
    let [top, bottom] = frames.row_limits();
    let band = Band {
        rig,
        values: frames.values.host()?,
        pitch,
        frame_length: frames.values.shape()[1] * pitch,
        columns,
        rows,
        window,
        held_rows: [
            if frames.rows.start as i32 <= top { f32::MIN } else { frames.rows.start as f32 - 1.0 },
            if frames.rows.end as i32 > bottom { f32::MAX } else { frames.rows.end as f32 },
        ],
    };
    let width = rig.shape[2];
    let fill_strip = |Strip { mut voxels, slices, lines }: Strip| {
        let depth = slices.len().next_multiple_of(MOST_LANES);
        let mut sums = AlignedZeros::new(LINES * depth);
        let sums = &mut sums.as_mut_slice()[..LINES * depth];
        for columns in cut(0..width, SIDE) {
            let tile = Tile::new(rig, [columns.start, lines.start], slices.clone());
            sums.fill(0.0);
            dispatch!(cpu.level, simd => band.sum_views(simd, &tile, sums));
            for (level, slice) in voxels.iter_mut().enumerate() {
                for (line, sums) in slice.chunks_mut(width).zip(sums.chunks(SIDE * depth)) {
                    for (voxel, sums) in line[columns.clone()].iter_mut().zip(sums.chunks(depth)) {
                        *voxel = sums[level] + if is_added { *voxel } else { 0.0 };
                    }
                }
            }
        }
    };
    let strips = strips(volume.host_mut()?, rig.shape, slices, DEPTH, SIDE);
    cpu.pool.install(|| strips.into_par_iter().with_max_len(1).for_each(fill_strip));
    Ok(())
}

/// A whole tile, of which a part may lie beyond the volume.
struct Tile {
    /// The x of each vertical line.
    x: [f32; LINES],
    y: [f32; LINES],
    middle: Vec2,
    slices: Range<usize>,
}

impl Tile {
    /// `first` has the indices of its first voxel along x and y.
    fn new(rig: &HelicalRig, first: [usize; 2], slices: Range<usize>) -> Self {
        let place = |within: Vec2| {
            rig.first_voxel + (Vec2::from(first.map(|index| index as f32)) + within) * rig.voxel_steps
        };
        let places: [Vec2; LINES] =
            std::array::from_fn(|line| place(Vec2::new((line % SIDE) as f32, (line / SIDE) as f32)));
        Self {
            x: places.map(|place| place.x),
            y: places.map(|place| place.y),
            middle: place(Vec2::splat((SIDE - 1) as f32 / 2.0)),
            slices,
        }
    }
}

/// How a view sees some vertical lines, one in each lane.
#[derive(Clone, Copy)]
struct Sight<S: Simd> {
    /// The distance from the central ray.
    offset: Floats<S>,
    /// The rows from one slice to the next.
    row_step: Floats<S>,
    /// The row in which the tile's first slice is seen.
    first_row: Floats<S>,
}

/// The filtered rows.
struct Band<'a> {
    rig: &'a HelicalRig,
    values: &'a [f32],
    /// The values from one column to the next.
    pitch: usize,
    /// The values from one view to the next.
    frame_length: usize,
    columns: Axis,
    rows: Axis,
    window: [f32; 2],
    /// A voxel that is seen before the first of these rows, or after the second, gets nothing from this band.
    held_rows: [f32; 2],
}

impl Band<'_> {
    #[inline(always)]
    fn sight<S: Simd>(&self, view: &RebinnedView, x: Floats<S>, y: Floats<S>, tile: &Tile) -> Sight<S> {
        let rig = self.rig;
        let offset = x.mul_add(view.cos, y * view.sin);
        let beyond = y.mul_add(view.cos, x * -view.sin);
        let sine = (offset * rig.curvature).max(-WIDEST_SINE as f32).min(WIDEST_SINE as f32);
        let square = sine * sine;
        let cosine = (-square + 1.0).sqrt();
        let mut fan_angle = square * 0.0;
        for coefficient in ARC_SINE.into_iter().rev() {
            fan_angle = fan_angle.mul_add(square, coefficient);
        }
        let depth = beyond.mul_add(rig.curvature, cosine).max(LEAST_DEPTH);
        let row_step = (sine.mul_add(-rig.yaw_slope, cosine) * depth).recip() * rig.rows_per_slice;
        let above_source =
            (fan_angle * sine).mul_add(-rig.climb, tile.slices.start as f32 - view.source_slice);
        Sight { offset, row_step, first_row: row_step.mul_add(above_source, rig.level_row) }
    }

    /// The weight of some rows.
    #[inline(always)]
    fn weight<S: Simd>(&self, rows: Floats<S>) -> Floats<S> {
        let [middle, half] = self.window;
        let part = (rows - middle).abs().mul_add(-1.0 / (TAPER * half), 1.0 / TAPER).max(0.0).min(1.0);
        part * part * part.mul_add(-2.0, 3.0)
    }

    /// Adds all views to the `sums` of a tile, which are `[y, x, z]`.
    #[inline(always)]
    fn sum_views<S: Simd>(&self, simd: S, tile: &Tile, sums: &mut [f32]) {
        let lanes = lane_count::<S>();
        let depth = sums.len() / LINES;
        let mut weights = [0.0; DEPTH];
        // The opposite view sees the tile's middle as this one sees its mirror image in the axis, which the odd lanes have.
        let signs = Floats::<S>::from_fn(simd, |lane| if lane % 2 == 0 { 1.0 } else { -1.0 });
        let corners = [0, SIDE - 1, LINES - SIDE, LINES - 1];
        let [corner_x, corner_y] =
            [&tile.x, &tile.y].map(|places| Floats::<S>::from_fn(simd, |lane| places[corners[lane % 4]]));
        for (view, values) in self.rig.views.iter().zip(self.values.chunks(self.frame_length)) {
            let of_middle = self.sight::<S>(view, signs * tile.middle.x, signs * tile.middle.y, tile);
            let [middle, half] = self.window;
            let weighted = levels_between::<S>(of_middle, 0, [middle - half, middle + half]);
            if weighted[1] < 0.0 || weighted[0] > tile.slices.len() as f32 {
                continue;
            }
            let of_corners = self.sight::<S>(view, corner_x, corner_y, tile);
            let mut held = [f32::MAX, f32::MIN];
            for corner in 0..corners.len() {
                let [first, last] = levels_between::<S>(of_corners, corner, self.held_rows);
                held = [held[0].min(first - 1.0), held[1].max(last + 1.0)];
            }
            let start = weighted[0].max(held[0]) as usize / lanes * lanes;
            let end =
                ((weighted[1].min(held[1]) + 1.0) as usize).min(tile.slices.len()).next_multiple_of(lanes);
            if start >= end {
                continue;
            }
            let weights = &mut weights[start..end];
            self.fill_weights(simd, view, of_middle, start, weights);

            let frame = Grid { values, line_stride: self.pitch };
            for (group, sums) in sums.chunks_mut(lanes * depth).enumerate() {
                let sight = self.sight::<S>(
                    view,
                    load(simd, &tile.x[group * lanes..]),
                    load(simd, &tile.y[group * lanes..]),
                    tile,
                );
                let columns = self.columns.positions(simd, sight.offset + self.rig.axis_column);
                let first_rows = sight.row_step.mul_add(start as f32, sight.first_row);
                for (line, sums) in sums.chunks_mut(depth).enumerate() {
                    let far = columns.share[line];
                    let rows =
                        Run { axis: self.rows, first: first_rows[line].into(), step: sight.row_step[line] };
                    frame.add_along_line(
                        simd,
                        columns.before[line] as usize,
                        [1.0 - far, far],
                        rows,
                        Some(weights),
                        &mut sums[start..end],
                    );
                }
            }
        }
    }

    /// Fills in a view's share of its direction, for the slices of a tile from the level `start` on.
    #[inline(always)]
    fn fill_weights<S: Simd>(
        &self,
        simd: S,
        view: &RebinnedView,
        of_middle: Sight<S>,
        start: usize,
        weights: &mut [f32],
    ) {
        let lanes = lane_count::<S>();
        for (number, weights) in weights.chunks_exact_mut(lanes).enumerate() {
            let levels = counting(simd, (start + number * lanes) as f32);
            let own = self.weight::<S>(levels.mul_add(of_middle.row_step[0], of_middle.first_row[0]));
            let mut total = Floats::<S>::splat(simd, f32::MIN_POSITIVE);
            for half_turn in view.half_turns[0]..=view.half_turns[1] {
                let side = (half_turn & 1) as usize;
                let above = levels - PI * self.rig.climb * half_turn as f32;
                total += self.weight::<S>(above.mul_add(of_middle.row_step[side], of_middle.first_row[side]));
            }
            (own / total).store_slice(weights);
        }
    }
}

/// The least and the greatest level of a tile at which the vertical line in one `lane` is seen between two `rows`.
#[inline(always)]
fn levels_between<S: Simd>(sight: Sight<S>, lane: usize, rows: [f32; 2]) -> [f32; 2] {
    let one = (rows[0] - sight.first_row[lane]) / sight.row_step[lane];
    let other = (rows[1] - sight.first_row[lane]) / sight.row_step[lane];
    [one.min(other), one.max(other)]
}
