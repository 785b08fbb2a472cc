//! Both directions work on one brick of voxels at a time, and take it through many views while it is in the cache.
//!
//! In the projection a task owns some views, and in the transpose it owns some bricks.

mod brick;
mod fan;
mod rays;

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use self::brick::{Brick, DEPTH, Extent, SIDE};
use self::fan::{Fan, MOST_TAPS};
use self::rays::Rays;
use super::Views;
use crate::device::Footprint;
use crate::ops::cut;
use crate::ops::volumetric::lanes::{Floats, MOST_LANES, SLACK, counting, lane_count, load};
use crate::ops::volumetric::rig::{Packed, Rig, half};
use crate::ops::volumetric::strips::{Strip, strips};
use crate::{Array, Result};

/// The columns whose sums are added to a view together. They fill a cache line of each row.
const COLUMN_RUN: usize = 16;
/// The rows of a column that the transpose takes at once.
const ROW_RUN: usize = 512;
/// The length of the values of these rows, with their zeros.
const STAGED: usize = ROW_RUN + 2 * MOST_TAPS + SLACK;

pub(super) fn footprint(threads: usize) -> Footprint {
    Footprint::on_host(&[threads, brick::VALUES, 4])
}

/// What both directions need to know of a rig.
struct Tracing<'a> {
    rig: &'a Rig,
    poses: &'a [Packed],
    is_upright: bool,
    /// The index of the volume's middle along x, y and z.
    middle: [f64; 3],
    aspects: [f32; 3],
}

/// Some rows of one view.
struct Part<'a> {
    view: usize,
    rows: Range<usize>,
    pixels: &'a mut [f32],
}

pub(super) fn forward(
    (rig, poses): (&Rig, &[Packed]),
    (volume, slices): (&Array<f32>, Range<usize>),
    (projections, views): (&mut Array<f32>, &Views),
    is_added: bool,
) -> Result<()> {
    let cpu = volume.device().cpu();
    let voxels = volume.host()?;
    let tracing = Tracing::new(rig, poses);
    let [_, height, width] = rig.shape;
    let [rows, columns] = rig.detector;

    // Views are cut only if there are fewer of them than threads, since each task copies the bricks that it needs.
    let view_count = views.traced().of(views.held.end).len().max(1);
    let part_rows = rows.div_ceil(cpu.threads().div_ceil(view_count));
    let frames = projections.host_mut()?.chunks_mut(rows * columns).zip(views.held.clone());
    let mut all_parts = Vec::new();
    for (frame, view) in frames.filter(|(_, view)| views.subset.contains(*view)) {
        let of_view = frame.chunks_mut(part_rows * columns).zip(cut(0..rows, part_rows));
        all_parts.extend(of_view.map(|(pixels, rows)| Part { view, rows, pixels }));
    }
    let project_parts = |own_parts: &mut [Part]| {
        if !is_added {
            own_parts.iter_mut().for_each(|part| part.pixels.fill(0.0));
        }
        let mut brick = Brick::new();
        for layer in cut(slices.clone(), DEPTH) {
            let layer_voxels = &voxels[(layer.start - slices.start) * height * width..];
            for extent in cut(0..height, SIDE).flat_map(|lines| Extent::along_x(rig, layer.clone(), lines)) {
                let mut is_loaded = false;
                for part in own_parts.iter_mut() {
                    let [columns, rows] = extent.shadow(rig, part.view);
                    let rows = rows.start.max(part.rows.start)..rows.end.min(part.rows.end);
                    if rows.is_empty() || columns.is_empty() {
                        continue;
                    }
                    if !std::mem::replace(&mut is_loaded, true) {
                        brick.load(&extent, layer_voxels, [height, width]);
                    }
                    dispatch!(cpu.level, simd => tracing.project(simd, &brick, &extent, [columns, rows], part));
                }
            }
        }
    };
    let parts_each = all_parts.len().div_ceil(cpu.threads()).max(1);
    cpu.pool.install(|| all_parts.par_chunks_mut(parts_each).for_each(project_parts));
    Ok(())
}

pub(super) fn adjoint(
    (rig, poses): (&Rig, &[Packed]),
    (projections, views): (&Array<f32>, &Views),
    (volume, slices): (&mut Array<f32>, Range<usize>),
    is_added: bool,
) -> Result<()> {
    let cpu = projections.device().cpu();
    let pixels = projections.host()?;
    let tracing = Tracing::new(rig, poses);
    let [_, height, width] = rig.shape;
    let frame_length = rig.detector[0] * rig.detector[1];

    // Thinner strips give each thread some work in a small volume.
    let strip_lines = (height * slices.len().div_ceil(DEPTH)).div_ceil(cpu.threads()).clamp(8, SIDE);
    let strips = strips(volume.host_mut()?, rig.shape, slices, DEPTH, strip_lines);
    let fill_strip = |Strip { mut voxels, slices, lines }: Strip| {
        let mut brick = Brick::new();
        for extent in Extent::along_x(rig, slices, lines) {
            brick.clear();
            for view in views.traced().of(views.held.end) {
                let frame = &pixels[(view - views.held.start) * frame_length..][..frame_length];
                dispatch!(cpu.level, simd => tracing.backproject(simd, view, frame, &extent, &mut brick));
            }
            brick.store(&extent, &mut voxels, width, is_added);
        }
    };
    cpu.pool.install(|| strips.into_par_iter().with_max_len(1).for_each(fill_strip));
    Ok(())
}

impl<'a> Tracing<'a> {
    fn new(rig: &'a Rig, poses: &'a [Packed]) -> Self {
        let aspects = rig.aspects.as_vec3().to_array();
        Self { rig, poses, is_upright: rig.is_upright(), middle: brick::middle(rig), aspects }
    }

    /// A pixel's column and row from the detector's middle.
    #[inline(always)]
    fn centred(&self, column: usize, row: usize) -> [f32; 2] {
        [
            (column as f64 - half(self.rig.detector[1])) as f32,
            (row as f64 - half(self.rig.detector[0])) as f32,
        ]
    }

    /// The rays of one column, from a `row` on.
    #[inline(always)]
    fn rays<S: Simd>(&self, simd: S, view: usize, column: usize, row: usize) -> Rays<S> {
        let [column, row] = self.centred(column, row);
        Rays::new(simd, &self.poses[view], column, counting(simd, row))
    }

    /// Adds the integrals through a brick to some `columns` and `rows` of a view.
    #[inline(always)]
    fn project<S: Simd>(
        &self,
        simd: S,
        brick: &Brick,
        extent: &Extent,
        [columns, rows]: [Range<usize>; 2],
        part: &mut Part,
    ) {
        let middle = self.middle.map(|index| index as f32);
        let zero = Floats::<S>::splat(simd, 0.0);
        let mut sums = [zero; COLUMN_RUN];
        for columns in cut(columns, COLUMN_RUN) {
            for rows in cut(rows.clone(), lane_count::<S>()) {
                for (column, sum) in columns.clone().zip(&mut sums) {
                    let rays = self.rays(simd, part.view, column, rows.start);
                    *sum = zero;
                    for lead in 0..3 {
                        if rays.leads[lead].any_true() {
                            *sum += rays.way(lead, extent, middle).sum(brick, self.is_upright);
                        }
                    }
                    *sum *= rays.step_lengths(self.aspects);
                }
                for (lane, row) in rows.enumerate() {
                    let line = &mut part.pixels[(row - part.rows.start) * self.rig.detector[1]..];
                    line[columns.clone()].iter_mut().zip(&sums).for_each(|(pixel, sum)| *pixel += sum[lane]);
                }
            }
        }
    }

    /// Adds the rays of one view to a brick.
    #[inline(always)]
    fn backproject<S: Simd>(&self, simd: S, view: usize, frame: &[f32], extent: &Extent, brick: &mut Brick) {
        let [columns, rows] = extent.shadow(self.rig, view);
        let mut pixels = [[0.0; ROW_RUN + MOST_LANES]; COLUMN_RUN];
        let mut staged = [[0.0; STAGED]; 3];
        for rows in cut(rows, ROW_RUN) {
            for columns in cut(columns.clone(), COLUMN_RUN) {
                for (place, row) in rows.clone().enumerate() {
                    let line = &frame[row * self.rig.detector[1]..][columns.clone()];
                    pixels.iter_mut().zip(line).for_each(|(of_column, pixel)| of_column[place] = *pixel);
                }
                for (column, pixels) in columns.zip(&mut pixels) {
                    pixels[rows.len()..][..MOST_LANES].fill(0.0);
                    let is_leading = self.stage(simd, view, column, rows.clone(), pixels, &mut staged);
                    for lead in 0..3 {
                        if is_leading[lead] {
                            let column =
                                Column { view, column, rows: rows.clone(), lead, values: &staged[lead] };
                            self.add_column(simd, column, extent, brick);
                        }
                    }
                }
            }
        }
    }

    /// Multiplies the `pixels` of some `rows` of a column by the lengths of their steps. Each goes into the array of
    /// `staged` for its leading axis, and is a zero in the others. Returns which axes lead any ray.
    #[inline(always)]
    fn stage<S: Simd>(
        &self,
        simd: S,
        view: usize,
        column: usize,
        rows: Range<usize>,
        pixels: &[f32],
        staged: &mut [[f32; STAGED]; 3],
    ) -> [bool; 3] {
        let lanes = lane_count::<S>();
        let zero = Floats::<S>::splat(simd, 0.0);
        let mut is_leading = [false; 3];
        for place in (0..rows.len()).step_by(lanes) {
            let rays = self.rays(simd, view, column, rows.start + place);
            let values = load(simd, &pixels[place..]) * rays.step_lengths(self.aspects);
            for lead in 0..3 {
                is_leading[lead] |= rays.leads[lead].any_true();
                rays.leads[lead]
                    .select(values, zero)
                    .store_slice(&mut staged[lead][MOST_TAPS + place..][..lanes]);
            }
        }
        for values in staged {
            values[MOST_TAPS + rows.len()..][..MOST_LANES].fill(0.0);
        }
        is_leading
    }

    #[inline(always)]
    fn add_column<S: Simd>(&self, simd: S, column: Column, extent: &Extent, brick: &mut Brick) {
        let Column { view, column, rows, lead, values } = column;
        let first_pixel = self.centred(column, rows.start);
        let fan = (lead < 2)
            .then(|| Fan::new(&self.poses[view], first_pixel, rows.len(), lead, extent, self.middle));
        match fan.flatten() {
            Some(fan) if self.is_upright => fan.add_upright(simd, values, brick),
            Some(fan) => fan.add_slanted(simd, values, brick),
            None => {
                let middle = self.middle.map(|index| index as f32);
                for place in (0..rows.len()).step_by(lane_count::<S>()) {
                    let way = self.rays(simd, view, column, rows.start + place).way(lead, extent, middle);
                    way.scatter(load(simd, &values[MOST_TAPS + place..]), brick);
                }
            }
        }
    }
}

/// The rays of some rows of one detector column that lead along one axis.
struct Column<'a> {
    view: usize,
    column: usize,
    rows: Range<usize>,
    lead: usize,
    /// The rays' values, after [`MOST_TAPS`] zeros.
    values: &'a [f32],
}
