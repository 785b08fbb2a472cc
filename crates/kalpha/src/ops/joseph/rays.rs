//! The tables that both devices trace rays from.
//!
//! Positions are integers, in 2^-24 of a voxel. So a weight is the same number whether it is reached from its ray
//! or from its voxel, and the two directions are transposes by construction. Only the matrix units round it for each.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use crate::Result;
use crate::array::zeroed_vec;
use crate::ops::matrix::Slant;
pub(super) use crate::ops::matrix::{FRACTION_BITS, ONE};

/// Covers the rounding of a ray's slope and start, over the widest slice.
const WIDER: f64 = 1.004;

type Pair = [f64; 2];

/// One view, in voxels along j and i from the middle of the slice.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sight {
    /// Of a fan. For parallel rays, their direction.
    pub source: Pair,
    /// The middle of the detector's first pixel, and the step to the next.
    pub first_pixel: Pair,
    pub step: Pair,
}

/// The views of a slice.
pub(crate) struct Scene {
    pub is_fan: bool,
    pub sights: Vec<Sight>,
    pub columns: usize,
    /// The rows and columns of a slice.
    pub shape: [usize; 2],
    /// A voxel's height over its width.
    pub aspect: f64,
}

/// Where a view sees the voxel at (j, i) from the middle: at column `numerator` over `denominator`, which are both
/// linear. The denominator is the distance from the source over that of the middle.
pub(crate) struct Perspective {
    /// The constant, and the factors of j and i.
    pub numerator: [f64; 3],
    pub denominator: Pair,
    /// Rays within max|spread + growth (j, i)| / (d (d - nearness)) columns of that reach the voxel.
    spread: Pair,
    growth: f64,
    pub nearness: f64,
}

/// A ray crosses the middle of line n of the slice at `start + n slope`, counted from the border before the slice.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Ray {
    pub start: i64,
    pub slope: i32,
    /// Its length from line to line, in voxel widths. It is positive if the lines are rows, and negative if columns.
    pub length: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct View {
    /// A [`Perspective`], with the columns by which rounding may move a voxel.
    pub numerator: [f32; 3],
    pub growth: f32,
    pub denominator: [f32; 2],
    pub spread: [f32; 2],
    pub nearness: f32,
    pub slack: f32,
    /// Parallel rays are this one, moved by a step for each column.
    pub step: i64,
    pub ray: Ray,
}

impl View {
    /// Of parallel rays.
    pub fn slant(&self) -> Slant {
        let Ray { start, slope, length } = self.ray;
        let along = if length > 0.0 { [-ONE, slope.into()] } else { [slope.into(), -ONE] };
        Slant { distance: start - ONE, along, step: self.step, height: length.abs() }
    }
}

pub(super) struct Rays {
    pub views: Vec<View>,
    /// For a fan, `[view, column]`.
    pub table: Vec<Ray>,
}

fn cross(a: Pair, b: Pair) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}

fn longer_side(vector: Pair) -> f64 {
    vector[0].abs().max(vector[1].abs())
}

impl Scene {
    fn direction(&self, sight: &Sight, column: f64) -> Pair {
        let to_pixel = |axis: usize| sight.first_pixel[axis] + column * sight.step[axis] - sight.source[axis];
        if self.is_fan { [0, 1].map(to_pixel) } else { sight.source }
    }

    /// It is not finite if the view is degenerate, and `nearness` is negative if the slice is behind the source.
    pub fn perspective(&self, sight: &Sight) -> Perspective {
        let first_ray = self.direction(sight, 0.0);
        let Sight { source, first_pixel, step } = *sight;
        let area = cross(first_ray, step);
        if !self.is_fan {
            let numerator = [cross(first_pixel, source), -source[1], source[0]].map(|term| term / area);
            let spread = source.map(|along| along / area);
            return Perspective { numerator, denominator: [0.0; 2], spread, growth: 0.0, nearness: 0.0 };
        }
        let depth = cross(step, source);
        let growth = area.abs() / (depth * depth);
        Perspective {
            numerator: [cross(source, first_ray), -first_ray[1], first_ray[0]].map(|term| term / depth),
            denominator: [step[1] / depth, -step[0] / depth],
            spread: source.map(|at| -at * growth),
            growth,
            nearness: longer_side(step) / depth * area.signum(),
        }
    }

    /// The slice's corners, as (j, i) from its middle.
    pub fn corners(&self) -> [Pair; 4] {
        let [i, j] = self.shape.map(|length| (length - 1) as f64 / 2.0);
        [[-j, -i], [j, -i], [-j, i], [j, i]]
    }

    /// Its slope is rounded about the middle of the slice.
    fn ray(&self, sight: &Sight, column: f64) -> Ray {
        let direction = self.direction(sight, column);
        let (along, across) = if direction[1].abs() >= direction[0].abs() { (1, 0) } else { (0, 1) };
        let [along_middle, across_middle] =
            [along, across].map(|axis| (self.shape[1 - axis] - 1) as f64 / 2.0);
        let slope = direction[across] / direction[along];
        let point = [0, 1].map(|axis| sight.first_pixel[axis] + column * sight.step[axis]);
        let crossing = (point[across] - slope * point[along] + across_middle + 1.0).clamp(-1e9, 1e9);
        let length = direction[0].hypot(direction[1] * self.aspect) / direction[along].abs();
        let slope = (slope * ONE as f64).round();
        let start = (crossing * ONE as f64 - slope * along_middle).round() as i64;
        Ray { start, slope: slope as i32, length: if along == 1 { length } else { -length } as f32 }
    }

    fn view(&self, sight: &Sight) -> View {
        let seen = self.perspective(sight);
        let middle = self.columns / 2;
        let nearest = self.corners().map(|corner| seen.distance(corner)).into_iter().fold(1.0, f64::min);
        let largest = self.corners().map(|[j, i]| {
            seen.numerator[0].abs() + (seen.numerator[1] * j).abs() + (seen.numerator[2] * i).abs()
        });
        let mut ray = self.ray(sight, middle as f64);
        let mut step = 0;
        if !self.is_fan {
            step = (ONE as f64 / seen.numerator[if ray.length > 0.0 { 1 } else { 2 }]).round() as i64;
            ray.start -= step * middle as i64;
        }
        View {
            numerator: seen.numerator.map(|term| term as f32),
            growth: (seen.growth * WIDER) as f32,
            denominator: seen.denominator.map(|term| term as f32),
            spread: seen.spread.map(|term| (term * WIDER) as f32),
            nearness: seen.nearness as f32,
            slack: (5e-7 * (largest[0] + self.columns as f64) / nearest) as f32,
            step,
            ray,
        }
    }

    /// Runs on the current thread pool.
    pub(super) fn rays(&self, with_table: bool) -> Result<Rays> {
        let mut table = zeroed_vec(if with_table { self.sights.len() * self.columns } else { 0 })?;
        table.par_chunks_mut(self.columns).zip(&self.sights).for_each(|(rays, sight)| {
            rays.iter_mut().enumerate().for_each(|(column, ray)| *ray = self.ray(sight, column as f64));
        });
        Ok(Rays { views: self.sights.par_iter().map(|sight| self.view(sight)).collect(), table })
    }
}

impl Perspective {
    pub fn distance(&self, [j, i]: Pair) -> f64 {
        1.0 + self.denominator[0] * j + self.denominator[1] * i
    }

    pub fn column(&self, [j, i]: Pair) -> f64 {
        (self.numerator[0] + self.numerator[1] * j + self.numerator[2] * i) / self.distance([j, i])
    }

    /// Half the width, in columns, of the shadow of the voxel in the middle.
    pub fn reach(&self) -> f64 {
        longer_side(self.spread)
    }
}
