//! The GPU's fastest projection, which traces *bundles* of rays from neighbouring views through patches in local memory.
//!
//! It needs upright views whose rays advance more than they climb, and so close together that every patch fits.

use kalpha_gpu::Kernel;
use rayon::prelude::*;

use crate::Result;
use crate::device::{Gpu, defines, usable_local_bytes};
use crate::ops::cut;
use crate::ops::volumetric::rig::{Packed, half};
use crate::ops::volumetric::{POSE, RUNS, Rig};

/// The views, columns and rows of a bundle.
const VIEWS: usize = 8;
const COLUMNS: usize = 32;
const ROWS: usize = 32;
pub(super) const THREADS: usize = VIEWS * COLUMNS;
/// The bundles of neighbouring views whose groups start together.
const BUNDLE_RUN: usize = 4;
/// The most vertical lines of a patch, and the most voxels of each.
const LINES: usize = 160;
const LEVELS: usize = 64;
/// The cells from one line to the next. It is odd, so that neighbouring lines fall into different banks.
const LINE_STRIDE: usize = LEVELS + 1;
/// What a patch takes beyond its rays, for rounding, for interpolation, and for starting at a multiple of four levels.
const SPARE_LINES: f32 = 3.5;
const SPARE_LEVELS: f32 = 8.5;
const PATCH_BYTES: usize = 16;
/// Patches are measured at the ends of this many parts of all planes.
const PLANE_PARTS: usize = 16;

/// The kernel, unless the device has too little local memory for it.
pub(super) fn kernel(gpu: &Gpu) -> Result<Option<Kernel>> {
    if LINES * LINE_STRIDE * 4 + (THREADS + 1) * PATCH_BYTES > usable_local_bytes(gpu.properties()) {
        return Ok(None);
    }
    // To the interpolation, the lines of a patch are columns, and their levels are rows. Its samples are the rays of a thread.
    let names = defines!(
        VIEWS = VIEWS,
        COLUMNS = COLUMNS,
        DEPTH = ROWS,
        BUNDLE_RUN = BUNDLE_RUN,
        LINES = LINES,
        LEVELS = LEVELS,
        ROW_STRIDE = 1,
        COLUMN_STRIDE = LINE_STRIDE,
        WEIGHS_LEVELS = 0
    );
    Ok(Some(gpu.build(&(names + POSE + RUNS + include_str!("bundles.cl")))?.kernel("forward")?))
}

pub(super) fn groups(rig: &Rig, views: usize) -> usize {
    let [rows, columns] = rig.detector;
    views.div_ceil(VIEWS).next_multiple_of(BUNDLE_RUN) * columns.div_ceil(COLUMNS) * rows.div_ceil(ROWS)
}

/// Whether the kernel can trace these `views`, in this order. It runs on the current thread pool.
pub(super) fn can_trace(rig: &Rig, views: &[Packed]) -> bool {
    let columns = rig.detector[1];
    let is_bundle_narrow = |views: &[Packed]| {
        cut(0..columns, COLUMNS).all(|own| {
            let ends = [own.start, own.end - 1].map(|column| (column as f64 - half(columns)) as f32);
            let sheets: Vec<_> =
                views.iter().flat_map(|pose| ends.map(|column| Sheet { pose, column })).collect();
            (0..2).all(|axis| {
                !sheets.iter().any(|sheet| sheet.may_lead(axis)) || patches_fit(rig, &sheets, axis)
            })
        })
    };
    views.len() >= VIEWS && views.par_chunks(VIEWS).all(is_bundle_narrow)
}

/// The rays of one detector column.
struct Sheet<'a> {
    pose: &'a Packed,
    /// Counted from the detector's middle.
    column: f32,
}

impl Sheet<'_> {
    fn direction(&self) -> [f32; 3] {
        self.pose.ray(self.column, 0.0)[1]
    }

    /// Whether its rays may step along this `axis`, which is 0 for x and 1 for y.
    fn may_lead(&self, axis: usize) -> bool {
        self.direction()[axis].abs() >= 0.99 * self.direction()[1 - axis].abs()
    }

    /// The place along a plane, and the z, at which the ray of a `row` crosses the `plane` that is across an `axis`.
    fn crossing(&self, axis: usize, plane: f32, row: f32) -> [f32; 2] {
        let [point, direction] = self.pose.ray(self.column, row);
        let along = (plane - point[axis]) / direction[axis];
        [1 - axis, 2].map(|other| point[other] + along * direction[other])
    }
}

fn extremes(values: impl Iterator<Item = f32>) -> [f32; 2] {
    values.fold([f32::MAX, f32::MIN], |[least, most], value| [least.min(value), most.max(value)])
}

/// Whether all patches fit that some `sheets` have in the planes across an `axis`. They come in pairs, of a view's outer columns.
///
/// A patch's sides are convex in the plane's number and in the row, so they are longest at the ends of any range of those.
fn patches_fit(rig: &Rig, sheets: &[Sheet], axis: usize) -> bool {
    // The outer columns enclose the others only if no ray between them runs along the planes.
    let crosses_planes = |pair: &[Sheet]| pair[0].direction()[axis] * pair[1].direction()[axis] > 0.0;
    let half_planes = half(rig.shape[2 - axis]) as f32;
    let half_lines = half(rig.shape[1 + axis]) as f32 + SPARE_LINES;
    let top = -half(rig.detector[0]) as f32;
    let outer_bundles = [top, top + (rig.detector[0].next_multiple_of(ROWS) - ROWS) as f32];
    let measure = |part: usize| {
        let plane = half_planes * (2.0 * part as f32 / PLANE_PARTS as f32 - 1.0);
        let [left, right] = extremes(sheets.iter().map(|sheet| sheet.crossing(axis, plane, 0.0)[0]));
        let levels_fit = |first_row: &f32| {
            let rows = [*first_row, first_row + (ROWS - 1) as f32];
            let heights = sheets.iter().flat_map(|sheet| rows.map(|row| sheet.crossing(axis, plane, row)[1]));
            let [low, high] = extremes(heights);
            high - low + SPARE_LEVELS <= LEVELS as f32
        };
        Patch {
            left,
            right,
            fits: right - left + SPARE_LINES <= LINES as f32 && outer_bundles.iter().all(levels_fit),
        }
    };
    let is_part_safe = |ends: &[Patch]| {
        ends.iter().all(|patch| patch.fits)
            || ends.iter().all(|patch| patch.left > half_lines)
            || ends.iter().all(|patch| patch.right < -half_lines)
    };
    sheets.chunks(2).all(crosses_planes)
        && std::array::from_fn::<_, { PLANE_PARTS + 1 }, _>(measure).windows(2).all(is_part_safe)
}

/// Where a bundle crosses one plane, in voxels from its middle. A patch beside the volume is never staged.
struct Patch {
    left: f32,
    right: f32,
    fits: bool,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Geometry;

    #[test]
    fn the_views_of_usual_scans_are_bundled_and_sparse_ones_are_not() {
        for (views, side, is_bundled) in
            [(1024, 1024, true), (1600, 2000, true), (256, 256, true), (64, 1024, false)]
        {
            let angles: Vec<_> =
                (0..views).map(|view| std::f64::consts::TAU * f64::from(view) / f64::from(views)).collect();
            let source = 3.0 * side as f64;
            let rig = Geometry::cone(&angles, [side, side], source, source).rig();
            assert_eq!(can_trace(&rig, &rig.packed()), is_bundled, "{views} views of {side}");
        }
    }
}
