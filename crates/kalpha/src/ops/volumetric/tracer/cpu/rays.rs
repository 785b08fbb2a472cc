//! The rays of neighbouring rows of one detector column, one in each lane, and their way through a brick.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::brick::{Brick, Extent, STRIDES};
use crate::ops::volumetric::lanes::{Axis, Floats, Grid, Positions, lane_count};
use crate::ops::volumetric::rig::Packed;

pub(super) type Mask<S> = <Floats<S> as SimdBase<S>>::Mask;

/// For the rays that lead along x, y and z: the axis across the lines of a plane, and the axis along them.
pub(super) const PLANE_AXES: [[usize; 2]; 3] = [[1, 2], [0, 2], [1, 0]];

/// Each array has x, y and z.
pub(super) struct Rays<S: Simd> {
    simd: S,
    /// A point of each ray, in voxels from the volume's middle.
    point: [Floats<S>; 3],
    direction: [Floats<S>; 3],
    /// Whether a ray is longest along this axis, and so steps through the planes across it.
    pub leads: [Mask<S>; 3],
}

impl<S: Simd> Rays<S> {
    /// The `column` and the `rows` count from the detector's middle.
    #[inline(always)]
    pub fn new(simd: S, pose: &Packed, column: f32, rows: Floats<S>) -> Self {
        let mut point = [rows; 3];
        let mut direction = [rows; 3];
        for axis in 0..3 {
            point[axis] = rows * pose.down[axis] + (column * pose.across[axis] + pose.middle[axis]);
            direction[axis] = point[axis] * pose.spread() + pose.direction[axis];
        }
        let [x, y, z] = direction;
        let along_z = z.abs().simd_gt(x.abs().max(y.abs()));
        let along_x = x.abs().simd_gt(y.abs()) & !along_z;
        Self { simd, point, direction, leads: [along_x, !(along_x | along_z), along_z] }
    }

    /// The length of each ray from one plane to the next. The `aspects` are a voxel's sides over its width.
    #[inline(always)]
    pub fn step_lengths(&self, aspects: [f32; 3]) -> Floats<S> {
        let [x, y, z] = self.direction;
        let longest = x.abs().max(y.abs()).max(z.abs());
        let y = y * aspects[1];
        let z = z * aspects[2];
        (x * x + y * y + z * z).sqrt() / longest
    }

    /// The way through a brick of the rays that `lead` along one axis. `middle` is the index of the volume's middle.
    #[inline(always)]
    pub fn way(&self, lead: usize, extent: &Extent, middle: [f32; 3]) -> Way<S> {
        let zero = Floats::<S>::splat(self.simd, 0.0);
        let is_leading = self.leads[lead];
        let all_planes = &extent.indices[lead];
        let mut first = zero + all_planes.start as f32;
        let mut last = zero + (all_planes.end - 1) as f32;
        let mut slopes = [zero; 2];
        let mut starts = [zero; 2];
        for (own, axis) in PLANE_AXES[lead].into_iter().enumerate() {
            let slope = self.direction[axis] / self.direction[lead];
            let start = self.point[axis] + middle[axis] - slope * (self.point[lead] + middle[lead]);
            let indices = &extent.indices[axis];
            let per_slope = slope.recip();
            let at_low_edge = (-start + (indices.start as f32 - 1.01)) * per_slope;
            let at_high_edge = (-start + (indices.end as f32 + 0.01)) * per_slope;
            first = first.max_precise(at_low_edge.min(at_high_edge));
            last = last.min_precise(at_low_edge.max(at_high_edge));
            // The other rays stay in the border.
            slopes[own] = is_leading.select(slope, zero);
            starts[own] = is_leading.select(start, zero - 2.0);
        }
        let meets = is_leading & first.simd_le(last);
        let first = meets.select(first, zero + f32::MAX).reduce_min() as usize;
        let last = meets.select(last, zero).reduce_max() as usize;
        let [across, along] = PLANE_AXES[lead];
        Way {
            simd: self.simd,
            lead,
            is_shared: is_leading.all_true(),
            planes: first..all_planes.end.min(last + 2),
            first_plane: all_planes.start,
            slopes,
            starts,
            axes: [extent.axis(across), extent.axis(along)],
        }
    }
}

/// Where rays cross the planes of a brick. Each pair has the axis across a plane's lines, and the axis along them.
pub(super) struct Way<S: Simd> {
    simd: S,
    lead: usize,
    /// Whether all lanes lead along the same axis. They then cross each plane in order, on a straight line.
    is_shared: bool,
    /// The planes in which any of the rays touches the brick.
    planes: Range<usize>,
    /// The brick's first plane.
    first_plane: usize,
    /// The index at which a ray crosses a plane is its slope times the plane's index, plus its start.
    slopes: [Floats<S>; 2],
    starts: [Floats<S>; 2],
    axes: [Axis; 2],
}

impl<S: Simd> Way<S> {
    #[inline(always)]
    fn crossings(&self, plane: usize, axis: usize) -> Positions<S> {
        self.axes[axis]
            .positions(self.simd, self.slopes[axis].mul_add(plane as i32 as f32, self.starts[axis]))
    }

    /// The place in a brick of a plane's first value.
    #[inline(always)]
    fn start_of(&self, plane: usize) -> usize {
        (plane - self.first_plane + 1) * STRIDES[self.lead]
    }

    /// The sum of each ray's values in the planes of a brick. In an upright view, the rays of a column have one way across the slices.
    #[inline(always)]
    pub fn sum(&self, brick: &Brick, is_upright: bool) -> Floats<S> {
        let simd = self.simd;
        let [line_stride, point_stride] = PLANE_AXES[self.lead].map(|axis| STRIDES[axis]);
        let grid = |plane: usize| Grid { values: &brick.values()[self.start_of(plane)..], line_stride };
        let mut sum = Floats::<S>::splat(simd, 0.0);
        if !self.is_shared || point_stride != 1 {
            for plane in self.planes.clone() {
                sum += grid(plane).anywhere(
                    simd,
                    self.crossings(plane, 0),
                    self.crossings(plane, 1),
                    point_stride,
                );
            }
        } else if is_upright {
            for plane in self.planes.clone() {
                let (line, share) =
                    self.axes[0].position(self.slopes[0][0] * plane as i32 as f32 + self.starts[0][0]);
                sum += grid(plane).along_line(simd, line, [1.0 - share, share], self.crossings(plane, 1));
            }
        } else {
            for plane in self.planes.clone() {
                sum += grid(plane).along_slant(simd, self.crossings(plane, 0), self.crossings(plane, 1));
            }
        }
        sum
    }

    /// The transpose of [`Way::sum`], for any rays. It adds to the voxels lane by lane.
    #[inline(always)]
    pub fn scatter(&self, values: Floats<S>, brick: &mut Brick) {
        let [line_stride, point_stride] = PLANE_AXES[self.lead].map(|axis| STRIDES[axis]);
        let far = line_stride + point_stride;
        for plane in self.planes.clone() {
            let lines = self.crossings(plane, 0);
            let points = self.crossings(plane, 1);
            let next = values * lines.share;
            let one = values - next;
            let terms = [
                one - one * points.share,
                one * points.share,
                next - next * points.share,
                next * points.share,
            ];
            let firsts = lines.before * line_stride as i32 + points.before * point_stride as i32;
            let voxels = &mut brick.values_mut()[self.start_of(plane)..];
            for lane in 0..lane_count::<S>() {
                let cell = &mut voxels[firsts[lane] as usize..][..=far];
                for (term, offset) in terms.iter().zip([0, point_stride, line_stride, far]) {
                    cell[offset] += term[lane];
                }
            }
        }
    }
}
