//! The transpose for the rays of one detector column, with the voxels of a vertical line in the lanes.
//!
//! The rays cross a plane of voxels on a straight line. Each voxel near that line gathers the few rays that pass within one
//! voxel of it, so no two lanes write to the same place.

use std::ops::Range;

use fearless_simd::prelude::*;
use glam::{DVec2, DVec3, Vec2};

use super::brick::{Brick, Extent, STRIDES};
use super::rays::PLANE_AXES;
use crate::ops::volumetric::lanes::{
    Axis, Floats, Indices, MOST_LANES, MOST_LINES, add_to, counting, lane_count, triangle,
};
use crate::ops::volumetric::rig::Packed;

/// The most rays of a column that a voxel gathers. The rays' values have this many zeros before and after them.
pub(super) const MOST_TAPS: usize = 8;

/// A function of a ray's number and a plane's position, which is linear in each. Each pair is a value at ray 0, and
/// its step to the next ray.
#[derive(Clone, Copy)]
struct Bilinear {
    in_plane_0: Vec2,
    plane_step: Vec2,
}

impl Bilinear {
    #[inline(always)]
    fn in_plane(&self, plane: usize) -> Vec2 {
        self.in_plane_0 + self.plane_step * plane as i32 as f32
    }
}

#[inline(always)]
fn at_ray(linear: Vec2, ray: f32) -> f32 {
    linear.x + linear.y * ray
}

/// The rays of some rows of one column, which lead along x or along y. Positions count from the brick's border, and rays
/// from the first of the zeros before their values.
pub(super) struct Fan {
    lead: usize,
    /// The position at which a ray crosses a plane is `line` across the plane's lines and `height` along them, each
    /// divided by `advance`.
    line: Bilinear,
    height: Bilinear,
    advance: Vec2,
    /// The number of the last ray, which is a zero.
    last_ray: f32,
    /// The brick's voxels along the leading axis, across the lines, and along z.
    planes: usize,
    lines: usize,
    depth: usize,
}

impl Fan {
    /// The `column` and the `first_row` of the `rows` count from the detector's middle. `middle` is the index of the
    /// volume's middle. There is no fan if the rays are too dense or too slanted for voxels to gather them.
    #[inline(always)]
    pub fn new(
        pose: &Packed,
        [column, first_row]: [f32; 2],
        rows: usize,
        lead: usize,
        extent: &Extent,
        middle: [f64; 3],
    ) -> Option<Self> {
        let vector = |of: [f32; 4]| DVec3::new(of[0].into(), of[1].into(), of[2].into());
        let down = vector(pose.down);
        let central = vector(pose.direction);
        let spread = f64::from(pose.spread());
        let point = vector(pose.middle)
            + vector(pose.across) * f64::from(column)
            + down * (f64::from(first_row) - MOST_TAPS as f64);
        let direction = |axis: usize| DVec2::new(central[axis] + spread * point[axis], spread * down[axis]);
        let border = |axis: usize| extent.indices[axis].start as f64 - 1.0 - middle[axis];
        let scale = direction(lead).x.recip();
        let position = |axis: usize| {
            let moment = |of: DVec3| of[axis] * central[lead] - of[lead] * central[axis];
            let in_plane_0 = DVec2::new(moment(point), moment(down)) + direction(axis) * border(lead)
                - direction(lead) * border(axis);
            Bilinear {
                in_plane_0: (in_plane_0 * scale).as_vec2(),
                plane_step: (direction(axis) * scale).as_vec2(),
            }
        };
        let [across, along] = PLANE_AXES[lead];
        let fan = Self {
            lead,
            line: position(across),
            height: position(along),
            advance: (direction(lead) * scale).as_vec2(),
            last_ray: (rows + 2 * MOST_TAPS - 1) as f32,
            planes: extent.indices[lead].len(),
            lines: extent.indices[across].len(),
            depth: extent.indices[along].len(),
        };
        fan.can_be_gathered().then_some(fan)
    }

    #[inline(always)]
    fn can_be_gathered(&self) -> bool {
        let suits = |plane: usize| {
            let rise = self.rate(self.height.in_plane(plane));
            let drift = self.rate(self.line.in_plane(plane));
            self.reach(rise) <= (MOST_TAPS / 2) as f32
                && drift.abs() * MOST_LANES as f32 <= rise.abs() * MOST_LINES as f32
        };
        let is_rising = |plane: usize| self.rate(self.height.in_plane(plane)) > 0.0;
        (0.5..2.0).contains(&at_ray(self.advance, self.last_ray))
            && suits(1)
            && suits(self.planes)
            && is_rising(1) == is_rising(self.planes)
    }

    /// The step of a position from one ray to the next, times the square of the ray's advance.
    #[inline(always)]
    fn rate(&self, position: Vec2) -> f32 {
        self.advance.perp_dot(position)
    }

    /// The most rays over which the height changes by one voxel, if it has the rate `rise`.
    #[inline(always)]
    fn reach(&self, rise: f32) -> f32 {
        at_ray(self.advance, self.last_ray).max(1.0).powi(2) / rise.abs()
    }

    /// The least and the greatest of a position over all rays.
    #[inline(always)]
    fn ends(&self, position: Vec2) -> [f32; 2] {
        let last = at_ray(position, self.last_ray) / at_ray(self.advance, self.last_ray);
        if last < position.x { [last, position.x] } else { [position.x, last] }
    }

    /// The first slices of the vectors that have voxels within one voxel of these heights.
    #[inline(always)]
    fn levels<S: Simd>(&self, [lowest, highest]: [f32; 2]) -> std::iter::StepBy<Range<usize>> {
        let lanes = lane_count::<S>();
        let first = (lowest - 1.0) as usize / lanes * lanes;
        (first..self.depth.min((highest + 1.0) as usize)).step_by(lanes)
    }

    /// Adds the rays' `values` to a brick, if they all have one way across the slices.
    #[inline(always)]
    pub fn add_upright<S: Simd>(&self, simd: S, values: &[f32], brick: &mut Brick) {
        let line_stride = STRIDES[PLANE_AXES[self.lead][0]];
        let first_taps = Axis { origin: 0.0, lowest: 0.0, highest: self.last_ray + 1.0 - MOST_TAPS as f32 };
        for plane in 1..=self.planes {
            let across = self.line.in_plane(plane).x;
            if !(across > 0.0 && across < (self.lines + 1) as f32) {
                continue;
            }
            let line = across as i32;
            let far = across - line as f32;
            let height = self.height.in_plane(plane);
            let rays_a_voxel = height.y.recip();
            let reach = rays_a_voxel.abs();
            let taps = (2.0 * reach + 0.999_999) as i32 as usize;
            let voxels =
                &mut brick.values_mut()[plane * STRIDES[self.lead] + line as usize * line_stride + 1..];
            let (one, next) = voxels.split_at_mut(line_stride);
            for level in self.levels::<S>(self.ends(height)) {
                let above_first_ray = counting(simd, (level + 1) as i32 as f32) - height.x;
                let first =
                    first_taps.positions(simd, above_first_ray.mul_add(rays_a_voxel, 1.0 - reach)).before;
                let indices = Indices::new(simd, first);
                let mut distance = first.to_float::<Floats<S>>().mul_sub(height.y, above_first_ray);
                let mut sum = Floats::<S>::splat(simd, 0.0);
                for tap in 0..taps {
                    sum = indices.read(&values[tap..]).mul_add(triangle::<S>(distance), sum);
                    distance += height.y;
                }
                add_to(simd, &mut one[level..], sum * (1.0 - far));
                add_to(simd, &mut next[level..], sum * far);
            }
        }
    }

    /// Adds the rays' `values` to a brick.
    #[inline(always)]
    pub fn add_slanted<S: Simd>(&self, simd: S, values: &[f32], brick: &mut Brick) {
        let line_stride = STRIDES[PLANE_AXES[self.lead][0]];
        let first_taps = Axis { origin: 0.0, lowest: 0.0, highest: self.last_ray + 1.0 - MOST_TAPS as f32 };
        let zero = Floats::<S>::splat(simd, 0.0);
        let mut terms = [zero; MOST_TAPS];
        let mut crossings = [zero; MOST_TAPS];
        for plane in 1..=self.planes {
            let across = self.line.in_plane(plane);
            let [leftmost, rightmost] = self.ends(across);
            if rightmost <= 0.0 || leftmost >= (self.lines + 1) as f32 {
                continue;
            }
            let height = self.height.in_plane(plane);
            let rise = self.rate(height);
            let taps = ((2.0 * self.reach(rise) + 0.999_999) as usize).clamp(1, MOST_TAPS);
            let heights = self.ends(height);
            let voxels = &mut brick.values_mut()[plane * STRIDES[self.lead] + 1..];
            for level in self.levels::<S>(heights) {
                let z = counting(simd, (level + 1) as i32 as f32);
                // A voxel's first ray is the first after the one that passes at this height.
                let edge = (z - 1f32.copysign(rise)).max(heights[0]).min(heights[1]);
                let at_edge =
                    edge.mul_sub(self.advance.x, height.x) / edge.mul_add(-self.advance.y, height.y);
                let first = first_taps.positions(simd, at_edge + 1.0).before;
                let indices = Indices::new(simd, first);
                let mut ray = first.to_float::<Floats<S>>();
                for tap in 0..taps {
                    let scale = ray.mul_add(self.advance.y, self.advance.x).recip();
                    let weight = triangle::<S>(ray.mul_add(height.y, height.x).mul_sub(scale, z));
                    terms[tap] = indices.read(&values[tap..]) * weight;
                    crossings[tap] = ray.mul_add(across.y, across.x) * scale;
                    ray += 1.0;
                }
                let last_lane = lane_count::<S>() - 1;
                let least = crossings[0].min(crossings[taps - 1]);
                let most = crossings[0].max(crossings[taps - 1]);
                let first_line = (least[0].min(least[last_lane]) as i32).max(1);
                let last_line = ((most[0].max(most[last_lane]) + 1.0) as i32).min(self.lines as i32);
                for line in first_line..last_line + 1 {
                    let mut sum = zero;
                    for tap in 0..taps {
                        sum = terms[tap].mul_add(triangle::<S>(crossings[tap] - line as f32), sum);
                    }
                    add_to(simd, &mut voxels[line as usize * line_stride + level..], sum);
                }
            }
        }
    }
}
